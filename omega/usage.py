"""What a run cost, from the counts that hosts and model servers give. Pure."""

from typing import Any

from signalstream.signals import MAX_NAME_LENGTH, Usage

_MOST = 10**12


def read_usage(counts: object, model: object = None, usd: object = None) -> Usage | None:
    """None unless it holds a count or a price. Each vendor has its own names for them."""
    given: dict[str, Any] = counts if isinstance(counts, dict) else {}
    numbers = {name: n for name, n in given.items() if type(n) is int and 0 < n < _MOST}
    count, details = numbers.get, given.get("prompt_tokens_details")
    # OpenAI's input includes what was cached, and Anthropic's does not.
    within = count("cached_input_tokens", 0)
    if isinstance(details, dict) and type(cached := details.get("cached_tokens")) is int:
        within = within or min(max(cached, 0), _MOST)
    fresh = count("input_tokens") or count("prompt_tokens") or count("input")
    fresh = (fresh or count("prompt_eval_count", 0)) - within
    output = count("output_tokens") or count("completion_tokens") or count("output")
    cost = given.get("cost")
    usd = usd if usd is not None else cost.get("total") if isinstance(cost, dict) else cost
    usage = Usage(
        max(fresh, 0) + (count("cache_creation_input_tokens") or count("cacheWrite", 0)),
        within
        or count("cache_read_input_tokens")
        or count("cacheRead")
        or count("cached_tokens", 0),
        output or count("eval_count", 0),
        float(usd) if isinstance(usd, int | float) and 0 < usd < 1e9 else None,
        model[:MAX_NAME_LENGTH] if model and isinstance(model, str) else None,
    )
    return usage if usage.tokens or usage.usd else None
