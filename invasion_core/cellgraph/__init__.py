"""Cell-graphs: tissue architecture from the positions of nuclei."""
