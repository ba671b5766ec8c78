"""Judgement: whether a reply, and the work behind it, meets what was asked."""
