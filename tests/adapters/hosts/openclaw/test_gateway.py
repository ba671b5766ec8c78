import asyncio
import logging
from contextlib import aclosing

import pytest

from adapters.hosts.openclaw.gateway.address import gateway_address
from adapters.hosts.openclaw.gateway.connection import READ, connected
from signalstream.errors import BadInput, Unavailable
from tests.support.gateway import TOKEN, Refuse, StandInGateway, stand_in, wakeups

pytestmark = pytest.mark.slow


@pytest.fixture
async def gateway():
    async with stand_in() as gateway:
        yield gateway


async def first_wakeup(url, token):
    async with aclosing(wakeups(url, token)) as woken:
        await anext(woken)


async def test_news_wakes_and_the_gateways_pulse_does_not(gateway):
    async with aclosing(wakeups(gateway.url, TOKEN)) as woken:
        await anext(woken)
        waiting = asyncio.ensure_future(anext(woken))
        await gateway.announce("tick")
        assert not (await asyncio.wait([waiting], timeout=0.1))[0]
        await gateway.announce("session.message")
        await waiting
    [hello] = gateway.received("connect")
    assert hello["scopes"] == ["operator.read"]
    assert "device" not in hello


async def test_it_subscribes_again_and_wakes_after_a_restart(gateway):
    async with aclosing(wakeups(gateway.url, TOKEN)) as woken:
        await anext(woken)
        await gateway.stop()
        await asyncio.sleep(0.3)
        await gateway.start()
        await anext(woken)
    assert len(gateway.received("sessions.subscribe")) == 2


async def test_a_refused_token_is_named_and_never_shown(gateway, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.CRITICAL, "websockets.server")
    caplog.handler.setLevel(logging.DEBUG)
    with pytest.raises(BadInput, match=r"token mismatch.*gateway\.auth\.token") as refusal:
        await first_wakeup(gateway.url, "hunter2!")
    assert "hunter2" not in str(refusal.value)
    assert not [record for record in caplog.records if "connect" in record.getMessage()]


async def test_a_missing_scope_is_named(gateway):
    gateway.grants = lambda hello: []
    with pytest.raises(BadInput, match=r"did not grant the scope operator\.read"):
        await first_wakeup(gateway.url, TOKEN)


async def test_one_private_device_key_signs_where_the_token_is_not_enough(gateway, home):
    gateway.grants = lambda hello: hello["scopes"] if "device" in hello else []
    for _ in range(2):
        await first_wakeup(gateway.url, TOKEN)
    first, second = [h["device"]["id"] for h in gateway.received("connect") if "device" in h]
    assert first == second
    assert (home.path / "openclaw-device.key").stat().st_mode & 0o777 == 0o600


async def test_a_device_that_needs_approval_is_told_how(gateway):
    def refuse(hello):
        raise Refuse("pairing required", "PAIRING_REQUIRED")

    gateway.grants = refuse
    with pytest.raises(BadInput, match="openclaw devices list"):
        await first_wakeup(gateway.url, TOKEN)


async def test_a_redirect_does_not_get_the_token(gateway):
    def redirect(connection, request):
        response = connection.respond(302, "")
        response.headers["Location"] = gateway.url
        return response

    moved = StandInGateway()
    await moved.start(process_request=redirect)
    with pytest.raises(Unavailable, match="302"):
        async with connected(gateway_address(moved.url, TOKEN), TOKEN, [READ]):
            pass
    await moved.stop()
    assert gateway.calls == []


@pytest.mark.parametrize(
    ("given", "url", "loopback"),
    [
        ("http://localhost:18789/", "ws://localhost:18789/", True),
        ("ws://[::1]:1", "ws://[::1]:1", True),
        ("https://gateway.example/claw", "wss://gateway.example/claw", False),
    ],
)
def test_addresses(given, url, loopback):
    assert gateway_address(given, TOKEN) == (url, loopback)


@pytest.mark.parametrize(
    "url",
    ["", "secret:1", "ws://", "ws://h:secret", "ws://u:secret@h", "ws://h/#token=secret", "ws://["],
)
def test_a_bad_url_is_refused_without_repeating_it(url):
    with pytest.raises(BadInput, match="must be like ws://") as refusal:
        gateway_address(url, None)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("url", ["ws://gateway.example", "http://127.0.0.1.example"])
def test_a_token_leaves_this_machine_unencrypted_only_when_allowed(url, monkeypatch):
    with pytest.raises(BadInput, match="unencrypted"):
        gateway_address(url, TOKEN)
    monkeypatch.setenv("REACTOR_OPENCLAW_CLEARTEXT", "1")
    assert not gateway_address(url, TOKEN).loopback
