"""Find organoids in images, and write their outlines."""

SUBCOMMANDS = ()
