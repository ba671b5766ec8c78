"""Changes that are not real work: weakened tests, a mere stub, a file that no longer parses."""
