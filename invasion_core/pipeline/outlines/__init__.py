"""`batch`, `convert` and `simulate`, from files to a file or a data set."""
