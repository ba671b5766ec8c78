import plistlib
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from adapters.services.launch import unshield
from adapters.services.managers import MANAGERS
from adapters.services.service import NAME, InstalledService, ServiceRecord, label_of, name_for
from tests.adapters.services.stand_in import TASK, systemd_command, task_command
from tests.support.programs import program

AWKWARD = [
    'a "b" c\\',
    "it's",
    "%h %PATH%",
    "$HOME ${X} $(Arg0)",
    ";",
    "",
    "ñ <日本> &",
    "a\n\t^25",
]
COMMAND_OF = {
    "systemd": systemd_command,
    "launchd": lambda unit: plistlib.loads(unit.encode())["ProgramArguments"],
    "schtasks": lambda unit: list(map(unshield, task_command(unit))),
}


@pytest.mark.slow
@pytest.mark.parametrize("manager", MANAGERS)
@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(words=st.lists(st.text(" \"'\\%$^(){};#&<\n\ta25é")))
@example(words=AWKWARD)
def test_every_word_stays_text(manager, words):
    home, folder = Path('/a "home" 100%'), "/$work ñ\\"
    unit = MANAGERS[manager].unit(
        InstalledService(home, "duty-a", ServiceRecord(manager, words, folder))
    )
    command = COMMAND_OF[manager](unit)
    assert command[0] == sys.executable
    assert command[4:] == [manager, str(home), "duty-a", folder, *words]


@pytest.mark.parametrize("python", ["plain", "a b 100% ñ", "it's $x"])
def test_systemd_accepts_the_units(run, tmp_path, monkeypatch, python):
    analyze = program("systemd-analyze", "systemd")
    (tmp_path / python).symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(tmp_path / python))
    units = []
    for words in (["up"], ["duty", "ñ $%", "--", *AWKWARD], ["follow", AWKWARD[0]]):
        units.append(tmp_path / f"{words[0]}.service")
        units[-1].write_text(run("service", "install", "--print", "--manager=systemd", *words))
    done = subprocess.run(
        [analyze, "--user", "verify", *units],
        env={"XDG_RUNTIME_DIR": str(tmp_path), "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert str(tmp_path) not in done.stderr, "an unknown setting is only warned of"


def test_each_unit_restarts_and_printing_installs_nothing(run, home, managers):
    units = {name: run("service", "install", "--print", "--manager", name) for name in MANAGERS}
    assert {"Restart=on-failure", "StartLimitIntervalSec=0"} < set(units["systemd"].split("\n"))
    agent = plistlib.loads(units["launchd"].encode())
    assert agent["RunAtLoad"] and agent["KeepAlive"] == {"SuccessfulExit": False}
    task = ElementTree.fromstring(units["schtasks"])
    assert task.find(f"{TASK}Triggers/{TASK}LogonTrigger") is not None
    assert task.findtext(f"{TASK}Settings/{TASK}ExecutionTimeLimit") == "PT0S"
    assert not list(home.path.iterdir())
    assert [path.name for path in managers.iterdir()] == ["bin"]


def test_names_are_plain_and_never_shared():
    agents = ["coder", "Coder", "a b", "a-b", "a/b", "../a", "日本", "中国", "x" * 99, "x" * 98]
    names = [name_for("duty", agent, agent) for agent in agents]
    assert names[0] == "duty-coder"
    assert len(set(names)) == len(agents) and all(map(NAME.fullmatch, names))
    assert label_of(Path("/a"), "reactor") != label_of(Path("/b"), "reactor")
