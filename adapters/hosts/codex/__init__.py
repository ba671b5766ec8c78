"""Codex: its rollouts, and how to run it."""
