"""An agent's memory, for a terminal."""

import msgspec

from adapters.present.words import age, short
from adapters.terminal.output import one_line, say
from adapters.terminal.table import print_table
from omega.memory.episode import Recalled
from omega.memory.rules import LearnedRule
from reactor.memory.shapes import Memory, MemoryEvent


def print_memory(memory: Memory, *, is_search: bool) -> None:
    if is_search:
        _print_recalled(memory.recalled)
        return
    state = msgspec.structs.asdict(memory.self_state)
    whose = one_line(memory.agent + (f" in thread {memory.thread}" if memory.thread else ""))
    if not any(state.values()) and not memory.rules:
        say(f"Nothing is remembered of {whose}. `reactor health` lists the agents.")
        return
    say((f"Self-state of {whose}", "bold"))
    for name, value in state.items():
        shown = ", ".join(value) if isinstance(value, list) else value
        say((f"  {name:23}", "dim"), one_line(shown or "-"))
    if memory.rules:
        say(("\nRules", "bold"))
        headers = ("RULE", "STATUS", "CONFIDENCE", "FAILED WITH", "WITHOUT")
        rows = [_rule_row(rule) for rule in memory.rules]
        print_table(headers, rows, whole=headers, below=[rule.words for rule in memory.rules])
    if memory.timeline:
        say(("\nTimeline", "bold"))
        print_table(
            ("AGE", "ID", "OUTCOME", "TASK"),
            [(age(e.at), short(e.obligation), _outcome(e), e.task) for e in memory.timeline],
            whole=("AGE", "ID", "OUTCOME"),
            below=[_aside(event) for event in memory.timeline],
        )


def _rule_row(rule: LearnedRule) -> tuple[str, ...]:
    return (
        rule.constraint,
        rule.status,
        f"{rule.confidence:.2f}",
        f"{rule.failed_with:,} of {rule.failed_with + rule.accepted_with:,}",
        f"{rule.failed_without:,} of {rule.failed_without + rule.accepted_without:,}",
    )


def _outcome(event: MemoryEvent) -> str:
    how = event.error or event.evidence
    return f"{event.outcome} ({how})" if how else event.outcome


def _aside(event: MemoryEvent) -> str:
    changed = f"Changed {', '.join(event.files)}. " if event.files else ""
    return changed + (event.detail or "")


def _print_recalled(recalled: list[Recalled]) -> None:
    if not recalled:
        say("No refused work is like that.")
        return
    rows = [
        (age(e.at), short(e.obligation), f"{found.times:,}", e.error, e.ending, e.task)
        for found, e in ((found, found.episode) for found in recalled)
    ]
    headers = ("AGE", "ID", "TIMES", "ERROR", "ENDING", "TASK")
    print_table(headers, rows, whole=headers[:-1], below=[f.episode.detail for f in recalled])
