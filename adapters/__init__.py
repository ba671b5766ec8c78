"""The outside world: the command line, file formats and hosts."""
