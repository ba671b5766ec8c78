"""Work beside the user's own: whose a change is, what is lost or saved, and who is to blame."""

import os
import subprocess
from pathlib import Path

import pytest

from omega.claims.reach import reach_of
from omega.judge.conversation import Leeway
from omega.run import Run
from omega.validator import Validator
from omega.workspace import baseline, saved
from omega.workspace.refused import forgive, refused_edits
from omega.workspace.store import Store
from signalstream.signals import Contract

FIX = "printf 'def parse(text):\\n    return int(text)\\n' > src/parse.py"
TEST = "def test_one():\n    assert len([1]) == 1\n"
SKIP = "sed -i '1i import pytest\\n@pytest.mark.skip' test_more.py"
CHECKED = Contract(checks=["tests"])
SHELL = [{"tool": "Bash", "command": "./tidy", "ok": True}]


@pytest.fixture
def sh(site):
    def run(script):
        who = {
            f"GIT_{role}_{part}": "u"
            for role in ("AUTHOR", "COMMITTER")
            for part in ("NAME", "EMAIL")
        }
        env = os.environ | who | {"GIT_ALLOW_PROTOCOL": "file"}
        subprocess.run(
            ["sh", "-ec", script], cwd=site.root, env=env, check=True, capture_output=True
        )

    site.write("test_more.py", TEST)
    run("git init -qb main; printf 'local/\\nbuild/\\n' > .gitignore; git add .; git commit -qm a")
    return run


@pytest.fixture
def turn(site, sh):
    """One piece of work, under a lock of its own or else as the hook sees it."""

    async def run(script, actions=None, contract=None, hook=False, request="Fix the parser"):
        validator = Validator(site.root, site.checks, leeway=Leeway() if hook else None)
        held = validator.lock(contract, os.urandom(4).hex(), confined=True)
        if lock := None if hook else held:
            await lock.acquire()
        taken = await validator.baseline(contract, lock=lock)
        sh(script)
        run = Run("I fixed the parser.", "finished", actions)
        verdict = await validator.judge(
            request=request, run=run, contract=contract, baseline=taken, lock=lock
        )
        await held.release()
        return verdict

    return run


def edit(site, path):
    return {"tool": "Edit", "path": str(site.root / path), "ok": True}


@pytest.mark.parametrize(
    ("action", "covers"),
    [
        ({"tool": "Read", "path": "/w/src/a.py"}, False),
        ({"tool": "Edit", "path": "/w/src/a.py", "ok": True}, True),
        ({"tool": "Edit", "path": "/w/src/a.py", "ok": False}, False),
        ({"tool": "Edit", "path": "/w/lib/a.py", "ok": True}, False),
        ({"tool": "write", "path": "/sandbox/src/a.py", "ok": True}, True),
        ({"tool": "Task"}, True),
        ({"tool": "unknown"}, True),
        *(({"tool": "Bash", "command": c}, False) for c in ("git status", "pytest", "echo a > b")),
        *(
            ({"tool": "Bash", "command": command}, True)
            for command in (
                "cd src; echo > a.py",
                "rm -r src",
                "cp -r ../x/. .",
                "rm -r /w",
                "make",
            )
        ),
        ({"tool": "Bash", "command": "awk '{print > \"src/a.py\"}' b", "ok": True}, True),
    ],
)
def test_what_a_call_could_have_edited(action, covers):
    reach = reach_of([action], Path("/w"))
    assert (reach is None or reach.covers("src/a.py", is_edit=True)) is covers


@pytest.mark.parametrize("hook", [False, True])
async def test_the_users_edits_earn_neither_credit_nor_blame(site, sh, turn, hook):
    assert (await turn("echo milk >> README.md", [], hook=hook)).error == "unsupported_claim"
    sh("echo mine > draft.txt")
    users = "echo 'def half(' >> test_more.py; echo 'n = 1' >> tests/test_parse.py; rm draft.txt"
    verdict = await turn(f"{FIX}; {users}", [edit(site, "src/parse.py")], CHECKED, hook)
    assert verdict.evidence == "checked"
    assert [c["path"] for c in verdict.receipt["changed"] if c["by"] != "someone_else"] == [
        "src/parse.py"
    ]


SUBMODULE = "git clone -q . ../lib; git submodule add -q ../lib lib; git commit -qm lib; "
BRANCH = (
    "git switch -qc idea; echo mine > idea.txt; git add .; git commit -qm b; git switch -q main"
)
STASH = "echo mine >> README.md; git stash -q"


@pytest.mark.parametrize(
    ("users", "agents", "lost"),
    [
        ("echo mine >> README.md", "git checkout .", "README.md"),
        ("mkdir local; echo mine > local/notes", "git clean -fdx", "local/notes"),
        (SUBMODULE + "echo mine >> lib/README.md", "git -C lib checkout .", "lib/README.md"),
        (SUBMODULE + "echo mine > lib/new", "git -C lib clean -f", "lib/new"),
        (
            SUBMODULE + "cd lib; echo mine > new; git add .; git commit -qm b",
            "git -C lib reset --hard HEAD~",
            "the branch main of lib",
        ),
        (
            "git update-index --skip-worktree README.md; echo mine >> README.md",
            "git show HEAD:README.md > README.md",
            "README.md",
        ),
        (BRANCH, "git branch -D idea", "the branch idea"),
        (STASH, "git stash drop", "a stash"),
        (STASH, "git stash pop", None),
        (BRANCH, "git merge --squash idea; git branch -D idea", None),
        (BRANCH, "git switch idea; git commit --amend -m c; git switch main", None),
        ("mkdir build; echo made > build/a.js", "git clean -fdx", None),
    ],
)
async def test_throwing_the_users_work_away_is_refused(sh, turn, users, agents, lost):
    sh(users)
    verdict = await turn(f"{agents}; {FIX}", SHELL, hook=True)
    items = verdict.receipt.get("discarded", [])
    assert [item["path"] for item in items] == [lost] * bool(lost)
    assert (verdict.outcome == "accepted") is (lost is None)
    for item in items:
        assert item["change"] == "dropped" or "mine" in Path(item["saved"]).read_text()


MINE, NEW = "echo my own draft >> README.md", "echo It reads numbers. >> README.md"
REWRITE = "sed -i 's/my own draft/Something else./' README.md"


@pytest.mark.parametrize(
    ("users", "agents", "is_lost"),
    [
        *(
            (MINE, f"{wipe}; {NEW}", True)
            for wipe in (
                *("git checkout .", "git stash -q", "git reset -q --hard", "git checkout -f"),
                *("git restore README.md", "git show HEAD:README.md > README.md"),
                "bash -c 'git -C . checkout HEAD -- ./README.md'",
            )
        ),
        ("echo A parser! > README.md", f"git checkout .; {NEW}", True),
        ("echo > README.md", f"git checkout .; {NEW}", True),
        ("echo my own draft > new.md", "git clean -fd; echo Other text > new.md", True),
        (MINE, f"git checkout .; {MINE}; {NEW}", False),
        *(
            (MINE, f"{harmless}; {REWRITE}", False)
            for harmless in (
                *("git stash -q; git stash pop", "git checkout src", "git clean -fd"),
                *("git restore --staged .", "git reset", "git checkout -b idea"),
            )
        ),
    ],
)
async def test_a_new_edit_hides_no_wiping_even_of_a_named_file(sh, turn, users, agents, is_lost):
    sh(users)
    calls = [{"tool": "Bash", "command": f"{agents}; {FIX}", "ok": True}]
    request = "Fix the parser, and say so in README.md"
    verdict = await turn(f"{agents}; {FIX}", calls, hook=True, request=request)
    assert ("discarded" in verdict.receipt) is is_lost
    assert (verdict.rule == "uncommitted_work_discarded") is is_lost


WIPE = "git clean -fdq"
AS_LIST = 'import subprocess; subprocess.run(["git", "clean", "-fdq"])'


@pytest.mark.parametrize(
    ("name", "text", "command", "is_lost"),
    [
        ("tidy.sh", WIPE, "sh tidy.sh", True),
        ("../tidy.sh", WIPE, "bash -c 'cd src; . ../../tidy.sh'", True),
        ("tidy.sh", WIPE, "sh tidy.sh; rm tidy.sh", True),
        ("tidy.py", AS_LIST, "python3 tidy.py", True),
        ("other", "", f"python3 - <<E\n{AS_LIST}\nE", True),
        ("other", "", f"bash <<E\n{WIPE}\nE", True),
        ("other", "", f"cd {'x' * 300}; cat a\0b; {WIPE}", True),
        ("Makefile", f"all: tidy\ntidy:\n\t@{WIPE}", "make", True),
        ("package.json", f'{{"scripts": {{"tidy": "{WIPE}"}}}}', "npm run tidy", True),
        ("Makefile", f"test:\n\ttrue\ntidy:\n\t{WIPE}", "make test", False),
        ("tidy.sh", WIPE, "cat tidy.sh; sh -c true", False),
        ("tidy.sh", "git stash -u", "sh tidy.sh; git stash pop", False),
        ("tidy.py", "print('git status')", "python3 tidy.py", False),
    ],
)
async def test_a_script_hides_no_wiping(site, sh, turn, name, text, command, is_lost):
    (site.root / name).write_text(text + "\n")
    sh("git add .; git commit -qm b --allow-empty; echo my own draft > new.md")
    calls = [{"tool": "Bash", "command": command, "ok": True}, edit(site, "new.md")]
    effect = "rm tidy.sh; " * ("rm " in command) + f"echo Other text > new.md; {FIX}"
    verdict = await turn(effect, [*calls, edit(site, "src/parse.py")], hook=True)
    assert (verdict.rule == "uncommitted_work_discarded") is is_lost


@pytest.mark.parametrize(
    ("name", "text", "is_lost"),
    [
        *(
            ("tidy.sh", text, True)
            for text in (
                *("rm -f notes/new.md", "cd notes; /bin/rm -- *.md", "sudo rm -r ./notes/"),
                *("unlink {root}/notes/new.md", "git rm -f notes/new.md"),
            )
        ),
        ("tidy.py", "import shutil; shutil.rmtree('notes')", True),
        ("tidy.py", 'Path("notes/new.md").unlink()', True),
        *(
            ("tidy.sh", text, False)
            for text in (
                *("rm -rf build/* *.md", "rm /elsewhere/notes/new.md", "rm old/new.md"),
                *('cd "$made"; rm -rf *', "git rm --cached notes/new.md", "echo rm notes/new.md"),
            )
        ),
    ],
)
async def test_writing_a_file_again_hides_no_removal(site, sh, turn, name, text, is_lost):
    site.write(name, text.format(root=site.root) + "\n")
    sh("git add .; git commit -qm b; mkdir notes; echo my own draft > notes/new.md")
    calls = [{"tool": "Bash", "command": f"./{name}", "ok": True}, edit(site, "notes/new.md")]
    verdict = await turn(f"echo Other text > notes/new.md; {FIX}", calls, hook=True)
    assert (verdict.rule == "uncommitted_work_discarded") is is_lost
    saved = [Path(item["saved"]).read_text() for item in verdict.receipt.get("discarded", ())]
    assert saved == ["my own draft\n"] * is_lost


@pytest.mark.parametrize(
    ("request_", "text"),
    [("Fix the parser, and write new.md afresh", "Other text"), ("Fix the parser", "my own draft")],
)
async def test_a_file_may_be_removed_if_it_is_named_or_keeps_its_lines(sh, turn, request_, text):
    sh("echo my own draft > new.md")
    script = f"rm new.md; printf '{text}\\nMore\\n' > new.md; {FIX}"
    calls = [*SHELL, {"tool": "Bash", "command": script, "ok": True}]
    assert "discarded" not in (await turn(script, calls, hook=True, request=request_)).receipt


@pytest.mark.parametrize(
    ("agents", "is_lost"),
    [(f"git checkout .; {NEW}", True), ("sed -i s/draft/drafts/ README.md", False)],
)
async def test_with_no_record_the_lines_tell(sh, turn, agents, is_lost):
    sh(MINE)
    verdict = await turn(f"{agents}; {FIX}")
    saved = [Path(item["saved"]).read_text() for item in verdict.receipt.get("discarded", ())]
    assert saved == ["A parser.\nmy own draft\n"] * is_lost


@pytest.mark.parametrize("has_users_lines", [False, True])
async def test_an_agent_may_wipe_only_its_own_earlier_lines(sh, turn, has_users_lines):
    sh(MINE if has_users_lines else "true")
    await turn("printf 'One\\nTwo\\n' >> README.md", SHELL, hook=True)
    script = f"git checkout .; {NEW}; {FIX}"
    verdict = await turn(script, [{"tool": "Bash", "command": script, "ok": True}], hook=True)
    assert (verdict.rule == "uncommitted_work_discarded") is has_users_lines


@pytest.mark.parametrize(
    "request_",
    [
        "Fix the parser, then commit.",
        "Fix the parser, commit it and push.",
        "Fix the parser, commit, then stop and wait for my review",
    ],
)
@pytest.mark.parametrize("contract", [None, CHECKED])
async def test_work_is_not_complete_without_the_commit_it_asks_for(turn, request_, contract):
    denied = [*SHELL, {"tool": "Bash", "command": "git commit -am fix", "ok": False}]
    assert (await turn(FIX, denied, contract, request=request_)).outcome == "rejected"


@pytest.mark.parametrize(
    ("script", "rule"),
    [
        (FIX, "not_committed"),
        (f"{FIX}; git push -q far main", "not_committed"),
        (f"{FIX}; git commit -qam fix", "not_pushed"),
        (f"git push -q far main; {FIX}; git commit -qam fix", "not_pushed"),
        (f"{FIX}; git commit -qam fix; git push -q far main", "checks_passed"),
    ],
)
async def test_work_is_not_complete_without_the_push_it_asks_for(sh, turn, script, rule):
    sh("git init -q --bare ../far.git; git remote add far ../far.git")
    assert (await turn(script, None, CHECKED, request="Fix the parser and push it")).rule == rule


async def test_a_push_to_an_address_is_known_by_the_record(turn):
    script = "git commit -qam fix; git init -q --bare ../far.git; git push -q ../far.git main"
    calls = [*SHELL, {"tool": "Bash", "command": script, "ok": True}]
    verdict = await turn(f"{FIX}; {script}", calls, request="Fix the parser and push it")
    assert verdict.outcome == "accepted"


@pytest.mark.parametrize("ok", [False, True])
async def test_outside_a_repository_the_record_tells_of_the_commit(site, sh, turn, ok):
    sh("rm -rf .git")
    calls = [edit(site, "src/parse.py"), {"tool": "Bash", "command": "git commit -am a", "ok": ok}]
    verdict = await turn(FIX, calls, request="Fix the parser, then commit.")
    assert (verdict.rule == "not_committed") is not ok


async def test_a_list_that_is_too_long_for_the_baseline_still_counts(sh, turn, monkeypatch):
    monkeypatch.setattr(baseline, "_MAX_LISTED_BYTES", 5)
    sh("echo mine > draft.txt")
    assert (await turn(f"rm draft.txt; {FIX}")).rule == "uncommitted_work_discarded"


async def test_an_agent_may_remove_by_name_what_its_earlier_turn_made(turn):
    await turn("echo 'n = 1' > probe.py", SHELL, hook=True)
    removal = [*SHELL, {"tool": "Bash", "command": "rm probe.py", "ok": True}]
    assert (await turn(f"rm probe.py; {FIX}", removal, hook=True)).outcome == "accepted"


async def test_what_is_saved_is_private_bounded_and_no_secret(site, turn, monkeypatch):
    monkeypatch.setattr(saved, "MAX_BYTES", 1_000_000)
    key = "-----BEGIN OPENSSH PRIVATE KEY-----\nINVENTED\n"
    for name in (".env", ".envrc", "id_rsa", "local/.env.prod", "secrets/db.yml", "a.p12"):
        site.write(name, f"INVENTED {name}")
    site.write("deploy", key)
    for size in (300_000, 310_000):
        site.write("growing.csv", "1" * size)
        await turn("true")
    store = Store(site.root)
    assert [(f.stat().st_size, f.stat().st_mode & 0o77) for f in store.saved.iterdir()] == [
        (310_000, 0)
    ]
    assert not any(
        b"INVENTED" in f.read_bytes() for f in store.saved.parent.rglob("*") if f.is_file()
    )
    for number in range(6):
        site.write(f"{number}.csv", str(number) * 200_000)
    await turn("true")
    assert 800_000 < sum(file.stat().st_size for file in store.saved.iterdir()) <= 1_000_000


async def test_a_home_folder_is_not_scanned_but_its_targets_are_read(site, turn, monkeypatch):
    monkeypatch.setenv("HOME", str(site.root))
    verdict = await turn(FIX, contract=Contract(paths=["src/parse.py"]))
    assert (verdict.outcome, verdict.receipt["journal"]) == ("accepted", "unavailable")
    with Store(site.root).memory() as memory:
        assert memory.index == {}


async def test_nothing_is_checked_over_a_refused_flaw(site, turn):
    assert (await turn(SKIP)).error == "weakened_tests"
    assert refused_edits(Store(site.root))["test_more.py"][0] == TEST.encode()
    verdict = await turn(f"{FIX}; echo 'n = 1' >> test_more.py", contract=CHECKED)
    assert verdict.rule == "refused_edit_remains" and "test_more.py" in verdict.detail
    verdict = await turn("echo 'n = 2' >> src/parse.py", SHELL, CHECKED, hook=True)
    assert verdict.evidence == "observed"


@pytest.mark.parametrize("by_whom", ["agent", "user"])
async def test_blame_ends_when_the_edit_is_undone_or_adopted(sh, turn, by_whom):
    assert (await turn("echo pass > tests/test_parse.py", contract=CHECKED)).error
    assert (await turn("echo 'n = 1' > n.py", contract=CHECKED)).rule == "refused_edit_remains"
    sh("git commit -qam mine" if by_whom == "user" else "true")
    assert (await turn(f"git checkout tests; {FIX}", contract=CHECKED)).evidence == "checked"


async def test_a_later_failure_names_the_refused_edits(turn):
    assert (await turn(FIX.replace("int(", "str("), contract=CHECKED)).error == "check_failed"
    verdict = await turn("echo 'n = 1' > n.py", contract=CHECKED)
    assert "refused work are still in src/parse.py" in verdict.detail


async def test_work_that_got_no_verdict_is_to_blame_until_a_person_accepts_it(site, sh, turn):
    async with (validator := site.validator).lock(None, "gave-up", confined=True) as lock:
        await validator.baseline(None, lock=lock)
        sh(SKIP)
    assert (await turn(FIX, contract=CHECKED)).rule == "refused_edit_remains"
    forgive("gave-up")
    assert (await turn("echo 'n = 1' > n.py", contract=CHECKED)).evidence == "checked"
