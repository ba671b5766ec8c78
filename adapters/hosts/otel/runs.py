"""Puts an agent's run together from the spans that have come, and tells it as signals. Pure."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from adapters.hosts.actions import for_signal
from adapters.hosts.otel.spans import AgentSpan
from adapters.hosts.prompts import asks_nothing
from adapters.hosts.turns import PERSON, fit_name, make_signal
from omega.records.actions import LEFT_OUT
from omega.run import Run
from omega.usage import total_of
from reactor.span_store import MAX_DEPTH
from signalstream.redaction import MASK
from signalstream.signals import MARKER, Action, RunEnding, Signal, SignalKind, Usage

SOURCE = "otel"
NO_CONTENT = (
    "An agent's spans hold no request and no reply, so it cannot be judged. Switch their content "
    "on: include_content=True in Pydantic AI's InstrumentationSettings, and for most others "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental with "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY. "
    "Set no limit on the length of attributes."
)
# An exporter sends a batch every five seconds.
_LATE_SECONDS = 10.0
_OUTER_AGENT_SECONDS = 600.0
_EPOCH = datetime.fromtimestamp(0, UTC)
_TICK = timedelta(milliseconds=1)
_by_start = attrgetter("start", "id")


class Told(msgspec.Struct, frozen=True, gc=False):
    """What the log has of a run."""

    thread: str
    sender: str
    answer: str
    """The id of the answer that its spans last made."""
    failures: int
    has_request: bool
    has_usage: bool
    revisions: int = 0


class AgentRun(msgspec.Struct, gc=False):
    agent: AgentSpan
    own: list[AgentSpan] = []
    """The spans below the agent's, but for those of nested agents."""
    request: str | None = None
    reply: str | None = None
    ending: RunEnding = "finished"
    actions: list[Action] | None = None
    usage: Usage | None = None
    is_whole: bool = False
    """Its messages show that no span of a tool is missing."""
    follows_calls: bool = False
    """Its messages show calls that were made for an earlier request."""
    outer: AgentSpan | None = None
    patience: float = 0.0
    """How many seconds after the agent's span it is worth waiting for others."""

    @property
    def message(self) -> str:
        return f"{self.agent.trace}-{self.agent.id}"

    @property
    def lacks_content(self) -> bool:
        return self.request is None and (self.reply is None or not self.agent.ok)


class SpanTree:
    """Some of the spans of one trace, added in any order."""

    __slots__ = ("_children", "spans")

    def __init__(self, spans: Iterable[AgentSpan] = ()) -> None:
        self.spans: dict[str, AgentSpan] = {}
        # Unlike lists of spans, dicts of them are no work for the garbage collector.
        self._children: defaultdict[str, dict[str, AgentSpan]] = defaultdict(dict)
        for span in spans:
            self.add(span)

    def add(self, span: AgentSpan) -> bool:
        """False for a repeat."""
        if is_new := span.id not in self.spans:
            self.spans[span.id] = self._children[span.parent][span.id] = span
        return is_new

    def above(self, span: AgentSpan) -> list[AgentSpan]:
        """Its parent first, as far up as they have come."""
        found: list[AgentSpan] = []
        while len(found) < MAX_DEPTH and (parent := self.spans.get(span.parent)):
            found.append(span := parent)
        return found

    def run_of(self, agent: AgentSpan) -> AgentRun:
        run, above = self._run(agent, MAX_DEPTH, {agent.id}), self.above(agent)
        run.outer = next((s for s in above if s.role == "agent"), None) if above else None
        has_stopped = run.ending in ("failed", "waiting") and run.request is not None
        run.patience = 0.0 if run.is_whole or has_stopped else _LATE_SECONDS
        if not run.outer and (above[-1] if above else agent).parent:
            is_nested = any(span.role == "tool" for span in above)
            run.patience = _OUTER_AGENT_SECONDS if is_nested else _LATE_SECONDS
        return run

    def _run(self, agent: AgentSpan, room: int, seen: set[str]) -> AgentRun:
        run = AgentRun(agent)
        nested: list[AgentRun] = []
        models: list[AgentSpan] = []
        asides: list[AgentSpan] = []
        tools: list[AgentSpan] = []
        deeds: list[tuple[AgentSpan, list[Action]]] = []
        stack = [(agent, room, "")]
        while stack:
            parent, left, inside = stack.pop()
            for span in self._children.get(parent.id, {}).values():
                if not left or span.id in seen:
                    deeds.append((span, [LEFT_OUT]))
                    continue
                seen.add(span.id)
                if span.role == "agent":
                    nested.append(inner := self._run(span, left - 1, seen))
                    deeds.append((span, _as_actions(inner, has_tool=inside == "tool")))
                    continue
                run.own.append(span)
                if span.id in self._children:
                    stack.append((span, left - 1, span.role or inside))
                if span.role == "tool":
                    tools.append(span)
                    deeds.append((span, [_action(span.name, span.ok) | span.words]))
                # A framework and a vendor's library may each have a span for one call of a model.
                elif span.role == "model" and (inside != "model" or not parent.usage):
                    (asides if inside == "tool" else models).append(span)
        models.sort(key=_by_start)
        deeds.sort(key=lambda deed: _by_start(deed[0]))
        _read_ends(run, models, tools)
        run.usage = _usage(agent, models + asides)
        missing = _calls_without_span([*models, agent], tools)
        is_shown = agent.is_whole or bool(models and models[-1].is_whole)
        run.is_whole = is_shown and not missing and all(inner.is_whole for inner in nested)
        # Beside a record, a reply that is not known would be taken for an empty one.
        is_judged = run.reply is not None or run.ending != "finished"
        if (is_judged or room < MAX_DEPTH) and (
            is_shown or deeds or missing or not agent.is_remote
        ):
            run.actions = [action for _, actions in deeds for action in actions] + missing
        run.follows_calls = agent.follows_calls or bool(models and models[0].follows_calls)
        return run


def _action(tool: str, ok: bool | None) -> Action:
    return {"tool": tool} if ok is None else {"tool": tool, "ok": ok}


def _as_actions(inner: AgentRun, *, has_tool: bool) -> list[Action]:
    """What a nested agent did counts for the one that asked it."""
    start = _action("Agent", inner.agent.ok) | {"description": inner.agent.name[:200]}
    return [start] * (not has_tool) + ([LEFT_OUT] if inner.actions is None else inner.actions)


def _read_ends(run: AgentRun, models: list[AgentSpan], tools: list[AgentSpan]) -> None:
    agent, last = run.agent, models[-1] if models else run.agent
    # A framework's own later prompts, such as to try again, have the user's role too.
    first = models[:1] if agent.is_whole else []
    for span in (*first, agent, *models):
        if "request" in span.words:
            run.request = span.words["request"]
            break
    run.reply = agent.words.get("reply", last.words.get("reply"))
    if not agent.ok:
        run.reply = agent.words.get("error")
    if agent.ending or last.ending == "truncated":
        run.ending = agent.ending or "truncated"
    elif tools and any(tool.ending == "waiting" and tool.start >= last.start for tool in tools):
        run.ending = "waiting"


def _usage(agent: AgentSpan, models: list[AgentSpan]) -> Usage | None:
    """An agent's own figure may be a running total, or include its nested agents'."""
    total = total_of([span.usage for span in models if span.usage])
    if total and not (agent.has_own_usage and agent.usage and agent.usage.tokens > total.tokens):
        return total
    return agent.usage


def _calls_without_span(speakers: list[AgentSpan], tools: list[AgentSpan]) -> list[Action]:
    """How they ended is not known, so they gainsay no claim."""
    if not (calls := {call: None for span in speakers for call in span.calls}):
        return []
    ran = {tool.call for tool in tools if tool.call}
    if ran.issuperset(named := {call for call, _ in calls}):
        return []
    unmatched = Counter(tool.name for tool in tools if not tool.call or tool.call not in named)
    missing: list[Action] = []
    for call, tool in calls:
        if call in ran:
            continue
        if unmatched[tool]:
            unmatched[tool] -= 1
        else:
            missing.append({"tool": tool[:100] or "unknown"})
    return missing


def thread_of(span: AgentSpan) -> str:
    return fit_name(span.conversation or span.trace)


def tell(run: AgentRun, before: Told | None, *, knows_thread: bool) -> tuple[list[Signal], Told]:
    """The signals that are new. A late span that changes the record brings a further answer.

    Unless the log `knows_thread`, it lacks earlier turns whose calls may support the reply.
    """
    if run.follows_calls and run.actions is not None and not knows_thread:
        run = replace(run, actions=[LEFT_OUT, *run.actions])
    agent, message = run.agent, run.message
    thread = before.thread if before else thread_of(agent)
    sender = before.sender if before else run.outer.name if run.outer else PERSON
    route, start, end = (sender, agent.name), _moment(agent.start), _moment(agent.end)
    known: dict[str, object] = {"ending": run.ending}
    if run.usage and not (before and before.has_usage):
        known["usage"] = msgspec.to_builtins(run.usage)
    if run.reply and MASK in run.reply:
        known[MARKER] = True

    about, back = (thread, message), (agent.name, sender)

    def answer_at(at: datetime) -> Signal:
        if run.ending == "interrupted":
            return make_signal(
                SOURCE, "closed", *about, route, at, reason="cancelled", unknown=known
            )
        return make_signal(
            SOURCE,
            "answered",
            thread,
            message,
            back,
            at,
            text=run.reply,
            reason=NO_CONTENT if run.lacks_content else None,
            actions=run.actions,
            unknown=known,
        )

    answer, signals = answer_at(end), []
    if before and before.answer == answer.id and (before.has_request or run.request is None):
        return [], before
    if not before or (run.request is not None and not before.has_request):
        is_courtesy = not run.actions and run.request and asks_nothing(run.request)
        parent = thread_of(run.outer) if run.outer else thread
        received = make_signal(
            SOURCE,
            "received",
            thread,
            message,
            route,
            start,
            text=run.request or None,
            expects_reply=not is_courtesy,
            unknown={"parent_thread": parent} if parent != thread else None,
        )
        signals = [received, make_signal(SOURCE, "delivered", thread, message, route, start)]
    failures = sum(action.get("ok") is False for action in run.actions) if run.actions else 0
    has_usage = bool(run.usage or (before and before.has_usage))
    revisions = before.revisions + 1 if before else 0
    told = Told(thread, sender, answer.id, failures, run.request is not None, has_usage, revisions)
    if before:
        end += 2 * revisions * _TICK
        answer = answer_at(end)
        # The first answer may have completed the work, and then no other is looked at.
        if failures > before.failures and _is_refused(run):
            kind: SignalKind = "semantic_debt_reopened"
            signals += [make_signal(SOURCE, kind, *about, route, end - _TICK, reason="late_span")]
    return [*signals, answer], told


def _is_refused(run: AgentRun) -> bool:
    from omega.judge import judge_run  # Slow to import, and seldom needed.

    actions = for_signal(run.actions or [])
    return judge_run(run.request, Run(run.reply, run.ending, actions)).outcome == "rejected"


def _moment(nanoseconds: int) -> datetime:
    return _EPOCH + nanoseconds // 1000 * timedelta.resolution
