"""The `segment` commands, from files to files."""
