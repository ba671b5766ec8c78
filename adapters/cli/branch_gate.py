"""`reactor verify --base`. Nothing that the branch holds has a say in which checks run."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec.structs import replace

from adapters.cli.options import decoded, piped_text
from adapters.cli.process import run_async
from adapters.present.markdown import as_markdown
from adapters.present.pull_request import branch_summary
from adapters.terminal.output import print_json, print_text, shown
from duty_loop.runners import as_reply, why_too_long
from duty_loop.verify_branch import verify_branch
from omega.workspace.pull_request import PullRequest
from reactor.home import Home
from reactor.models import second_judge
from reactor.policy.file import PolicyFile, load_policy_file, load_project_file
from reactor.policy.project import PROJECT_FILE, ProjectCommands, approved
from signalstream.errors import BadInput
from signalstream.signals import Contract


class BranchArguments(Protocol):
    json: bool
    policy: Path | None
    agent: str | None
    base: str | None
    reply: Path | None
    approve_base: bool


def judge_branch(
    arguments: BranchArguments,
    base: str,
    judging_host: str | None,
    workspace: Path,
    request: str | None,
    contract_of: Callable[[PolicyFile], Contract | None],
) -> int:
    workspace = Path(os.path.realpath(workspace))
    branch, reply = PullRequest.against(workspace, base), _reply(arguments.reply)
    own_file = (workspace / PROJECT_FILE).relative_to(branch.top).as_posix()
    with tempfile.TemporaryDirectory() as folder:
        file = _policy(arguments, branch, Path(folder, "policy.toml"))
        project = _project(arguments, branch, workspace, own_file, Path(folder, PROJECT_FILE))
    setup = file.setup_with(arguments.agent or "", project)
    contract = contract_of(file) or Contract()
    contract = replace(contract, checks=contract.checks or list(project.checks))
    verifying = verify_branch(
        branch,
        workspace,
        request=request,
        reply=reply,
        contract=contract,
        checks=setup.checks,
        setup=setup.setup,
        judge=second_judge(file, judging_host),
    )
    verdict = file.redactor.verdict(run_async(verifying, is_brief=True))
    lead = [f"Commit {branch.head[:12]} was judged against its merge base, {branch.start[:12]}."]
    if own_file in branch.changed():
        lead.append("The branch changes the project's own checks. Those changes were not used.")
    summary = as_markdown(branch_summary(verdict, lead))
    if arguments.json:
        print_json(msgspec.structs.asdict(verdict) | {"answer": reply or None, "summary": summary})
    else:
        print_text(summary)
    return 0 if verdict.outcome == "accepted" else 1


def _reply(path: Path | None) -> str:
    if path is None:
        return ""
    try:
        text = piped_text() if str(path) == "-" else decoded(path.read_bytes())
    except OSError as error:
        raise BadInput(f"Cannot read --reply {path}: {error.strerror}. Check the path.") from None
    reply = as_reply(text).strip()
    if why := why_too_long(reply):
        raise BadInput(why)
    return reply


def _policy(arguments: BranchArguments, branch: PullRequest, copy: Path) -> PolicyFile:
    """One that is in the repository is read as the base has it."""
    path = (arguments.policy or Home().policy_file).absolute()
    for above in reversed(path.parents):
        place = Path(os.path.normpath(os.path.realpath(above) / path.relative_to(above)))
        if place.is_relative_to(branch.top):
            name = place.relative_to(branch.top).as_posix()
            if branch.write_from_base(name, copy):
                return load_policy_file(copy)
            if not {name, *map(str, Path(name).parents)}.isdisjoint(branch.changed()):
                raise BadInput(
                    f"The branch itself brings {shown(path)}, and may not choose its own checks. "
                    "Merge that file first, or name a policy outside the repository."
                )
    return load_policy_file(path, required=bool(arguments.policy))


def _project(
    arguments: BranchArguments, branch: PullRequest, workspace: Path, name: str, copy: Path
) -> ProjectCommands:
    has_file = branch.write_from_base(name, copy)
    if arguments.approve_base:
        place = f"{arguments.base}:{name}"
        return load_project_file(copy, place) if has_file else ProjectCommands()
    commands = approved(Home().path, workspace)
    if commands is None and has_file and not arguments.policy:
        raise BadInput(
            f"The commands in {name} are not approved, so none was run. Add --approve-base to run "
            f"those of {arguments.base!r}, or run `reactor approve` with it checked out."
        )
    return commands or ProjectCommands()
