"""A model as the agent: the primary, then the fallback, then an error."""

import re
from collections.abc import Sequence

import structlog

from duty_loop.context import WakeContext
from duty_loop.runners import RunFailed, Runner, RunnerPaused
from omega.run import Run
from reactor.models.model import Model
from reactor.models.response import CutOff, Limited, ModelDenied, ModelError, PromptRefused
from reactor.obligation import WORK, Obligation
from reactor.policy.runners import ModelSetup
from signalstream.signals import Usage

logger = structlog.get_logger()

_INSTRUCTIONS = (
    "You have no tools: you cannot read or change files, run commands or send messages, so never "
    "say that you did. This is your only turn. Put the result itself in your reply."
)
_RESTATED = 400
_LOOP_WORDS = re.compile(r"^\[Signal Reactor\] You are|^REACTOR .*<.+>$", re.MULTILINE)


class ModelRunner(Runner):
    def __init__(self, setups: Sequence[ModelSetup]) -> None:
        self._models = [Model(setup) for setup in setups]
        self._warned: dict[Model, type[ModelError]] = {}

    def cannot_do(self, obligation: Obligation) -> str | None:
        contract = obligation.contract
        if contract is None or not (contract.needs_workspace or contract.calls):
            return None
        return (
            "The contract names files, checks or calls, and this agent is a model with no tools. "
            "Delegate the work to an agent that has tools."
        )

    async def __call__(self, context: WakeContext) -> str | Run:
        errors: dict[Model, ModelError] = {}
        for model in self._models:
            try:
                text = await _ask(model, context)
            except ModelError as error:
                errors[model] = error
                if isinstance(error, CutOff):
                    _count(context, error.usage)
                continue
            self._warned.pop(model, None)
            self._warn_once(errors)
            return Run(text, "finished", actions=[])
        told = " ".join(f"{model.name} {error}." for model, error in errors.items())
        if limits := [error for error in errors.values() if isinstance(error, Limited)]:
            wait = min((limit.seconds for limit in limits if limit.seconds), default=None)
            return Run("", "limited", actions=[], failure=told, rest_seconds=wait)
        if any(isinstance(error, ModelDenied) for error in errors.values()):
            raise RunnerPaused(told)
        if all(isinstance(error, PromptRefused) for error in errors.values()):
            return context.blocked(told)
        for cut in errors.values():
            if isinstance(cut, CutOff):
                return Run(cut.reply, "truncated", actions=[], failure=told)
        raise RunFailed(told)

    def _warn_once(self, errors: dict[Model, ModelError]) -> None:
        for model, error in errors.items():
            if self._warned.get(model) is not type(error):
                self._warned[model] = type(error)
                logger.warning("fallback_used", cause=f"{model.name} {error}.")


async def _ask(model: Model, context: WakeContext) -> str:
    prompt, request = context.prompt, context.obligation.text or ""
    if context.obligation.kind in WORK and 0 < len(request) <= _RESTATED:
        # Small models copy a long prompt, and answer a request that stands alone.
        reply, usage = await model.chat(f"{_INSTRUCTIONS}\n\n{prompt}", request)
    else:
        reply, usage = await model.chat(_INSTRUCTIONS, prompt)
    _count(context, usage)
    # A loose copy of the prompt could pass for an answer, or for a suppression.
    if any(own in reply and own not in request for own in _LOOP_WORDS.findall(prompt)):
        raise ModelError("copied the prompt instead of replying. Use a more capable model")
    return reply


def _count(context: WakeContext, usage: Usage | None) -> None:
    context.usage = usage.plus(context.usage) if usage else context.usage
