"""`make chaos`: real processes under load and faults, and an audit of what became of the work."""
