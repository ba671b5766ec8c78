"""The interaction lock is never evidence, a change or damage."""

import msgspec
import pytest

from omega.validator import Unverifiable

LOCK = ".interaction-lock"


@pytest.mark.parametrize("fields", [{}, {"paths": ["."]}, {"paths": ["src"]}])
async def test_it_is_no_evidence(site, fields):
    def hold():
        site.write(LOCK, "a person\n")
        site.write(f"src/{LOCK}", "a person\n")

    assert (await site.ask(**fields).attempt(hold, confined=True)).outcome == "rejected"


async def test_it_is_no_damage_and_in_no_receipt(site):
    def work():
        site.fix()
        site.write(LOCK, "a person\n")

    verdict = await site.run(work, paths=["src/parse.py"], protected=["**", LOCK])
    assert verdict.evidence == "observed"
    assert LOCK.encode() not in msgspec.json.encode(verdict.receipt)


async def test_it_cannot_be_a_target(site):
    with pytest.raises(Unverifiable, match="never evidence"):
        await site.run(lambda: site.write(LOCK, "a person\n"), creates=[LOCK])
