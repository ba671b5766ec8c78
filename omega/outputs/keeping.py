"""Which part of a tool's output goes on record. This runs on every result, so it must be cheap."""

import re
from typing import Any

from omega.outputs.summaries import RunnerCounts, plain, read_counts
from omega.shell import only_looks
from signalstream.redaction import Redactor
from signalstream.secret_shapes import finders_for

CUT = "\n[… cut …]\n"
"""Stands where a part of the output was left out."""

# Only a whole output can gainsay a figure, so little is kept of one that is cut.
_WHOLE, _HEAD, _TAIL = 1000, 120, 240
_MAX_READ = 100_000
_FILE_TOOL = re.compile(
    r"(?i)(?:notebook|multi)?(?:read|view|edit|write|replace)(?:_?file)?|apply_patch|todowrite"
    r"|update_plan"
).fullmatch
_FILTER = re.compile(r"(?<!\|)\|(?!\|)&? *+(?:(?:tail|head) -(?:n ?)?(\d{1,9})|(?!tee|cat))")
_mask = Redactor().text


def kept_output(
    tool: str, command: str | None, output: str, *, failed: bool = False
) -> dict[str, Any]:
    """The fields to merge into the action of the call that printed this."""
    if not output or (command is None and not failed and _FILE_TOOL(tool)):
        return {}
    # Only its first line tells that the lines of a key are one, so it is masked before any cut.
    if "PRIVATE KEY" in output:
        output = _mask(output)
    output = plain(_ends(output, _MAX_READ // 4, _MAX_READ))
    kept: dict[str, Any] = {**counts_in(command, output)} if command else {}
    if len(output) > _WHOLE:
        output = _ends(output, _HEAD, _TAIL)
    found: set[str] = set()
    masked = _mask(output, found)
    # What only its name shows to be a secret is masked with the reply, which may repeat it.
    kept["output"] = output if found and any(_mask(value) == value for value in found) else masked
    return kept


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
