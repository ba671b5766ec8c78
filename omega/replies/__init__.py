"""Reads requests and replies, offline and by rule."""

from omega.replies.reader import Reading, read_reply
from omega.replies.request import Request, read_request

__all__ = ["Reading", "Request", "read_reply", "read_request"]
