"""The `cellgraph` commands, from files to files."""
