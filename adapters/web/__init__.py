"""The web port of a running reactor."""
