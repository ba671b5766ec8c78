"""What a run cost, from the counts that hosts and model servers give. Pure."""

from typing import Any

from signalstream.signals import MAX_NAME_LENGTH, Usage

_MOST = 10**12


def read_usage(counts: object, model: object = None, usd: object = None) -> Usage | None:
    """None unless it holds a count or a price. Each vendor has its own names for them."""
    given: dict[str, Any] = counts if isinstance(counts, dict) else {}
    details = given.get("prompt_tokens_details")
    # OpenAI's input includes what was cached, and Anthropic's does not.
    within = _count(given, "cached_input_tokens") or _count(details, "cached_tokens")
    fresh = _count(given, "input_tokens", "prompt_tokens", "input", "prompt_eval_count") - within
    cost = given.get("cost")
    usd = usd if usd is not None else cost.get("total") if isinstance(cost, dict) else cost
    usage = Usage(
        max(fresh, 0) + _count(given, "cache_creation_input_tokens", "cacheWrite"),
        within or _count(given, "cache_read_input_tokens", "cacheRead", "cached_tokens"),
        _count(given, "output_tokens", "completion_tokens", "output", "eval_count"),
        float(usd) if isinstance(usd, int | float) and 0 < usd < 1e9 else None,
        model[:MAX_NAME_LENGTH] if model and isinstance(model, str) else None,
    )
    return usage if usage.tokens or usage.usd else None


def _count(given: object, *names: str) -> int:
    if isinstance(given, dict):
        for name in names:
            if type(count := given.get(name)) is int and 0 < count < _MOST:
                return count
    return 0
