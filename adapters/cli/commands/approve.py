"""`reactor approve`."""

import os
import shlex
import sys
from pathlib import Path

from adapters.cli.arguments import Arguments, optional, switch
from adapters.terminal.output import is_terminal, note, one_line, print_json, say, shown
from reactor.home import Home
from reactor.policy.file import load_project_file
from reactor.policy.project import PROJECT_FILE, ProjectCommands, approve, approved, project_root
from signalstream.errors import BadInput


class _Arguments(Arguments):
    epilog = (
        f"It shows the commands in the project's {PROJECT_FILE}, and asks. Until you approve,\n"
        "none of them runs, and a later edit of the file changes nothing. It exits with 1 if\n"
        "they are left unapproved.\n\nexample:\n  reactor approve ~/src/parser --yes"
    )
    exclusive = ("yes", "revoke")

    project: Path | None = optional("DIR", Path, "default: the project that you are in")
    yes: bool = switch("approve without asking")
    revoke: bool = switch("take this project's approval back")
    json: bool = switch("print the commands as JSON, and do not ask")


def run(arguments: _Arguments) -> int:
    home, project = Home().path, (arguments.project or project_root(Path.cwd())).absolute()
    if os.environ.get("REACTOR_OBLIGATION"):
        raise BadInput("An agent's attempt cannot approve commands. Leave that to the user.")
    if arguments.revoke:
        approve(home, project, None)
        say(f"No command of {shown(project)} is approved now.")
        return 0
    commands, before = load_project_file(project / PROJECT_FILE), approved(home, project)
    if not arguments.json:
        _show(project, commands, before or ProjectCommands())
    is_approved = commands == before or arguments.yes or (not arguments.json and _ask())
    if is_approved and commands != before:
        approve(home, project, commands)
    if arguments.json:
        given = {"checks": commands.checks, "setup": commands.setup}
        print_json({"project": str(project), "approved": is_approved} | given)
    elif is_approved:
        say("They are approved. A duty loop reads them when it next starts.")
    else:
        note("They are not approved. To approve them with no question, add --yes.")
    return 0 if is_approved else 1


def _lines(commands: ProjectCommands) -> list[str]:
    lines = [f"setup: {shlex.join(commands.setup)}"] if commands.setup else []
    for name, check in commands.checks.items():
        protects = f", protects {shlex.join(check.protected)}" if check.protected else ""
        lines.append(f"check {name}: {shlex.join(check.command)}  ({check.timeout:g}s{protects})")
    return lines


def _show(project: Path, commands: ProjectCommands, before: ProjectCommands) -> None:
    say(f"The commands of {shown(project / PROJECT_FILE)} would run as you:")
    new, old = _lines(commands), _lines(before)
    for line in dict.fromkeys(old + new):
        sign = "+" if line not in old else "-" if line not in new else " "
        # Escaped, so that no line break or control character can hide a part of a command.
        say(one_line(f"{sign} {line if line.isprintable() else ascii(line)}"))


def _ask() -> bool:
    if not is_terminal(sys.stdin):
        return False
    note("Approve them? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
