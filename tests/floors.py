"""Runs the tests in a scratch environment, with each dependency at the oldest version allowed."""

import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def main():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["core"]]
    floors = [re.sub(r">=([\d.]+)(,<[\d.]+)?", r"==\1", each) for each in wanted]
    with tempfile.TemporaryDirectory() as folder:
        python = Path(folder, "bin/python")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", "--editable", ".[dev]", *floors]
        subprocess.run(install, cwd=ROOT, check=True)
        return subprocess.call(
            [python, "-m", "pytest", "-n", "3", "--dist", "worksteal", *sys.argv[1:]], cwd=ROOT
        )


if __name__ == "__main__":
    sys.exit(main())
