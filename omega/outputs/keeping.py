"""Which part of a tool's output goes on record. This runs on every result, so it must be cheap."""

from typing import Any

from signalstream.redaction import Redactor

CUT = "\n[… cut …]\n"
"""Stands where a part of the output was left out."""

_HEAD, _TAIL = 600, 900
_FILE_TOOLS = frozenset(
    [
        "read",
        "read_file",
        "readfile",
        "view",
        "edit",
        "multiedit",
        "write",
        "write_file",
        "replace",
        "apply_patch",
        "notebookedit",
        "todowrite",
        "update_plan",
    ]
)
_mask = Redactor().text


def kept_output(tool: str, command: str | None, output: str) -> dict[str, Any]:
    """The fields to merge into the action of the call that printed this."""
    if not output or tool.lower() in _FILE_TOOLS:
        return {}
    if len(output) > _HEAD + _TAIL:
        # Whole lines only: half of a secret would not be known for one.
        head = output[: max(output.rfind("\n", 0, _HEAD), 0)]
        output = head + CUT + output[-_TAIL:].partition("\n")[2]
    return {"output": _mask(output)}
