"""Where OpenClaw keeps its conversations, recognised from a path."""

import os
from pathlib import Path

AGENT_DATABASE = Path("agent", "openclaw-agent.sqlite")
STATE_DATABASE = Path("state", "openclaw.sqlite")
SESSIONS = "sessions"
SESSION_INDEX = "sessions.json"
_AGENTS = "agents"


def is_openclaw(path: Path) -> bool:
    """Whether this is OpenClaw's state folder, or an agent's folder or file inside one."""
    return locate(path) is not None


def locate(path: Path) -> tuple[Path, str | None] | None:
    """The state folder, and the one agent that the path names: None for all of them."""
    try:
        path = path.resolve(strict=True)
        if _is_state(path):
            return path, None
        if _is_state(path.parent) and path.name == _AGENTS:
            return path.parent, None
        if path.parts[-2:] == STATE_DATABASE.parts:
            return path.parents[1], None
        for folder in (path, *path.parents[:2]):
            inside = path.relative_to(folder).parts[:1]
            is_history = inside in ((), AGENT_DATABASE.parts[:1], (SESSIONS,))
            if is_history and folder.parent.name == _AGENTS and _is_agent(folder):
                return folder.parents[1], folder.name
    except (OSError, RuntimeError):
        pass
    return None


def agent_folders(state: Path) -> list[Path]:
    agents = state / _AGENTS
    return sorted(filter(Path.is_dir, agents.iterdir())) if agents.is_dir() else []


def _is_state(folder: Path) -> bool:
    if (folder / STATE_DATABASE).is_file() or (folder / "openclaw.json").is_file():
        return True
    return any(map(_is_agent, agent_folders(folder)))


def _is_agent(folder: Path) -> bool:
    """One that may not be opened does not hide the others."""
    return any(map(os.path.isfile, (folder / AGENT_DATABASE, folder / SESSIONS / SESSION_INDEX)))
