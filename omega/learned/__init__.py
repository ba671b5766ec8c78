"""The small learned models that read requests and replies. `training/` makes their weights."""
