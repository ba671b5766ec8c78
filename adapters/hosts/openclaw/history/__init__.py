"""Reads OpenClaw's stored conversations, and never writes to them."""
