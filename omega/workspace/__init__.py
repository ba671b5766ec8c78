"""What really happened on disk: checksums of files, who changed them, and the workspace's lock."""
