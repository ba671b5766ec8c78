"""nats-py's connection, made to survive a broken socket and any message that a server stores.

Its parser raises on headers or a subject that it does not expect, and then reads no more. The log
hands that message out again at each try, so one careless producer would stall it for good.
"""

import re

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.protocol import parser

# The server splits on space and tab alone. The library's `\s` also splits on \f and \v.
for _name in ("MSG_RE", "HMSG_RE"):
    _pattern: bytes = getattr(parser, _name).pattern
    _pattern = _pattern.replace(rb"[^\s]", rb"[^ \t\r\n]").replace(rb"\s+", rb"[ \t]+")
    setattr(parser, _name, re.compile(_pattern))


class Connection(Client):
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
