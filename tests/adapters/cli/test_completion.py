import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def completed(line):
    """What bash would offer after a Tab."""
    script = (
        'eval "$(reactor completion bash)"; compopt() { :; }; COMP_LINE=$1; COMP_POINT=${#1}; '
        '$(complete -p reactor | sed "s/.*-F //"); printf "%s\\n" "${COMPREPLY[@]}"'
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    words = ["bash", "-c", script, "bash", line]
    done = subprocess.run(words, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    return done.stdout.split()


def test_commands_and_options_complete_with_no_reactor():
    assert completed("reactor rep") == ["report", "reply", "repair"]
    assert completed("reactor watch --only q") == ["questions"]
    assert completed("reactor explain ") == []


async def test_ids_and_agents_come_from_the_reactor(client):
    asked = await client.ask("coder", "Fix it")
    assert await asyncio.to_thread(completed, "reactor logs ") == [asked[:8]]
    assert await asyncio.to_thread(completed, f"reactor delegate {asked} --to c") == ["coder"]
