"""nats-py's connection, made to survive a broken socket and any message that a server stores.

Its parser raises on headers or a subject that it does not expect, and then reads no more. The log
hands that message out again at each try, so one careless producer would stall it for good.
"""

import logging
import re
from functools import cache

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.protocol import parser


@cache
def _patch_process() -> None:
    """What nats-py lets us change only for the whole process."""
    # The server splits on space and tab alone. The library's `\s` also splits on \f and \v.
    for name in ("MSG_RE", "HMSG_RE"):
        pattern: bytes = getattr(parser, name).pattern
        pattern = pattern.replace(rb"[^\s]", rb"[^ \t\r\n]").replace(rb"\s+", rb"[ \t]+")
        setattr(parser, name, re.compile(pattern))
    # The way it starts TLS makes asyncio warn, to no purpose, at each end of a connection.
    logging.getLogger("asyncio").addFilter(lambda line: "from eof_received()" not in str(line.msg))


class PatchedConnection(Client):
    def __init__(self) -> None:
        _patch_process()
        super().__init__()

    async def _process_headers(self, headers: bytes) -> dict[str, str] | None:
        try:
            return await super()._process_headers(headers)
        except (IndexError, ValueError):
            return None

    async def _process_op_err(self, e: Exception) -> None:
        # Flushing to the broken socket would raise half way through closing, before the callback.
        self._pending, self._pending_data_size = [], 0
        await super()._process_op_err(e)

    def _build_message(
        self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: dict[str, str] | None
    ) -> Msg:
        if not (subject.isascii() and reply.isascii()):
            subject, reply = (part.decode(errors="replace").encode() for part in (subject, reply))
        message: Msg = super()._build_message(sid, subject, reply, data, headers)
        return message
