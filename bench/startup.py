"""The commands that people and hosts wait for, as processes, against an empty Python."""

import json
import statistics
import sys
from pathlib import Path

from bench.processes import REACTOR, reactor_up, run
from bench.report import show

MOST = 10
ROUNDS = 15
REQUEST, REPLY = "Which port is it on?", "It listens on port 8443."


def startup(scratch: Path) -> None:
    home, alone, workspace = (scratch / name for name in ("startup", "no-reactor", "workspace"))
    workspace.mkdir()

    def event(name: str, **fields: str) -> str:
        return json.dumps(
            {"hook_event_name": name, "session_id": "s", "cwd": str(workspace)} | fields
        )

    verify = ("verify", "--workspace", workspace, "--request", REQUEST, "--", "echo", REPLY)
    hook = (REACTOR, "verify", "--hook")
    commands = {
        "python -c pass": ((sys.executable, "-c", "pass"), alone, ""),
        "queue": ((REACTOR, "queue", "a"), home, ""),
        "ask": ((REACTOR, "ask", "a", REQUEST), home, ""),
        "verify": ((REACTOR, *verify), alone, ""),
        "the hook, at a prompt": (hook, alone, event("UserPromptSubmit", prompt=REQUEST)),
        "the hook, at a stop": (hook, alone, event("Stop", last_assistant_message=REPLY)),
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    with reactor_up(home):
        for _ in range(ROUNDS):
            for name, (words, place, stdin) in commands.items():
                times[name].append(run(*words, home=place, stdin=stdin).seconds)
    empty = statistics.median(times.pop("python -c pass"))
    show("start: python -c pass", f"{empty * 1000:.0f} ms")
    for name, seconds in zip(times, map(statistics.median, times.values()), strict=True):
        measured = f"{seconds * 1000:.0f} ms, {seconds / empty:.1f}x"
        show(f"start: {name}", measured, f"at most {MOST}x", seconds <= MOST * empty)
