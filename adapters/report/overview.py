"""The charts at the top of the HTML report."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from adapters.report import charts, wording
from adapters.report.charts import Slice, Tone
from adapters.report.markup import Child, Markup, tag
from adapters.report.outline import Section
from reactor.readback.digest import Digest
from reactor.readback.scores import evidence_of, latest_work

_MAX_COLUMNS = 32
_HOUR, _DAY = 3_600, 86_400
_STEPS = (60, 300, 900, _HOUR, 3 * _HOUR, 6 * _HOUR, _DAY, 7 * _DAY, 30 * _DAY, 365 * _DAY)
_OUTCOMES: Mapping[str, Tone] = {
    "completed on stronger evidence": "good",
    "completed on text": "fair",
    "problem": "bad",
    "unsure": "warn",
    "pending": "info",
    "suppressed": "idle",
}
_GRADE_TONES: Mapping[str, Tone] = {
    "text": "fair",
    "structure": "good",
    "observed": "info",
    "checked": "warn",
    "attested": "idle",
}
_WAITING = (
    "declined",
    "needs_input",
    "blocked",
    "unverifiable",
    "to_review",
    "interrupted",
    "unsure",
)


def tone(section: Section) -> Tone:
    return "warn" if section.category in _WAITING else "bad" if section.is_problem else "info"


def overview(digest: Digest, sections: Sequence[Section]) -> Markup:
    cards = (_tally(sections), _timeline(digest), _evidence(digest))
    return tag("div", cards, class_="overview")


def _card(title: str, *children: Child, wide: bool = False) -> Markup:
    return tag("div", tag("h3", title), children, class_="card wide" if wide else "card")


def _tally(sections: Sequence[Section]) -> Markup | None:
    if not sections:
        return None
    most, rows = max(section.total for section in sections), []
    for section in sections:
        name = wording.CATEGORIES[section.category][0]
        rows += [
            tag("a", name, href=f"#{section.category}"),
            charts.bar([Slice(name, section.total, tone(section))], scale=most),
            tag("b", f"{section.total:,}"),
        ]
    return _card("What is open", tag("div", rows, class_="tally"))


def _evidence(digest: Digest) -> Markup | None:
    evidence = digest.evidence if digest.is_summary else evidence_of(digest.obligations)
    if not evidence:
        return None
    slices = [Slice(grade, count, _GRADE_TONES[grade]) for grade, count in evidence.items()]
    meanings = " ".join(f"{grade.capitalize()}: {wording.GRADES[grade]}." for grade in evidence)
    return _card(
        f"The evidence for {sum(evidence.values()):,} completed",
        charts.bar(slices, height=14),
        charts.legend(slices),
        tag("p", meanings, class_="muted"),
        wide=True,
    )


def _timeline(digest: Digest) -> Markup | None:
    works = latest_work(digest.obligations)
    if not works:
        return None
    times = [int(work.opened_at.timestamp()) for work in works]
    first, last = min(times), max(times)
    fitting = (step for step in _STEPS if (last - first) // step < _MAX_COLUMNS)
    step = next(fitting, (last - first) // _MAX_COLUMNS + 1)
    problems = {finding.obligation.id for finding in digest.findings if finding.is_problem}
    counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for work, time in zip(works, times, strict=True):
        if work.state == "completed":
            outcome = f"completed on {'text' if work.evidence == 'text' else 'stronger evidence'}"
        elif work.needs_a_look:
            outcome = "unsure"
        else:
            is_pending = not work.ended_at and work.id not in problems
            outcome = "suppressed" if work.ended_at else "pending" if is_pending else "problem"
        counts[time // step][outcome] += 1
    form = "%Y-%m" if step > 7 * _DAY else "%b %d" if step >= _DAY else "%H:%M"
    form = f"%a {form}" if step < _DAY and first // _DAY != last // _DAY else form
    stacks = [
        (f"{datetime.fromtimestamp(max(n * step, 0), UTC):{form}}", _slices(counts[n]))
        for n in range(first // step, last // step + 1)
    ]
    title = "Work by when it was asked for (UTC)"
    legend = charts.legend(_slices(sum(counts.values(), Counter())))
    return _card(title, charts.columns(stacks, title), legend)


def _slices(counts: Counter[str]) -> list[Slice]:
    return [Slice(outcome, counts[outcome], tone) for outcome, tone in _OUTCOMES.items()]
