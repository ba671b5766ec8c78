import re
import tomllib

import pytest

from reactor.policy import file, terms
from reactor.policy.file import PolicyFile, load_policy_file
from signalstream.contract import Contract

EXAMPLE = re.compile(r"(?m)(?:^#[^ \n].*\n)+")


def uncommented(text):
    return re.sub(r"(?m)^#(?=\S)", "", text)


@pytest.fixture
def template(run):
    return run("init", "--print")


def test_it_writes_the_defaults_into_a_private_home(run, tmp_path, monkeypatch):
    monkeypatch.setenv("REACTOR_HOME", str(tmp_path / "new"))
    path = tmp_path / "new" / "reactor.toml"
    assert run("init", "--json") == {"file": str(path), "created": True}
    loaded = load_policy_file(path)
    assert vars(loaded) | {"redactor": None} == vars(PolicyFile()) | {"redactor": None}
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
