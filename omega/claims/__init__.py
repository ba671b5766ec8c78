"""Whether the record of a run bears out what its reply says was done."""

from omega.claims.legacy import claims_file_change, judge_claims, supports_done
from omega.claims.record import shows_deed
from omega.claims.weighing import Support, weigh_claims

__all__ = [
    "Support",
    "claims_file_change",
    "judge_claims",
    "shows_deed",
    "supports_done",
    "weigh_claims",
]
