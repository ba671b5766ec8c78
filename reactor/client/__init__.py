"""The typed async client of a reactor."""
