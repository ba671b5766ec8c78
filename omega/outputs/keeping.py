"""Which part of a tool's output goes on record. This runs on every result, so it must be cheap."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from omega.outputs.summaries import RunnerCounts, plain, read_counts
from omega.shell import only_looks
from signalstream.anchors import Search, search_for
from signalstream.redaction import SHORTEST_VALUE, Redactor
from signalstream.secret_names import is_everyday
from signalstream.secret_shapes import finders_for

CUT = "\n[… cut …]\n"
"""Stands where a part of the output was left out."""

# Only a whole output can gainsay a figure, so little is kept of one that is cut.
_WHOLE, _HEAD, _TAIL = 1000, 120, 240
_MAX_READ = 100_000
_FILE_TOOL = re.compile(
    r"(?i)(?:notebook|multi)?(?:read|view|edit|write|replace)(?:_?file)?|apply_patch|todowrite"
    r"|update_plan"
)
_FILTER = re.compile(r"(?<!\|)\|(?!\|)&? *+(?:(?:tail|head) -(?:n ?)?(\d{1,9})|(?!tee|cat))")
_SETTINGS = re.compile(
    r"\.(?:env|ini|cfg|conf|properties|tfvars|netrc|npmrc)\b|secrets?\.|credentials"
)
# An agent names the same few tools and files again and again.
_is_file_tool = lru_cache(maxsize=256)(_FILE_TOOL.fullmatch)
_names_settings = lru_cache(maxsize=256)(_SETTINGS.search)
_PASSWORDS = ("assword", "ASSWORD")
_KEYS = ("KEY", "Key", "key", "TOKEN", "oken", "SECRET", "ecret")
_SIGNS = ("=", " =", "  ", ":", " :", '":', "':", "' =")
_has_long_value = re.compile(
    rb"(?=[^\n0-9]{0,100}+[0-9]).{0,60}?(?<![\w+/-])(?=[A-Za-z_+/-]{0,40}+\d)[\w+/-]{16}"
).match
_LONGEST_SETTINGS, _MOST_SECRETS = 10_000, 50
_mask = Redactor().text


def kept_output(
    tool: str, command: str | None, output: str, *, failed: bool = False, path: str = ""
) -> dict[str, Any]:
    """The fields to merge into the action of the call that printed this."""
    if not output:
        return {}
    if command is None and not failed and _is_file_tool(tool):
        return _secrets_in(output, path)
    # Only its first line tells that the lines of a key are one, so it is masked before any cut.
    if "PRIVATE KEY" in output:
        output = _mask(output)
    output = plain(_ends(output, _MAX_READ // 4, _MAX_READ))
    kept: dict[str, Any] = {**counts_in(command, output)} if command else {}
    if len(output) > _WHOLE:
        kept |= _secrets_in(output, command or path)
        output = _ends(output, _HEAD, _TAIL)
    found: set[str] = set()
    masked = _mask(output, found)
    # What only its name shows to be a secret is masked with the reply, which may repeat it.
    kept["output"] = output if found and any(_mask(value) == value for value in found) else masked
    return kept


def _secrets_in(text: str, source: str) -> dict[str, Any]:
    """Of a text that is not kept. They are masked with the reply, which may repeat them.

    A search of all that agents read would cost more than the rest of the record, so only a file
    of settings is searched whole. In any other text, the lines that speak of a password are, and
    those that give a key, a token or a secret a long value.
    """
    text = text[:_MAX_READ]
    if len(text) > _LONGEST_SETTINGS or not _names_settings(source):
        places, data = [], text.encode("ascii", "replace")
        for number, start, end in _name_search()(data, False):
            if number < len(_PASSWORDS) or _has_long_value(data, end):
                places.append(start)
        if not places:
            return {}
        text = "\n".join(_lines_at(text, places))
    found: set[str] = set()
    _mask(text, found)
    named = [{"password": value} for value in sorted(found) if _needs_its_name(value)]
    return {"secrets": named[:_MOST_SECRETS]} if named else {}


def _needs_its_name(value: str) -> bool:
    """Code gives a password's field such values as "Password", and replies use those too."""
    is_word = is_everyday(value) or (value.isalpha() and "assword" in value)
    return len(value) >= SHORTEST_VALUE and not is_word and _mask(value) == value


@cache
def _name_search() -> Search:
    """With more than 64 anchors it would be several times as slow."""
    keys = (name + sign for name in _KEYS for sign in _SIGNS)
    return search_for((*_PASSWORDS, *keys), are_few=True)


def _lines_at(text: str, places: list[int]) -> Iterator[str]:
    """Each with the next, where a value may stand."""
    end = 0
    for at in places:
        if at >= end:
            start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1 or len(text)
            yield text[start : text.find("\n", end) + 1 or None]


def counts_in(command: str, output: str) -> RunnerCounts:
    """What the summaries in a command's output say."""
    if only_looks(command):
        return {}  # what a search finds is nobody's summary
    return read_counts(plain(output), lambda: _is_whole(command, output))


def _is_whole(command: str, output: str) -> bool:
    limits = _FILTER.findall(command)
    return CUT not in output and all(n and output.count("\n") + 1 < int(n) for n in limits)


def _ends(text: str, head: int, tail: int) -> str:
    """Whole lines only, since half of a secret would not be known for one."""
    if len(text) <= head + tail:
        return text
    end = text[-tail:].partition("\n")[2]
    # A secret may stand on the line below its name.
    above, below = text[-len(end) - 60 : -len(end) - 1], end.partition("\n")[0]
    if finders_for(above) and not _mask(f"{above}\n{below}").endswith(below):
        end = end.partition("\n")[2]
    return text[: max(text.rfind("\n", 0, head), 0)] + CUT + end
