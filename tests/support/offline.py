"""Runs the tests of a real host where loopback is the only network."""

import shutil
import subprocess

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
