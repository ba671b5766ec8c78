"""Runs an OpenClaw agent through its gateway."""
