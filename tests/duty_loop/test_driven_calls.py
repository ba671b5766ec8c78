"""An agent that runs itself cannot show its calls, and learns that before it makes one."""

import asyncio

import pytest

from adapters.mcp.tools import McpTools
from omega.validator import Unverifiable
from reactor.policy.file import AgentSetup
from signalstream.signals import Contract
from tests.support.cli import cli


async def by_mcp(agent):
    tools = McpTools(agent, AgentSetup(), None, None, None)
    try:
        with pytest.raises(Unverifiable) as refusal:
            await tools.claim()
    finally:
        await tools.close()
    return str(refusal.value)


async def by_shell(agent):
    return (await asyncio.to_thread(cli, "claim", agent, code=1)).stderr


@pytest.mark.parametrize("claim", [by_mcp, by_shell])
async def test_a_claim_of_work_that_demands_a_call_is_refused(claim, client):
    asked = await client.ask("ada", "Refund order 7", contract=Contract(calls=["issue_refund"]))
    assert "demands a call of issue_refund" in " ".join((await claim("ada")).split())
    work = await client.obligation(asked)
    assert (work.state, work.verdict.rule) == ("answered", "no_record_of_calls")
