"""ACK or answer: reads a reply in English, Spanish or Russian, offline and by rule."""

from omega.replies.reader import read_reply
from omega.replies.reading import Reading

__all__ = ["Reading", "read_reply"]
