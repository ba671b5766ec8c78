"""Checks belong to a project, and its own commands run only as the user approved them."""

import json

import pytest

from reactor.policy.file import load_policy_file
from tests.support.managers import in_process

pytestmark = pytest.mark.filterwarnings("ignore:What is new")
OWN = 'setup = ["npm", "ci"]\n[checks]\ntests = ["npm", "test"]\n'
INSTALL = ("hook", "install", "--host", "codex", "--check", "tests")


@pytest.fixture
def run(monkeypatch, capfd):
    return in_process(monkeypatch, capfd)


@pytest.fixture
def web(tmp_path, monkeypatch):
    (folder := tmp_path / "web").mkdir()
    (folder / "package.json").write_text(json.dumps({"scripts": {"test": "jest"}}))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def command(home):
    def of(folder, agent=""):
        check = load_policy_file(home.policy_file, required=False).setup(agent, folder).checks
        return " ".join(check["tests"].command) if check else None

    return of


def test_each_project_gets_its_own_checks(run, web, command, tmp_path):
    (first := tmp_path / "parser").mkdir()
    (first / "pytest.ini").touch()
    run("init", "--workspace", first)
    assert "reactor init" in run(*INSTALL, code=2)
    run("init")
    assert (command(first).split()[0], command(web)) == ("pytest", "npm run test")
    (tree := tmp_path / "tree").mkdir()
    (tree / ".git").write_text(f"gitdir: {web}/.git/worktrees/tree\n")
    assert command(tree) == "npm run test"


def test_a_released_policy_serves_until_a_project_has_its_own(run, web, home, command):
    home.policy_file.write_text('[checks]\ntests = ["pytest"]\n[agents.a.checks]\ntests = ["own"]')
    assert command(web) == "pytest"
    assert "does not fit" in run(*INSTALL, code=2)
    run("init")
    assert (command(web), command(web, "a")) == ("npm run test", "own")


def test_only_the_approved_commands_count(run, web, home, command, monkeypatch):
    (web / ".reactor.toml").write_text(OWN)
    assert "not approved" in run("init")
    assert "reactor approve" in run(*INSTALL, code=2)
    assert run("approve", "--json", code=1)["approved"] is False
    assert command(web) is None
    assert "+ check tests: npm test" in run("approve", "--yes")
    assert load_policy_file(home.policy_file).setup("", web).setup == ["npm", "ci"]
    for edited in (OWN.replace('"npm", "test"', '"true"'), "[checks", ""):
        (web / ".reactor.toml").write_text(edited)
        with pytest.warns(UserWarning, match="reactor approve"):
            assert command(web) == "npm test"
    run("approve", "--revoke")
    assert command(web) is None
    monkeypatch.setenv("REACTOR_OBLIGATION", "1234")
    assert "cannot approve" in run("approve", "--yes", code=2)


def test_a_projects_file_holds_nothing_but_commands(run, web):
    (web / ".reactor.toml").write_text('\n[judge]\nhost = "codex"\n')
    assert ".reactor.toml:2" in run("approve", "--yes", code=2)
