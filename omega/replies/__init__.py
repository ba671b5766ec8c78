"""Reads requests and replies, offline and by rule."""

from omega.replies.reader import read_reply
from omega.replies.reading import Reading
from omega.replies.request import Request, read_request

__all__ = ["Reading", "Request", "read_reply", "read_request"]
