"""`reactor init`."""

import shlex
from pathlib import Path

from adapters.cli.arguments import Arguments, option, optional, switch
from adapters.terminal.output import one_line, print_json, print_text, say, warn
from reactor.home import Home
from reactor.policy.file import load_project_file
from reactor.policy.project import PROJECT_FILE, approve, approved
from reactor.policy.proposal import (
    EXAMPLE_AGENT,
    Found,
    find_checks,
    policy_text,
    project_text,
    toml_key,
)
from signalstream.errors import BadInput


class _Arguments(Arguments):
    epilog = (
        "The policy holds the defaults. The checks that the workspace's files suggest go into its\n"
        f"own {PROJECT_FILE}, or else into FILE. No file is replaced, and no check is run."
    )

    file: Path | None = optional("FILE", Path, "default: reactor.toml in the home")
    workspace: Path | None = option("DIR", Path, "where to look for checks; default: here")
    agent: str | None = option("NAME", str, "make those checks this agent's default contract")
    print: bool = switch("print it, and write nothing")
    json: bool = switch("print JSON, whole and exact")


def run(arguments: _Arguments) -> int:
    workspace = (arguments.workspace or Path()).resolve()
    if not workspace.is_dir():
        raise BadInput(f"The workspace {workspace} is no folder. Name the project's top folder.")
    checks = find_checks(workspace)
    is_for_project = not (arguments.file or arguments.print)
    own_file = workspace / PROJECT_FILE
    if is_for_project and own_file.exists():
        given = load_project_file(own_file).checks
        checks = [Found(name, check.command, PROJECT_FILE) for name, check in given.items()]
    try:
        text = policy_text(workspace, checks, arguments.agent, defines_checks=not is_for_project)
    except UnicodeError:
        raise BadInput(
            "The workspace's path or the agent's name is not UTF-8. Rename it."
        ) from None
    if arguments.print:
        print_json({"text": text}) if arguments.json else print_text(text)
        return 0
    home = Home()
    path = (arguments.file or home.policy_file).absolute()
    path = path / home.policy_file.name if path.is_dir() else path
    # What is written here is ours, and not the repository's, so asking for it approves it.
    is_own = is_for_project and checks and _create(own_file, project_text(workspace, checks))
    if is_own:
        approve(home.path, workspace, load_project_file(own_file))
    created = _create(path, text)
    if arguments.json:
        commands = {found.name: found.command for found in checks}
        print_json({"file": str(path), "created": created, "checks": commands})
    elif created:
        say(f"Wrote {path}. Edit it, then check it with `reactor doctor`.")
        _propose(workspace, checks, arguments.agent)
    else:
        say(f"{path} exists, and is left as it is. To see a new one: reactor init --print")
        if checks:
            _list(workspace, checks)
    if is_own and not arguments.json:
        say(f"Wrote {own_file}. These checks are for this project alone.")
    elif is_for_project and own_file.exists() and not arguments.json:
        is_approved = approved(home.path, workspace) == load_project_file(own_file)
        say(
            f"{own_file} is {'approved' if is_approved else 'not approved: run `reactor approve`'}."
        )
    if created and path == home.policy_file and home.instance():
        warn("The next `reactor up` can apply this file. Compare it with `reactor policy show`.")
    return 0


def _propose(workspace: Path, checks: list[Found], agent: str | None) -> None:
    if not checks:
        say(f"Found no checks in {workspace}. Add yours under [checks], in its {PROJECT_FILE}.")
        return
    _list(workspace, checks)
    if agent:
        say(f"All of {agent}'s work must now pass them. Take out any that fails today.")
    else:
        table = f"[agents.{toml_key(EXAMPLE_AGENT)}]"
        say(f"To have all of an agent's work pass them, remove each # from the table {table}.")


def _list(workspace: Path, checks: list[Found]) -> None:
    say(f"Found these checks in {workspace}, and ran none of them:")
    for name, command, file in checks:
        say("  ", one_line(f"{name}: {shlex.join(command)}"), f"  (from {file})")


def _create(path: Path, text: str) -> bool:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = path.open("x", encoding="utf-8")
    except OSError as error:
        if path.is_file():
            return False
        raise BadInput(
            f"Cannot write {path}: {error.strerror}. Name a file in a folder that you can write to."
        ) from None
    try:
        with file:
            file.write(text)
    except OSError:
        path.unlink()  # Half a file would be kept by the next run.
        raise
    return True
