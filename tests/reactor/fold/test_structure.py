"""What holds by the fold's construction: its table, its purity, its limits and its page."""

import ast
import json
import re
from pathlib import Path
from typing import get_args

import pytest

from reactor.fold import fold as fold_module
from reactor.fold.ended_work import MemoryHistory
from reactor.fold.fold import REACTIONS, Fold
from reactor.fold.transitions import REFUSALS, TRANSITIONS, Event
from reactor.obligation import FINAL, State
from signalstream.errors import Halted
from signalstream.signals import SIGNAL_KINDS
from signalstream.wire import read_message
from tests.support.story import START

ROOT = Path(__file__).parents[3]
SOURCES = {path.name: path.read_text() for path in (ROOT / "reactor/fold").glob("*.py")}
EDGES = {(s, event, to) for s, moves in TRANSITIONS.items() for event, to in moves.items()}
PURE = re.compile(
    r"bisect|collections(\.abc)?|datetime|functools|heapq|itertools|operator|typing"
    r"|msgspec(\.structs)?"
    r"|reactor\.(fold(\.\w+)?|obligation|policy\.(terms|durations|contracts))"
    r"|omega\.(run|review|tension|usage|memory\.rules|records\.actions)"
    r"|signalstream\.(entries|errors|run_fields|signals|wire)"
)
IMPURE_CALLS = {"now", "utcnow", "today", "open", "print", "input", "hash", "id", "__import__"}


def enter(fold, lane, fields):
    fold.advance(START)
    return fold.enter(1, lane, *read_message(lane, json.dumps(fields).encode()))


def test_only_a_verdict_completes():
    assert {(state, event) for state, event, to in EDGES if to == "completed"} == {
        ("answered", "accept"),
        ("delegated", "child_completed"),
    }


def test_an_ack_is_no_event_and_no_state():
    assert {event for _, event, _ in EDGES} == set(get_args(Event))
    assert not [name for name in (*get_args(Event), *get_args(State)) if name.startswith("ack")]


@pytest.mark.parametrize("state", get_args(State))
def test_a_state_is_final_or_can_be_suppressed(state):
    if state in FINAL:
        assert TRANSITIONS[state] == {}
    else:
        assert TRANSITIONS[state]["suppress"] == "suppressed"


def test_every_refusal_that_is_raised_has_a_remedy():
    packages = ("adapters", "duty_loop", "reactor")
    code = "".join(path.read_text() for name in packages for path in (ROOT / name).rglob("*.py"))
    calls = re.findall(r"\b(?:Refused\(|Hold\(|refusal=)([^,)\n]*)", code)
    named = set(re.findall(r'"(\w+)"', " ".join(calls)))
    assert "lease_lost" in named and named <= set(REFUSALS)


def test_only_the_ledger_sets_a_state():
    setters = [name for name, text in SOURCES.items() if re.search(r"\.state\b[\w., ]* = ", text)]
    assert setters == ["ledger.py"]


def test_every_kind_of_signal_has_a_reaction():
    assert set(REACTIONS) == set(SIGNAL_KINDS)


@pytest.mark.parametrize("name", sorted(SOURCES))
def test_the_fold_has_no_clock_io_or_randomness(name):
    for node in ast.walk(ast.parse(SOURCES[name])):
        if isinstance(node, ast.Import):
            assert all(PURE.fullmatch(alias.name) for alias in node.names), node.lineno
        elif isinstance(node, ast.ImportFrom):
            assert PURE.fullmatch(node.module), node.module
        elif isinstance(node, ast.Call):
            called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            assert called not in IMPURE_CALLS, node.lineno


def test_the_oldest_orphan_is_quarantined_at_the_limit(monkeypatch):
    monkeypatch.setattr(fold_module, "MAX_ORPHANS", 2)
    fold = Fold(MemoryHistory())
    about = {"thread": "t", "message": "m1"}
    enter(fold, "fact.s", about | {"kind": "answered", "from": "cy"})
    enter(fold, "fact.s", {"kind": "queued", "thread": "t", "message": "m2"})
    # This takes the first orphan up, and puts it back.
    enter(fold, "fact.s", about | {"kind": "semantic_debt", "to": "bo"})
    enter(fold, "fact.s", {"kind": "queued", "thread": "t", "message": "m3"})
    (rejection,) = fold.take_changes().rejections
    assert (rejection.number, rejection.reason.split(":")[0]) == (1, "orphan_limit")


def test_an_invalid_policy_is_quarantined_and_newer_rules_halt():
    fold = Fold(MemoryHistory())
    entry = {"v": 1, "id": "p", "type": "policy", "rules": 1, "policy": {"policy": {"leese": 1}}}
    enter(fold, "control", entry)
    assert "did you mean 'lease'" in fold.take_changes().rejections[0].reason
    with pytest.raises(Halted, match="upgrade"):
        enter(fold, "control", entry | {"id": "q", "rules": 99})


def test_the_diagram_is_the_transition_table():
    page = (ROOT / "docs/reference/obligations.md").read_text()
    drawn = re.findall(r"^ +(\w+) --> (\w+): (\w+)$", page, re.MULTILINE)
    assert {(state, event, to) for state, to, event in drawn} == EDGES


def test_the_page_names_every_signal_and_refusal():
    page = (ROOT / "docs/reference/obligations.md").read_text()
    assert [name for name in (*SIGNAL_KINDS, *REFUSALS) if f"`{name}`" not in page] == []
