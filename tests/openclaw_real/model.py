"""A scripted model behind the OpenAI chat API. Tests say what it does upon which words."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

HANG, FAIL = object(), object()


class Use(NamedTuple):
    tool: str
    arguments: dict


class ScriptedModel(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Completions)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.hanging, self.hung_up = threading.Event(), threading.Event()
        self._scripts = {}

    def upon(self, words, *steps):
        """A step is a text, a Use, HANG, FAIL, or a function of the turn's tool results."""
        self._scripts[words] = steps

    def next_step(self, messages):
        ends = [
            i
            for i, m in enumerate(messages)
            if m["role"] == "assistant" and not m.get("tool_calls")
        ]
        turn = messages[ends[-1] + 1 :] if ends else messages
        asked = " ".join(_text(m) for m in turn if m["role"] == "user")
        results = [_text(m) for m in turn if m["role"] == "tool"]
        if "announce step" in asked:
            return "ANNOUNCE_SKIP"
        # The newest script wins, so a retry's prompt can have its own.
        for words, steps in reversed(self._scripts.items()):
            if words in asked:
                step = steps[min(len(results), len(steps) - 1)]
                return step(results) if callable(step) else step
        return "REPLY_SKIP"


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(p.get("text", "") for p in content)


def _delta(step, tools):
    if isinstance(step, str):
        return {"content": step}, "stop"
    if step.tool not in {tool["function"]["name"] for tool in tools}:
        # OpenClaw offers session and MCP tools only through this wrapper.
        step = Use("tool_call", {"id": step.tool, "args": step.arguments})
    function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
    call = {"index": 0, "id": uuid.uuid4().hex, "type": "function", "function": function}
    return {"tool_calls": [call]}, "tool_calls"


class _Completions(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        tools = request.get("tools")
        # Without tools, OpenClaw is only asking for a session's title.
        step = self.server.next_step(request["messages"]) if tools else "Untitled"
        if step is HANG:
            self.server.hanging.set()
            self.rfile.read(1)
            self.server.hung_up.set()
        elif step is FAIL:
            self._send(400, "application/json", '{"error": {"message": "out of order"}}')
        else:
            delta, finish = _delta(step, tools)
            choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": finish}
            chunk = {"id": uuid.uuid4().hex, "model": "scripted", "choices": [choice]}
            self._send(200, "text/event-stream", f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n")

    def _send(self, status, media_type, body):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
