"""Whether the record of a run bears out what its reply says was done."""

from omega.claims.record import is_tested, shows_deed
from omega.claims.weighing import Support, weigh_claims

__all__ = ["Support", "is_tested", "shows_deed", "weigh_claims"]
