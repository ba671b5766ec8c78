"""What a run cost, from the counts that hosts and model servers give. Pure."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import msgspec

from signalstream.signals import MAX_NAME_LENGTH, Usage

_MOST = 10**12
_NOTHING = Usage()
_Count = Annotated[int, msgspec.Meta(ge=0, lt=_MOST)]
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[,_'\s]\d{3})+(?:\.\d+)?").fullmatch
_GROUPED_BY_POINTS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(,\d+)?").fullmatch
_PLAIN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?").fullmatch


class _Counts(msgspec.Struct, gc=False):
    """Each vendor has its own names for them."""

    input_tokens: _Count = 0
    prompt_tokens: _Count = 0
    input: _Count = 0
    prompt_eval_count: _Count = 0
    output_tokens: _Count = 0
    completion_tokens: _Count = 0
    output: _Count = 0
    eval_count: _Count = 0
    cached_input_tokens: _Count = 0
    cache_read_input_tokens: _Count = 0
    cache_read: _Count = msgspec.field(default=0, name="cacheRead")
    cached_tokens: _Count = 0
    cache_creation_input_tokens: _Count = 0
    cache_write: _Count = msgspec.field(default=0, name="cacheWrite")
    prompt_tokens_details: Any = None
    cost: Any = None


_decode = msgspec.json.Decoder(_Counts).decode


def read_usage(counts: object, model: object = None, usd: object = None) -> Usage | None:
    """None unless it holds a count or a price. The counts may be still in JSON, as a `Raw`."""
    given = _read_counts(counts)
    # OpenAI's input includes what was cached, and Anthropic's does not.
    within = given.cached_input_tokens
    if isinstance(details := given.prompt_tokens_details, dict):
        cached = details.get("cached_tokens")
        within = within or (min(max(cached, 0), _MOST) if type(cached) is int else _count(cached))
    fresh = given.input_tokens or given.prompt_tokens or given.input or given.prompt_eval_count
    if usd is None:
        usd = given.cost.get("total") if isinstance(given.cost, dict) else given.cost
    return usage_of(
        (fresh - within if fresh > within else 0)
        + (given.cache_creation_input_tokens or given.cache_write),
        within or given.cache_read_input_tokens or given.cache_read or given.cached_tokens,
        given.output_tokens or given.completion_tokens or given.output or given.eval_count,
        model,
        usd,
    )


def _read_counts(counts: object) -> _Counts:
    if isinstance(counts, msgspec.Raw):
        try:
            return _decode(counts)
        except (ValueError, RecursionError):
            with suppress(ValueError, RecursionError):
                counts = msgspec.json.decode(counts)
    if not isinstance(counts, dict):
        return _Counts()
    try:
        return msgspec.convert(counts, _Counts)
    except ValueError:
        numbers = {name: whole(n) for name, n in counts.items() if isinstance(name, str)}
        others = {name: counts.get(name) for name in ("prompt_tokens_details", "cost")}
        return msgspec.convert(numbers | others, _Counts)


def usage_of(
    fresh: int, cached: int, output: int, model: object, usd: object = None
) -> Usage | None:
    """For a reader that knows its host's names. None unless there is a count or a price."""
    if isinstance(usd, str):
        usd = _number(usd.replace("$", ""), is_whole=False)
    price = float(usd) if isinstance(usd, (float, int)) and 0 < usd < 1e9 else None
    name = model[:MAX_NAME_LENGTH] if model and isinstance(model, str) else None
    fresh = fresh if fresh > 0 else 0
    return Usage(fresh, cached, output, price, name) if fresh or cached or output or price else None


def total_of(usages: Sequence[Usage]) -> Usage | None:
    """At a fraction of the cost of adding them in pairs. It has the first model that is named."""
    if len(usages) < 2:
        return usages[0] if usages else None
    fresh = cached = output = 0
    usd, model = None, None
    for usage in usages:
        fresh += usage.input_tokens
        cached += usage.cached_tokens
        output += usage.output_tokens
        if usage.usd is not None:
            usd = (usd or 0.0) + usage.usd
        model = model or usage.model
    # `plus` keeps it within the limits of a signal.
    return Usage(fresh, cached, output, usd, model).plus(_NOTHING)


def whole(value: object) -> int:
    """0 if it is no count."""
    return value if type(value) is int and 0 <= value < _MOST else _count(value)


def _count(value: object) -> int:
    """0 if it is none. Spreadsheets, shells and protobuf's JSON write counts as text."""
    if isinstance(value, str):
        value = _number(value, is_whole=True)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < _MOST:
        return 0
    return round(value)


def _number(text: str, *, is_whole: bool) -> float | None:
    """In a count, "1.200" can only be twelve hundred."""
    text = text.strip()
    if len(text) > 40:
        return None
    if _GROUPED(text):
        text = re.sub(r"[^\d.]", "", text)
    elif (points := _GROUPED_BY_POINTS(text)) and (is_whole or points[1]):
        text = text.replace(".", "")
    text = text.replace(",", ".")
    return float(text) if _PLAIN(text) else None
