"""Whole runs: from input files, through the kernels, to an output file."""
