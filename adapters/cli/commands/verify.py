"""`reactor verify`."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from adapters.cli.arguments import UNPARSED, choice, option, repeated, switch
from adapters.cli.options import ContractArguments, piped_text, seconds, short_name, unicode_text
from adapters.cli.process import run_async
from adapters.terminal.output import note, print_json, say
from reactor.models import second_judge
from reactor.policy.contracts import merge_contracts
from reactor.policy.file import PolicyFile, load_local_policy
from reactor.policy.hook import SKIP_VARIABLE, HookSetup, read_rules
from reactor.policy.project import project_root
from signalstream.errors import BadInput
from signalstream.signals import JUDGING_HOSTS, Contract


class _Arguments(ContractArguments):
    usage = """reactor verify [OPTIONS] -- COMMAND ...
       reactor verify [OPTIONS] --base REF
       reactor verify [OPTIONS] --hook"""
    epilog = (
        "COMMAND's stdout is its reply. It exits with 0 only if the work is accepted.\n\n"
        "examples:\n  reactor verify --path src/parse.py --check tests -- ./my-agent\n"
        "  reactor verify --base main --reply description.md > summary.md"
    )

    request: str | None = option("TEXT", unicode_text, "for COMMAND's stdin; - is our stdin")
    workspace: Path | None = option("DIR", Path, "where it works (default: this folder)")
    agent: str | None = option("AGENT", short_name, "take this agent's checks and default contract")
    policy: Path | None = option("FILE", Path, "where to find the checks")
    timeout: float | None = option("TIME", seconds, "COMMAND's limit (default: attempt_timeout)")
    base: str | None = option("REF", str, "judge the commits that REF lacks, and print a summary")
    reply: Path | None = option("FILE", Path, "with --base: what the author says; - is stdin")
    approve_base: bool = switch("with --base: run REF's own project's checks")
    hook: bool = switch("be a host's hook, and run no COMMAND")
    judge: str | Literal[True] | None = choice(
        JUDGING_HOSTS,
        "ask this host about a reply in doubt (default with --hook: the hook's own)",
        nargs="?",
        const=True,
    )
    warn_only: bool = switch("with --hook: warn, and send no turn back")
    off: list[str] = repeated("RULE", str, "with --hook: skip this rule")
    json: bool = switch("print the verdict and the reply as JSON")
    program: list[str] = UNPARSED


def run(arguments: _Arguments) -> int:
    if bool(arguments.program) + arguments.hook + (arguments.base is not None) != 1:
        raise BadInput(
            "Give either a command after `--`, or --base, or --hook. See `reactor verify --help`."
        )
    if (arguments.reply or arguments.approve_base) and arguments.base is None:
        raise BadInput("--reply and --approve-base are for a branch. Add --base, or drop them.")
    if arguments.judge is True and not arguments.hook:
        raise BadInput(f"--judge needs a host. Give it {' or '.join(JUDGING_HOSTS)}.")
    if (arguments.warn_only or arguments.off) and not arguments.hook:
        raise BadInput("--warn-only and --off are for the hook. Add --hook, or drop them.")
    if arguments.base is not None:
        from adapters.cli.branch_gate import judge_branch

        workspace = _folder(arguments.workspace or project_root(Path.cwd()))
        request, contract_of = _request(arguments), partial(_contract, arguments)
        host = _judging_host(arguments)
        return judge_branch(arguments, arguments.base, host, workspace, request, contract_of)
    return _hook(arguments) if arguments.hook else _command(arguments)


def _request(arguments: _Arguments) -> str | None:
    return piped_text() if arguments.request == "-" else arguments.request


def _judging_host(arguments: _Arguments, default: str | None = None) -> str | None:
    return default if arguments.judge is True else arguments.judge


def _command(arguments: _Arguments) -> int:
    from duty_loop.verify import verify_command

    file, workspace = (
        load_local_policy(arguments.policy),
        _folder(arguments.workspace or Path.cwd()),
    )
    verifying = verify_command(
        arguments.program,
        request=_request(arguments),
        contract=_contract(arguments, file),
        workspace=workspace,
        checks=file.setup(arguments.agent or "", workspace).checks,
        seconds=arguments.timeout
        or file.policy.terms(arguments.agent).attempt_timeout.total_seconds(),
        judge=second_judge(file, _judging_host(arguments)),
    )
    reply, verdict = run_async(verifying, is_brief=True)
    if arguments.json:
        print_json(msgspec.structs.asdict(verdict) | {"answer": reply})
    else:
        if reply:
            say(reply)
        if verdict.evidence:
            note(("accepted", "green"), f" ({verdict.evidence})")
            for claim in verdict.unchecked:
                note(f"  unchecked: {claim}")
        else:
            why = f" ({verdict.error or verdict.rule}): {verdict.detail}"
            note((verdict.outcome, "red" if verdict.error else "yellow"), why)
    return 0 if verdict.outcome == "accepted" else 1


def _hook(arguments: _Arguments) -> int:
    data, off = sys.stdin.buffer.read(), read_rules(arguments.off, "--off: ")
    if os.environ.get(SKIP_VARIABLE, "").lower() not in ("", "0", "false", "no"):
        return 0
    from adapters.hosts.hooks import events, guard

    if (event := events.read_event(data)) is None:
        return 0
    file = load_local_policy(arguments.policy)

    def new_task() -> guard.HookTask:
        workspace, contract = (
            _folder(arguments.workspace or event.project),
            _contract(arguments, file),
        )
        attempts = file.policy.terms(arguments.agent).max_attempts
        checks = {**file.setup(arguments.agent or "", workspace).checks}
        setup = HookSetup(arguments.warn_only or file.hook.warn_only, off | file.hook.off)
        task = guard.HookTask(str(workspace), contract, checks, attempts, setup)
        if event.is_a_home(workspace):
            task.contract, task.unverifiable = None, "A home folder is not scanned."
        return task

    own = event.host if event.host in JUDGING_HOSTS else None
    host = _judging_host(arguments, own)
    judge = second_judge(file, host) if event.is_stop else None
    # Only the options that were given, so that a release with new ones still finds a turn's state.
    hook = repr(sorted(option for option in vars(arguments).items() if option[1]))
    # What a prompt's hook prints would join the prompt.
    responding = guard.respond(event, hook, new_task, judge, file.redactor)
    if response := run_async(responding, is_brief=True):
        print_json(response)
    return 0


def _contract(arguments: _Arguments, file: PolicyFile) -> Contract | None:
    if arguments.agent and arguments.agent not in file.setups:
        raise BadInput(
            f"The policy has no table [agents.{arguments.agent}]. Add it, or drop --agent."
        )
    default = file.policy.terms(arguments.agent).contract
    contract = merge_contracts(default, arguments.given_contract())
    if contract and contract.review and not arguments.hook:
        raise BadInput(
            f"The contract wants a review by {contract.review!r}, and `verify` has no queue to "
            "ask for one in. Use `reactor ask`, or a contract without `review`."
        )
    return contract


def _folder(workspace: Path) -> Path:
    if not workspace.is_dir():
        raise BadInput(f"The workspace {workspace} is not a folder. Create it first.")
    return workspace.absolute()
