"""What really happened on disk: marks of files, who changed them, and turns in a workspace."""
