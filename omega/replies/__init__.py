"""Reads an agent's last words, offline, with a small learned model."""

from omega.replies.reader import Reading, leaves_work, read_ahead, read_reply

__all__ = ["Reading", "leaves_work", "read_ahead", "read_reply"]
