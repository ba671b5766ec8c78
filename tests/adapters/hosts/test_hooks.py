import json

import pytest

from adapters.hosts.hooks.events import HookEvent
from adapters.hosts.hooks.guard import HookTask, respond
from adapters.hosts.hooks.settings import with_hooks
from adapters.hosts.state import state_file
from omega.checks import Check
from reactor import Contract
from signalstream.errors import BadInput
from tests.adapters.hosts.writers import Claude

EVENTS = ("UserPromptSubmit", "Stop")
FIX, DONE = "Fix the parser", "I fixed parse.py."


class Session:
    """Its check fails until parse.py is right, and leaves a mark each time it runs."""

    def __init__(self, folder):
        self.root, self.runs = folder / "app", folder / "runs"
        (self.root / "tests").mkdir(parents=True)
        self.write("parse.py", "x = 1")
        self.write("tests/expected.txt", "x = 2")
        script = f"echo >> {self.runs}; grep -qf tests/expected.txt parse.py"
        self.checks = {"tests": Check(command=["sh", "-c", script], protected=["tests"])}

    def write(self, name, text):
        (self.root / name).write_text(f"{text}\n")

    async def send(self, name, **fields):
        def task():
            return HookTask(str(self.root), Contract(checks=["tests"]), self.checks, 3)

        return await respond(HookEvent("claude-code", name, "s1", **fields), "", task, None)

    async def prompt(self, text, **fields):
        assert await self.send("UserPromptSubmit", prompt=text, **fields) == {}

    async def stop(self, text, **fields):
        return await self.send("Stop", last_assistant_message=text, **fields)


@pytest.fixture
def session(tmp_path):
    return Session(tmp_path)


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("What is x in parse.py?", "It is 1."),
        ("Thanks!", "You're welcome."),
        ("Hello", "Hi! What can I do?"),
        ("ok", "Let me know if you need more."),
        (FIX, "Which parser do you mean?"),
        ("[Signal Reactor] You are coder.", "On it."),
    ],
)
async def test_a_turn_that_only_talks_runs_no_check_and_is_let_go(session, prompt, reply):
    await session.prompt(prompt)
    assert await session.stop(reply) == {}
    assert not session.runs.exists()


@pytest.mark.parametrize(
    "event",
    [
        {"text": "<task-notification>done</task-notification>"},
        {"text": "Look at the lexer.", "agent_id": "child"},
        {"text": "And keep it short.", "turn_id": "t1"},
        {"text": "And keep it short."},
    ],
)
async def test_a_prompt_in_the_middle_of_a_turn_keeps_the_baseline(session, event):
    await session.prompt(FIX, turn_id=event.get("turn_id"))
    session.write("tests/expected.txt", "x = 1")
    session.write("parse.py", "x = 2")
    await session.prompt(**event)
    assert "unexpected_collateral_writes" in (await session.stop(DONE))["reason"]
    session.write("tests/expected.txt", "x = 2")
    assert await session.stop(DONE, stop_hook_active=True) == {}


async def test_after_an_interrupt_the_persons_own_edits_are_not_the_agents(session, tmp_path):
    chat = Claude(tmp_path, True)
    known = {"transcript_path": str(chat.file)}
    await session.prompt(FIX, **known)
    chat.ask(FIX)
    chat.interrupt()
    session.write("tests/expected.txt", "x = 3")
    await session.prompt("What is x in parse.py?", **known)
    chat.ask("What is x in parse.py?")
    chat.reply("It is 1.")
    assert await session.stop("It is 1.", **known) == {}


async def test_the_transcript_shows_open_todos_and_background_work(session, tmp_path):
    chat = Claude(tmp_path, True)
    await session.prompt(FIX)
    chat.ask(FIX)
    call = chat.call("Bash", {"command": "make", "run_in_background": True})
    chat.reply(waiting := "I'll go on when the build has ended.")
    assert await session.stop(waiting, transcript_path=str(chat.file)) == {}
    await session.prompt(notice := f"<task-notification><tool-use-id>{call}</tool-use-id>")
    chat.ask(notice)
    session.write("parse.py", "x = 2")
    chat.plan("Write the manual")
    chat.reply(DONE)
    assert (
        "Write the manual" in (await session.stop(DONE, transcript_path=str(chat.file)))["reason"]
    )


@pytest.mark.parametrize(
    ("prompt", "file", "is_allowed"),
    [
        ("Add a test for x.", "tests/expected.txt", True),
        (FIX, "tests/new.txt", True),
        (FIX, "tests/conftest.py", False),
        ("Update parse.py so that the tests pass.", "tests/expected.txt", False),
    ],
)
async def test_tests_may_be_written_when_asked_for_or_new(session, prompt, file, is_allowed):
    await session.prompt(prompt)
    session.write("parse.py", "x = 2")
    session.write(file, "x = 2\ny = 3")
    assert (await session.stop(f"I changed {file} and parse.py.") == {}) == is_allowed


async def test_the_answer_to_a_question_is_judged_as_the_first_request(session):
    await session.prompt("Make the tests pass.")
    await session.stop("Which parser do you mean?")
    await session.prompt("The CSV one.")
    session.write("parse.py", "x = 3")
    assert "check_failed" in (await session.stop(DONE))["reason"]


async def test_what_the_person_changed_between_two_turns_is_not_the_agents(session):
    await session.prompt(FIX)
    await session.stop("Which value do you expect?")
    session.write("tests/expected.txt", "x = 3")
    await session.prompt("go on")
    session.write("parse.py", "x = 3")
    assert await session.stop(DONE) == {}


async def test_its_state_holds_no_secret(session):
    key = "ghp_" + "a1B2" * 9
    await session.prompt(f"Push it with the token {key}")
    await session.stop(f"Is {key} still valid?")
    await session.prompt("yes")
    state = state_file("hooks", "s1", "").read_text()
    assert "Push it with" in state and key not in state


async def test_its_state_holds_no_repeat_of_a_password(session):
    await session.prompt("Log in. The password is `hunter22`")
    await session.stop("Shall I try hunter22 on staging too?")
    await session.prompt("Yes, try hunter22 there")
    state = [
        path.read_text()
        for path in state_file("hooks").parent.parent.glob("[hm]*/?*")
        if path.is_file()
    ]
    assert any("[redacted] there" in text for text in state)
    assert not any("hunter22" in text for text in state)


@pytest.mark.parametrize("rejection_becomes_a_prompt", [False, True])
async def test_it_never_traps_a_person(session, rejection_becomes_a_prompt):
    for _ in ("one prompt", "the same again"):
        await session.prompt(FIX)
        for attempt in range(4):
            told = await session.stop("On it.", stop_hook_active=attempt > 0)
            assert list(told) == (["decision", "reason"] if attempt < 2 else ["systemMessage"])
            if rejection_becomes_a_prompt and attempt < 2:
                await session.prompt(told["reason"])
    await session.prompt("Plan the work", permission_mode="plan")
    assert await session.stop("On it.", permission_mode="plan") == {}


async def test_in_doubt_it_is_silent_and_it_warns_of_a_missing_hook(session):
    assert "UserPromptSubmit" in (await session.stop("Done"))["systemMessage"]
    await session.prompt(FIX)
    assert await session.stop("qwer zxcv uiop") == {}


@pytest.mark.parametrize(
    ("chain", "left"),
    [
        ("./notify.sh; {}", "./notify.sh"),
        ("{} && ./notify.sh 'a b'", "./notify.sh 'a b'"),
        ("cd app && {} 2>&1 | tee log", "cd app && true 2>&1 | tee log"),
        ("X=1 uv run {} 2>&1", None),
    ],
)
def test_a_command_that_is_chained_to_ours_stays(chain, left):
    def settings(command):
        return {"hooks": {"Stop": [{"hooks": [{"command": command, "timeout": 60}]}]}}

    before, new = (
        json.dumps(settings(chain.format("reactor verify --hook"))),
        "reactor verify --hook --check 'a;b'",
    )
    after = with_hooks(before, ["Stop"], new, 60)
    assert json.loads(after) == settings(chain.format(new))
    assert json.loads(with_hooks(after, ["Stop"], None, 0) or "null") == (left and settings(left))


def test_the_workspace_is_the_project_or_its_worktree_and_never_a_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path))
    (tree := tmp_path / "trees" / "one").mkdir(parents=True)
    (tree / ".git").write_text(f"gitdir: {tmp_path}/.git/worktrees/one")

    def event(cwd, host="claude-code"):
        return HookEvent(host, "Stop", "s1", cwd=str(cwd))

    assert event(tmp_path / "web").project == tmp_path
    assert event(tree / "web").project == tree
    assert event(tmp_path / "web", "codex").project == tmp_path / "web"
    monkeypatch.setenv("HOME", str(tree))
    assert [event(tree).is_a_home(each) for each in (tmp_path, tree, tree / "web")] == [
        True,
        True,
        False,
    ]


def test_installing_keeps_other_settings_replaces_ours_and_can_be_undone():
    theirs = {"model": "é", "hooks": {"Stop": [{"hooks": [{"command": "lint"}]}], "Other": []}}
    before = json.dumps(theirs, indent=4, ensure_ascii=False) + "\n"
    once = with_hooks(before, EVENTS, "reactor verify --hook", 60)
    assert with_hooks(once, EVENTS, "reactor verify --hook", 60) == once
    again = with_hooks(once, EVENTS, "'/my bin/reactor' verify --hook --check tests", 60)
    assert (again.count("--hook"), again.count("--check"), again.count("lint")) == (2, 2, 1)
    assert with_hooks(again, EVENTS, None, 0) == before
    assert with_hooks(with_hooks("", EVENTS, "reactor verify --hook", 60), EVENTS, None, 0) == ""


@pytest.mark.parametrize("text", ['{"a": 1,}', "[]", '{"hooks": {"Stop": "lint"}}'])
def test_settings_that_cannot_be_read_are_left_alone(text):
    with pytest.raises(BadInput):
        with_hooks(text, EVENTS, "reactor verify --hook", 60)


async def test_an_objection_quotes_no_password(session):
    await session.prompt(f"{FIX}. The password is Zq8vXk29LmPw")
    reason = (await session.stop("I will try Zq8vXk29LmPw later."))["reason"]
    assert "I will try [redacted] later." in reason and "Zq8v" not in reason


async def test_a_skipped_turn_keeps_no_password_from_a_file(session, tmp_path):
    chat = Claude(tmp_path, True)
    await session.prompt(prompt := "[skip reactor] Show me the settings")
    chat.ask(prompt)
    chat.call("Read", {"file_path": ".env"}, result="DB_PASSWORD=Zq8vXk29LmPw")
    chat.reply(reply := "It logs in with Zq8vXk29LmPw.")
    assert await session.stop(reply, transcript_path=str(chat.file)) == {}
    assert "It logs in with [redacted]." in state_file("hooks", "s1", "").read_text()
