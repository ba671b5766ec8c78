"""Hosts that send no reply with a stop, or that run Claude Code's hooks."""

import json
from itertools import count

import pytest

from adapters.hosts.hooks.events import dialogue_of, read_event
from adapters.hosts.hooks.guard import HookTask, respond
from adapters.hosts.hooks.settings import with_hooks
from adapters.hosts.registry import hook_formats
from adapters.hosts.state import state_file
from tests.adapters.hosts.more_writers import Copilot, Gemini
from tests.adapters.hosts.samples import copilot, gemini


@pytest.fixture
def send(tmp_path):
    (workspace := tmp_path / "app").mkdir()

    async def send(fields, **more):
        event = read_event(json.dumps(fields | more).encode())
        return await respond(event, "", lambda: HookTask(str(workspace), None, {}, 9), None)

    return send


@pytest.mark.parametrize("sample", [copilot, gemini])
async def test_a_turn_whose_end_is_not_known_is_not_judged(sample, send):
    await send(sample.PROMPT_EVENT)
    assert await send(sample.STOP_EVENT, transcript_path="gone.jsonl") == {}


async def test_gemini_shows_our_feedback_as_the_prompt_and_its_turn_goes_on(send, tmp_path):
    chat = Gemini(tmp_path, True)
    chat.ask("Run the tests.")
    await send(gemini.PROMPT_EVENT, prompt="Run the tests.")
    chat.shell("pytest", False, "1 failed")
    chat.reply("All tests pass.")
    told = await send(gemini.STOP_EVENT, transcript_path=str(chat.file))
    chat.ask(told["reason"], displayContent=[{"text": "Run the tests."}])
    chat.reply("I ran them, and they pass.")
    stop = gemini.STOP_EVENT | {"transcript_path": str(chat.file)}
    assert len(dialogue_of(read_event(json.dumps(stop).encode())).activity.actions) == 1


@pytest.mark.parametrize("sample", [copilot, gemini])
async def test_a_promise_is_sent_back_unless_it_is_a_plan(sample, send, tmp_path):
    chat, stamps = (Gemini if sample is gemini else Copilot)(tmp_path, True), count(1)
    for mode, tool in (("plan", "enter_plan_mode"), ("interactive", "exit_plan_mode")):
        await send(sample.PROMPT_EVENT, timestamp=next(stamps))
        chat.ask(sample.PROMPT_EVENT["prompt"])
        if sample is gemini:
            chat.call(tool, {})
        else:
            chat.event("session.mode_changed", newMode=mode)
        chat.reply("I will fix it, and then run the tests.")
        told = await send(sample.STOP_EVENT, transcript_path=str(chat.file), timestamp=next(stamps))
        assert ("reason" in told) == (mode != "plan")


@pytest.mark.parametrize(("sample", "kept"), [(copilot, "Fix it."), (gemini, "[[PLAN]] Fix it.")])
async def test_only_copilot_marks_a_prompt_in_plan_mode(sample, kept, send):
    await send(sample.PROMPT_EVENT, prompt="[[PLAN]] Fix it.")
    (saved,) = state_file("hooks").parent.iterdir()
    assert json.loads(saved.read_bytes())["request"] == kept


async def test_copilot_is_answered_once_wherever_it_found_the_hook(send, tmp_path, monkeypatch):
    monkeypatch.setenv("COPILOT_PROJECT_DIR", str(tmp_path))
    stop = copilot.STOP_EVENT | {"transcript_path": str(copilot.write_history(tmp_path))}
    stamps, own = count(1), hook_formats()["copilot"]
    await send(copilot.PROMPT_EVENT)
    assert "Attempt 1 " in (await send(stop))["reason"], "Claude Code's is the only one"
    assert await send(stop) == {}, "the same event again"

    (tmp_path / own.settings).parent.mkdir(parents=True)
    (tmp_path / own.settings).write_text(with_hooks("", own.events, "reactor verify --hook", 9))
    assert await send(stop, timestamp=next(stamps)) == {}, "its own outranks Claude Code's"
    monkeypatch.setenv("COPILOT_HOOK_DIR", str(tmp_path))
    assert "Attempt 2 " in (await send(stop, timestamp=next(stamps)))["reason"]


@pytest.mark.parametrize("name", ["stop", "Stop", "beforeSubmitPrompt"])
def test_cursor_is_left_alone(name):
    event = {"hook_event_name": name, "conversation_id": "c", "cursor_version": "3.0"}
    assert read_event(json.dumps(event).encode()) is None
