"""Dry runs: the same fold over files or over the live log, changing nothing."""
