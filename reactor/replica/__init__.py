"""One fold with its store, and what reads the two together."""
