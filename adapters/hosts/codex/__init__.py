"""Codex's history."""
