"""`reactor hook`."""

import difflib
import os
import shlex
import sys
from pathlib import Path
from typing import Literal

from adapters.cli.arguments import Arguments, choice, one_of, option, repeated, switch
from adapters.hosts.hooks.settings import with_hooks
from adapters.hosts.host import HookFormat, Host
from adapters.hosts.registry import hook_formats, hosts
from adapters.terminal.output import Style, note, one_line, say, shown
from omega.programs import find_program, shell_line
from reactor.home import Home
from reactor.policy.file import load_policy_file
from reactor.policy.hook import HOOK_RULES, SKIP_MARK, SKIP_VARIABLE, read_rules
from reactor.policy.project import PROJECT_FILE
from reactor.policy.proposal import find_checks, is_of_another_project
from reactor.policy.runners import HostJudgeSetup
from signalstream.errors import BadInput
from signalstream.private_file import write_private
from signalstream.signals import JUDGING_HOSTS

_STYLES: dict[str, Style] = {"+": "green", "-": "red"}
_SPARE_SECONDS = 60


class _Arguments(Arguments):
    epilog = (
        "The hook judges each turn of a conversation, and sends the agent back if it only\n"
        "promised or made a false claim. `rules` lists the reasons. To skip a turn, put\n"
        f"{SKIP_MARK} in its prompt, or start the host with {SKIP_VARIABLE}=1.\n\n"
        "example:\n  reactor hook install --check tests"
    )
    exclusive = ("project", "user")

    action: str = one_of(("install", "uninstall", "rules"))
    host: str | None = choice(list(hook_formats()), "default: each that is installed")
    project: Path | None = option("DIR", Path, "default: this folder", nargs="?", const=Path())
    user: bool = switch("for all of your projects")
    check: list[str] = repeated("NAME", str, "run it after each change")
    policy: Path | None = option("FILE", Path, "where to find the checks")
    judge: str | Literal[True] | None = choice(
        JUDGING_HOSTS,
        "ask this host's small model about a reply in doubt (default: the hook's own host)",
        nargs="?",
        const=True,
    )
    warn_only: bool = switch("warn you, and send no turn back")
    off: list[str] = repeated("RULE", str, "send no turn back by this rule")
    dry_run: bool = switch("show the change, and do not make it")


def run(arguments: _Arguments) -> int:
    off = read_rules(arguments.off, "--off: ")
    if arguments.action == "rules":
        policy = arguments.policy or Home().policy_file
        off |= load_policy_file(policy, required=bool(arguments.policy)).hook.off
        for name, meaning in HOOK_RULES.items():
            say((name, "bold"), " (off)" * (name in off), f": {meaning}")
        note(
            f'Switch one off with `off = ["NAME"]` under [hook] in {shown(policy)}, or with --off.'
        )
        return 0
    is_install = arguments.action == "install"
    command, seconds = _command(arguments) if is_install else (None, 0)
    files = _files(arguments, is_install)
    changes = [(path, *_change(path, hook, command, seconds)) for path, hook in files.items()]
    for path, before, after in changes:
        if before == after:
            say(f"{shown(path)} {'has the hook already' if is_install else 'has no such hook'}.")
            continue
        say((shown(path), "bold"))
        for line in list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=0))[2:]:
            if not line.startswith("@@"):
                say((line, _STYLES[line[0]]))
        if not arguments.dry_run:
            _write(path, after)
    if arguments.dry_run:
        note("Nothing was changed.")
    elif is_install:
        for step in filter(None, (hook.after_install for hook in files.values())):
            note(step)
        for host in hosts().values() if arguments.judge is True else ():
            if host.hook in files.values() and host.name not in JUDGING_HOSTS:
                note(f"{host.title} cannot judge. To have its turns judged too, use --judge HOST.")
    return 0


def _command(arguments: _Arguments) -> tuple[str, int]:
    """With the time that its host is to allow it."""
    policy = arguments.policy or Home().policy_file
    file = load_policy_file(policy, required=bool(arguments.policy))
    project = (arguments.project or Path()).absolute()
    if arguments.check and not arguments.policy and file.awaits_approval(project):
        raise BadInput(
            f"The commands in {shown(project / PROJECT_FILE)} are not approved as they now are. "
            "Look them over with `reactor approve` first."
        )
    checks = file.setup("", project).checks
    for name in dict.fromkeys(arguments.check):
        if name not in checks:
            raise BadInput(
                f"Neither this project nor {shown(policy)} has a check {name!r}. Add it under "
                "[checks], or run `reactor init` in the project."
            )
        is_shared = checks[name] is file.checks.get(name)
        if is_shared and not (arguments.policy or arguments.user):
            _refuse_another_projects(name, checks[name].command, project)
        origin = shown(policy) if is_shared else PROJECT_FILE
        note(
            one_line(f"The check {name} runs `{shlex.join(checks[name].command)}`, from {origin}.")
        )
    words = [_own_program(arguments.user), "verify", "--hook"]
    words += [word for name in arguments.check for word in ("--check", name)]
    words += ["--policy", str(policy.absolute())] if arguments.policy else []
    words += ["--warn-only"] * arguments.warn_only
    words += [word for name in dict.fromkeys(arguments.off) for word in ("--off", name)]
    judging = file.judge.timeout if file.judge else 0
    if arguments.judge:
        words += ["--judge"] if arguments.judge is True else ["--judge", arguments.judge]
        judging = max(judging, HostJudgeSetup.timeout)
    # A check that fails may be run again, on the files as they were.
    seconds = 2 * sum(check.timeout for check in checks.values()) + judging
    try:
        return shell_line(words), round(seconds) + _SPARE_SECONDS
    except ValueError as word:
        raise BadInput(
            f"Windows' shells would each read {str(word)!r} in their own way. Nothing was changed. "
            'Use a folder and names without " $ % ! or `.'
        ) from None


def _own_program(is_for_user: bool) -> str:
    """A project's settings are shared, so they name no path if they need not."""
    # On Windows, pip's launcher leaves `.exe` out of the name.
    own, found = find_program(str(Path(sys.argv[0]).absolute())), find_program("reactor")
    if own is None or Path(own).stem.lower() != "reactor":
        return "reactor"
    return "reactor" if found and not is_for_user and Path(own).samefile(found) else own


def _refuse_another_projects(name: str, command: list[str], project: Path) -> None:
    if is_of_another_project(command, find_checks(project), project):
        raise BadInput(
            f"The policy's check {name!r} runs `{shlex.join(command)}`, which does not fit this "
            f"project. Run `reactor init` here, or define the check in {PROJECT_FILE}."
        )


def _files(arguments: _Arguments, is_install: bool) -> dict[Path, HookFormat]:
    project = arguments.project or Path()
    if not project.is_dir():
        raise BadInput(f"The project {shown(project)} is not a folder. Check its path.")
    files = {}
    for name, hook in hook_formats().items():
        host = hosts()[name]
        if name == arguments.host if arguments.host else not is_install or _is_installed(host):
            home = arguments.user and host.home
            files[home.path / hook.user_settings if home else project / hook.settings] = hook
    if not files:
        titles = ", ".join(hosts()[name].title for name in hook_formats())
        raise BadInput(f"None of {titles} was found. Name one with --host.")
    return files


def _is_installed(host: Host) -> bool:
    has_program = host.program and find_program(host.program.name)
    return bool(has_program or (host.home and host.home.path.is_dir()))


def _change(path: Path, hook: HookFormat, command: str | None, seconds: int) -> tuple[str, str]:
    try:
        before = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        return before, with_hooks(before, hook.events, command, seconds * hook.units_per_second)
    except (BadInput, UnicodeError) as error:
        raise BadInput(f"{shown(path)}: {error}. Mend it first; nothing was changed.") from None


def _write(path: Path, text: str) -> None:
    """In one step, through a link, and with the permissions that it had."""
    if not text and not path.is_symlink():
        path.unlink()
        return
    real = Path(os.path.realpath(path))
    mode = real.stat().st_mode if real.exists() else None
    write_private(real, (text or "{}\n").encode())
    if mode is not None:
        real.chmod(mode)
