"""What Copilot CLI's tool calls did. A command has `success` whatever its exit code. Pure."""

import re

from adapters.hosts.calls import tell_call
from adapters.hosts.dialogue import Dialogue
from adapters.hosts.records import Fields, fields_of, string
from adapters.hosts.turns import HostEvent
from omega.records.tools import Outcome

_SHELLS = ("bash", "powershell", "local_shell")
_WATCHERS = ("read_bash", "read_powershell", "write_bash", "write_powershell")
_STOPPERS = ("stop_bash", "stop_powershell")
# These change nothing, but their names would earn a claim the benefit of the doubt.
_NO_DEED = frozenset({"report_intent", "task_complete", "sql", "session_store_sql", *_STOPPERS})
# The judge goes by the words in a tool's name.
_PLAIN_NAMES = {"create": "create_file", "rg": "grep"}
_NOTE = re.compile(r"<[^<>\n]{1,400}>\s*\Z").search
_EXIT_CODE = re.compile(r"with exit code (-?\d+)>").search
_JOB = re.compile(r"(?:shellId|sessionId|with id|agent_id): ([\w-]+)").search


class CopilotAgent:
    def __init__(self, dialogue: Dialogue) -> None:
        self.dialogue = dialogue
        self._open: dict[str, tuple[str, str, str]] = {}
        """By the model's id for a call: our name for it, its tool, and the job that it looks at."""
        self._jobs: dict[str, str] = {}
        """The calls that go on in the background, by the model's id and by the job's."""
        self._idle: set[str] = set()
        """The calls whose subagent made none."""

    def call(self, event: HostEvent, call: str, tool: str, arguments: object) -> None:
        given = {"input": arguments} if isinstance(arguments, str) else fields_of(arguments)
        self._open[call] = event.id, tool, string(given, "shellId", "sessionId")
        if tool in _NO_DEED or tool.startswith("read_"):
            self.dialogue.call(event, event.id, [])
        else:
            tell_call(self.dialogue, event, event.id, _PLAIN_NAMES.get(tool, tool), given)

    def result(self, call: str, ok: bool, text: str, code: object) -> None:
        key, tool, job = self._open.pop(call, ("", "", ""))
        outcome = Outcome(key, ok, text, did_nothing=call in self._idle)
        if ok and tool in _SHELLS:
            outcome, job = _of_a_command(key, text, code)
        elif ok and tool == "task" and text.startswith("Agent started in background"):
            outcome, job = Outcome(key, None, goes_on=True), _job_in(text[:300])
        elif ok and job in self._jobs and tool in _WATCHERS:
            self.dialogue.result(_of_a_command(self._jobs[job], text, code)[0])
        elif ok and job in self._jobs and tool in _STOPPERS:
            self.dialogue.result(Outcome(self._jobs[job], None, has_stopped=True))
        if outcome.goes_on:
            self._jobs[job] = self._jobs[call] = key
        self.dialogue.result(outcome)

    def subagent_ended(self, call: str, ok: bool, report: str, made_no_call: bool) -> None:
        if key := self._jobs.get(call):
            self.dialogue.result(Outcome(key, ok, report, did_nothing=made_no_call))
        elif made_no_call:
            self._idle.add(call)

    def notify(self, kind: Fields) -> None:
        """The host wakes the agent, since a job has ended."""
        key, code = self._jobs.get(string(kind, "shellId", "agentId"), ""), kind.get("exitCode")
        self.dialogue.notify(key, not code)
        if key:
            ok = code == 0 if isinstance(code, int) else None
            self.dialogue.result(Outcome(key, ok, has_stopped=True))


def _job_in(note: str) -> str:
    return found[1] if (found := _JOB(note)) else ""


def _of_a_command(key: str, text: str, code: object) -> tuple[Outcome, str]:
    """And its job, if it goes on. The host's note on it follows its output."""
    found = _NOTE(text, max(len(text) - 420, 0))
    note, output = (found[0], text[: found.start()].rstrip()) if found else ("", text)
    if exited := _EXIT_CODE(note):
        return Outcome(key, exited[1] == "0", output), ""
    if isinstance(code, int):
        return Outcome(key, code == 0, text), ""
    if job := _job_in(note):
        return Outcome(key, None, output, goes_on="detached" not in note), job
    return Outcome(key, None, text), ""
