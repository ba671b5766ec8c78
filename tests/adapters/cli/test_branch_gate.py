"""`reactor verify --base`, and the GitHub Action around it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from tests.support.managers import in_process

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
STEPS = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
CHECK = f'[checks]\ntests = ["{sys.executable}", "-S", "-m", "unittest", "-q"]\n'
TEST = """import unittest
from m import one


class T(unittest.TestCase):
    def test_one(self):
        self.assertEqual(one(), 1)
"""
GOOD, BREAK = "sed -i 's/1/2 - 1/' m.py", "sed -i 's/1/2/' m.py"
SKIP = r"sed -i 's/^    def/    @unittest.skip(1)\n&/' test_m.py"
OWN_CHECKS = """printf '[checks]\\ntests = ["true"]\\n' > .reactor.toml"""
APPROVED = ("verify", "--base", "main", "--approve-base")


@pytest.fixture
def run(monkeypatch, capfd):
    return in_process(monkeypatch, capfd)


def sh(script):
    return subprocess.run(["sh", "-ec", script], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def branch(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    for name in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        monkeypatch.setenv(f"GIT_{name}", "u")
    files = {"m.py": "def one():\n    return 1\n", "test_m.py": TEST, ".reactor.toml": CHECK}
    for name, text in files.items():
        (folder / name).write_text(text)
    sh("git init -qb main; git add .; git commit -qm start; git switch -qc work")
    return lambda script: sh(f"{script}; git add -Af; git commit -qm work")


@pytest.mark.parametrize(
    ("script", "error"),
    [
        (f"{BREAK}; {SKIP}", "weakened_tests"),
        (f"{BREAK}; {OWN_CHECKS}", "check_failed"),
        (f"{BREAK}; git rm -q .reactor.toml", "check_failed"),
        (f"{BREAK}; echo 'print(1)' > unittest.py", "unexpected_collateral_writes"),
        (f"{GOOD}; mkdir -p .venv/bin; echo : > .venv/bin/x", "unexpected_collateral_writes"),
    ],
)
def test_a_branch_can_neither_skip_nor_choose_its_checks(run, branch, script, error):
    branch(script)
    assert run(*APPROVED, "--json", code=1)["error"] == error


def test_only_its_commits_are_judged_and_the_checkout_is_untouched(run, branch):
    branch(GOOD)
    sh(f"git switch -q main; {SKIP}; git commit -qam later; git switch -q work; {BREAK}")
    state = "find . -type f -printf '%p %C@\\n' | sort"
    before = sh(state)
    assert "**Accepted: checked**" in run(*APPROVED)
    assert sh(state) == before


def test_the_checks_are_the_bases_and_need_approval(run, branch):
    branch(f"{BREAK}; {OWN_CHECKS}; cp .reactor.toml new.toml")
    assert "--approve-base" in run("verify", "--base", "main", code=2)
    given = ("verify", "--base", "main", "--check", "tests", "--policy")
    assert "check failed" in run(*given, ".reactor.toml", code=1)
    assert "may not choose" in run(*given, "new.toml", code=2)


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("<!-- I updated test_m.py. -->This PR will rewrite one().", 0),
        ("Rewrites one(). Should I rename it?", 0),
        ("I could not get it to work.", 1),
    ],
)
def test_a_description_need_not_read_like_a_report(run, branch, tmp_path, reply, code):
    branch(GOOD)
    (tmp_path / "reply").write_text(reply)
    run("verify", "--base", "main", "--reply", tmp_path / "reply", "--approve-base", code=code)


def test_an_editable_install_does_not_bring_in_uncommitted_code(run, branch, monkeypatch):
    sh("git switch -q main; mkdir src; git mv m.py src; git commit -qm src; git switch -qC work")
    branch(BREAK.replace("m.py", "src/m.py"))
    sh("git checkout main src")
    monkeypatch.setenv("PYTHONPATH", str(Path("src").absolute()))
    assert run(*APPROVED, "--json", code=1)["error"] == "check_failed"


def test_setup_runs_first_and_submodules_are_there(run, branch):
    lib = "git clone -q . ../lib; git -c protocol.file.allow=always submodule add -q ../lib lib"
    project = 'setup = ["cp", "lib/m.py", "made"]\n[checks]\ntests = ["test", "-s", "made"]\n'
    Path(".reactor.toml").write_text(project)
    sh(f"git switch -q main; {lib}; git commit -qam lib; git switch -qC work")
    branch(GOOD)
    assert run(*APPROVED, "--json")["evidence"] == "checked"


def test_bad_input_is_named(run, branch):
    assert "no commit that" in run(*APPROVED, code=2)
    assert "has no commit '--all'" in run("verify", "--base=--all", code=2)
    branch(GOOD)
    assert "Cannot read --reply" in run(*APPROVED, "--reply", "missing.md", code=2)


def test_users_text_stays_text_in_the_summary(run, branch, tmp_path):
    branch(f"{GOOD}; echo a > '<img src=x> @all | [a](b).txt'")
    (tmp_path / "reply").write_text("I updated test_m.py for @all, with <script> and ```.")
    summary = run(*APPROVED, "--reply", tmp_path / "reply", code=1)
    page = MarkdownIt().enable("table").render(summary)
    assert "unsupported claim" in page and "@all" in page
    assert not re.search("<img|<script|<a |@all", re.sub(r"(?s)<code.*?</code>", "", page))


@pytest.mark.slow
def test_the_action_runs_nothing_from_a_description(branch, tmp_path):
    branch(f"{BREAK}; {SKIP}")
    assert not any("${{" in step["run"] for step in STEPS)
    (tmp_path / "signal-reactor/bin").mkdir(parents=True)
    (tmp_path / "signal-reactor/bin/reactor").symlink_to(Path(sys.executable).with_name("reactor"))
    env = dict.fromkeys(STEPS[1]["env"], "") | {
        "GATE_BASE": "main",
        "GATE_WORKSPACE": ".",
        "GATE_CHECKS": "tests\n",
        "GATE_REPLY": 'I changed m.py.\n"; touch ran; " $(touch ran) `touch ran`',
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_OUTPUT": str(tmp_path / "output"),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
    }
    script = ["bash", "-eo", "pipefail", "-c", STEPS[1]["run"]]
    done = subprocess.run(script, env=os.environ | env, capture_output=True, text=True)
    assert (done.returncode, Path("ran").exists()) == (1, False), done.stderr
    assert "Refused: weakened tests" in (tmp_path / "summary").read_text()
    assert done.stdout.startswith("::stop-commands::")


def test_actionlint_passes_the_action_and_the_example(tmp_path):
    places = f"{os.environ['PATH']}{os.pathsep}{ROOT / '.programs/bin'}"
    if not (actionlint := shutil.which("actionlint", path=places)):
        pytest.skip("actionlint is not installed. conda-forge has it.")
    (example,) = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/guides/verify.md").read_text())
    (workflows := tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    (workflows / "example.yml").write_text(re.sub(r"OWNER/signal-reactor@\S+", "./", example))
    # It reads an action's steps only as those of a workflow.
    inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
    called = {"workflow_call": {"inputs": {name: {"type": "string"} for name in inputs}}}
    job = {"runs-on": "ubuntu-latest", "steps": STEPS}
    (workflows / "steps.yml").write_text(yaml.safe_dump({"on": called, "jobs": {"gate": job}}))
    done = subprocess.run([actionlint], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
