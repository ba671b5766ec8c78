"""Writes small transcripts as Claude Code and Codex do, in an old form and a new one of each."""

import itertools
import json
from datetime import UTC, datetime, timedelta

from adapters.hosts.history import HostHistory
from tests.adapters.hosts.openclaw.hosts import settle

NUMBERS = itertools.count(1)


class Writer:
    def __init__(self, folder, is_new, name="s1", project="/work/app"):
        self.folder, self.is_new, self.name, self.project = folder, is_new, name, project
        self.now = datetime(2025, 5, 4, 8, tzinfo=UTC)
        self.file = folder / f"{name}.jsonl"
        self.begin()

    def begin(self):
        self.file.touch()

    def write(self, **record):
        self.now += timedelta(seconds=1)
        with self.file.open("a") as stream:
            stream.write(json.dumps({"timestamp": self.now.isoformat(), **record}) + "\n")

    def fork(self, name):
        fork = type(self)(self.folder, self.is_new, name)
        fork.now = self.now + timedelta(hours=1)
        fork.inherit(self)
        return fork


class Claude(Writer):
    def record(self, kind, **more):
        own = {"uuid": f"u{next(NUMBERS)}", "sessionId": self.name, "cwd": self.project}
        self.write(type=kind, **own | more)

    def inherit(self, parent):
        self.write(type="queue-operation", sessionId=self.name)
        with self.file.open("a") as stream:
            stream.write(parent.file.read_text().replace(f'"{parent.name}"', f'"{self.name}"'))

    def ask(self, content, **more):
        self.record("user", message={"role": "user", "content": content}, **more)

    def steer(self, text):
        self.record("attachment", attachment={"type": "queued_command", "prompt": text})

    def block(self, block, stop, **more):
        usage = {"input_tokens": 100, "output_tokens": 10}
        message = {"id": f"m{next(NUMBERS)}", "content": [block], "usage": usage}
        self.record("assistant", message=message | {"stop_reason": self.is_new and stop}, **more)

    def remark(self, text):
        self.block({"type": "text", "text": text}, "tool_use")

    def reply(self, text):
        self.block({"type": "text", "text": text}, "end_turn")

    def call(self, tool, given, ok=True, result=""):
        call = f"c{next(NUMBERS)}"
        self.block({"type": "tool_use", "id": call, "name": tool, "input": given}, "tool_use")
        self.ask(
            [{"type": "tool_result", "tool_use_id": call, "is_error": not ok, "content": result}]
        )
        return call

    def shell(self, command, ok=True, output=""):
        self.call("Bash", {"command": command}, ok, output)

    def edit(self, path, ok=True):
        self.call("Edit", {"file_path": path}, ok)

    def plan(self, item):
        if self.is_new:
            self.call("TaskCreate", {"subject": item}, result="Task #1 created successfully")
        else:
            self.call("TodoWrite", {"todos": [{"content": item, "status": "pending"}]})

    def put_question(self, text):
        given = {"questions": [{"question": text}]}
        self.block(
            {"type": "tool_use", "id": "q", "name": "AskUserQuestion", "input": given}, "tool_use"
        )

    def choose(self, text):
        self.ask([{"type": "tool_result", "tool_use_id": "q", "content": text}])

    def fail(self):
        self.block({"type": "text", "text": "API Error: 500"}, None, isApiErrorMessage=True)

    def interrupt(self):
        self.ask([{"type": "text", "text": "[Request interrupted by user]"}])

    def send_back(self, reply, feedback):
        self.reply(reply)
        self.ask(f"Stop hook feedback:\n{feedback}", isMeta=True)

    def compact(self):
        self.ask("<command-name>/compact</command-name>")
        self.ask("Summary: fix everything.", isCompactSummary=True)
        self.ask("<local-command-stdout>Compacted</local-command-stdout>")


class Codex(Writer):
    def begin(self, **more):
        self.file.write_text("")
        self.write(type="session_meta", payload={"id": self.name, "cwd": self.project, **more})

    def inherit(self, parent):
        self.begin(forked_from_id=parent.name)
        with self.file.open("a") as stream:
            stream.write("" if self.is_new else parent.file.read_text())

    def event(self, kind, **more):
        self.write(type="event_msg", payload={"type": kind, **more})

    def item(self, kind, **more):
        self.event("item_completed", item={"type": kind, "id": f"i{next(NUMBERS)}", **more})

    def response(self, kind, **more):
        self.write(type="response_item", payload={"type": kind, **more})

    def words(self, old, new, text):
        if self.is_new:
            self.item(new, content=[{"type": "text", "text": text}])
        else:
            self.event(old, message=text)

    def ask(self, text):
        self.event("task_started", turn_id=f"t{next(NUMBERS)}")
        self.response("message", role="user", content=[{"text": "<environment_context>"}])
        self.steer(text)

    def steer(self, text):
        self.words("user_message", "UserMessage", text)

    def remark(self, text):
        self.words("agent_message", "AgentMessage", text)

    def reply(self, text):
        self.remark(text)
        usage = {"input_tokens": 100, "output_tokens": 10}
        self.event(
            "token_count", info={"total_token_usage": next(NUMBERS), "last_token_usage": usage}
        )
        self.event("task_complete")

    def call(self, tool, given, output, item=None):
        call = f"c{next(NUMBERS)}"
        if self.is_new:
            self.response(
                "custom_tool_call", call_id=call, name="exec", input=f"tools.{tool}({given})"
            )
            if item:
                self.item(**item)
        else:
            self.response("function_call", call_id=call, name=tool, arguments=json.dumps(given))
        self.response("function_call_output", call_id=call, output=output)

    def shell(self, command, ok=True, output=""):
        item = {
            "kind": "CommandExecution",
            "command": ["sh", "-c", command],
            "exit_code": int(not ok),
            "aggregated_output": output,
        }
        printed = f"Exit code: {int(not ok)}\nOutput:\n{output}"
        self.call("shell", {"command": item["command"]}, printed, item)

    def edit(self, path, ok=True):
        item = {"kind": "FileChange", "changes": {path: {}}, "status": "completed"}
        output = (
            "Done" if ok else "Script failed\n" * self.is_new + "apply_patch verification failed"
        )
        self.call("apply_patch", {"input": f"\n*** Update File: {path}\n"}, output, ok and item)

    def plan(self, item):
        self.call("update_plan", {"plan": [{"step": item, "status": "pending"}]}, "")

    def put_question(self, text):
        given = json.dumps({"questions": [{"question": text}]})
        self.response("function_call", call_id="q", name="request_user_input", arguments=given)

    def choose(self, text):
        self.response("function_call_output", call_id="q", output=text)

    def fail(self):
        self.event("task_complete", error={"message": "High demand"})

    def interrupt(self):
        self.event("turn_aborted", reason="interrupted")

    def send_back(self, reply, feedback):
        self.remark(reply)
        self.response("message", role="user", content=[{"text": f"<hook_prompt>{feedback}"}])

    def compact(self):
        self.event("task_started", turn_id="compacting")
        self.write(type="compacted", payload={"replacement_history": ["Fix everything."]})
        self.event("task_complete")


def claude_call(call, tool, given, output="", **result):
    """As its live stream has it."""
    use = {"type": "tool_use", "id": call, "name": tool, "input": given}
    result |= {"type": "tool_result", "tool_use_id": call, "content": output}
    return [
        {"type": "assistant", "message": {"content": [use]}},
        {"type": "user", "message": {"content": [result]}},
    ]


def standings(batches):
    """Each request, with `met` or the reason for which it is not."""
    report = settle(batches)
    assert (report.rejected, report.summary.orphans) == ([], 0)
    work = (o for o in report.obligations if o.kind != "review" and not o.continues)
    return [(o.text, "met" if o.state == "completed" else o.reason) for o in work]


def read(*paths):
    return standings(HostHistory(paths).read())
