"""What a request binds its agent to, and what it permits. Learned models read that."""

from omega.terms.terms import Limits, Permit, Terms, read_terms

__all__ = ["Limits", "Permit", "Terms", "read_terms"]
