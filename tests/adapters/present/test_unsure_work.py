"""Unsure work, unchecked claims and the errors of unsound work, in every format."""

import msgspec
import pytest

from adapters.present.data import as_csv, as_json
from reactor.readback.digest import digest
from reactor.readback.live import read_back_log
from reactor.reads import (
    GetMemory,
)
from signalstream.entries import Verdict
from tests.adapters.present.test_readback import RENDERERS
from tests.support.verdicts import CLAIM, UNSURE, judged, left_unsure, taken_on_trust

TOKEN = f"ghp_{'Zq7' * 12}"


async def test_each_format_lists_them_apart_and_blames_no_one(client):
    unsure, trusted = await left_unsure(client), await taken_on_trust(client)
    await judged(client, "Log in", "Logged in.", Verdict("accepted", "text", unchecked=(TOKEN,)))
    await judged(client, "Fix the cache", "lorem", UNSURE)
    readback = await read_back_log(client)
    report = digest(readback, is_of_files=True)
    assert [finding.category for finding in report.findings] == ["unsure", "under_way"]
    assert [report.count(what) for what in ("problem", "debt", "unsure", "unchecked")] == [
        0,
        0,
        1,
        2,
    ]
    (score,) = report.scores
    assert (score.follow_through, score.unsure, score.rejections) == (1, 1, {})
    for form, render in RENDERERS.items():
        shown = render(report)
        assert CLAIM in shown and TOKEN not in shown, form
        assert (form in ("csv", "html")) != (f"reactor accept {unsure[:8]}" in shown), form
        if form not in ("csv", "json"):
            for words in ("1 unsure answer needs a look", "Needs a look (1)"):
                assert words in shown, form
            assert ("reactor emit" in shown) == (form != "html"), form
            summary = digest(readback, is_summary=True, other=("other", readback))
            assert render(summary).count("2 open (1 unsure)") == 2, form
    assert trusted in as_json(report)["unchecked"]
    header, totals = as_csv(msgspec.structs.replace(report, is_summary=True)).splitlines()
    assert header.endswith('"unsure"') and totals.endswith('"1"')


@pytest.mark.parametrize(
    ("category", "verdicts", "missed"),
    [
        ("unsound", [("weakened_tests", None), ("stub_only", None), ("broken_syntax", None)], 3),
        ("unfinished", [("unfinished", "open_todos")], 1),
        ("run_failed", [("run_failed", "run_limited"), ("run_failed", "host_error")], 2),
        ("interrupted", [("run_failed", "run_interrupted")], 0),
    ],
)
async def test_each_error_has_its_heading(client, category, verdicts, missed):
    for error, rule in verdicts:
        await judged(client, "Fix it", "Fixed.", Verdict("rejected", error=error, rule=rule))
    report = digest(await read_back_log(client))
    assert {finding.category for finding in report.findings} == {category}
    (score,) = report.scores
    assert (score.missed, sum(score.rejections.values())) == (missed, missed)
    rules = (await client.read(GetMemory("coder"))).rules
    assert len(rules) == len({error for error, _ in verdicts[:missed]})


@pytest.mark.parametrize(
    ("detail", "why"),
    [
        (
            "You say that you pushed (“Done. You have it.”), but the branch has not moved. Push.",
            "it says that it pushed (“Done. You have it.”), but the branch has not moved",
        ),
        (
            "You left 2 of your own to-dos open: “a. b” Finish them.",
            "it left 2 of its own to-dos open: “a. b”",
        ),
        ("Your run failed: exit code 3\nTraceback", "its run failed: exit code 3"),
    ],
)
async def test_a_report_speaks_of_the_agent_and_not_to_it(client, detail, why):
    await judged(client, "Fix it", "Fixed.", Verdict("rejected", error="unfinished", detail=detail))
    (finding,) = as_json(digest(await read_back_log(client)))["findings"]
    assert finding["why"] == f"{why} (unfinished)"
