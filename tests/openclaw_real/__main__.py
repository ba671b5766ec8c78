"""`make test-openclaw`: installs OpenClaw, then runs these tests cut off from the network."""

import subprocess
import sys
from pathlib import Path

from tests.openclaw_real.install import install
from tests.support.offline import ISOLATED, can_isolate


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
