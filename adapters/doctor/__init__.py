"""Checks a set-up, changing nothing, and says how to mend each fault."""
