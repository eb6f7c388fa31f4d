"""Reading outlines: a module per format, and the plan by which many files are read at once."""
