"""Feeds the log from a source that is still being written."""
