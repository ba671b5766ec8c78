"""A user and an agent in one repository: what comes back from the copy, and what is kept."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from duty_loop import DutyLoop
from duty_loop.runners import Command
from reactor import Contract

pytestmark = pytest.mark.slow

BOTH = Contract(paths=["a.py", "b.py"])
FIX = "echo a=2 > a.py; echo b=2 > b.py;"


@pytest.fixture
def policy():
    return (
        '[policy]\nretry_backoff = "0s"\nmax_attempts = 5\n[checks]\n'
        'tool = ["sh", "-c", "./to?l"]\n'
        'logs = ["sh", "-c", "echo test >> dev.log; echo test >> var/db"]\n'
        'tree = ["git", "-C", "tree", "diff", "--quiet", "HEAD"]\n'
        'packed = ["sh", "-c", "test -e $(gunzip < place.gz)"]\n'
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
        "for n in a b c; do echo $n=1 > $n.py; done; echo old > notes.txt;"
        "printf 'var/\\n.env\\n' > .gitignore; git add .; git commit -qm one",
    )
    return root


@pytest.fixture
def work(client, workspace):
    async def run(script, contract=BOTH, text="Fix both.", *, again=False):
        if not again:
            await client.ask("coder", text, contract=contract)
        script = f'user() {{ (cd {workspace} && eval "$1"); }}; set -e; {script}'
        agent = Command(["sh", "-c", f"({script}) >&2"])
        return await DutyLoop(client, "coder", agent, workspace=workspace).run_once()

    return run


@pytest.mark.parametrize("tidy", ["git checkout .; git clean -fd", "git stash -u", "git clean -fx"])
async def test_throwing_away_uncommitted_work_is_refused_and_undone(workspace, work, tidy):
    sh(workspace, "echo mine | tee -a notes.txt draft.txt .env")
    refused = await work(f"{tidy}; {FIX}")
    assert refused.verdict.rule == "uncommitted_work_discarded"
    assert "draft.txt" in refused.verdict.detail
    assert (await work("true", again=True)).state == "completed"
    assert sh(workspace, "cat notes.txt draft.txt .env a.py").split() == [
        *("old", "mine", "mine", "mine", "a=2")
    ]


async def test_without_a_copy_it_is_refused_too_and_the_work_is_saved(workspace, work):
    sh(workspace, "printf 'mine\\r\\n' > draft.txt")
    refused = await work("git clean -fd; echo a=2 > a.py", Contract(paths=["a.py"]))
    [item] = refused.verdict.receipt["discarded"]
    assert Path(item["saved"]).read_bytes() == b"mine\r\n"
    assert (await work(f"cp {item['saved']} draft.txt", again=True)).state == "completed"


@pytest.mark.parametrize(
    ("text", "script"),
    [
        ("Fix both, and discard my local changes.", "git checkout .; git clean -fd"),
        ("Fix both. draft.txt is obsolete.", "rm draft.txt"),
        ("Исправь оба, и удали лишние файлы.", "rm draft.txt"),
        ("Fix both.", "mv draft.txt moved.txt"),
    ],
)
async def test_what_was_asked_for_goes_and_is_kept(workspace, work, text, script):
    sh(workspace, "echo mine > draft.txt")
    done = await work(f"{script}; {FIX}", text=text)
    assert done.state == "completed" and not (workspace / "draft.txt").exists()
    assert sh(done.verdict.receipt["replaced"], "cat draft.txt a.py") == "mine\na=1"


async def test_the_users_own_tidying_is_not_the_agents(workspace, work):
    sh(workspace, "echo mine | tee -a notes.txt draft.txt")
    assert (await work(f"user 'git stash -u'; {FIX}")).state == "completed"


@pytest.mark.parametrize(
    ("user", "status"),
    [
        ("touch c.py; git status", ""),
        ("echo c=2 > c.py; git add c.py", "M  c.py"),
        ("echo c=2 > c.py; git commit -qam mine", ""),
        ("git gc -q --prune=now", ""),
    ],
)
async def test_a_commit_comes_back_whatever_the_user_does_meanwhile(workspace, work, user, status):
    done = await work(f"{FIX} git commit -qam work; user '{user}'")
    assert done.state == "completed"
    assert sh(workspace, "git status --short") == status
    sh(workspace, "echo x > mine.txt; git add mine.txt; git commit -qm next; git fsck")
    assert sh(workspace, "git show HEAD:a.py; git log --format=%s --grep '^work'") == "a=2\nwork"


async def test_a_user_who_changes_branch_under_a_commit_gets_nothing_applied(workspace, work):
    ended = await work(f"{FIX} git commit -qam work; user 'git checkout -qb other'")
    assert ended.verdict.rule == "newer_edit"
    assert sh(workspace, "cat a.py; git log --all --format=%s") == "a=1\none"


async def test_branches_tags_stashes_and_a_push_come_back(workspace, work):
    sh(workspace, "git init -q --bare ../far.git; git remote add far ../far.git")
    done = await work(
        f"echo c=2 > c.py; git stash; git checkout -b fix; {FIX} git commit -am work;"
        "git tag -am v v1; git push -u far fix"
    )
    assert done.state == "completed"
    assert sh(workspace, "git status -sb; git describe") == "## fix...far/fix\nv1"
    assert sh(workspace, "git show stash:c.py") == "c=2"


async def test_commits_and_staged_text_that_the_agent_drops_are_kept(workspace, work):
    sh(workspace, "git checkout -qb old; git commit -qm mine --allow-empty; git checkout -q main")
    sh(workspace, "echo staged > a.py; git add a.py; echo later > a.py")
    receipt = (await work(f"git branch -D old; {FIX} git commit -qam work")).verdict.receipt
    [kept] = receipt["replaced_refs"]
    assert sh(workspace, f"git log -1 --format=%s {kept}") == "mine"
    assert sh(receipt["replaced"], "cat .staged/a.py a.py") == "staged\nlater"


async def test_a_commit_in_a_linked_worktree_is_private_until_it_is_accepted(client, workspace):
    tree = workspace.parent / "tree"
    sh(workspace, f"git worktree add -q {tree}")
    await client.ask("coder", "Fix both.", contract=BOTH)
    for script, log in (("echo a=2 > a.py", "one"), ("echo b=2 > b.py", "work work one")):
        agent = Command(["sh", "-c", f"{script}; git commit -qam work"])
        await DutyLoop(client, "coder", agent, workspace=tree).run_once()
        assert sh(tree, "git log --format=%s | xargs; git status -s") == log


async def test_nested_repositories_old_and_new_come_back(workspace, work):
    sh(workspace, "git -c protocol.file.allow=always submodule -q add $PWD sub; git commit -qm sub")
    commit = "-c user.name=a -c user.email=a@localhost commit -qam inner"
    done = await work(
        f"{FIX} git clone -q sub new; for r in sub new; do echo c=2 > $r/c.py; git -C $r {commit};"
        "done; git add sub"
    )
    assert done.state == "completed"
    for name in ("sub", "new"):
        assert sh(workspace / name, "git fsck; git log -1 --format=%s; git status -s") == "inner"
    assert "M  sub" in sh(workspace, "git status -s")


@pytest.mark.parametrize(
    ("check", "script"),
    [
        ("tool", "printf '#!/bin/sh\\n' > real; chmod +x real; ln -s $PWD/real tool"),
        (
            "tool",
            f"{sys.executable} -m venv --without-pip .venv;"
            'echo "#!$PWD/.venv/bin/python" > tool; chmod +x tool',
        ),
        ("tree", "git worktree add tree"),
    ],
)
async def test_what_was_made_in_the_copy_works_without_it(home, workspace, work, check, script):
    done = await work(f"{FIX} {script}", Contract(paths=BOTH.paths, checks=[check]))
    assert done.evidence == "checked", done.verdict
    sh(workspace, "./tool" if check == "tool" else "git -C tree status; git worktree prune")
    assert check == "tool" or "[tree]" in sh(workspace, "git worktree list")


async def test_work_that_passes_only_in_the_copy_is_taken_back(workspace, work):
    sh(workspace, "echo c=2 > c.py; git add c.py")
    look = "git status -sb; git log --all --format=%s; git worktree list; cat *.py; ls"
    before = sh(workspace, look)
    ended = await work(
        f"{FIX} git checkout -b fix; git commit -qam work; git worktree add tree;"
        "echo $PWD/a.py | gzip > place.gz",
        Contract(paths=BOTH.paths, checks=["packed"]),
    )
    assert ended.verdict.rule == "check_failed_in_workspace"
    assert sh(workspace, look) == before
    assert (await work("echo a.py | gzip > place.gz", again=True)).state == "completed"
    assert sh(workspace, "git branch --show-current; cat a.py") == "fix\na=2"


async def test_logs_and_ignored_files_that_both_sides_write_block_nothing(workspace, work):
    sh(workspace, "mkdir var; echo up | tee dev.log var/db")
    both = "tee -a dev.log var/db"
    done = await work(
        f"{FIX} echo agent | {both}; user 'echo server | {both}'",
        Contract(paths=BOTH.paths, checks=["logs"]),
    )
    assert done.state == "completed"
    assert sh(workspace, "grep -c server dev.log var/db") == "dev.log:1\nvar/db:1"
    assert "agent" in Path(done.verdict.receipt["unapplied"], "var/db").read_text()


async def test_protecting_everything_else_still_allows_a_copy(client, work):
    done = await work(FIX, Contract(paths=BOTH.paths, protected=["."]))
    assert (await client.explain(done.id)).route_reason == "several_targets"
    assert done.state == "completed"


FILES = ["c.py", "notes.txt", "new.txt", "lib/d.txt"]


def steps(chance, who, count):
    """Commands. The user's only ever add text, so all of it must still be somewhere."""
    for _ in range(count):
        name, word = chance.choice(FILES), f"{who}{chance.getrandbits(40):x}"
        edit = f"mkdir -p lib; echo '# {word}' >> {name}"
        harmless = [edit, edit, f"git add {name}", "git commit -qm x", "git commit -qam x"]
        harmful = ["git checkout .", "git clean -fd", "git reset --hard", f"rm {name}"]
        harmful += [f"echo '# {word}' > {name}", "git reset --hard HEAD~", "git stash", "git reset"]
        step = chance.choice(harmless + (harmful if who == "agent" else ["git status"]))
        yield step, word if step == edit else None


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "8"))))
async def test_none_of_the_users_bytes_are_lost(client, workspace, seed):
    chance, written = random.Random(seed), []

    def act(folder, who, count):
        for step, word in steps(chance, who, count):
            subprocess.run(step, shell=True, cwd=folder, capture_output=True)
            written.extend([word] if word and who == "user" else [])

    async def agent(context):
        for _ in range(3):
            act(context.workspace, "agent", chance.randrange(3))
            act(workspace, "user", chance.randrange(2))
        sh(context.workspace, FIX + chance.choice(["", "git commit -qam work || true"]))
        return ""

    act(workspace, "user", 5)
    text = chance.choice(["Fix both.", "Fix both, and discard any local changes."])
    opened = await client.ask("coder", text, contract=BOTH)
    for _ in range(3):
        work = await DutyLoop(client, "coder", agent, workspace=workspace).run_once()
        if work.state == "completed":
            break
        assert sh(workspace, "cat a.py") == "a=1"
        assert work.verdict.rule in ("newer_edit", "uncommitted_work_discarded")
        if work.state != "queued":
            await client.act("requeue", opened, reason="Again")
    kept = work.verdict.receipt["replaced"] if work.state == "completed" else "."
    left = sh(workspace, f"git log --all -p -m; git diff --cached; grep -rI '' . {kept}")
    assert [word for word in written if word not in left] == []
    sh(workspace, "git fsck")
    if work.state == "completed":
        committed = sh(workspace, "git show HEAD:a.py")
        sh(workspace, "git commit -qm next --allow-empty")
        assert sh(workspace, "cat a.py") == "a=2"
        assert committed == "a=1" or sh(workspace, "git show HEAD:a.py") == "a=2"
