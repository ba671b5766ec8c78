"""All that the rest of the program knows of an agent host. Each host's folder has one `HOST`.

The record is loaded by commands that must start quickly, so a host names its reader and its
runner with `lazy`.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duty_loop.runners import Runner
    from omega.checks import Check


def lazy(name: str, *first: object) -> Callable[..., Any]:
    """Stands for the class `module:Class`, with its first arguments. A call imports it."""
    module, _, member = name.partition(":")
    return lambda *rest: getattr(import_module(module), member)(*first, *rest)


@dataclass(frozen=True, kw_only=True)
class HostHome:
    """The folder in which a host keeps a user's settings and history."""

    variable: str
    default: str
    """Relative to the user's home."""
    below_variable: str = ""
    """Its name, if the variable names the folder above it."""
    history: tuple[str, ...] = ()
    """Patterns for its folders of transcripts, or its databases. The first is always there."""
    signs: tuple[str, ...] = ()
    """Any one of these, beside the first of those, shows that a folder is a copy of it."""

    @property
    def path(self) -> Path:
        if given := os.environ.get(self.variable):
            return Path(given, self.below_variable).expanduser()
        return Path.home() / self.default


@dataclass(frozen=True, kw_only=True)
class HistoryFormat:
    """How a host's history is recognised, and what reads it."""

    reader: Callable[[dict[int, int]], Any]
    """Makes its `TranscriptReader`, from the `Owners` that all readers share."""
    owns_record: Callable[[dict[str, Any]], bool] = lambda record: False
    """Whether a line of JSON is from one of its transcripts."""
    owns_file: Callable[[Path, bytes], bool] = lambda path, start: False
    """Whether a file that starts so is one of its transcripts, where no one line can tell."""
    project_of: Callable[[Path, bytes], str] | None = None
    """The folder in which that conversation was held, if no record has it as `cwd`."""
    owns_store: Callable[[Path], bool] = lambda path: False
    """Whether this is a database or a folder that its reader takes as a whole."""
    store_signs: tuple[str, ...] = ()
    """A search asks `owns_store` only about the folders that hold one of these."""
    hidden_folder: str | None = None
    """The folder of a project in which it keeps transcripts, if that is not named as its home."""


@dataclass(frozen=True, kw_only=True)
class Program:
    """A host that a duty loop can start."""

    name: str
    package: str | None
    """On npm."""
    login: str | None
    variables: str
    """A pattern for the names of its keys, and of all that says where they go, for a service."""
    runner: "Callable[[Sequence[str], Mapping[str, Check]], Runner]"
    """From the user's own arguments for it, and the checks that it may run."""
    schema_option: str | None = None
    """Gives it a JSON Schema for its last words. With none, it is asked for a last line."""
    takes_schema_file: bool = False
    """Whether that option takes a file's name, in place of the schema itself."""


@dataclass(frozen=True, kw_only=True)
class HookFormat:
    """How a host calls a hook, and what it takes for an answer."""

    settings: Path
    """Relative to a project. The user's own is the same less its first folder, in the home."""
    units_per_second: int = 1
    """Of a hook's time limit."""
    prompt_event: str = "UserPromptSubmit"
    stop_event: str = "Stop"
    own_fields: tuple[str, ...] = ()
    """They tell its events from another host's, if no transcript does."""
    plan_prefix: str = ""
    """What it puts before a prompt in plan mode."""
    project_variable: str | None = None
    """Names the project's root, where an event's `cwd` follows the agent's `cd`."""
    own_variable: str | None = None
    """If it also runs another host's hooks: what it sets only for those of its own settings."""
    gives_reply: bool = True
    """Whether a stop's event has the last words. Otherwise the transcript must."""
    prompts_mid_turn: bool = True
    transcript: str | None = None
    """In its home, for an event that names none. It takes the conversation's id."""
    send_back: Callable[[str], dict[str, str]] = lambda why: {"decision": "block", "reason": why}
    warn: Callable[[str], dict[str, str]] = lambda text: {"systemMessage": text}
    after_install: str | None = None
    """What the person must still do."""

    @property
    def user_settings(self) -> Path:
        return Path(*self.settings.parts[1:])

    @property
    def events(self) -> tuple[str, str]:
        return self.prompt_event, self.stop_event


@dataclass(frozen=True, kw_only=True)
class Host:
    name: str
    """The source of its signals, and its name in `--host`."""
    title: str
    history: HistoryFormat
    home: HostHome | None = None
    program: Program | None = None
    hook: HookFormat | None = None
    resume: Callable[[str], str | None] = lambda thread: None
    """The command that reopens a conversation."""
    resumes_in_project: bool = True
