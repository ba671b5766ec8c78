"""One module for each command. Each has `configure(parser, name)` and `run(arguments)`."""
