import json
import re
import tomllib

import pytest

from reactor.policy import file, terms
from reactor.policy.file import PolicyFile, load_policy_file
from signalstream.signals import Contract

EXAMPLE = re.compile(r"(?m)(?:^#[^ \n].*\n)+")


def uncommented(text):
    return re.sub(r"(?m)^#(?=\S)", "", text)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    (folder / ".git").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def template(run):
    return run("init", "--print")


def test_it_writes_the_defaults_into_a_private_home(run, tmp_path, monkeypatch):
    monkeypatch.setenv("REACTOR_HOME", str(tmp_path / "new"))
    path = tmp_path / "new" / "reactor.toml"
    assert run("init", "--json") == {"file": str(path), "created": True, "checks": {}}
    loaded = load_policy_file(path)
    local = {"redactor": None, "home": None}
    assert vars(loaded) | local == vars(PolicyFile()) | local
    assert path.parent.stat().st_mode & 0o777 == 0o700


def test_it_never_overwrites(run, home):
    home.policy_file.write_text("# mine")
    assert "left as it is" in run("init")
    assert run("init", home.path, "--json")["created"] is False
    assert "Cannot write" in run("init", home.policy_file / "below", code=2)
    assert home.policy_file.read_text() == "# mine"


def test_each_example_loads_alone_and_means_something(template, home):
    examples = EXAMPLE.findall(template)
    assert len(examples) >= 8
    for example in examples:
        home.policy_file.write_text(text := template.replace(example, uncommented(example)))
        load_policy_file(home.policy_file)
        assert tomllib.loads(text) != tomllib.loads(template)


def test_it_mentions_every_setting_that_the_loader_knows(template, home, monkeypatch):
    known, table_at = set(), terms.table_at

    def spy(place, value, keys=None):
        known.update(keys or ())
        return table_at(place, value, keys)

    def keys_of(table):
        inner = (keys_of(value) for value in table.values() if isinstance(value, dict))
        return set(table).union(*inner)

    for module in (terms, file):
        monkeypatch.setattr(module, "table_at", spy)
    home.policy_file.write_text(uncommented(template))
    load_policy_file(home.policy_file)
    assert {"ack_grace", "key_env", "session", "protected", "claim", "patterns"} < known
    unmentioned = known - keys_of(tomllib.loads(uncommented(template)))
    assert unmentioned <= set(Contract.__struct_fields__)


def scripts(**given):
    return json.dumps({"scripts": given})


@pytest.mark.parametrize(
    ("layout", "proposed"),
    [
        ({"Makefile": "test: all\n\ttouch ran\n", "go.mod": ""}, {"tests": "make test"}),
        ({"Makefile": "all lint:\r\n\ttrue\r\ntest := 1\r\n.PHONY: test"}, {"lint": "make lint"}),
        ({"package.json": scripts(test='echo "Error: no test specified" && exit 1')}, {}),
        ({"package.json": '{"scripts": ['}, {}),
        (
            {
                "package.json": "\ufeff" + scripts(test="jest", lint="eslint --fix ."),
                "yarn.lock": "",
            },
            {"tests": "yarn run test"},
        ),
        (
            {"package.json": scripts(test="jest --watch", typecheck="tsc"), "pnpm-lock.yaml": ""},
            {"types": "pnpm run typecheck"},
        ),
        (
            {"pyproject.toml": "[tool.pytest]\npythonpath=[]\n[tool.ruff.lint]", "uv.lock": ""},
            {"tests": "uv run pytest -q", "lint": "uv run ruff check --no-fix"},
        ),
        (
            {"tests/test_a.py": "", "Cargo.toml": ""},
            {"tests": "pytest -q -o pythonpath=.", "tests-cargo": "cargo test"},
        ),
        ({"go.mod": ""}, {"tests": "go test ./..."}),
        ({"build.gradle.kts": "", "gradlew": ""}, {"tests": "./gradlew test"}),
    ],
)
def test_it_proposes_the_checks_of_a_workspace(run, home, project, layout, proposed):
    for name, text in layout.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    run("init", "--agent", "my.coder")
    loaded = load_policy_file(home.policy_file)
    checks = loaded.setup("my.coder").checks
    assert {name: " ".join(check.command) for name, check in checks.items()} == proposed
    assert loaded.checks == {}
    contract = loaded.policy.terms("my.coder").contract
    assert contract == (Contract(checks=list(proposed)) if proposed else None)
    assert loaded.setup("my.coder").workspace == project
    assert not (project / "ran").exists()


def test_with_no_agent_named_the_contract_is_only_proposed(run, home, tmp_path):
    (tmp_path / "go.mod").touch()
    assert "tests: go test ./..." in run("init", "--workspace", tmp_path)
    assert load_policy_file(home.policy_file).policy == PolicyFile().policy
    home.policy_file.write_text(uncommented(home.policy_file.read_text()))
    assert load_policy_file(home.policy_file).policy.terms("coder").contract.checks == ["tests"]
    assert "is no folder" in run("init", "--workspace", tmp_path / "go.mod", code=2)
