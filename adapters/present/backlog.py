"""What the morning report says, and the plan of a run that has not begun."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import NamedTuple

import msgspec

from adapters.present.blocks import Block, Document, Item, Labelled, Phrase, Section, Sheet
from adapters.present.output import deliver
from adapters.present.styles import Tone
from adapters.present.words import brief_cost, clock, cost, counted, dollars, line, short
from adapters.terminal.output import width
from adapters.terminal.table import natural_width
from reactor.backlog.plan import RunRecord, contract_of
from reactor.backlog.report import Outcome, RunReport, TaskReport, run_report
from reactor.backlog.tasks import Backlog
from reactor.obligation import Obligation
from signalstream.entries import CriterionResult
from signalstream.signals import Contract

FORMATS = ("terminal", "json", "markdown", "html")
TONES: dict[Outcome, Tone] = {
    "question": "warn",
    "unsure": "warn",
    "failed": "bad",
    "blocked": "bad",
    "suppressed": "bad",
    "not landed": "bad",
    "waiting": "idle",
    "queued": "idle",
    "working": "info",
    "in review": "info",
    "landing": "info",
    "completed": "good",
    "skipped": "idle",
}
HOLDS = ("met", "confirmed", "pointed")
_REVIEWS = {"approve": "approved", "request_changes": "objected", None: "pending"}
_QUOTED = 400
_ROOM_FOR_A_TITLE = 32


class PlannedTask(msgspec.Struct):
    number: str
    title: str
    line: int
    state: str
    """`new`, or where an earlier start left it."""
    after: list[str]
    checks: list[str]
    criteria: list[str]


class PlannedRun(msgspec.Struct):
    name: str
    backlog: str
    branch: str
    repository: str
    jobs: int
    review: str | None
    budget: float | None
    tasks: list[PlannedTask]


class Column(NamedTuple):
    header: str
    cell: Callable[[TaskReport], str]
    label: str = ""
    """Says what a cell is, where there is no header."""


def _criteria(task: TaskReport) -> str:
    held = sum(each.result in HOLDS for each in task.criteria)
    return f"{held} of {len(task.criteria)}" if task.criteria else ""


def _review(task: TaskReport) -> str:
    rounds = f" ({len(task.reviews)})" * (len(task.reviews) > 1)
    if not task.reviews:
        return ""
    verdict = task.reviews[-1].verdict
    if verdict == "approve" and task.outcome not in ("completed", "landing", "not landed"):
        return "outdated"  # An approval holds only for the diff that it saw.
    return _REVIEWS[verdict] + rounds


def _diff(task: TaskReport) -> str:
    if task.diff is None:
        return ""
    return f"+{task.diff.added:,}/-{task.diff.removed:,}" if task.diff.files else "no change"


_COLUMNS = (
    Column("Criteria", _criteria, "criteria "),
    Column("Review", _review),
    Column("Diff", _diff),
    Column("Attempts", lambda task: str(task.attempts or ""), "attempts "),
    Column("Cost", lambda task: brief_cost(task.usage)),
)


def columns(report: RunReport) -> list[Column]:
    """Those in which some task has something to show."""
    return [column for column in _COLUMNS if any(map(column.cell, report.tasks))]


def outcome(task: TaskReport) -> str:
    """Completed work always shows its grade, since a real reply is not a proven one."""
    if task.outcome == "waiting":
        more = "…" * (len(task.waits_for) > 2)
        return f"waits for {', '.join(task.waits_for[:2])}{more}"
    return f"completed ({task.evidence})" if task.outcome == "completed" else task.outcome


def headline(report: RunReport) -> Phrase:
    done, wanted, stuck = report.completed, len(report.wanted), len(report.needing_a_person)
    if not wanted:
        return Phrase("The backlog has no open task", "strong", "good")
    needs = f", and {stuck:,} {'needs' if stuck == 1 else 'need'} you" * bool(stuck)
    tone: Tone = "good" if done == wanted else "bad" if stuck else "warn"
    return Phrase(f"{done:,} of {counted(wanted, 'task')} completed{needs}", "strong", tone)


def totals(report: RunReport) -> str:
    counts = Counter[str](task.outcome for task in report.tasks if task.outcome != "completed")
    parts = [f"{counts[name]:,} {name}" for name in TONES if counts[name]]
    attempts = counted(sum(task.attempts for task in report.tasks), "attempt")
    budget = f" (budget: {dollars(report.budget)})" if report.budget else ""
    unknown = sum(task.uncounted_attempts for task in report.tasks) if report.usage else 0
    lacking = f"without {counted(unknown, 'run')} that gave no cost" * bool(unknown)
    spent = ", ".join(filter(None, [attempts, cost(report.usage), lacking])) + budget
    return " · ".join(filter(None, [", ".join(parts), spent]))


def criterion(result: CriterionResult) -> str:
    where = f" ({', '.join(result.pointers[:4])})" if result.pointers else ""
    return result.text.replace(f"`check: {result.check}`", f"(check: {result.check})") + where


def facts(task: TaskReport, report: RunReport) -> Iterator[Labelled]:
    """Of a task that needs a person."""
    if task.outcome == "question":
        yield Labelled("asks", line(task.why or "", 4 * _QUOTED), "quote")
    else:
        if task.reply and task.reply != task.why:
            yield Labelled("replied", line(task.reply, _QUOTED), "quote")
        yield Labelled("why", line(task.why or task.outcome, _QUOTED), "cause")
    yield from _findings(task)
    if held := [other.number for other in report.tasks if task.number in other.waits_for]:
        yield Labelled("holds up", line(", ".join(held), 200))


def _findings(task: TaskReport) -> Iterator[Labelled]:
    for result in task.criteria:
        yield Labelled(result.result, line(criterion(result), _QUOTED))
    for each in task.reviews:
        if each.verdict and (each.comments or len(task.reviews) > 1):
            said = f"{each.reviewer}: {line(each.comments, _QUOTED)}".removesuffix(": ")
            yield Labelled(_REVIEWS[each.verdict], said)


def _remedies(task: TaskReport) -> Iterator[Labelled]:
    if task.diff and task.diff.files and task.obligation:
        yield Labelled("its work", f"reactor diff {short(task.obligation)}", "code")
    if task.outcome == "question":
        yield Labelled("next", f"Run it again with --reply {shlex.quote(task.number)} TEXT.")
    elif task.outcome == "not landed":
        yield Labelled("next", "Mend that and run it again, or merge its branch yourself.")
    elif task.state == "answered" and task.reviews and not task.reviews[-1].verdict:
        yield Labelled("next", "Mend what stops its reviewer, and run it again with --retry.")
    else:
        yield Labelled("next", "Reword the task and run it again, or run it with --retry.")


def run_document(report: RunReport, form: str) -> Document:
    """Markdown is for a pull request, so it leaves out the commands for this machine."""
    is_local = form != "markdown"
    needs = [
        _item(task, [*facts(task, report), *(_remedies(task) if is_local else ())])
        for task in report.needing_a_person
    ]
    landed = (task for task in report.tasks if task.outcome == "completed" and form != "terminal")
    details = [_item(task, found) for task in landed if (found := list(_findings(task)))]
    sections = [
        Section(f"Needs you ({len(needs):,})", needs, tone="bad"),
        Section("Tasks", _rows(report, form)),
        Section("Criteria and reviews of the completed work", details, tone="good"),
        Section("Take it", _ways_to_take(report) * is_local, tone="good"),
    ]
    lead = [f"Branch: {report.branch}", totals(report), report.stopped]
    started = f"The run last started at {clock(report.started_at)}." if report.started_at else ""
    return Document(
        f"Run of {PurePath(report.backlog).name}",
        headline(report),
        list(filter(None, lead)),
        [section for section in sections if section.blocks],
        footer=started,
    )


def _rows(report: RunReport, form: str) -> list[Block]:
    """A table or, in a terminal that is too narrow for one, two lines for each task."""
    shown = columns(report)
    headers = ["No.", "Outcome", *(column.header for column in shown)]
    rows = [
        [
            Phrase(task.number, "figure", TONES[task.outcome]),
            Phrase(outcome(task), "state", TONES[task.outcome]),
            *(Phrase(column.cell(task), "figure") for column in shown),
        ]
        for task in report.tasks
    ]
    texts = [[cell.text for cell in row] for row in rows]
    room = width() if form == "terminal" else None
    if rows and room and room - natural_width(headers, texts) < _ROOM_FOR_A_TITLE:
        return [_two_lines(task, shown) for task in report.tasks]
    # Only a terminal needs the column that wraps to be the last.
    place = len(headers) if form == "terminal" else 1
    headers.insert(place, "Task")
    for row, task in zip(rows, report.tasks, strict=True):
        row.insert(place, Phrase(task.title))
    return [Sheet(headers, rows)] * bool(rows)


def _two_lines(task: TaskReport, shown: list[Column]) -> Item:
    cells = [column.label + cell for column in shown if (cell := column.cell(task))]
    title = [
        Phrase(f"{task.number} {task.title}"),
        Phrase(f" · {outcome(task)}", "", TONES[task.outcome]),
    ]
    return Item(title, [Labelled("", " · ".join(cells), "muted")] * bool(cells))


def _item(task: TaskReport, found: list[Labelled]) -> Item:
    title = [
        Phrase(f"{task.number} {task.title}", "strong"),
        Phrase(f" · {task.outcome}", "", TONES[task.outcome]),
    ]
    return Item(title, found, short(task.obligation or ""))


def _ways_to_take(report: RunReport) -> list[Item]:
    branch = shlex.quote(report.branch)
    ways = [
        Labelled("read", f"git log --patch HEAD..{branch}", "code"),
        Labelled("merge", f"git merge {branch}", "code"),
        Labelled("describe", f"reactor report {report.name} --format markdown", "code"),
    ]
    return [Item([], ways)] * bool(report.completed)


def planned_run(
    backlog: Backlog,
    record: RunRecord,
    known: Mapping[str, Obligation],
    common: Contract,
    jobs: int,
) -> PlannedRun:
    tasks = [
        PlannedTask(
            task.number,
            task.title,
            task.line,
            so_far.outcome if so_far.obligation or not task.is_wanted else "new",
            list(dict.fromkeys(number for number, _ in task.after)),
            (contract_of(task, common) or common).checks * task.is_wanted,
            [item.criterion for item in task.criteria] * task.is_wanted,
        )
        for task, so_far in zip(backlog.tasks, run_report(record, known).tasks, strict=True)
    ]
    place = record.name, record.backlog, record.branch, record.repository
    return PlannedRun(*place, jobs, common.review, record.budget, tasks)


def plan_document(plan: PlannedRun) -> Document:
    cells: Mapping[str, Callable[[PlannedTask], str]] = {
        "State": lambda task: task.state,
        "After": lambda task: line(", ".join(task.after), 24),
        "Checks": lambda task: line(", ".join(task.checks), 30),
    }
    shown = {name: cell for name, cell in cells.items() if any(map(cell, plan.tasks))}
    rows = []
    for task in plan.tasks:
        own = [task.number, *(cell(task) for cell in shown.values()), task.title]
        rows.append([Phrase(text) for text in own])
        blanks = [Phrase("")] * (len(shown) + 1)
        rows += [[*blanks, Phrase(f"[ ] {text}", "muted")] for text in task.criteria]
    open_tasks = sum(task.state not in ("skipped", "completed") for task in plan.tasks)
    review = f" {plan.review} reviews each." if plan.review else ""
    budget = f" The budget is {dollars(plan.budget)}." if plan.budget else ""
    lead = [
        f"The work would land on the branch {plan.branch} of {plan.repository}.",
        f"It runs {plan.jobs} at a time.{review}{budget} Nothing was started.",
    ]
    return Document(
        f"Plan for {PurePath(plan.backlog).name}",
        Phrase(f"{counted(open_tasks, 'task')} to do", "strong"),
        lead,
        [Section("Tasks", [Sheet(["No.", *shown, "Task"], rows)])] * bool(rows),
    )


def deliver_run(report: RunReport, form: str, path: Path | None = None) -> None:
    deliver(report if form == "json" else run_document(report, form), form, path)
