"""State is `fold(log)`: no clock, no I/O and no randomness in this package."""
