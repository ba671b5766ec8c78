"""One obligation's story: what is owed, each step in order, and what would close it."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from adapters.terminal.obligations import STATE_STYLES, print_obligations, standing, state_style
from adapters.terminal.output import one_line, paragraph, say
from adapters.terminal.table import note_rest
from adapters.terminal.words import clock
from omega.routing import Routing
from reactor.explain import VERDICT_RULES, Explanation, Step, contract_in_words
from reactor.obligation import Obligation

_MAX_STEPS, _MAX_RELATED, _MAX_TEXT = 100, 20, 600
_MAX_DETAIL = 1100
_INDENT = " " * 10
_REST = "--json shows everything."

Detail = tuple[str, object]


def print_explanation(explanation: Explanation) -> None:
    _print_head(explanation.obligation)
    _print_detail(
        "", "route", explanation.expected_route and f"likely {explanation.expected_route}"
    )
    say(("\nHistory (UTC)", "bold"))
    steps = explanation.steps
    if len(steps) > _MAX_STEPS:
        say((f"… {len(steps) - _MAX_STEPS:,} earlier steps. {_REST}", "dim"))
    before = None
    for step in steps[-_MAX_STEPS:]:
        _print_step(step, before)
        before = step
    if related := explanation.related:
        say(("\nRelated", "bold"))
        print_obligations(related[:_MAX_RELATED])
        note_rest(_MAX_RELATED, len(related), _REST)
    say(("\nWhat would close it now", "bold"))
    for way in explanation.closes_when:
        paragraph(way, lead="- ")


def _print_head(obligation: Obligation) -> None:
    state = (standing(obligation), state_style(obligation))
    say((obligation.id, "bold"), f"  {obligation.kind}, ", state)
    for label, value in head_details(obligation):
        _print_detail("", label, value)


def head_details(obligation: Obligation) -> list[Detail]:
    verdict = obligation.verdict
    return [
        ("owed by", obligation.agent),
        ("owed to", obligation.sender),
        ("thread", obligation.thread),
        ("opened", clock(obligation.opened_at)),
        ("due", obligation.due and obligation.ended_at is None and clock(obligation.due)),
        ("request", obligation.text),
        ("contract", obligation.contract and "\n".join(contract_in_words(obligation.contract))),
        ("answer", obligation.answer),
        *(reservations(verdict.unchecked, verdict.conditions) if verdict else ()),
    ]


def reservations(unchecked: Sequence[str], conditions: Sequence[str]) -> list[Detail]:
    """What a verdict took on trust, and the checks that it could not count as proof."""
    idle = (
        f"The check {name} passed before the work too, and proves nothing." for name in conditions
    )
    claims = (f"“{claim}”" for claim in unchecked)
    return [("unchecked", "\n".join(claims)), ("condition", "\n".join(idle))]


def _print_step(step: Step, before: Step | None) -> None:
    if before and before.at.date() != step.at.date():
        say((f"{step.at:%Y-%m-%d}", "dim"))
    now, change = (step.kind, step.state, step.reason), ""
    if before is None or now != (before.kind, before.state, before.reason):
        change = f"{step.kind}, {step.state}" + (f" ({step.reason})" if step.reason else "")
    say(
        (f"{step.at:%H:%M:%S}  ", "dim"),
        (step.rule, "bold"),
        (change and f" → {one_line(change)[:_MAX_TEXT]}", STATE_STYLES[step.state]),
    )
    paragraph(step.says, lead=_INDENT)
    is_new_entry = before is None or before.entry != step.entry
    for label, value in step_details(step, is_new_entry):
        _print_detail(_INDENT, label, value)


def step_details(step: Step, is_new_entry: bool) -> Iterator[Detail]:
    entry = step.entry or {}
    if is_new_entry and "type" not in entry and entry:
        route = "".join(f" {key} {_shown(entry[key])}" for key in ("from", "to") if key in entry)
        yield "signal", f"{entry['kind']}{route}, id {entry.get('id')}"
        yield "at", entry.get("at")
    if is_new_entry:
        yield "text", entry.get("kind") != "received" and entry.get("text")
        yield from ((key, entry.get(key)) for key in ("actions", "todos", "holder", "reason", "by"))
        yield "ending", "type" not in entry and entry.get("ending")
        yield "to", "type" in entry and entry.get("to")
    if is_new_entry and entry.get("type") == "report" and "route" in entry:
        yield "route", Routing(entry["route"], entry.get("route_reason", "")).says
    yield "refusal", step.refusal
    if step.rule in VERDICT_RULES and (verdict := entry.get("verdict")):
        grade = verdict.get("error") or (
            verdict.get("evidence") and f"evidence {verdict['evidence']}"
        )
        rule = verdict.get("rule") and f"by the rule {verdict['rule']}"
        yield "verdict", ", ".join(filter(None, [verdict["outcome"], grade, rule]))
        yield "detail", _both_ends(verdict.get("detail") or "")
        yield from reservations(verdict.get("unchecked", ()), verdict.get("conditions", ()))
        yield from _receipt(verdict.get("receipt") or {})


def _both_ends(detail: str) -> str:
    """Its start says what failed, and the output that follows gives the cause last."""
    if len(detail) <= _MAX_DETAIL:
        return detail
    gap, start = "\n[…]\n", _MAX_DETAIL // 3
    return detail[:start] + gap + detail[start + len(gap) - _MAX_DETAIL :]


def _receipt(receipt: dict[str, Any]) -> Iterator[Detail]:
    """Any client can log a receipt, so no shape is taken for granted."""
    for section, items in receipt.items():
        for item in items if isinstance(items, list) else [items]:
            match item:
                case {"path": path, "before": before, "after": after}:
                    result = item.get("result") or item.get("change")
                    yield section, f"{path}: {result}, {_hash(before)} → {_hash(after)}"
                case {"path": path, "change": change, "saved": saved}:
                    yield section, f"{path}: {change}" + (f"; kept as {saved}" if saved else "")
                case {"name": name, "exit_code": code}:
                    ending = "did not start" if code is None else f"exit code {code}"
                    yield section, f"{name}: {ending}"
                case {"model": model, "decision": decision, "first_rule": rule}:
                    heard = f"read it as: {decision}" if decision else item.get("failure")
                    yield "judge", f"{model} {heard} (first rule: {rule})"
                case _:
                    yield one_line(section), item


def _hash(content: object) -> str:
    return "absent" if content is None else str(content).rpartition(":")[2][:12]


def _shown(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _print_detail(indent: str, label: str, value: object) -> None:
    if value:
        text, limit = _shown(value), _MAX_DETAIL if label == "detail" else _MAX_TEXT
        clipped = text if len(text) <= limit else f"{text[:limit]} […] {_REST}"
        paragraph(clipped, lead=f"{indent}{label:9} ")
