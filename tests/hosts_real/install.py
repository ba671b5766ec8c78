"""Claude Code and Codex, from npm, in the user's cache."""

import shutil
import subprocess
import sys

from platformdirs import user_cache_path

CLAUDE_CODE, CODEX = "2.1.358", "0.177.3"
FOLDER = user_cache_path("signal-reactor", appauthor=False) / f"hosts-{CLAUDE_CODE}-{CODEX}"


def programs():
    """The native programs, so that no install script has to run."""
    modules = FOLDER / "node_modules"
    return {
        "claude": next(modules.glob("@anthropic-ai/claude-code-linux-*/claude")),
        "codex": next(modules.glob("@openai/codex-linux-*/vendor/*/bin/codex")),
    }


def install():
    if (stamp := FOLDER / "installed").exists():
        return
    if not shutil.which("npm"):
        sys.exit("These tests need npm. Install Node.js, which includes it.")
    print(f"Installing Claude Code {CLAUDE_CODE} and Codex {CODEX} into {FOLDER} ...", flush=True)
    FOLDER.mkdir(parents=True, exist_ok=True)
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
    packages = [f"@anthropic-ai/claude-code@{CLAUDE_CODE}", f"@openai/codex@{CODEX}"]
    if subprocess.run(["npm", "install", "--prefix", FOLDER, *options, *packages]).returncode:
        sys.exit("npm could not install them; its message is above.")
    stamp.touch()
