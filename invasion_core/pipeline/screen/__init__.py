"""The `screen` commands, from files to files."""
