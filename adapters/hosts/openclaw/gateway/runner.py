"""An OpenClaw agent as the agent of a duty loop. Each attempt is one run on the gateway."""

import hashlib
import os
import uuid

from adapters.hosts.openclaw.gateway.address import gateway_address
from adapters.hosts.openclaw.gateway.run import GatewayRun
from duty_loop.context import WakeContext
from duty_loop.runners import Runner
from omega.run import Run
from reactor.policy.openclaw import TOKEN_ENV, OpenClawSetup
from signalstream.errors import BadInput


class OpenClawRunner(Runner):
    def __init__(self, setup: OpenClawSetup, patience: float = 60.0) -> None:
        """`patience` is how many seconds the gateway may be away: enough for it to restart."""
        self._token = os.environ.get(setup.token_env, "").strip() or None
        if self._token is None and setup.token_env != TOKEN_ENV:
            raise BadInput(
                f"The variable that `token_env` names for the OpenClaw agent {setup.agent} is "
                "not set. Export the gateway's token (`gateway.auth.token`) in it."
            )
        self._address = gateway_address(setup.url, self._token)
        self._agent, self._isolated = setup.agent.lower(), setup.session == "isolated"
        self._patience = patience

    async def __call__(self, context: WakeContext) -> Run:
        # Never reused: a known key returns the old result, or fails the old run's record.
        key = f"reactor-{uuid.uuid4().hex}"
        session = self._session(context, key)
        run = GatewayRun(self._address, self._token, key, session, self._patience)
        return await run.make(self._agent, context.prompt)

    def _session(self, context: WakeContext, key: str) -> str:
        own, thread = f"agent:{self._agent}:", context.obligation.thread
        if self._isolated or context.route == "sessions_spawn":
            return own + key
        if thread.startswith(own) and thread != own:
            return thread
        return f"{own}reactor-thread-{hashlib.sha256(thread.encode()).hexdigest()[:24]}"
