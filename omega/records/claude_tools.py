"""What Claude Code's tool calls did. Its history and its live stream hold the same blocks."""

import re
from collections.abc import Mapping
from typing import Any

from omega.records.actions import action_of
from omega.records.todos import Todos, plan_of
from omega.records.tools import Outcome, Tools, text_in
from signalstream.signals import Action

SUBAGENTS = ("Agent", "Task")
_SHELLS = ("Bash", "PowerShell")
_PLANNERS = ("TodoWrite", "TaskCreate", "TaskUpdate")
_WATCHERS = ("TaskOutput", "BashOutput")
_STOPPERS = ("TaskStop", "KillShell", "KillBash")
# These change nothing, but their names would earn a claim the benefit of the doubt.
_NO_DEED = frozenset({"ToolSearch", "TaskList", "TaskGet", *_PLANNERS, *_WATCHERS, *_STOPPERS})
_REMEMBERED = ("file_path", "run_in_background", "task_id", "bash_id", "shell_id")
_BACKGROUNDED = re.compile(
    r"^Command [^\n]{0,100}background[^\n]{0,20}? \(?(?:with )?ID: ([\w-]+)", re.MULTILINE
).search
_NOTICE_CHARACTERS = 1500
_TASK_NUMBER = re.compile(r"Task #(\S+) created").match
_OUTPUT_FILE = re.compile(r"tasks[/\\]([\w-]+)\.output$").search
_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
_EXIT_CODE = re.compile(r"exit code (-?\d+)\)?$").search
_STATUSES = {"completed": True, "failed": False, "killed": False, "stopped": False}


class ClaudeTools(Tools):
    def __init__(self) -> None:
        self._waiting: dict[str, tuple[str, Mapping[str, Any]]] = {}
        self._jobs: dict[str, str] = {}
        """The call that started each background task, by the task's id."""

    def tool_of(self, call: str) -> str:
        return self._waiting.get(call, ("",))[0]

    def call(self, call: str, tool: str, given: Mapping[str, Any]) -> list[Action]:
        brief = given if tool in _PLANNERS else {k: given[k] for k in _REMEMBERED if k in given}
        self._waiting[call] = tool, brief
        return [] if tool in _NO_DEED else [action_of(tool, given)]

    def result(self, flagged: Outcome, details: Mapping[str, Any], todos: Todos) -> list[Outcome]:
        tool, given = self._waiting.pop(flagged.call, ("", {}))
        if not flagged.ok:
            return [flagged]
        if tool in _PLANNERS or not tool:
            _plan(todos, tool, given, flagged.output, details)
        elif seen := self._of_a_job(tool, given, flagged.output):
            return [flagged, seen]
        return [self._own(flagged, tool, given, details)]

    def job_ended(self, call: str, job: str, status: str, output: str) -> Outcome:
        """From a notification, whose `output` is a subagent's report or a command's summary."""
        call, ok = self._jobs.get(job) or call, _STATUSES.get(status)
        if output.startswith("Background command"):
            code = _EXIT_CODE(output)
            return Outcome(call, code[1] == "0" if code else ok)
        return Outcome(call, ok, output)

    def _own(
        self, flagged: Outcome, tool: str, given: Mapping[str, Any], details: Mapping[str, Any]
    ) -> Outcome:
        call, text, job = flagged.call, flagged.output, None
        if tool in _SHELLS and "background" in (end := text[-_NOTICE_CHARACTERS:]):
            job = (found := _BACKGROUNDED(end)) and found[1]
        elif details.get("status") == "async_launched":
            job = str(details.get("agentId") or details.get("taskId"))
        if job:
            self._jobs[job] = call
        if job or given.get("run_in_background"):
            return Outcome(call, None, goes_on=True)
        if tool in SUBAGENTS:
            report = text_in(details.get("content")) or text
            return Outcome(call, True, report, did_nothing=details.get("totalToolUseCount") == 0)
        return flagged

    def _of_a_job(self, tool: str, given: Mapping[str, Any], text: str) -> Outcome | None:
        """What a look at a background task shows of the call that started it."""
        if not self._jobs:
            return None
        file = tool == "Read" and _OUTPUT_FILE(str(given.get("file_path")))
        job = given.get("task_id") or given.get("bash_id") or given.get("shell_id")
        if not (call := self._jobs.get(file[1] if file else str(job))):
            return None
        if file:
            return Outcome(call, None, _LINE_NUMBER.sub("", text))
        if tool in _STOPPERS:
            return Outcome(call, None, has_stopped=True)
        if tool not in _WATCHERS:
            return None
        head = re.split(r"<(?:output|stdout|stderr)>", text, maxsplit=1)[0]
        code, ok = tag(head, "exit_code"), _STATUSES.get(tag(head, "status"))
        printed = (tag(text, name) for name in ("output", "stdout", "stderr"))
        return Outcome(call, code == "0" if code else ok, "\n".join(filter(None, printed)))


def _plan(
    todos: Todos, tool: str, given: Mapping[str, Any], text: str, details: Mapping[str, Any]
) -> None:
    match tool, details:
        case "TodoWrite", _:
            todos.replace(plan_of(given.get("todos")))
        case "TaskUpdate", _ if status := given.get("status"):
            todos.update(str(given.get("taskId")), str(status))
        case "TaskCreate" | "", {"task": {"id": number, "subject": str(subject)}}:
            todos.add(str(number), subject)
        case "TaskCreate", _ if (created := _TASK_NUMBER(text)) and given.get("subject"):
            todos.add(created[1], str(given["subject"]))


def tag(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip()
