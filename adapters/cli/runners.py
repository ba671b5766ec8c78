"""Which runner an agent gets: the one on the command line, or else the policy's."""

from collections.abc import Sequence
from pathlib import Path

from adapters.hosts.programs import program_of
from duty_loop.runners import Command, Runner
from reactor.policy.file import AgentSetup


def runner_for(
    setup: AgentSetup, host: str | None, words: Sequence[str], workspace: Path | None
) -> Runner | None:
    """`words` are the command or, with a host, more arguments for it."""
    setup = setup.overridden(host, words)
    if setup.host:
        arguments = setup.host_arguments
        return program_of(setup.host, arguments, workspace).runner(arguments, setup.checks)
    if setup.runner:
        return Command(setup.runner, workspace)
    if setup.models:
        from adapters.model_runner import ModelRunner

        return ModelRunner(setup.models)
    if setup.openclaw:
        from adapters.hosts.openclaw.gateway.runner import OpenClawRunner

        return OpenClawRunner(setup.openclaw)
    return None
