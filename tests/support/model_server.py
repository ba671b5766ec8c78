"""A model server on loopback that says what a test tells it to."""

import asyncio
import contextlib
import json
from typing import NamedTuple

KEY = "sk-test-4fQz/81LmXw0pRtY7uVbN3cKd9"


class Heard(NamedTuple):
    path: str
    headers: dict
    body: dict


def raw(status, body, **headers):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    head = [f"HTTP/1.1 {status} X", f"Content-Length: {len(data)}", *lines]
    return "\r\n".join(head).encode() + b"\r\n\r\n" + data


def says(text, finish="stop"):
    """A reply that both protocols can read."""
    message = {"role": "assistant", "content": text}
    choices = [{"message": message, "finish_reason": finish}]
    return raw(200, {"message": message, "done": True, "done_reason": finish, "choices": choices})


class StandIn:
    """Gives its responses in turn, and then the last again. It answers only while `open`."""

    def __init__(self, *responses):
        self.responses, self.heard, self.open = list(responses), [], asyncio.Event()
        self.open.set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self.open.set()
        self._server.close()

    def table(self, name, provider="openai", **settings):
        settings = {"provider": provider, "url": self.url, "model": "tiny"} | settings
        return f"[{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items())

    async def _serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = {k.lower(): v for k, v in (line.split(": ", 1) for line in lines)}
            body = json.loads(await reader.readexactly(int(headers["content-length"])))
            self.heard.append(Heard(first.split()[1], headers, body))
            await self.open.wait()
            writer.write(self.responses.pop(0) if self.responses[1:] else self.responses[0])
            await writer.drain()
