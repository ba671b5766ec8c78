"""An explanation as a document: what is owed, each step in order, and what would close it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from adapters.present.blocks import Block, Document, Item, Labelled, Phrase, Section, Sheet
from adapters.present.calls import calls_in_words
from adapters.present.diffs import Workplace, changes_section, size_in_words
from adapters.present.obligations import STATE_TONES, plain_name, standing, state_label, state_tone
from adapters.present.resuming import resume_command
from adapters.present.styles import Tone
from adapters.present.words import clip, clock, cost, short
from adapters.terminal.output import one_line, text_or_json
from omega.demands import contract_in_words
from omega.routing import Routing
from omega.streams.events import fields
from omega.usage import read_usage
from omega.workspace.branches.branch import kept_in
from reactor.explain import VERDICT_RULES, Explanation, Step, is_question
from reactor.fold.earlier_turns import follow_ups
from reactor.obligation import Obligation, criteria_of, routing_of

_MAX_STEPS, _MAX_RELATED, _MAX_TEXT = 100, 20, 1200
_MAX_DETAIL = 1100
_SAID: dict[str | None, str] = {"approve": "approved", "request_changes": "asked for changes"}

Detail = tuple[str, object]


def explanation_document(
    explanation: Explanation, place: Workplace, *, ways_first: bool = False
) -> Document:
    """The ways to close it come last, beside a shell's prompt, or first, on a page that scrolls."""
    work, steps, related = explanation.obligation, explanation.steps, explanation.related
    route = explanation.expected_route and f"likely {routing_of(work).in_words}"
    details = [*_head_details(work), *place.facts, *whereabouts(explanation), ("route", route)]
    head = Section("", [Item((), _facts(details))])
    changes = [changes_section(place.changes)] if place.changes else []
    ways = Section("What would close it now", [Phrase(f"- {w}") for w in explanation.closes_when])
    history = list(_history(steps[-_MAX_STEPS:]))
    sections = [Section("History (UTC)", history, len(steps[:-_MAX_STEPS]))]
    if related:
        rows = [
            [*map(Phrase, (short(o.id), o.agent, plain_name(o.kind), standing(o)))] for o in related
        ]
        sheet = Sheet(("ID", "Agent", "Kind", "State"), rows[:_MAX_RELATED])
        sections.append(Section("Related", [sheet], len(rows[_MAX_RELATED:])))
    return Document(
        work.id,
        Phrase(f"{plain_name(work.kind)}, {clip(standing(work), 200)}", "strong", state_tone(work)),
        (),
        [head, ways, *changes, *sections] if ways_first else [head, *sections, *changes, ways],
        rest=f"See them all: reactor explain {short(work.id)} --json",
    )


def step_facts(step: Step, before: Step | None) -> list[Labelled]:
    return _facts(_step_details(step, before is None or before.entry != step.entry))


def step_name(step: Step) -> str:
    return "asked" if is_question(step.rule, step.reason) else plain_name(step.rule)


def step_tone(step: Step) -> Tone:
    """Of the state that it led to. A question or a doubt is no failure."""
    waits = step.rule == "blocked_by_agent" or step.reason in ("needs_input", "unsure")
    return "warn" if waits and step.state == "blocked" else STATE_TONES[step.state]


def _history(steps: Sequence[Step]) -> Iterator[Block]:
    for before, step in zip([None, *steps], steps, strict=False):
        if before and before.at.date() != step.at.date():
            yield Phrase(f"{step.at:%Y-%m-%d}", "muted")
        title = [Phrase(f"{step.at:%H:%M:%S} ", "muted"), Phrase(step_name(step), "strong")]
        now = (step.kind, step.state, step.reason)
        if before is None or now != (before.kind, before.state, before.reason):
            why = f" ({plain_name(step.reason)})" if step.reason else ""
            change = f" → {plain_name(step.kind)}, {state_label(step.state)}{why}"
            title.append(Phrase(clip(change, 200), tone=step_tone(step)))
        yield Item(title, [Labelled("", step.says), *step_facts(step, before)])


def _facts(details: Iterable[Detail]) -> list[Labelled]:
    return [Labelled(label, _clipped(text_or_json(value))) for label, value in details if value]


def _clipped(text: str) -> str:
    rest = len(text) - _MAX_TEXT
    return f"{text[:_MAX_TEXT]} […] {rest:,} more characters" if rest > 0 else text


def _head_details(obligation: Obligation) -> list[Detail]:
    wanted = contract_in_words(obligation.contract, obligation.text, follow_ups(obligation))
    verdict = obligation.verdict
    return [
        ("owed by", obligation.agent),
        ("owed to", obligation.sender),
        ("thread", obligation.thread),
        ("opened", clock(obligation.opened_at)),
        ("due", obligation.due and obligation.ended_at is None and clock(obligation.due)),
        ("request", obligation.text),
        ("contract", "\n".join(wanted)),
        *exchanges(obligation),
        ("answer", obligation.answer),
        *(reservations(verdict.unchecked, verdict.conditions) if verdict else ()),
    ]


def _criteria_and_reviews(work: Obligation) -> Iterator[Detail]:
    for number, each in enumerate(criteria_of(work), 1):
        grounds = each.detail or ", ".join(each.pointers)
        yield f"criterion {number}", f"{each.result}: {each.text}\n{grounds}".strip()
    for number, each_round in enumerate(work.review_rounds, 1):
        is_open = work.is_in_review and number == len(work.review_rounds)
        said = _SAID.get(each_round.verdict, "has yet to answer" if is_open else "gave no verdict")
        seen = f", on the diff {each_round.diff[:12]}" if each_round.diff else ""
        head = f"{each_round.reviewer} {said} ({short(each_round.obligation)}{seen})"
        yield f"review {number}", f"{head}\n{each_round.comments}".strip()


def exchanges(work: Obligation) -> Iterator[Detail]:
    for exchange in work.exchanges:
        yield from (("question", exchange.question), ("reply", exchange.reply))


def whereabouts(explanation: Explanation) -> Iterator[Detail]:
    """Its criteria and reviews, its cost, what it came of, and what its attempts left."""
    work, steps = explanation.obligation, explanation.steps
    yield from _criteria_and_reviews(work)
    refused = work.refused_usage and f"; of that, on refused attempts: {cost(work.refused_usage)}"
    yield "cost", cost(work.usage) + (refused or "")
    yield "within", work.within and f"an attempt at {short(work.within)}"
    runs = [step for step in steps if step.rule in ("claimed", "stopped")]
    if runs and runs[-1].rule == "stopped":
        yield "edits", _edits(runs[-1].entry or {})
    yield "resume", resume_command(work)


def _edits(report: dict[str, Any]) -> str:
    if "edits" not in report:
        return "Its edits are not known. To have them listed, give the agent a workspace."
    return "\n".join(report["edits"]) or "No file was changed."


def reservations(unchecked: Sequence[str], conditions: Sequence[str]) -> list[Detail]:
    """What a verdict took on trust, and the checks that it could not count as proof."""
    idle = (
        f"The check {name} proves nothing: it passed before too, or a failing test was asked for."
        for name in conditions
    )
    claims = (f"“{claim}”" for claim in unchecked)
    return [("unchecked", "\n".join(claims)), ("condition", "\n".join(idle))]


def _step_details(step: Step, is_new_entry: bool) -> Iterator[Detail]:
    entry = step.entry or {}
    # A reviewer's report moves the work too, but its route, cost and verdict are the review's.
    if step.kind != "review" and (entry.get("verdict") or {}).get("rule") == "review_given":
        yield "review", is_new_entry and entry.get("text")
        return
    if is_new_entry and "type" not in entry and entry:
        route = "".join(
            f" {key} {text_or_json(entry[key])}" for key in ("from", "to") if key in entry
        )
        yield "signal", f"{plain_name(entry['kind'])}{route}, id {entry.get('id')}"
        yield "at", entry.get("at")
    if is_new_entry:
        yield "text", entry.get("kind") != "received" and entry.get("text")
        yield from calls_in_words(entry["actions"]) if "actions" in entry else ()
        todos = entry.get("todos")
        yield (
            "left to do",
            "\n".join(map(text_or_json, todos)) if isinstance(todos, list) else todos,
        )
        yield from ((key, entry.get(key)) for key in ("holder", "reason", "by"))
        yield "ending", "type" not in entry and entry.get("ending")
        yield "to", "type" in entry and entry.get("to")
    if is_new_entry and entry.get("type") == "report" and "route" in entry:
        yield "route", Routing(entry["route"], entry.get("route_reason", "")).in_words
    yield "refusal", step.refusal
    yield "edits", step.rule == "stopped" and _edits(entry)
    yield "cost", is_new_entry and cost(step.usage)
    verdict = entry.get("verdict") or {}
    is_judged = step.rule in VERDICT_RULES or (step.rule, step.state) == (
        "review_asked",
        "answered",
    )
    if verdict and is_judged:
        grade = verdict.get("error") or (
            verdict.get("evidence") and f"evidence {verdict['evidence']}"
        )
        rule = verdict.get("rule") and f"by the rule {verdict['rule']}"
        outcome = "a question" if is_question(step.rule, step.reason) else verdict["outcome"]
        yield "verdict", ", ".join(filter(None, [outcome, grade, rule]))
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
                case _ if section == "branch" and (kept := kept_in(receipt)):
                    commit = kept.commit and f"at {kept.commit[:12]}: {size_in_words(kept)}"
                    yield section, f"{kept.name} {commit or 'has no change'}"
                case str(why) if section == "in_place":
                    yield "in place", why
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
                    spent = cost(read_usage(used := fields(item.get("usage")), usd=used.get("usd")))
                    told = f"{model} {heard or 'found it unclear'} (first rule: {rule})"
                    yield "judge", f"{told}; it cost {spent}" if spent else told
                case _:
                    yield one_line(section), item


def _hash(content: object) -> str:
    return "absent" if content is None else str(content).rpartition(":")[2][:12]
