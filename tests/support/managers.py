"""Stand-in service managers, and the `reactor` command run in this process, which is quicker."""

import json
import os
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from adapters.cli.dispatch import main
from tests.adapters.services import stand_in


@contextmanager
def stand_in_managers(folder, monkeypatch):
    """No real manager is reached, and no unit is written outside `folder`."""
    (folder / "bin").mkdir(parents=True)
    for name in ("systemctl", "journalctl", "launchctl", "schtasks"):
        command = shlex.join([sys.executable, "-IS", stand_in.__file__, name])
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", os.getenv("XDG_CACHE_HOME", str(Path.home() / ".cache")))
    for name in ("STAND_IN", "HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(folder))
    try:
        yield folder
    finally:
        for path in sorted(folder.glob("*.pid")):
            stand_in.Job(path.stem).stop()


def in_process(monkeypatch, capfd):
    def run(*words, code=0):
        monkeypatch.setattr(sys, "argv", ["reactor", *map(str, words)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capfd.readouterr()
        assert code is None or ended.value.code == code, (out, err)
        assert "fault in Signal Reactor" not in err, err
        return json.loads(out) if "--json" in words else out + err

    return run
