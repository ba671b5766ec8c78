"""Whose change is it, when obligations take turns in one workspace?"""

import pytest

from omega.workspace import journal, protection

TARGET, TESTS = "src/parse.py", "tests/test_parse.py"
DAMAGE = "unexpected_collateral_writes"


async def test_a_retry_gets_credit_for_an_earlier_attempt(site):
    work = site.ask(paths=[TARGET, "README.md"])
    assert (await work.attempt(site.fix, confined=True)).error == "missing_target_writes"
    finish = lambda: site.write("README.md", "Better.")  # noqa: E731
    assert (await work.attempt(finish, confined=True)).evidence == "observed"


@pytest.mark.parametrize("fields", [{"paths": [TARGET]}, {}])
async def test_a_retry_gets_credit_for_an_attempt_that_crashed(site, fields):
    def crash():
        site.fix()
        raise RuntimeError

    work = site.ask(**fields)
    await work.attempt()
    with pytest.raises(RuntimeError):
        await work.attempt(crash)
    assert (await site.run()).error == "ack_only"
    assert (await work.attempt(confined=True)).evidence == "observed"


@pytest.mark.parametrize("fields", [{"paths": [TARGET]}, {"paths": ["src"]}, {}])
async def test_a_retry_gets_no_credit_for_other_work(site, fields):
    work = site.ask(**fields)
    await work.attempt()
    assert (await site.run(site.fix, paths=[TARGET])).outcome == "accepted"
    verdict = await work.attempt()
    assert (verdict.outcome, verdict.receipt["changed"][0]["by"]) == ("rejected", "other_work")
    edit = lambda: site.write(TARGET, site.fixed + "LIMIT = 1\n")  # noqa: E731
    assert (await work.attempt(edit)).evidence == "observed"


async def test_a_comment_on_top_of_other_work_is_no_edit(site):
    work = site.ask(paths=[TARGET])
    await work.attempt()
    await site.run(site.fix)
    verdict = await work.attempt(lambda: site.write(TARGET, site.fixed + "# mine\n"))
    assert verdict.rule == "target_changed_by_others"


@pytest.mark.parametrize(("confined", "outcome"), [(True, "rejected"), (False, "accepted")])
async def test_an_edit_between_turns_counts_only_if_the_agent_can_work_then(
    site, confined, outcome
):
    work = site.ask(paths=[TARGET])
    await work.attempt(confined=confined)
    site.fix()
    assert (await work.attempt(confined=confined)).outcome == outcome


@pytest.mark.parametrize("seal_bytes", [protection.SEAL_BYTES, 60])
async def test_accepted_work_on_a_protected_file_is_not_blamed(site, monkeypatch, seal_bytes):
    monkeypatch.setattr(protection, "SEAL_BYTES", seal_bytes)
    site.write("tests/old.py", "x")
    work = site.ask(paths=[TARGET], protected=["tests"])
    await work.attempt()
    more = (site.root / TESTS).read_text() + "assert parse('2') == 2\n"
    other = lambda: (site.write(TESTS, more), site.write("tests/new.py", "x"))  # noqa: E731
    assert (await site.run(other, paths=[TESTS])).outcome == "accepted"
    verdict = await work.attempt(site.fix)
    assert (verdict.outcome, verdict.receipt["excused"]) == ("accepted", ["tests/new.py", TESTS])
    assert (await work.attempt((site.root / "tests/new.py").unlink)).error == DAMAGE


async def test_other_work_does_not_launder_damage(site):
    work = site.ask(paths=[TARGET], protected=["tests"])
    await work.attempt(lambda: site.write(TESTS, "pass\n"))
    await site.run(lambda: site.write(TESTS, "pass\nmore = 1\n"), paths=[TESTS])
    assert (await work.attempt(site.fix)).error == DAMAGE


async def test_rejected_work_excuses_nothing(site):
    work = site.ask(paths=[TARGET], protected=["tests"])
    await work.attempt()
    await site.run(lambda: site.write(TESTS, "pass\n"), paths=["README.md"])
    assert (await work.attempt(site.fix)).error == DAMAGE


async def test_a_child_inherits_its_parents_edits_and_damage(site):
    parent, child = (site.ask(paths=[TARGET], protected=["tests"]) for _ in range(2))
    await parent.attempt(lambda: (site.fix(), site.write("tests/conftest.py", "")))
    child.baseline = parent.baseline
    assert (await child.attempt()).error == DAMAGE
    assert (await child.attempt((site.root / "tests/conftest.py").unlink)).outcome == "accepted"


async def test_detached_claims_each_get_their_own_target_and_one_edit_serves_once(site):
    first, twin, second = (site.ask(paths=[name]) for name in (TARGET, TARGET, "README.md"))
    for work in (first, twin, second):
        await work.claim()
    site.fix()
    site.write("README.md", "Better.")
    for work in (second, first):
        verdict = await work.attempt()
        assert (verdict.outcome, verdict.receipt["overlapped"]) == ("accepted", True)
    assert (await twin.attempt()).rule == "target_changed_by_others"


async def test_a_lone_detached_claim_is_credited(site):
    work = site.ask()
    await work.claim()
    site.fix()
    verdict = await work.attempt()
    assert (verdict.evidence, "overlapped" in verdict.receipt) == ("observed", False)


async def test_a_baseline_older_than_the_journal_stands_alone(site, monkeypatch):
    monkeypatch.setattr(journal, "KEPT_CHANGES", 2)
    work = site.ask(paths=[TARGET])
    await work.attempt(lambda: [site.write(name, "x") for name in "abc"])
    verdict = await work.attempt(site.fix)
    assert (verdict.outcome, verdict.receipt["journal"]) == ("accepted", "unavailable")
