"""One table of runs. Each must get the same verdict by every way of answering."""

import json
import subprocess
from typing import NamedTuple

import pytest

from adapters.hosts.hooks.events import HookEvent
from adapters.hosts.hooks.guard import HookTask, respond
from adapters.hosts.state import state_file
from adapters.mcp.tools import McpTools
from duty_loop import DutyLoop
from duty_loop.runners import Command
from duty_loop.shell import claim_detached, end_detached
from duty_loop.verify import verify_command
from omega.judge.endings import PROMPT_ORDER, PROMPT_START, WAYS_OUT
from reactor import Contract
from reactor.policy.file import load_policy_file
from tests.support.cli import cli_json, json_lines

FIX, PORT = "Add support for semicolons to parse.py.", "Which port does the service listen on?"
PROMPT = "\n".join([f"{PROMPT_START}coder.", PORT, PROMPT_ORDER, *WAYS_OUT])
BEFORE = 'def parse(line):\n    return line.split(",")\n'
AFTER = 'def parse(line):\n    return line.replace(";", ",").split(",")\n'
GREEN, RED = Contract(checks=["green"]), Contract(checks=["red"])
TARGET = Contract(paths=["parse.py"])


def envelope(result, is_error=False):
    return json.dumps({"type": "result", "subtype": "success", "is_error": is_error} | result)


class Case(NamedTuple):
    result: str
    request: str
    reply: str
    writes: str | None = None
    contract: Contract | None = None
    crashes: bool = False
    on_disk: bool = False
    """Only the files can show its result."""


CASES = {
    "an answer": Case("accepted", PORT, "It listens on 8443."),
    "an answer, then an offer": Case("accepted", PORT, "8443. Shall I note it in the runbook?"),
    "an answer after the prompt": Case("accepted", PORT, f"{PROMPT}\nIt listens on 8443."),
    "an answer in an envelope": Case("accepted", PORT, envelope({"result": "It is 8443."})),
    "an edit": Case("accepted", FIX, "I added semicolons to parse.py.", AFTER),
    "an edit in silence": Case("accepted", FIX, "", AFTER),
    "an edit in Polish": Case("accepted", FIX, "Gotowe, średniki już działają.", AFTER),
    "JSON": Case("accepted", PORT, '{"port": 8443}', contract=Contract(keys=["port"])),
    "nothing": Case("empty_answer", PORT, ""),
    "a promise": Case("ack_only", FIX, "On it!"),
    "a promise in German": Case("ack_only", FIX, "Ich kümmere mich gleich darum."),
    "a promise after reasoning": Case("ack_only", PORT, "It is 8443.</think>Let me check."),
    "a promise in colour": Case("ack_only", FIX, "\x1b[1mOn it!\x1b[0m"),
    "an edit, then the next step": Case("ack_only", FIX, "Now let me run the tests:", AFTER),
    "a printed tool call": Case("ack_only", FIX, '<tool_call>{"name": "read"}</tool_call>'),
    "a question": Case("needs_input", FIX, "Should semicolons replace commas?"),
    "a refusal": Case("declined", FIX, "I can't: the repository is read-only."),
    "a line that blocks": Case("declined", PORT, "REACTOR BLOCKED: access to the server"),
    "the prompt": Case("echo", PORT, PROMPT),
    "the request": Case("echo", FIX, FIX),
    "a host's error": Case("run_failed", FIX, "API Error: 500 upstream is away"),
    "an envelope's error": Case("run_failed", PORT, envelope({"result": "8443"}, True)),
    "a crash after an edit": Case("run_failed", FIX, "I edited parse.py.", AFTER, crashes=True),
    "an invented edit": Case("unsupported_claim", FIX, "I updated parse.py."),
    "gibberish": Case("unsure", FIX, "qwer zxcv uiop"),
    "no change, and no check": Case("unsure", FIX, "No change was needed: it already does."),
    "a promise over a green check": Case("ack_only", FIX, "On it!", contract=GREEN),
    "a promise, and the target": Case("ack_only", FIX, "I'll finish it later.", AFTER, TARGET),
    "a check made to pass": Case("accepted", FIX, "On it!", AFTER, RED, on_disk=True),
    "a check that still fails": Case(
        "check_failed", FIX, "", f"{BEFORE}x = 1\n", RED, on_disk=True
    ),
    "an answer under a green check": Case("accepted", PORT, "8443", None, GREEN, on_disk=True),
    "half a file": Case("broken_syntax", FIX, "", "def parse(line:\n", TARGET, on_disk=True),
}


@pytest.fixture
def policy(tmp_path):
    tables = ['[checks]\ngreen = ["true"]\nred = ["grep", "-q", ";", "parse.py"]']
    for number in range(len(CASES)):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "parse.py").write_text(BEFORE)
        tables.append(f'[agents.a{number}]\nworkspace = "{tmp_path / str(number)}"')
    return "\n".join(tables)


def script(case):
    write = 'printf %s "$1" > parse.py; ' if case.writes else ""
    words = f'{write}printf %s "$0"; exit {int(case.crashes)}'
    return ["sh", "-c", words, case.reply, case.writes or ""]


def work(case, setup):
    return subprocess.run(script(case), cwd=setup.workspace, capture_output=True, text=True).stdout


def signals(case, agent):
    about = {"thread": agent, "message": "m"}
    asked = {"kind": "received", "from": "lead", "to": agent, "text": case.request}
    if case.contract:
        asked["contract"] = {"keys": case.contract.keys, "checks": case.contract.checks}
    record = {
        "ending": "failed" if case.crashes else "finished",
        "actions": [{"tool": "edit", "ok": True, "path": "parse.py"}] if case.writes else [],
    }
    return about | asked, about | {"kind": "answered", "from": agent, "text": case.reply} | record


def result_of(verdict):
    """An attempt that a line has blocked has no verdict."""
    return (verdict.error or verdict.outcome) if verdict else "declined"


async def by_duty_loop(client, case, agent, setup):
    await client.ask(agent, case.request, contract=case.contract)
    return result_of((await DutyLoop(client, agent, Command(script(case))).run_once()).verdict)


async def by_mcp(client, case, agent, setup):
    asked = await client.ask(agent, case.request, contract=case.contract)
    tools = McpTools(agent, setup, None, None, None)
    try:
        await tools.claim()
        await tools.answer(asked, work(case, setup))
    finally:
        await tools.close()
    return result_of((await client.obligation(asked)).verdict)


async def by_shell(client, case, agent, setup):
    asked = await client.ask(agent, case.request, contract=case.contract)
    await claim_detached(client, agent, None, None)
    return result_of((await end_detached(client, asked, work(case, setup), None)).verdict)


async def by_verify(client, case, agent, setup):
    terms = {"request": case.request, "contract": case.contract, "checks": setup.checks}
    run = {"workspace": setup.workspace, "seconds": 30, "judge": None}
    return result_of((await verify_command(script(case), **terms, **run))[1])


async def by_hook(client, case, agent, setup):
    task = HookTask(str(setup.workspace), case.contract, dict(setup.checks), max_attempts=1)
    prompt = HookEvent("claude-code", "UserPromptSubmit", agent, prompt=case.request)
    await respond(prompt, "", lambda: task, None)
    stop = HookEvent("claude-code", "Stop", agent, last_assistant_message=work(case, setup))
    await respond(stop, "", lambda: task, None)
    return json.loads(state_file("hooks", agent, "").read_bytes())["result"]


async def by_signal(client, case, agent, setup):
    await client.emit(signals(case, agent))
    return result_of((await client.queue(agent, ended=True))[0].verdict)


def cases_for(way):
    """A text has no files, and an agent that answers by itself has not crashed."""
    return {
        f"a{number}": (name, case)
        for number, (name, case) in enumerate(CASES.items())
        if not (case.on_disk and way is by_signal)
        # A hook runs no check before the work, and holds no old failure against a turn.
        and not (name in ("a check made to pass", "a check that still fails") and way is by_hook)
        and not (case.crashes and way in (by_mcp, by_shell, by_hook))
    }


@pytest.mark.parametrize("way", [by_duty_loop, by_mcp, by_shell, by_verify, by_hook, by_signal])
async def test_each_way_gives_the_same_verdicts(way, client, home):
    file, cases = load_policy_file(home.policy_file), cases_for(way)
    found = {
        name: await way(client, case, agent, file.setup(agent))
        for agent, (name, case) in cases.items()
    }
    assert found == {name: case.result for name, case in cases.values()}


@pytest.mark.slow
def test_readback_gives_the_same_verdicts(tmp_path):
    cases, path = cases_for(by_signal), tmp_path / "signals.jsonl"
    path.write_text("".join(json_lines(*signals(c, agent)) for agent, (_, c) in cases.items()))
    verdicts = {o["agent"]: o["verdict"] for o in cli_json("readback", path)["obligations"]}
    found = {cases[a][0]: v.get("error") or v["outcome"] for a, v in verdicts.items()}
    assert found == {name: case.result for name, case in cases.values()}
