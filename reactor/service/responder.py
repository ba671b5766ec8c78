"""Answers requests over NATS, however long the answer takes and however large it is.

A reply is a head line and a payload. `done` ends it; `more SUBJECT` says where to ask for the
rest, which also tells a waiting client that this reactor is alive; `error CLASS` carries a message.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any

import msgspec
import structlog
from nats.aio.msg import Msg

from reactor.protocol import Subjects
from signalstream.errors import BadInput, Halted, NotFound, ReactorError, Unavailable
from signalstream.link import INBOX_PREFIX, Link

Method = Callable[[str, dict[str, Any]], Awaitable[object]]

_KEEP_ALIVE_SECONDS = 1.0
_ABANDONED_SECONDS = 30.0
_HEAD_BYTES = 1024


def can_reply(message: Msg) -> bool:
    """Only to an inbox: else a caller could have the reactor write to the log for it."""
    return message.reply.startswith(INBOX_PREFIX)


@dataclass
class _Answer:
    task: asyncio.Task[bytes]
    sent: int = 0
    expiry: asyncio.TimerHandle | None = None


class Responder:
    def __init__(
        self,
        link: Link,
        subjects: Subjects,
        instance: str,
        spawn: Callable[[Coroutine[Any, Any, None]], object],
    ) -> None:
        self._link, self._subjects, self._instance, self._spawn = link, subjects, instance, spawn
        self._answers: dict[str, _Answer] = {}

    async def on_request(self, method: Method, message: Msg) -> None:
        if can_reply(message):
            ticket = secrets.token_hex(12)
            self._answers[ticket] = _Answer(asyncio.create_task(_call(method, message)))
            self._spawn(self._reply(ticket, message.reply))

    def close(self) -> None:
        for ticket in list(self._answers):
            self._forget(ticket)

    async def on_page(self, message: Msg) -> None:
        ticket = message.subject.rpartition(".")[2]
        if can_reply(message) and ticket in self._answers:
            self._spawn(self._reply(ticket, message.reply))

    def _forget(self, ticket: str) -> None:
        if answer := self._answers.pop(ticket, None):
            answer.task.cancel()
            if answer.expiry:
                answer.expiry.cancel()

    async def _reply(self, ticket: str, reply: str) -> None:
        answer = self._answers.get(ticket)
        if answer is None:
            return
        if answer.expiry:
            answer.expiry.cancel()
        await asyncio.wait([answer.task], timeout=_KEEP_ALIVE_SECONDS)
        if answer.task.cancelled():
            return
        head, part = f"more {self._subjects.page(self._instance, ticket)}", b""
        if answer.task.done() and (error := answer.task.exception()):
            head, part = f"error {_class_name(error)}", str(error)[:8000].encode(errors="replace")
        elif answer.task.done():
            whole = answer.task.result()
            part = whole[answer.sent : answer.sent + self._link.max_payload - _HEAD_BYTES]
            answer.sent += len(part)
            head = "done" if answer.sent == len(whole) else head
        if head.startswith("more"):
            loop = asyncio.get_running_loop()
            answer.expiry = loop.call_later(_ABANDONED_SECONDS, self._forget, ticket)
        else:
            self._forget(ticket)
        await self._link.publish(reply, head.encode() + b"\n" + part)


async def _call(method: Method, message: Msg) -> bytes:
    name = message.subject.rpartition(".")[2]
    try:
        return msgspec.json.encode(await method(name, msgspec.json.decode(message.data)))
    except ReactorError:
        raise
    except Exception as error:
        structlog.get_logger().exception("read_failed", method=name)
        raise ReactorError(f"The reactor could not answer {name!r}: {error}") from error


def _class_name(error: BaseException) -> str:
    known = (NotFound, BadInput, Unavailable, Halted)
    return next((kind for kind in known if isinstance(error, kind)), ReactorError).__name__
