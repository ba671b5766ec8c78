"""By every way of answering, the ending is heard and the requester gets the reply alone."""

import asyncio
import json

import pytest

from adapters.mcp.tools import McpTools
from duty_loop import DutyLoop
from duty_loop.runners import Command
from reactor.policy.file import AgentSetup
from signalstream.signals import Contract
from tests.support.cli import cli

REPLY = json.dumps({"port": 8443}, separators=(",", ":"))


async def by_command(client, agent, asked, ending):
    script = f"grep -q 'REACTOR ENDING:' && echo '{REPLY}' && echo 'REACTOR ENDING: {ending}'"
    await DutyLoop(client, agent, Command(["sh", "-c", script])).run_once()
    logged = await client.last_logged(asked, 100)
    assert REPLY in logged and "ENDING" not in logged


async def by_handler(client, agent, asked, ending):
    await DutyLoop(client, agent, lambda context: context.answer({"port": 8443}, ending)).run_once()


async def by_mcp(client, agent, asked, ending):
    tools = McpTools(agent, AgentSetup(), None, None, None)
    try:
        assert "set `ending` to" in (await tools.claim())["prompt"]
        await tools.answer(asked, REPLY, ending)
    finally:
        await tools.close()


async def by_shell(client, agent, asked, ending):
    assert "--ending" in (await asyncio.to_thread(cli, "claim", agent)).stdout
    code = int(ending != "done")
    await asyncio.to_thread(cli, "answer", asked, "--ending", ending, REPLY, code=code)


@pytest.mark.parametrize("way", [by_command, by_handler, by_mcp, by_shell])
async def test_each_way_declares(way, client):
    for ending, result in (("done", "structure"), ("partial", "unfinished")):
        asked = await client.ask(ending, "Which port?", contract=Contract(keys=["port"]))
        await way(client, ending, asked, ending)
        work = await client.obligation(asked)
        assert (work.answer, work.evidence or work.verdict.error) == (REPLY, result)


async def test_in_doubt_a_loop_asks_once_for_a_declaration(client):
    prompts, replies = (
        [],
        ["It is 8443.\nREACTOR ENDING: maybe", "It is 8443.\nREACTOR ENDING: done"],
    )

    def handler(context):
        prompts.append(context.prompt)
        return replies.pop(0)

    await client.ask("coder", "Which port?")
    loop = DutyLoop(client, "coder", handler)
    assert (await loop.run_once()).state == "queued"
    assert (await loop.run_once()).answer == "It is 8443."
    assert ["It is in doubt how" in prompt for prompt in prompts] == [False, True]
