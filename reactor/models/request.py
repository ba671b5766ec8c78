"""What is sent to a model: the address, the temperature, and a prompt that fits."""

import re
from typing import Any

from reactor.models.errors import TooLong
from reactor.policy.models import ModelSetup

COOLEST = 0.1
_SMALL_CONTEXT = 16_384
_TEMPLATE_TOKENS = 32
_REPLY_TOKENS = 1024
_TOKEN = re.compile(r"[A-Za-z]{1,4}|\s{2,4}|[^ ]")


def address(setup: ModelSetup) -> str:
    if setup.provider == "ollama":
        # Only the native API can set the context size.
        return re.sub(r"(?<!/)/(v1|api|api/chat)$", "", setup.url) + "/api/chat"
    base = setup.url.removesuffix("/chat/completions")
    return f"{base}{'/v1' if base.count('/') == 2 else ''}/chat/completions"


def temperature(setup: ModelSetup) -> float:
    if setup.context < _SMALL_CONTEXT:
        return min(max(setup.temperature or 0, COOLEST), 0.5)
    return 0.7 if setup.temperature is None else setup.temperature


def estimate_tokens(text: str) -> int:
    """Meant to err high: a token for four letters, and for each digit, sign or other letter."""
    return _TOKEN.subn("", text)[1]


def request_body(setup: ModelSetup, instructions: str, prompt: str) -> dict[str, Any]:
    """Raises TooLong, since a server may cut a long prompt without saying so."""
    needed = estimate_tokens(instructions) + estimate_tokens(prompt) + _TEMPLATE_TOKENS
    room = setup.context - min(setup.context // 4, _REPLY_TOKENS)
    if needed > room:
        raise TooLong(
            f"has room for {room:,} tokens of prompt, and this one takes about {needed:,}. "
            "Shorten the request, or raise `context`"
        )
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": prompt}]
    body = {"model": setup.model, "messages": messages, "stream": False}
    if setup.provider == "openai":
        return body | {"temperature": temperature(setup)}
    options = {
        "temperature": temperature(setup),
        "num_ctx": setup.context,
        "num_predict": setup.context - needed,
    }
    return body | {"options": options, "truncate": False, "shift": False}
