"""Private copies of a workspace, whose changes are applied only on an accepted verdict."""
