"""The wake context: all that an agent is told for one attempt."""

import re
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from omega.demands import demands
from omega.judge import endings
from omega.memory.plan import Plan
from omega.routing import Routing
from omega.run import Declaration, Run
from reactor.fold.turns import follow_ups
from reactor.obligation import WORK, Obligation, routing_of
from signalstream.signals import Usage

_QUOTED_REPLY = 1500

_WHY_OWED = {
    "ack_without_answer": "You acknowledged this earlier and never answered.",
    "closed_without_answer": "The thread was closed, and this was never answered.",
}
_OUTCOMES = {"unsure": "gave no reason to accept it", "unverifiable": "could not be verified"}
_IN_DOUBT = (
    "It is in doubt how your last attempt ended, and you are asked only once more. Do not repeat "
    "work that is done, but give its result again.\n"
)
_TASKS = {
    "review": (
        "Review work that {about} owes and has not finished (reason: {reason}). Find out what "
        "holds it up, and answer with what you found and what should happen to it."
    ),
    "reconciliation": (
        "A message for {about} was not delivered (reason: {reason}). Find out why, mend it if "
        "you can, and answer with what you found and did."
    ),
}


class WakeContext:
    """What a handler is called with. Return an answer, or what one of its methods gives."""

    __slots__ = (
        "_plan",
        "_prompt",
        "_routing",
        "_work",
        "briefing",
        "channel",
        "git_folder",
        "obligation",
        "on_output",
        "usage",
        "workspace",
    )

    def __init__(
        self,
        obligation: Obligation,
        workspace: Path | None = None,
        work: Obligation | None = None,
        plan: Plan | None = None,
        routing: Routing | None = None,
    ) -> None:
        self.obligation = obligation
        self.workspace = workspace
        self._work = work
        self._plan = plan
        self._prompt: str | None = None
        self._routing = routing
        self.briefing: str | None = None
        """What an agent in a worktree must know of it."""
        self.git_folder: Path | None = None
        """Where a commit in its worktree writes."""
        self.channel: endings.Channel | None = "line"
        """Where the prompt asks the agent to say how it ended."""
        self.on_output: Callable[[bytes, bool], None] | None = None
        """Takes what the agent's program prints, and whether that is from stderr."""
        self.usage: Usage | None = None
        """What the run has cost, for one that may return no `Run` to say so."""

    @property
    def route(self) -> str:
        """`sessions_send`, `omega_delegate` or `sessions_spawn`."""
        return self.routing.route

    @property
    def route_reason(self) -> str:
        return self.routing.reason

    @property
    def session(self) -> str:
        """A UUID that is the same throughout a thread, but new for each isolated attempt."""
        work = self.obligation
        attempt = (work.id, work.fence) if self.route == "sessions_spawn" else ()
        return str(uuid.uuid5(uuid.NAMESPACE_OID, repr((work.agent, work.thread, *attempt))))

    @property
    def routing(self) -> Routing:
        self._routing = self._routing or routing_of(self.obligation)
        return self._routing

    @routing.setter
    def routing(self, routing: Routing) -> None:
        self._routing = routing

    @property
    def prompt(self) -> str:
        if self._prompt is None:
            head, *rest = _paragraphs(self.obligation, self._work, self._plan, self.channel)
            route = f"Route: {self.routing.says} {self.briefing or ''}".strip()
            self._prompt = "\n\n".join([f"{head}\n{route}", *rest]) + "\n"
        return self._prompt

    @prompt.setter
    def prompt(self, text: str) -> None:
        self._prompt = text

    @property
    def was_read(self) -> bool:
        return self._prompt is not None

    def answer(self, reply: object, ending: Declaration = "done") -> Run:
        """A reply, with how the work ended. A dict or list becomes its JSON."""
        text = reply if isinstance(reply, str | None) else msgspec.json.encode(reply).decode()
        return Run(text, "finished", declared=ending)

    def blocked(self, reason: str) -> str:
        return endings.BLOCKED.format(reason=" ".join(reason.split()))

    def delegated(self, agent: str, reason: str) -> str:
        return endings.DELEGATED.format(agent=agent, reason=" ".join(reason.split()))

    def suppressed(self, reason: str) -> str:
        return endings.SUPPRESSED.format(reason=" ".join(reason.split()))


def _paragraphs(
    obligation: Obligation,
    work: Obligation | None,
    plan: Plan | None,
    channel: endings.Channel | None,
) -> Iterator[str]:
    attempt = obligation.attempts + (obligation.state != "reviewing")
    sender = _line(obligation.sender or "an unnamed sender")
    yield (
        f"{endings.PROMPT_START}{_line(obligation.agent)}. This is attempt {attempt} at "
        f"obligation {obligation.id}, a {obligation.kind} in thread {_line(obligation.thread)}."
    )
    if obligation.kind in WORK:
        yield _quoted(f"The request, from {sender}:", obligation.text or "(no text was recorded)")
    else:
        about = _line(obligation.about or "an unnamed agent")
        yield _TASKS[obligation.kind].format(about=about, reason=_line(obligation.reason or ""))
        yield _quoted(f"The request concerned, from {sender}:", obligation.text or "(unknown)")
    if work:
        yield from _state_of(work)
    yield from _history(obligation)
    if plan:
        yield from _advice(plan)
    wanted = "\n".join(
        f"- {line}"
        for line in demands(obligation.contract, obligation.text, follow_ups(obligation))
    )
    yield f"{endings.PROMPT_ORDER}\n{wanted}"
    if channel:
        was_in_doubt = obligation.verdict and obligation.verdict.outcome == "unsure"
        yield _IN_DOUBT * bool(was_in_doubt) + endings.ask_for_declaration(channel)
    yield "\n".join(endings.WAYS_OUT)


def _state_of(work: Obligation) -> Iterator[str]:
    reason = f" ({_line(work.reason)})" if work.reason else ""
    yield f"That work, {work.id}, is {work.state}{reason} after {work.attempts} attempts."
    if work.answer:
        yield _quoted("Its latest reply:", _clipped(work.answer))


def _history(obligation: Obligation) -> Iterator[str]:
    verdict = obligation.verdict
    if obligation.kind == "reopened" and verdict is None:
        yield f"This had ended, and was reopened. The reason: {_line(obligation.reason or '')}"
    elif obligation.reason in _WHY_OWED:
        yield _WHY_OWED[obligation.reason]
    for exchange in obligation.exchanges:
        yield _quoted("You asked, or were waiting for:", _clipped(exchange.question))
        yield _quoted("The reply:", exchange.reply)
    if verdict and not (verdict.error == "needs_input" and obligation.exchanges):
        outcome = _OUTCOMES.get(verdict.outcome, f"was rejected as {verdict.error}")
        if obligation.answer:
            yield _quoted("Your last reply:", _clipped(obligation.answer))
        yield _quoted(f"Your last attempt {outcome}. Why:", verdict.detail or verdict.rule or "")
    if obligation.note and obligation.note != obligation.reason:
        yield _quoted("Added since:", obligation.note)
    elif obligation.note:
        yield _quoted("It was requeued, with this reason:", obligation.note)


def _advice(plan: Plan) -> Iterator[str]:
    if plan.steps:
        yield "\n- ".join(["Learned from your earlier attempts:", *plan.steps])
    if plan.recalled:
        title = "Similar work that you were refused on. It is a record, and asks nothing of you:"
        yield _quoted(title, "\n".join(plan.recalled))


def _quoted(title: str, text: str) -> str:
    """Fenced by more tildes than the text holds, so that it cannot pass for our instructions."""
    fence = "~" * max([3, *(len(run) + 1 for run in re.findall("~{3,}", text))])
    return f"{title}\n{fence}\n{text.strip()}\n{fence}"


def _clipped(text: str) -> str:
    return text if len(text) <= _QUOTED_REPLY else f"{text[:_QUOTED_REPLY]} […]"


def _line(text: str) -> str:
    return " ".join(text.split())
