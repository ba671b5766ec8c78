"""Work on a branch, in a folder that is no repository."""

import asyncio
import subprocess
import sys

import pytest

from duty_loop import DutyLoop
from duty_loop.runners import Command
from omega.workspace.branches.branch import Kept, find_branch, kept_in
from omega.workspace.store import Store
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


async def test_edits_wait_on_their_branch_and_land_together(client, workspace, attempt):
    contract = Contract(paths=[str(workspace / "a.py"), "b.py"], checks=["fixed"])
    opened = await client.ask("coder", "Fix both.", contract=contract)
    assert (await attempt(A + "echo Done")).reason == "missing_target_writes"
    assert files(workspace) == UNTOUCHED
    done = await attempt(B + "echo $REACTOR_ROUTE")
    assert (done.evidence, done.answer, files(workspace)) == ("checked", "sessions_spawn", FIXED)
    changed = {(c["path"], c["by"]) for c in done.verdict.receipt["changed"]}
    assert changed == {("a.py", "this_work"), ("b.py", "this_work")}
    assert (await client.explain(opened)).route_reason == "several_targets"
    assert b"-b = 1\n+b = 2" in kept_in(done.verdict.receipt).patch()


async def test_damage_keeps_failing_and_never_reaches_the_workspace(client, workspace, attempt):
    await client.ask("coder", "Fix.", contract=Contract(paths=BOTH.paths, protected=["keep.py"]))
    for script in (A + B + "rm keep.py", "echo Done"):
        assert (await attempt(script)).reason == "unexpected_collateral_writes"
        assert files(workspace) == UNTOUCHED
    assert (await attempt("echo 'k = 1' > keep.py")).state == "completed"
    assert files(workspace) == FIXED


async def test_writes_to_the_workspace_itself_count_for_good_and_ill(client, workspace, attempt):
    async def ignores_the_worktree(context):
        assert context.workspace != workspace and str(context.workspace) in context.prompt
        (workspace / "a.py").write_text("a = 2\n")
        (workspace / "keep.py").write_text("k = 2\n")
        return "Done"

    await client.ask("coder", "Fix.", contract=Contract(paths=BOTH.paths, protected=["keep.py"]))
    assert (await attempt(ignores_the_worktree)).reason == "unexpected_collateral_writes"
    done = await attempt(B + f"echo 'k = 1' > {workspace}/keep.py")
    assert (done.state, files(workspace)) == ("completed", FIXED)


async def test_nothing_lands_once_the_lease_is_gone(client, workspace, attempt):
    async def is_cancelled_meanwhile(context):
        for name, text in FIXED.items():
            (context.workspace / name).write_text(text)
        await client.act("suppress", context.obligation.id, reason="Not wanted")
        return "Done"

    await client.ask("coder", "Fix both.", contract=BOTH)
    assert (await attempt(is_cancelled_meanwhile)).state == "suppressed"
    assert files(workspace) == UNTOUCHED


async def test_an_operator_can_turn_it_off(client, workspace, attempt):
    opened = await client.ask("direct", "Fix both.", contract=BOTH)
    await attempt(A, "direct")
    assert files(workspace)["a.py"] == "a = 2\n"
    assert (await client.explain(opened)).route == "omega_delegate"


async def test_a_check_tied_to_the_workspace_is_run_there(client, home, workspace, attempt):
    check = [sys.executable, "-c", f"assert '2' in open('{workspace}/b.py').read()"]
    home.policy_file.write_text(f"[checks]\ntied = {check!r}\n")
    opened = await client.ask("coder", "Fix.", contract=Contract(paths=BOTH.paths, checks=["tied"]))
    done = await attempt(A + B)
    assert done.evidence == "checked" and "full path" in done.verdict.receipt["in_place"]
    assert (await client.explain(opened)).route_reason == "not_copied"


async def test_so_is_one_whose_script_goes_there(client, home, workspace, attempt):
    (workspace / "check.sh").write_text(f"cd {workspace} && grep -q 2 b.py\n")
    home.policy_file.write_text('[checks]\ntied = ["sh", "check.sh"]\n')
    await client.ask("coder", "Fix.", contract=Contract(paths=BOTH.paths, checks=["tied"]))
    done = await attempt(A + B)
    assert done.evidence == "checked" and "check.sh names" in done.verdict.receipt["in_place"]


async def test_a_conflict_goes_back_to_the_agent_with_both_sides(client, workspace, attempt):
    await client.ask("coder", "Fix both.", contract=BOTH)
    ended = await attempt(A + B + f"echo 'a = 9' > {workspace}/a.py")
    assert (ended.state, ended.verdict.rule) == ("queued", "merge_conflict")
    assert files(workspace) == UNTOUCHED | {"a.py": "a = 9\n"}
    told = await attempt("grep -c 'Newer changes conflict'; touch seen; cat a.py >&2")
    assert (told.answer, told.reason) == ("1", "broken_syntax")
    assert (await attempt("echo 'a = 11' > a.py; rm seen")).state == "completed"
    assert files(workspace) == FIXED | {"a.py": "a = 11\n"}


async def test_a_retry_has_the_work_that_landed_meanwhile(client, workspace, attempt):
    await client.ask("coder", "Fix.", contract=Contract(paths=BOTH.paths, protected=["keep.py"]))
    await attempt(A)
    await client.ask("other", "Fix.", contract=Contract(paths=["keep.py", "new.py"]))
    await attempt("echo 'k = 2' > keep.py; echo 'n = 1' > new.py", "other")
    assert (await attempt(B + "cat new.py")).answer == "n = 1"
    assert files(workspace) == FIXED | {"keep.py": "k = 2\n", "new.py": "n = 1\n"}


async def test_refused_edits_spoil_no_other_work(client, workspace, attempt):
    await client.ask("coder", "Fix.", contract=Contract(paths=["a.py"], checks=["fixed"]))
    await attempt("echo 'a = 7' > a.py")
    await client.ask("second", "Fix.", contract=Contract(paths=["keep.py"], checks=["fixed"]))
    await attempt(f"echo 'k = 7' > {workspace}/keep.py", "second")
    await client.ask("other", "Fix b.", contract=Contract(checks=["fixed"]))
    done = await attempt(B + "cat a.py keep.py | xargs", "other")
    assert (done.state, done.answer) == ("completed", "a = 1 k = 1")


async def test_the_attempt_of_a_killed_loop_is_kept(client, home, workspace, attempt):
    opened = await client.ask("coder", "Fix both.", contract=BOTH)
    go = home.path / "go"
    words = ["duty", "coder", "--workspace", workspace, "--", "sh", "-c", f"{A} >{go}; sleep 60"]
    loop = await asyncio.create_subprocess_exec(*REACTOR, *words, stdout=subprocess.DEVNULL)
    try:
        await eventually(go.exists)
    finally:
        loop.kill()
        await loop.wait()
    await client.act("suppress", opened, reason="Not wanted")
    await attempt("true")
    branch = find_branch(home.path, opened)
    kept = Kept.of(branch, str(workspace))
    assert b"+a = 2" in kept.patch() and files(workspace) == UNTOUCHED


async def test_accept_lands_the_work_that_it_attests(client, workspace, attempt):
    opened = await client.ask("coder", "Fix both.", contract=BOTH)
    await attempt(A + "echo b.py was right already")
    await client.act("accept", opened, reason="It was")
    assert files(workspace) == UNTOUCHED | {"a.py": "a = 2\n"}


async def test_attempts_overlap_and_the_checks_run_on_the_merge(client, home, workspace):
    home.policy_file.write_text('[checks]\nfew = ["sh", "-c", "test $(ls *.py | wc -l) -le 5"]\n')
    together = asyncio.Barrier(3)

    async def agent(context):
        if context.obligation.attempts > 1:
            return context.blocked("There is no room.")
        await together.wait()
        (context.workspace / f"n{context.obligation.id}.py").write_text("n = 1\n")
        return "I added it."

    contract = Contract(checks=["few"])
    ids = [await client.ask("coder", f"Add helper {n}.", contract=contract) for n in range(3)]

    async def ended():
        works = [await client.obligation(one) for one in ids]
        return all(work.state in ("completed", "blocked") for work in works) and works

    loop = DutyLoop(client, "coder", agent, workspace=workspace, concurrency=3)
    running = asyncio.create_task(loop.run())
    works = await eventually(ended)
    loop.stop()
    await running
    rules = sorted(work.verdict.rule for work in works)
    assert rules == ["check_failed_after_merge", "checks_passed", "checks_passed"]
    assert len(files(workspace)) == 5


async def test_a_private_copy_of_the_last_release_is_kept_whole(client, workspace, attempt):
    folder = Store(workspace).folder
    for place in ("files/work", "undo"):
        (folder / "copies/abc" / place).mkdir(parents=True)
        (folder / "copies/abc" / place / "a.py").write_text(place)
    await attempt("true")
    kept = sorted(file.read_text() for file in folder.glob("unapplied/*/**/a.py"))
    assert kept == ["files/work", "undo"]


async def test_a_runner_is_told_of_a_worktree_without_git(client, attempt):
    told = {}

    async def note(context):
        told[context.obligation.agent] = context.is_worktree_without_git
        return "Done"

    for agent in ("coder", "direct"):
        await client.ask(agent, "Fix both.", contract=BOTH)
        await attempt(note, agent)
    assert told == {"coder": True, "direct": False}
