"""What every host must do. Each has a module in `samples/`, named as its folder is."""

import json
import os
import shutil
from importlib import import_module
from pathlib import Path

import pytest

import adapters.hosts
from adapters.hosts.history import HostHistory
from adapters.hosts.hooks.events import read_event
from adapters.hosts.hooks.guard import HookTask, respond
from adapters.hosts.registry import hook_formats, hosts, programs
from duty_loop import DutyLoop
from reactor.policy.terms import Policy, read_policy
from signalstream.signals import HOST_SOURCES, RUNNABLE_HOSTS
from signalstream.wire import write_entry
from tests.adapters.hosts.samples.story import COMMAND, FILE, REPLY, REQUEST, SECRET


def sample_of(name):
    return import_module(f"tests.adapters.hosts.samples.{name.replace('-', '_')}")


def signals(history):
    batches = list(history.read())
    assert [line for batch in batches for line in batch.bad] == []
    return [signal for batch in batches for signal in batch.signals]


def assert_whole_record(actions):
    edit, tests = actions
    assert (edit["path"], edit["ok"]) == (FILE, True)
    assert (tests["command"], tests["ok"], tests["passed"], tests["failed"]) == (
        COMMAND,
        False,
        2,
        1,
    )
    assert "2 passed" in tests["output"] and SECRET not in tests["output"]


def test_the_names_and_the_folders_agree():
    folders = Path(adapters.hosts.__file__).parent.glob("*/__init__.py")
    defined = {path.parent.name for path in folders if "HOST = Host(" in path.read_text()}
    assert defined == {name.replace("-", "_") for name in HOST_SOURCES}
    assert (tuple(hosts()), tuple(programs())) == (HOST_SOURCES, RUNNABLE_HOSTS)


def test_a_new_host_is_watched_from_the_next_logged_policy_on(monkeypatch):
    logged = Policy().as_entry()
    monkeypatch.setattr("reactor.policy.terms.HOST_SOURCES", (*HOST_SOURCES, "newer"))
    assert "newer" not in read_policy(logged.policy, logged.rules).sources
    logged = read_policy(logged.policy).as_entry()
    assert read_policy(logged.policy, logged.rules).sources["newer"] == "never"


@pytest.mark.parametrize("name", hosts())
def test_its_history_gives_the_turn_once_and_the_same_in_a_copy(name, tmp_path):
    sample = sample_of(name)
    (folder := tmp_path / "first").mkdir()
    sample.write_history(folder)
    found = signals(HostHistory([folder]))
    asked, _, answer = found
    assert {(signal.source, signal.thread) for signal in found} == {(name, sample.THREAD)}
    assert (asked.kind, asked.text) == ("received", REQUEST)
    assert (answer.kind, answer.text, answer.message) == ("answered", REPLY, asked.message)
    assert SECRET.encode() not in write_entry(answer)
    if getattr(sample, "SHOWS_CALLS", True):
        assert_whole_record(answer.actions)
    assert sample.THREAD in (hosts()[name].resume(sample.THREAD) or sample.THREAD)

    shutil.copytree(folder, tmp_path / "copy")
    both = HostHistory([tmp_path])
    assert {signal.id for signal in signals(both) + signals(both)} == {s.id for s in found}


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini", "copilot", "pi"])
@pytest.mark.parametrize(
    "save",
    [
        lambda lines: "\r".join(lines).encode(),
        lambda lines: "\r".join(lines).encode() + b"\n",
        lambda lines: "\r".join([lines[0][:-1] + " " * 300_000 + "}", *lines[1:]]).encode(),
        lambda lines: f"[{','.join(lines)}]".encode(),
        lambda lines: json.dumps(list(map(json.loads, lines)), indent=4).encode("utf-16"),
    ],
    ids=["CR", "CR and a last LF", "CR after a long line", "an array", "an indented array"],
)
def test_its_records_read_the_same_in_an_array_or_between_carriage_returns(name, save, tmp_path):
    file = sample_of(name).write_history(tmp_path)
    expected = signals(HostHistory([file]))
    file.write_bytes(save(file.read_text().splitlines()))
    assert signals(HostHistory([file])) == expected != []


def test_an_array_that_is_cut_short_gives_its_whole_records_and_names_the_broken_one(tmp_path):
    file = sample_of("pi").write_history(tmp_path)
    lines = file.read_text().splitlines()
    file.write_text(f"[{','.join(lines)}"[:-20])
    batches = list(HostHistory([file]).read())
    assert [bad.line for batch in batches for bad in batch.bad] == [len(lines)]
    assert REQUEST in [signal.text for batch in batches for signal in batch.signals]


def test_damaged_lines_are_named_in_their_order(tmp_path):
    file = sample_of("pi").write_history(tmp_path)
    last = len(file.read_text().splitlines())
    with file.open("a") as stream:
        stream.write('{"type": "message", "message": {"role": "user"}}\n{"type": \n')
    batches = HostHistory([file]).read()
    assert [bad.line for batch in batches for bad in batch.bad] == [last + 1, last + 2]


@pytest.mark.parametrize("name", programs())
async def test_its_runner_gives_the_record_of_the_run(name, client, tmp_path, monkeypatch):
    (program := tmp_path / programs()[name].name).write_text(sample_of(name).PROGRAM)
    program.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    runner, runs = programs()[name].runner([], {}), []

    async def agent(context):
        runs.append(await runner(context))
        return runs[0]

    await client.ask("coder", REQUEST)
    work = await DutyLoop(client, "coder", agent).run_once()
    assert (runs[0].text, runs[0].ending, work.reason) == (REPLY, "finished", "unsupported_claim")
    assert_whole_record(runs[0].actions)


@pytest.mark.parametrize("name", hook_formats())
async def test_its_hook_sends_back_a_claim_that_the_transcript_gainsays(name, tmp_path):
    sample, hook = sample_of(name), hook_formats()[name]
    (workspace := tmp_path / "app").mkdir()

    async def send(fields):
        event = read_event(json.dumps(fields).encode())
        assert event.host == name
        return await respond(event, "", lambda: HookTask(str(workspace), None, {}, 3), None)

    assert await send(sample.PROMPT_EVENT) == {}
    (workspace / FILE).write_text("x = 2\n")
    # Another host's field does not outweigh the transcript.
    more = {"transcript_path": str(sample.write_history(tmp_path)), "turn_id": "t1"}
    told = await send(sample.STOP_EVENT | more)
    (reason,) = (text for text in told.values() if "unsupported_claim" in text)
    assert told == hook.send_back(reason)
