import pytest

from reactor.models.model import MAX_RESPONSE_BYTES, Model, address, temperature
from reactor.models.response import (
    CutOff,
    Limited,
    ModelDenied,
    ModelError,
    PromptRefused,
    TooLong,
    mask_reply,
)
from reactor.policy.runners import read_model
from signalstream.errors import BadInput
from tests.support.model_server import KEY, raw, says

pytestmark = pytest.mark.slow


def setup(provider="openai", url="http://127.0.0.1", **settings):
    return read_model(("judge",), {"provider": provider, "url": url, "model": "tiny"} | settings)


async def chat(server, provider="openai", prompt="Which port?", **settings):
    model = Model(setup(provider, server.url, key_env="MODEL_PASS", **settings))
    return (await model.chat("Be brief.", prompt)).reply


async def test_each_provider_is_spoken_to_in_its_own_way(server, other, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", other.url)
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)
    server.responses = [says("<think>I will look.</think>\n8443")]
    assert [await chat(server, "ollama"), await chat(server, "openai")] == ["8443", "8443"]
    native, compatible = server.heard
    assert (native.path, compatible.path) == ("/api/chat", "/v1/chat/completions")
    assert (native.body["options"]["num_ctx"], native.body["options"]["temperature"]) == (4096, 0.1)
    assert (compatible.body["temperature"], compatible.body["stream"]) == (0.7, False)
    assert compatible.headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("provider", "url", "path"),
    [
        ("ollama", "http://api/v1/", "/api/chat"),
        ("ollama", "http://api", "/api/chat"),
        ("openai", "http://api/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("openai", "http://api/v1/chat/completions", "/v1/chat/completions"),
    ],
)
def test_a_url_may_be_written_as_other_tools_want_it(provider, url, path):
    assert address(setup(provider, url)) == f"http://api{path}"


@pytest.mark.parametrize(
    ("context", "given", "used"),
    [
        (16_000, None, 0.1),
        (16_000, 0, 0.1),
        (8192, 0.3, 0.3),
        (8192, 1.5, 0.5),
        (16_384, None, 0.7),
        (16_384, 0, 0),
    ],
)
def test_small_models_are_kept_cool(context, given, used):
    settings = {} if given is None else {"temperature": given}
    assert temperature(setup(context=context, **settings)) == used


def error(status, message, **fields):
    return raw(status, {"error": {"message": message, **fields}})


FAILURES = {
    "string": (raw(404, {"error": "model 'tiny' not found"}), ModelError, "not found. Check"),
    "object": (error(500, "boom", type="server_error"), ModelError, "boom (server_error)"),
    "under 200": (raw(200, {"error": "runner died"}), ModelError, "runner died"),
    "html": (raw(502, b"<h1>Bad\x1b\xff Gateway</h1>"), ModelError, "HTTP 502: <h1>Bad"),
    "no chat": (raw(200, b"It works"), ModelError, "but: It works"),
    "odd shape": (raw(200, {"choices": [7], "message": 7}), ModelError, "chat reply"),
    "deep": (raw(200, b"[" * 100_000), ModelError, "chat reply"),
    "length": (says("The port is", "length"), CutOff, "ran out of tokens"),
    "huge": (says("x" * MAX_RESPONSE_BYTES), ModelError, "more than the limit"),
    "cut": (says("8443")[:-9], ModelError, "could not be reached"),
    "not http": (f"{KEY}\r\n\r\n".encode(), ModelError, "could not be reached"),
    "rate": (error(429, "Rate limit reached. See /account/billing"), Limited, "HTTP 429"),
    "long wait": (raw(429, b"", Retry_After=999), Limited, "HTTP 429"),
    "overflow": (error(400, "no", code="context_length_exceeded"), TooLong, "Shorten"),
    "ollama overflow": (error(400, "input length exceeds the context length"), TooLong, "Shorten"),
    "401": (error(401, f"Wrong key {KEY[:7]}…{KEY[-4:]}"), ModelDenied, "the key in MODEL_PASS"),
    "403": (raw(403, b"Forbidden"), ModelDenied, "the key in MODEL_PASS"),
    "listed": (raw(400, [{"error": {"message": "API key not valid."}}]), ModelDenied, "the key"),
    "moderation": (error(403, "Your input was flagged", code=403), PromptRefused, "Reword"),
    "guardrail": (error(400, "no", code="content_policy_violation"), PromptRefused, "Reword"),
    "per minute": (error(429, "You exceeded your current quota"), Limited, "HTTP 429"),
    "overloaded": (error(529, "Overloaded", type="overloaded_error"), Limited, "HTTP 529"),
    "inside a 200": (error(200, "Provider returned error", code=429), Limited, "HTTP 429"),
    "too large": (error(429, "Request too large for gpt on TPM"), TooLong, "Shorten"),
    "402": (raw(402, b""), ModelDenied, "quota"),
    "quota type": (error(429, "no", type="insufficient_quota", code="x"), ModelDenied, "quota"),
    "quota code": (error(429, "no", code="insufficient_quota"), ModelDenied, "quota"),
    "echo": (error(500, f"got Bearer {KEY} here"), ModelError, "got Bearer [redacted] here"),
    "echo at the cut": (error(500, "x" * 295 + KEY), ModelError, "x[red"),
    "escaped echo": (
        raw(500, KEY.replace("/", "\\/").encode()),
        ModelError,
        "[redacted]\\[redacted]",
    ),
}


@pytest.mark.parametrize("provider", ["ollama", "openai"])
@pytest.mark.parametrize("name", FAILURES)
async def test_a_failure_is_named_and_never_holds_the_key(server, provider, name):
    response, kind, words = FAILURES[name]
    server.responses = [response]
    with pytest.raises(ModelError) as failure:
        await chat(server, provider)
    said = str(failure.value)
    assert (failure.type, len(server.heard)) == (kind, 1)
    assert words in said and said.isprintable()
    assert KEY[:5] not in said and KEY[-4:] not in said


async def test_a_redirect_is_not_followed(server, other):
    server.responses, other.responses = [raw(307, b"", Location=other.url)], [says("8443")]
    with pytest.raises(ModelError, match="redirects"):
        await chat(server)
    assert other.heard == []


async def test_a_prompt_that_may_not_fit_is_never_sent(server):
    with pytest.raises(TooLong, match="room for 768 tokens"):
        await chat(server, prompt="Привет " * 200, context=1024)
    assert server.heard == []


async def test_a_short_wait_is_kept_and_a_refused_temperature_dropped(server):
    server.responses = [raw(429, b"", Retry_After=0), says("one")]
    assert await chat(server) == "one"
    server.responses = [error(400, "'temperature' does not support 0.7"), says("two \ud800")]
    assert await chat(server) == "two ?"
    assert "temperature" not in server.heard[-1].body


@pytest.mark.parametrize("value", ["", "two words", "ключ"])
def test_a_key_that_cannot_be_sent_is_refused_at_the_start(monkeypatch, value):
    monkeypatch.setenv("MODEL_PASS", value)
    with pytest.raises(BadInput, match=r"\[judge\] takes its key from MODEL_PASS"):
        Model(setup(key_env="MODEL_PASS"))


@pytest.mark.parametrize("key", ["none", "sk-no-key-required"])
def test_a_dummy_key_does_not_eat_a_reply(key):
    assert mask_reply("none is required", key) == "none is required"
