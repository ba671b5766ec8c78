import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from duty_loop import DutyLoop
from duty_loop.runners import Command
from reactor import Contract
from tests.support.cli import REACTOR
from tests.support.running import eventually

BOTH = Contract(paths=["a.py", "b.py"])
UNTOUCHED = {"a.py": "a = 1\n", "b.py": "b = 1\n", "keep.py": "k = 1\n"}
FIXED = UNTOUCHED | {"a.py": "a = 2\n", "b.py": "b = 2\n"}
A, B = "echo 'a = 2' > a.py;", "echo 'b = 2' > b.py;"


@pytest.fixture
def policy():
    return (
        '[policy]\nretry_backoff = "0s"\nmax_attempts = 5\n'
        '[checks]\nfixed = ["grep", "-q", "b = 2", "b.py"]\n'
        "[agents.direct]\nisolation = false\n"
    )


@pytest.fixture
def workspace(tmp_path):
    for name, text in UNTOUCHED.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.fixture
def attempt(client, workspace):
    def run(agent, name="coder"):
        handler = Command(["sh", "-c", agent]) if isinstance(agent, str) else agent
        return DutyLoop(client, name, handler, workspace=workspace).run_once()

    return run


def files(folder):
    return {path.name: path.read_text() for path in folder.glob("*.py")}


def stored(kind):
    return list(Path(os.environ["XDG_STATE_HOME"]).glob(f"*/workspaces/*/{kind}/*"))


async def test_edits_wait_in_the_copy_and_are_applied_together(client, workspace, attempt):
    contract = Contract(paths=[str(workspace / "a.py"), "b.py"], checks=["fixed"])
    opened = await client.ask("coder", "Fix both.", contract=contract)
    assert (await attempt(A + "echo Done")).reason == "missing_target_writes"
    assert files(workspace) == UNTOUCHED
    done = await attempt(B + "echo $REACTOR_ROUTE")
    assert (done.evidence, done.answer, files(workspace)) == ("checked", "sessions_spawn", FIXED)
    changed = {(c["path"], c["by"]) for c in done.verdict.receipt["changed"]}
    assert changed == {("a.py", "this_work"), ("b.py", "this_work")}
    assert (await client.explain(opened)).route_reason == "several_targets"
    assert stored("copies") == []


async def test_damage_keeps_failing_and_never_reaches_the_workspace(client, workspace, attempt):
    await client.ask("coder", "Fix.", contract=Contract(paths=BOTH.paths, protected=["keep.py"]))
    for script in (A + B + "rm keep.py", "echo Done"):
        assert (await attempt(script)).reason == "unexpected_collateral_writes"
        assert files(workspace) == UNTOUCHED
    assert (await attempt("echo 'k = 1' > keep.py")).state == "completed"
    assert files(workspace) == FIXED


async def test_writes_to_the_workspace_itself_count_for_good_and_ill(client, workspace, attempt):
    async def ignores_the_copy(context):
        assert context.workspace != workspace and str(context.workspace) in context.prompt
        (workspace / "a.py").write_text("a = 2\n")
        (workspace / "keep.py").write_text("k = 2\n")
        return "Done"

    await client.ask("coder", "Fix.", contract=Contract(paths=BOTH.paths, protected=["keep.py"]))
    assert (await attempt(ignores_the_copy)).reason == "unexpected_collateral_writes"
    done = await attempt(B + f"echo 'k = 1' > {workspace}/keep.py")
    assert (done.state, files(workspace)) == ("completed", FIXED)


async def test_a_newer_edit_stands_and_earns_the_agent_nothing(client, workspace, attempt):
    opened = await client.ask("coder", "Fix both.", contract=BOTH)
    ended = await attempt(A + B + f"echo 'a = 9' > {workspace}/a.py")
    assert (ended.state, ended.verdict.rule) == ("answered", "newer_edit")
    assert "'a.py'" in ended.verdict.detail
    assert files(workspace) == UNTOUCHED | {"a.py": "a = 9\n"}
    await client.act("requeue", opened, reason="Again")
    told = await attempt("grep 'Newer edits replaced yours'")
    assert told.verdict.rule == "target_changed_by_others" and "a.py" in told.answer
    assert [files(kept) for kept in stored("unapplied")] == [{"a.py": "a = 2\n"}]
    assert (await attempt("echo 'c = 2' >> a.py")).state == "completed"
    assert files(workspace) == FIXED | {"a.py": "a = 9\nc = 2\n"}


async def test_other_accepted_work_between_attempts_is_kept_and_excused(client, workspace, attempt):
    await client.ask("coder", "Fix.", contract=Contract(paths=BOTH.paths, protected=["keep.py"]))
    await attempt(A)
    await client.ask("other", "Fix.", contract=Contract(paths=["keep.py", "new.py"]))
    await attempt("echo 'k = 2' > keep.py; echo 'n = 1' > new.py", "other")
    assert (await attempt(B)).verdict.receipt["excused"] == ["keep.py"]
    assert files(workspace) == FIXED | {"keep.py": "k = 2\n", "new.py": "n = 1\n"}


async def test_nothing_is_applied_once_the_lease_is_gone(client, workspace, attempt):
    async def is_cancelled_meanwhile(context):
        for name, text in FIXED.items():
            (context.workspace / name).write_text(text)
        await client.act("suppress", context.obligation.id, reason="Not wanted")
        return "Done"

    await client.ask("coder", "Fix both.", contract=BOTH)
    assert (await attempt(is_cancelled_meanwhile)).state == "suppressed"
    assert files(workspace) == UNTOUCHED


async def test_the_copy_of_a_killed_loop_is_removed_and_its_edits_kept(client, workspace, attempt):
    opened = await client.ask("coder", "Fix both.", contract=BOTH)
    words = ["duty", "coder", "--workspace", workspace, "--", "sh", "-c", A + "touch go; sleep 60"]
    loop = await asyncio.create_subprocess_exec(*REACTOR, *words, stdout=subprocess.DEVNULL)
    try:
        await eventually(lambda: any(path.name == "go" for path in stored("copies/*/files/*")))
    finally:
        loop.kill()
        await loop.wait()
    await client.act("suppress", opened, reason="Not wanted")
    await client.ask("coder", "Which port?")
    await attempt("echo 8443")
    assert (stored("copies"), files(workspace)) == ([], UNTOUCHED)
    assert [files(kept) for kept in stored("unapplied")] == [{"a.py": "a = 2\n"}]


async def test_repeated_failure_escalates_to_a_copy(client, workspace, attempt):
    opened = await client.ask("coder", "Fix b.", contract=Contract(checks=["fixed"]))
    places = [(await attempt(script + "pwd -P")).answer for script in (A, "", B)]
    assert [Path(place) == workspace for place in places] == [True, True, False]
    story = await client.explain(opened)
    assert (story.obligation.state, story.route_reason) == ("completed", "repeated_failure")
    assert files(workspace) == FIXED


async def test_an_operator_can_turn_it_off(client, workspace, attempt):
    opened = await client.ask("direct", "Fix both.", contract=BOTH)
    await attempt(A, "direct")
    assert files(workspace)["a.py"] == "a = 2\n"
    assert (await client.explain(opened)).route == "omega_delegate"


async def test_a_check_tied_to_the_workspace_is_run_there(client, home, workspace, attempt):
    check = [sys.executable, "-c", f"assert '2' in open('{workspace}/b.py').read()"]
    home.policy_file.write_text(f"[checks]\ntied = {check!r}\n")
    opened = await client.ask("coder", "Fix.", contract=Contract(paths=BOTH.paths, checks=["tied"]))
    assert (await attempt(A + B)).evidence == "checked"
    assert (await client.explain(opened)).route_reason == "not_copied"


async def test_the_copy_holds_uncommitted_state_and_a_commit_is_applied(client, workspace, attempt):
    git = "git -c user.name=a -c user.email=a@localhost"
    setup = f"git init -q . && git add a.py b.py && {git} commit -qm one && echo 'a = 5' > a.py"
    subprocess.run(setup, shell=True, cwd=workspace, check=True)
    await client.ask("coder", "Fix both.", contract=BOTH)
    done = await attempt(f"git status --short | xargs; {A} {B} {git} commit -qam two")
    assert (done.state, done.answer) == ("completed", "M a.py ?? keep.py")
    seen = "git log --format=%s; git status --short"
    assert subprocess.check_output(seen, shell=True, cwd=workspace) == b"two\none\n?? keep.py\n"
