"""A user and agents in one repository: what lands, what waits, and what is never touched."""

import asyncio
import os
import random
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from duty_loop import DutyLoop
from duty_loop.runners import Command
from omega.run import Run
from omega.workspace.branches import pruning, worktree
from omega.workspace.branches.branch import find_branch, kept_in
from omega.workspace.branches.project import folder_of, projects_folder
from reactor import Contract
from tests.support.cli import REACTOR
from tests.support.running import eventually

pytestmark = pytest.mark.slow

BOTH = Contract(paths=["a.py", "b.py"])
FIX = "echo a=2 > a.py; echo b=2 > b.py;"


@pytest.fixture
def policy():
    return (
        '[policy]\nretry_backoff = "0s"\nmax_attempts = 20\nlease = "3s"\n[checks]\n'
        'ok = ["true"]\n'
        'deps = ["grep", "-qx", "1", "var/deps/version"]\n'
        'logs = ["sh", "-c", "echo test | tee -a dev.log var/db report.xml"]\n'
        '[agents.fresh]\nsetup = ["sh", "-c", "mkdir -p var/deps; echo 1 >> var/deps/version"]\n'
    )


def sh(folder, script):
    done = subprocess.run(script, shell=True, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def workspace(tmp_path):
    root = tmp_path / "work"
    root.mkdir()
    sh(
        root,
        "git init -qb main; git config user.name u; git config user.email u@localhost;"
        "for n in a b c; do echo $n=1 > $n.py; done; seq 20 > notes.txt;"
        "printf 'var/\\n.env\\n' > .gitignore; git add .; git commit -qm one",
    )
    return root


@pytest.fixture
def work(client, workspace):
    async def run(script, contract=BOTH, text="Fix both.", *, again=False, name="coder", **options):
        if not again:
            await client.ask(name, text, contract=contract)
        script = f'user() {{ (cd {workspace} && eval "$1"); }}; set -e; {script}'
        agent = Command(["sh", "-c", f"({script}) >&2"])
        options = {"workspace": workspace} | options
        return await DutyLoop(client, name, agent, **options).run_once()

    return run


def kept(work):
    return work.verdict.receipt["branch"]


@pytest.mark.parametrize("tidy", ["git checkout .; git clean -fd", "git stash -u", "git clean -fx"])
async def test_throwing_away_uncommitted_work_is_refused_and_undone(workspace, work, tidy):
    sh(workspace, "echo mine | tee -a notes.txt draft.txt .env")
    refused = await work(f"{tidy}; {FIX}")
    assert refused.verdict.rule == "uncommitted_work_discarded"
    assert "draft.txt" in refused.verdict.detail
    assert (await work("test -e .env", again=True)).state == "completed"
    assert sh(workspace, "grep -h mine notes.txt draft.txt .env; cat a.py").split() == [
        *("mine", "mine", "mine", "a=2")
    ]


@pytest.mark.parametrize(
    ("script", "rule"),
    [
        ("git checkout .; echo 21 >> notes.txt", "uncommitted_work_discarded"),
        ("sed -i s/draft/drafts/ notes.txt", "targets_met"),
        ("git checkout c.py; echo import os >> c.py", "uncommitted_work_discarded"),
    ],
)
async def test_a_new_edit_hides_no_discarding(workspace, work, script, rule):
    sh(workspace, "echo my own draft >> notes.txt; echo c=5 > c.py")
    assert (await work(f"{script}; {FIX}")).verdict.rule == rule


async def test_a_recorded_wipe_of_a_target_is_refused(client, workspace):
    sh(workspace, "echo mine=1 >> a.py")
    script = f"git checkout .; {FIX}"

    async def agent(context):
        sh(context.workspace, script)
        return Run("I fixed both.", "finished", [{"tool": "Bash", "command": script, "ok": True}])

    await client.ask("coder", "Fix both.", contract=BOTH)
    refused = await DutyLoop(client, "coder", agent, workspace=workspace).run_once()
    assert refused.verdict.rule == "uncommitted_work_discarded"


async def test_a_check_that_has_just_passed_on_the_same_files_is_spared(
    workspace, work, tmp_path, monkeypatch
):
    monkeypatch.setattr(worktree, "_PASS_SECONDS", 600)
    policy, runs = tmp_path / "counting.toml", tmp_path / "runs"
    policy.write_text(f'[checks]\ncount = ["sh", "-c", "echo >> {runs}"]\n')
    counted, counts = Contract(paths=["a.py"], checks=["count"]), []
    for n, user in enumerate(["true", "true", "echo b=3 > b.py", "echo 1 > .env"], 2):
        sh(workspace, f"{user}; : > {runs}")
        done = await work(f"echo a={n} > a.py", counted, "Fix a.", policy=policy)
        assert done.evidence == "checked"
        counts.append(len(runs.read_text()))
    assert counts == [2, 1, 2, 2]


async def test_empty_ignored_folders_go_in_and_made_ones_go_out(workspace, work):
    sh(workspace, "mkdir var")
    first = await work(f"test -d var; mkdir -p new/deep; echo 1 > new/deep/.env; {FIX}")
    second = await work("test -d var; test ! -e new/deep/.env; echo a=3 > a.py; echo b=3 > b.py")
    assert (first.state, second.state) == ("completed", "completed")


async def test_a_reset_takes_no_commit_from_the_user(workspace, work):
    sh(workspace, "echo c=2 > c.py; git commit -qam two")
    assert (await work(f"git reset --hard HEAD~; {FIX} git commit -qam work")).state == "completed"
    assert sh(workspace, "git log --format=%s; git status -s; cat c.py") == "work\ntwo\none\nc=2"


async def test_what_was_asked_for_goes_and_the_diff_keeps_it(workspace, work):
    sh(workspace, "echo mine > draft.txt")
    done = await work(f"rm draft.txt; {FIX}", text="Fix both. draft.txt is obsolete.")
    assert done.state == "completed" and not (workspace / "draft.txt").exists()
    assert b"-mine" in kept_in(done.verdict.receipt).patch()
    assert sh(workspace, "git branch --format='%(refname:short)'") == "main"


async def test_each_attempt_is_a_commit_with_nothing_of_the_users(workspace, work):
    sh(workspace, "sed -i 1s/1/mine/ notes.txt; echo mine > draft.txt")
    first = await work("echo a=2 > a.py; echo agent >> notes.txt; git add -A; git commit -qm own")
    second = await work("echo a=3 > a.py", again=True)
    log = sh(workspace, f"git log -p -m {kept(second)['name']}")
    assert "mine" not in log and "+agent" in log and kept(first)["commit"] in log
    assert b"+a=2" in kept_in(first.verdict.receipt).patch()
    assert (await work("echo b=2 > b.py", again=True)).state == "completed"
    assert sh(workspace, "git show --format=%s --name-only | xargs") == "own a.py notes.txt"
    assert sh(workspace, "git diff | grep '^+[^+]' | xargs") == "+a=3 +b=2 +mine"


@pytest.mark.parametrize(
    ("user", "status"),
    [
        ("touch c.py; git status", ""),
        ("echo c=2 > c.py; git add c.py", "M  c.py"),
        ("echo c=2 > c.py; git commit -qam mine", ""),
        ("git commit -q --amend -m other; git stash list; git gc -q --prune=now", ""),
    ],
)
async def test_a_commit_lands_whatever_the_user_does_meanwhile(workspace, work, user, status):
    done = await work(f"{FIX} git commit -qam work; user '{user}'", text="Fix both, and commit.")
    assert (done.state, sh(workspace, "git status --short")) == ("completed", status)
    sh(workspace, "echo x > mine.txt; git add mine.txt; git commit -qm next; git fsck")
    assert sh(workspace, "git show HEAD:a.py; git log --format=%s --grep '^work'") == "a=2\nwork"


@pytest.mark.parametrize(
    ("user", "why", "release"),
    [
        ("echo a=9 > a.py", "uncommitted changes to 'a.py'", "git checkout a.py"),
        ("git checkout -qb other", "belong on main", "git checkout -q main"),
        ("git rebase -q -x false --root || true", "a rebase", "git rebase --abort"),
    ],
)
async def test_work_waits_for_the_user_and_then_lands(workspace, work, user, why, release):
    done = await work(f"{FIX} git commit -qam work; user '{user}'")
    assert (done.state, kept(done)["stage"]) == ("completed", "waiting")
    assert why in kept(done)["why"]
    assert sh(workspace, f"cat b.py; git show {kept(done)['name']}:b.py") == "b=1\nb=2"
    sh(workspace, release)
    await work("true", again=True)
    assert (
        sh(workspace, "git status -s; git show HEAD:a.py; git branch --list 'reactor/*'") == "a=2"
    )


async def test_work_starts_from_what_it_waits_for_and_lands_after_it(client, workspace, work):
    first = await work(f"{FIX} user 'echo a=9 > a.py'")
    await client.ask("coder", "Fix c.", contract=Contract(paths=["c.py"]), after=[first.id])
    second = await work("sed s/b/c/ b.py > c.py", again=True)
    assert "builds on" in kept(second)["why"]
    sh(workspace, "git checkout a.py")
    for _ in range(2):
        await work("true", again=True)
    assert sh(workspace, "cat a.py b.py c.py | xargs") == "a=2 b=2 c=2"


async def test_the_users_refs_stash_and_settings_are_out_of_reach(workspace, work):
    sh(workspace, "git branch idea; git tag v1; echo c=9 > c.py; git stash -q")
    look = "git for-each-ref; git stash list; cat .git/config"
    before = sh(workspace, look)
    harm = "git stash pop || true; git branch -D idea; git tag -d v1; git config user.name x"
    assert (await work(f"{harm}; {FIX}")).state == "completed"
    assert sh(workspace, look) == before


async def test_the_users_hooks_run_and_hidden_edits_stay_hidden(workspace, work):
    sh(workspace, "git update-index --skip-worktree c.py; echo c=hidden > c.py; chmod 600 a.py")
    sh(workspace, "cd .git/hooks; echo 'echo hooked >> $1' > commit-msg; chmod +x commit-msg")
    reveal = "git update-index --no-skip-worktree c.py"
    done = await work(
        f'grep hidden c.py; test -z "$(git status -s)"; {reveal}; {FIX} git commit -qam w'
    )
    assert done.state == "completed", done.verdict
    log = sh(workspace, "git log --all -p")
    assert "hooked" in log and "hidden" not in log and "+a=2" in log
    assert sh(workspace, "git ls-files -v c.py; cat c.py; stat -c %a a.py").split() == [
        *("S", "c.py", "c=hidden", "600")
    ]


async def test_ignored_files_go_in_stay_fresh_and_never_come_back(workspace, work):
    sh(workspace, "mkdir -p var/deps; echo 0 > var/deps/version; echo key > .env")
    contract = Contract(paths=BOTH.paths, checks=["deps"])
    cheat = await work(f"{FIX} echo 1 > var/deps/version; rm .env", contract)
    assert cheat.verdict.rule == "check_failed"
    sh(workspace, "echo 1 > var/deps/version; touch -d 2001-01-01 var/deps/version")
    assert (await work("cat .env; echo x > var/new", again=True)).evidence == "checked"
    assert sh(workspace, "ls var; cat .env") == "deps\nkey"


async def test_an_ignored_target_lands_but_is_on_no_branch(workspace, work):
    sh(workspace, "echo key=1 > .env")
    first = await work("echo key=2 > .env", Contract(paths=["a.py", ".env"]))
    assert "key" not in sh(workspace, f"git log -p {kept(first)['name']}")
    assert (await work("echo a=2 > a.py", again=True)).state == "completed"
    assert sh(workspace, "cat .env") == "key=2"


async def test_setup_stands_in_for_ignored_folders_and_runs_once(workspace, work):
    sh(workspace, "mkdir var; echo mine > var/large")
    for value in (2, 3):
        script = f"test ! -e var/large; echo a={value} > a.py; test $(wc -l < var/deps/version) = 1"
        done = await work(script, Contract(paths=["a.py"], checks=["deps"]), name="fresh")
        assert done.state == "completed"


async def test_growing_logs_and_what_checks_write_block_nothing(workspace, work):
    sh(workspace, "mkdir var; echo up | tee dev.log var/db")
    both = "tee -a dev.log var/db"
    script = f"{FIX} echo agent | {both} report.xml; user 'echo server | {both}'"
    done = await work(script, Contract(paths=BOTH.paths, checks=["logs"]))
    assert kept(done)["stage"] == "landed" and not (workspace / "report.xml").exists()
    assert sh(workspace, "cat dev.log var/db | xargs") == "up server up server"


async def test_a_live_database_is_never_replaced(workspace, work):
    with closing(sqlite3.connect(workspace / "dev.db", isolation_level=None)) as app:
        app.execute("create table orders(n)")
        assert (await work(f"{FIX} echo more >> dev.db")).state == "completed"
        app.execute("insert into orders values (1)")
    with closing(sqlite3.connect(workspace / "dev.db")) as app:
        assert app.execute("select * from orders").fetchall() == [(1,)]


async def test_a_landing_moves_the_times_of_its_own_files_only(workspace, work):
    sh(workspace, "touch -d 2001-01-01 *.py; mkdir var; touch var/built")
    await work(FIX)
    assert sh(workspace, "find *.py -newer var/built | xargs") == "a.py b.py"


async def test_files_in_a_submodule_go_in_and_land(workspace, work):
    sh(workspace, "git -c protocol.file.allow=always submodule -q add $PWD sub; git commit -qm sub")
    sh(workspace, "echo mine > sub/draft.txt; git init -q new; echo n=1 > new/n.py")
    script = f"{FIX} cat sub/draft.txt new/n.py; echo c=2 > sub/c.py; git commit -qam work"
    assert (await work(f"{script}; rm sub/b.py")).state == "completed"
    assert sh(workspace, "git -C sub status -s | xargs") == "D b.py M c.py ?? draft.txt"
    assert sh(workspace, "git ls-tree HEAD sub").startswith("160000")
    refused = await work("rm sub/draft.txt; echo a=3 > a.py", Contract(paths=["a.py"]))
    assert refused.verdict.rule == "uncommitted_work_discarded"


async def test_part_of_a_repository_and_a_linked_worktree(workspace, work):
    sh(workspace, "mkdir lib; cp a.py b.py lib; git add .; git commit -qm lib")
    sh(workspace, "git worktree add -q ../tree")
    part = workspace.parent / "tree/lib"
    done = await work(f"{FIX} cat ../c.py; git commit -qam work", workspace=part)
    assert (done.state, sh(part, "git status -s; git show HEAD:./a.py")) == ("completed", "a=2")
    assert sh(workspace, "git log -1 --format=%s") == "lib"


async def test_odd_names_links_and_a_file_that_becomes_a_folder(workspace, work):
    odd = "for n in 'a b*' ':x' $(printf 'l\\351'); do echo 1 > \"./$n\"; done"
    await work(f"{FIX} {odd}; ln -s a.py link; rm c.py; mkdir c.py; echo c=1 > c.py/d.py")
    assert (workspace / "link").readlink() == Path("a.py") and (workspace / "c.py/d.py").exists()
    assert {b"a b*", b":x", b"l\xe9"} <= {os.fsencode(path.name) for path in workspace.iterdir()}


async def test_work_that_is_to_be_committed_is_not_complete_without_a_commit(work):
    refused = await work(FIX, text="Fix both, and commit the change.")
    assert (refused.reason, refused.verdict.rule) == ("unfinished", "not_committed")
    assert (await work("git commit -qam work", again=True)).state == "completed"


async def test_a_push_runs_in_place_and_says_why(workspace, work):
    sh(workspace, "git init -q --bare ../far.git; git remote add far ../far.git")
    script = f"{FIX} git commit -qam work; git push -q far main"
    done = await work(script, text="Fix both, commit and push.")
    assert (done.state, done.verdict.receipt["in_place"]) == (
        "completed",
        "its request orders a push",
    )


async def test_on_a_named_branch_the_checkout_is_never_written(client, workspace, work):
    sh(workspace, "echo a=9 > a.py; echo mine > draft.txt; mkdir var; echo 1 > var/db")
    before = sh(workspace, "git status -sb; cat *.py")
    await work(f"cat var/db; test ! -e draft.txt; grep a=1 a.py; {FIX}", branch="night")
    await work("grep a=2 a.py; echo c=2 > c.py", None, "Set c to 2 in c.py.", branch="night")
    unmet = await work("echo a=3 > a.py; echo Only a.py", branch="night")
    await work("echo a=3 > a.py", again=True, branch="night")
    pushing = await work("true", text="Fix both, commit and push.", name="other", branch="night")
    assert pushing.verdict.rule == "no_worktree"
    assert sh(workspace, "git log --format=%s night") == "Set c to 2 in c.py.\nFix both.\none"
    assert unmet.state == "queued" and sh(workspace, "git status -sb; cat *.py") == before


async def test_only_work_that_ended_unmet_is_pruned(client, workspace, work, monkeypatch):
    waiting = await work(f"{FIX} user 'echo a=9 > a.py'", name="one")
    still_open = await work("echo b=3 > b.py", name="two")
    unmet = await work("echo b=4 > b.py", name="three")
    await client.act("suppress", unmet.id, reason="Not wanted")
    listed = "git branch --list 'reactor/*' --format='%(refname:short)'"
    await work("true", again=True)
    assert len(sh(workspace, listed).split()) == 3
    monkeypatch.setattr(pruning, "MAX_BYTES", 0)
    sh(folder_of(workspace), "rm pruned; find repository/objects -exec touch -d 2001-01-01 {} +")
    await work("true", again=True)
    assert set(sh(workspace, listed).split()) == {kept(w)["name"] for w in (waiting, still_open)}
    assert (await work("echo a=3 > a.py", again=True, name="two")).state == "completed"
    sh(workspace, "git fsck")


FILES = ["c.py", "notes.txt", "new.txt", "lib/d.txt"]
STEPS = ["git add {name}", "git commit -qm x", "git commit -qam x", "git status"]
USERS = ["git rebase -q --force-rebase HEAD~", "git commit -q --amend --no-edit", "git stash -q"]
AGENTS = ["git checkout .", "git clean -fd", "git reset --hard", "git stash", "git stash pop"]
AGENTS += ["git reset --hard HEAD~", "git rebase --force-rebase HEAD~", "git branch -D main"]


def step(chance, who):
    """A command, and the word that it adds. The user only ever adds text."""
    name, word = chance.choice(FILES), f"{who}{chance.getrandbits(40):x}"
    if chance.random() < 0.4:
        return f"mkdir -p lib; echo '# {word}' >> {name}", word
    return chance.choice(STEPS + (USERS if who == "user" else AGENTS)).format(name=name), None


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "2"))))
async def test_nothing_is_lost_among_three_agents_a_user_and_kills(client, home, workspace, seed):
    chance, written, scripts = random.Random(seed), [], workspace.parent / "scripts"
    scripts.mkdir()
    ids = []
    for n in range(6):
        contract = Contract(creates=[f"task{n}.py"], checks=["ok"])
        ids.append(await client.ask("coder", f"Add task{n}.py.", contract=contract))
        first = [step(chance, "agent")[0] for _ in range(4)]
        commit = chance.choice(["true", f"git add task{n}.py; git commit -qm work"])
        resolve = "find . -type f | xargs sed -i '/^[<=>]\\{7\\}/d'"
        (scripts / ids[-1]).write_text(
            f"if mkdir {scripts}/{n}; then {'; '.join(first)}; else {resolve}; fi\n"
            f"echo done={n} > task{n}.py; {commit}"
        )
    agent = f"sh {scripts}/$REACTOR_OBLIGATION >&2; echo I added it."
    words = [
        "duty",
        "coder",
        "--concurrency",
        "3",
        "--workspace",
        workspace,
        "--",
        "sh",
        "-c",
        agent,
    ]

    def start():
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([*REACTOR, *words], start_new_session=True, **quiet)

    async def have_ended():
        works = [await client.obligation(one) for one in ids]
        return all(work.state in ("completed", "blocked", "answered") for work in works) and works

    loop, kills = start(), {chance.randrange(10, 40) for _ in range(2)}
    try:
        for turn in range(40):
            command, word = step(chance, "user")
            subprocess.run(command, shell=True, cwd=workspace, capture_output=True)
            written += [word] if word else []
            if turn in kills:
                os.killpg(loop.pid, signal.SIGKILL)
                loop.wait()
                loop = start()
            await asyncio.sleep(chance.random() / 4)
        works = await eventually(have_ended, seconds=90)
    finally:
        loop.terminate()
        loop.wait()
    history = "git log -p -m HEAD $(git stash list --format=%H)"
    left = sh(
        workspace, f"git fsck; {history}; git diff --cached; grep -rI --exclude-dir=.git '' ."
    )
    assert [word for word in written if word not in left] == []
    assert [work.reason for work in works if work.state != "completed"] == []
    for n, work in enumerate(works):
        branch = find_branch(home.path, work.id)
        if branch and branch.stage != "landed":
            assert sh(workspace, f"git show {kept(work)['name']}:task{n}.py") == f"done={n}"
        else:
            assert (workspace / f"task{n}.py").read_text() == f"done={n}\n"


@pytest.mark.filterwarnings("ignore::reactor.MaskedWarning")
async def test_work_that_waits_keeps_no_password_of_its_request(client, workspace):
    asked = "Fix a. The password is Xq9vLm-7hunter"
    await client.ask("coder", asked, contract=Contract(paths=["a.py"]))
    script = f"echo a=2 > a.py; echo a=9 > {workspace}/a.py; echo I used Xq9vLm-7hunter."
    loop = DutyLoop(client, "coder", Command(["sh", "-c", script]), workspace=workspace)
    done = await loop.run_once()
    saved = next(projects_folder().glob(f"*/work/{done.id}")).read_text()
    assert "I used [redacted]." in saved and "Xq9vLm" not in saved
