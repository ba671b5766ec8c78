import stat

import pytest

from adapters.web import guard
from adapters.web.guard import Access, load_token
from signalstream.errors import BadInput

PATHS = [
    "/",
    "/queue",
    "/sql",
    "/health",
    "/act",
    "/obligations/a",
    "/metrics",
    "/api/health",
    "/api/obligations",
]
PATHS += [
    "/api/signals",
    "/api/openapi.json",
    "/api/obligations/a",
    "/static/tokens.css",
    "/healthz/",
]


@pytest.mark.slow
async def test_all_but_the_probes_need_the_token(stranger, token):
    for path in PATHS:
        for given in ("", "Bearer", f"Bearer {token[:-1]}", f"Basic {token}", "Bearer é"):
            headers = {b"authorization": given.encode()}
            for method in ("GET", "POST"):
                assert (await stranger.request(method, path, headers=headers)).status_code == 401
    assert (await stranger.get("/api/openapi.json", params={"token": token})).status_code == 401
    assert (await stranger.get("/healthz")).status_code == 200
    assert (await stranger.get("/readyz")).status_code == 503
    early = await stranger.get("/api/health", headers={"authorization": f"bearer {token}"})
    assert (early.status_code, "starting" in early.json()["error"]) == (503, True)


async def test_foreign_hosts_and_origins_are_refused_even_with_the_token(stranger, port, token):
    async def status(**headers):
        headers["authorization"] = f"Bearer {token}"
        return (await stranger.get("/api/openapi.json", headers=headers)).status_code

    for host in ("localhost:9", "[::1]:9", "127.0.0.1", "REACTOR.example:443"):
        assert await status(host=host) == 200
        assert await status(host=host, origin=f"https://{host}") == 200
    for host in ("other.example", "localhost.other.example", "localhost@other.example", ""):
        assert await status(host=host) == 403
    for origin in ("null", "http://other.example", "http://127.0.0.1:1", f"{port}.other.example"):
        assert await status(origin=origin) == 403


async def test_the_link_gives_a_cookie_that_is_not_the_token(stranger, port, token):
    wrong = await stranger.get("/", params={"token": "wrong"})
    assert (wrong.headers["location"], len(stranger.cookies)) == ("/login?failed=link", 0)
    right = await stranger.get("/", params={"token": token})
    cookie = right.headers["set-cookie"]
    base = right.headers["location"].rstrip("/")
    assert right.status_code == 303 and f"Path={base};" in cookie and token not in base
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and token not in cookie
    assert "default-src 'none'" in right.headers["content-security-policy"]
    bare = {"cookie": cookie.partition(";")[0]}
    assert (await stranger.get("/api/openapi.json", headers=bare)).status_code == 401
    assert (await stranger.get(f"{base}/api/openapi.json")).status_code == 200
    assert (await stranger.post(f"{base}/api/signals", content="{}")).status_code == 403
    own = await stranger.post(f"{base}/api/signals", content="{}", headers={"origin": port})
    assert own.status_code == 503


def test_a_ticket_logs_in_once_and_expires(monkeypatch):
    keys = Access("t" * 16)
    assert not keys.logs_in("")
    ticket = keys.new_ticket()
    assert not keys.is_token(ticket)
    assert [keys.logs_in(ticket), keys.logs_in(ticket)] == [True, False]
    monkeypatch.setattr(guard, "TICKET_SECONDS", 0)
    assert not keys.logs_in(keys.new_ticket())


def test_the_token_is_private_and_stays(home):
    path, made = home.path / "token", load_token(home)
    assert (stat.S_IMODE(path.stat().st_mode), load_token(home)) == (0o600, made)
    path.write_bytes(b"\xef\xbb\xbfmy-own-long-token\r\n")
    path.chmod(0o644)
    assert (load_token(home), stat.S_IMODE(path.stat().st_mode)) == ("my-own-long-token", 0o600)
    for content in (b"", b"short", b"two words, each long enough", "é".encode() * 20):
        path.write_bytes(content)
        with pytest.raises(BadInput, match="token must hold"):
            load_token(home)
