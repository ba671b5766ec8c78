"""One module for each command. Each has `run(arguments)`, whose annotation gives its parser."""
