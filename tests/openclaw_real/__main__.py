"""`make test-openclaw`: installs OpenClaw, then runs these tests cut off from the network."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.openclaw_real.install import install

# An unprivileged user may make a network namespace inside a user namespace.
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


def can_isolate():
    trial = shutil.which("unshare") and subprocess.run([*ISOLATED, "true"], capture_output=True)
    return bool(trial) and trial.returncode == 0


def main():
    install()
    pytest = [sys.executable, "-m", "pytest", str(Path(__file__).parent), "-v", "--timeout=600"]
    if can_isolate():
        print("Running in a network namespace that has only loopback.", flush=True)
        pytest = ISOLATED + pytest
    else:
        print("No network namespace here; OpenClaw's own switches keep it offline.", flush=True)
    return subprocess.run([*pytest, *sys.argv[1:]]).returncode


if __name__ == "__main__":
    sys.exit(main())
