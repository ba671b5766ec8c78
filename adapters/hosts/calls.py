"""The tools that Gemini CLI, OpenCode, Copilot CLI and pi have in common. Pure."""

from adapters.hosts.actions import PATCHED, questions_in
from adapters.hosts.dialogue import Dialogue
from adapters.hosts.records import Fields, string
from adapters.hosts.turns import HostEvent
from omega.judge.limits import names_a_limit
from omega.records.actions import action_of
from omega.records.todos import plan_of
from omega.records.tools import Outcome
from signalstream.signals import Action, RunEnding

_PLANNERS = ("write_todos", "todowrite")
_QUESTIONS = ("ask_user", "question", "exit_plan_mode")


def tell_call(dialogue: Dialogue, event: HostEvent, call: str, tool: str, given: Fields) -> None:
    dialogue.call(event, call, [] if tool in _PLANNERS else _actions_of(tool, given))
    if tool in _QUESTIONS:
        dialogue.ask(event, call, questions_in(given))


def tell_result(dialogue: Dialogue, outcome: Outcome, tool: str, given: Fields) -> None:
    if outcome.ok and tool in _PLANNERS:
        dialogue.activity.todos.replace(plan_of(given.get("todos")))
    dialogue.result(outcome)


def ending_of(error: str) -> RunEnding:
    """A host puts the provider's status or the kind of error first, and the details after it."""
    start = " ".join(error[:1400].split())
    return "limited" if names_a_limit(f"error: {start}") else "failed"


def _actions_of(tool: str, given: Fields) -> list[Action]:
    action = action_of(tool, given)
    if "description" in action:
        action.pop("command", None)  # A subagent's is a slash command, which no shell ran.
    if tool == "apply_patch":
        paths = PATCHED.findall(string(given, "patchText", "input", "patch"))
        return [action | {"path": path.strip()} for path in paths] or [action]
    if path := string(given, "filePath", "absolute_path"):
        action["path"] = path
    return [action]
