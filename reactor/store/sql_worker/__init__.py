"""Runs users' SQL in processes of their own, where it can cost the reactor nothing."""
