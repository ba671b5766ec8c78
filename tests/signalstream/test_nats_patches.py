import asyncio
import json

import pytest

from tests.support.running import eventually
from tests.support.signals import asked

pytestmark = pytest.mark.slow

LANE = b"signals.main.fact.x"


def plain(subject, body=b"{}"):
    return b"PUB %b %d\r\n%b\r\n" % (subject, len(body), body)


def headed(headers, subject=LANE):
    return b"HPUB %b %d %d\r\n%b{}\r\n" % (subject, len(headers), len(headers) + 2, headers)


ODD_MESSAGES = [
    plain(LANE, b""),
    plain(LANE, b"x" * 2**20),
    *(plain(LANE + end) for end in (b"\0", b"caf\xe9", b"\x0c", b"\x0b1", b"x" * 4000)),
    *map(headed, (b"x", b"NATS/1.0", b"NATS/1.0 \xff\xff\xff \xff\r\n\r\n")),
    headed(b"NATS/1.0 409 Consumer Deleted\r\n\r\n"),
    headed(b"NATS/1.0\r\nA\xff: \xff\r\nno colon\r\n\r\n", LANE + b"\x0c"),
]


async def test_no_subject_or_header_that_the_server_stores_stalls_the_log(reactor, client, home):
    endpoint = home.endpoint()
    reader, writer = await asyncio.open_connection("127.0.0.1", endpoint.urls[0].split(":")[-1])
    login = {"auth_token": endpoint.token, "headers": True, "verbose": False}
    writer.write(b"CONNECT %b\r\n%bPING\r\n" % (json.dumps(login).encode(), b"".join(ODD_MESSAGES)))
    await reader.readuntil(b"PONG")
    writer.close()
    async with asyncio.timeout(20):
        await client.emit([asked("after")])
        assert len(await client.queue()) == 1
        assert await client.sql("SELECT count(*) AS n FROM quarantine") == [
            {"n": len(ODD_MESSAGES)}
        ]


async def test_a_socket_that_breaks_with_a_write_pending_is_replaced(log):
    broken = log.link._connection
    await log.link.publish("unflushed", b"")
    broken._transport._io_writer.transport.abort()
    await broken._process_op_err(ConnectionResetError())
    await eventually(lambda: log.link._connection not in (None, broken))
    assert await log.append("control", b"[]") == 1
