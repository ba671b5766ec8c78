"""A backlog: its tasks, the obligations that stand for them, and the report on a run."""
