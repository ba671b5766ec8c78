"""Offers an agent's tools on the official MCP SDK."""

import functools
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

import msgspec
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

from adapters.mcp.tools import McpTools
from signalstream.errors import ReactorError

Tool = Callable[..., Awaitable[dict[str, Any]]]

_INSTRUCTIONS = (
    "You are the agent {agent}, and Signal Reactor keeps the work that you owe. Call `claim` "
    "before you begin a piece of work, do it, then call `answer` with the result and its `ending`. "
    "Only an answer that passes validation closes work; an acknowledgement or a promise does not. "
    "If you cannot do it, call `block`, `omega_delegate` or `suppress` with the reason."
)


def build_server(tools: McpTools) -> MCPServer:
    server: MCPServer = MCPServer(
        "signal-reactor",
        instructions=_INSTRUCTIONS.format(agent=tools.agent),
        version=version("signal-reactor"),
        log_level="WARNING",
    )
    reads: list[Tool] = [tools.queue, tools.get_answer, tools.explain, tools.logs]
    writes: list[Tool] = [tools.claim, tools.answer, tools.block, tools.suppress]
    writes += [tools.omega_delegate, tools.release, tools.ask, tools.omega_work, tools.reply]
    for tool in (*reads, *writes):
        server.add_tool(
            _offered(tool),
            description=" ".join((tool.__doc__ or "").split()),
            annotations=ToolAnnotations(read_only_hint=tool in reads),
        )
    return server


def _offered(tool: Tool) -> Tool:
    @functools.wraps(tool)
    async def call(**arguments: Any) -> dict[str, Any]:
        try:
            result: dict[str, Any] = msgspec.to_builtins(await tool(**arguments))
        except ReactorError as error:
            # The SDK hides the message of any other exception from the model.
            raise ToolError(str(error)) from None
        return result

    return call
