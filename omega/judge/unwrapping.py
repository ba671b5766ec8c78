"""From what a program printed to the agent's last words."""

import re

from msgspec.structs import replace

from omega.judge.endings import PROMPT_START, with_declaration, without_prompt
from omega.judge.envelopes import read_envelope
from omega.markup import after_reasoning
from omega.run import Run

_MAY_BE_WRAPPED = re.compile(r"[\x00-\x08\x0b-\x1f\x9b<\[{]").search
_ESCAPES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*+[ -/]*+[@-~]|\x1b\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\x1b[ -/]*+[0-~]"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f]"
)
_STARTS_AS_JSON = re.compile(r"\s*+\[?\s*+\{").match
_HAS_AN_ENVELOPES_KEY = re.compile('"(?:type|session_id|stats|runId|payloads|model)"').search
_EVENT_LINE = re.compile(r'^\{"type": ?"', re.MULTILINE).search


def unwrap(run: Run, request: str | None = None) -> Run:
    """The run less its escapes, envelope, reasoning, declaration and a printed copy of its input.

    What an envelope says of the run fills the record in. Its error flag is the ending.
    """
    text = run.text
    if not text:
        return run
    if _MAY_BE_WRAPPED(text):
        text = _as_shown(text)
        if _may_be_envelope(text) and (inner := read_envelope(text)):
            run, text = _merged(run, inner), _as_shown(inner.text or "")
        if "<" in text:
            text = after_reasoning(text)
        if PROMPT_START in text:
            # A reply that is nothing but the prompt is kept, to be refused as an echo.
            text = without_prompt(text).strip() or text
    if request and text.startswith(asked := request.strip()) and asked:
        rest = text[len(asked) :]
        text = rest.strip() if rest.startswith("\n") and rest.strip() else text
    return with_declaration(run if text == run.text else replace(run, text=text))


def _as_shown(text: str) -> str:
    """As a terminal shows it: a carriage return lets a spinner overwrite its line."""
    if text.isprintable():
        return text
    text = _ESCAPES.sub("", text)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return text


def _may_be_envelope(text: str) -> bool:
    if not _HAS_AN_ENVELOPES_KEY(text):
        return False
    return bool(_STARTS_AS_JSON(text) or (_EVENT_LINE(text) and "```" not in text[:2000]))


def _merged(outer: Run, inner: Run) -> Run:
    is_sound = outer.ending in (None, "finished")
    return Run(
        inner.text,
        inner.ending if is_sound or inner.ending == "limited" else outer.ending,
        inner.actions if outer.actions is None else outer.actions,
        outer.todos or inner.todos,
        " ".join(filter(None, (outer.failure, inner.failure))) or None,
        outer.is_masked,
        usage=outer.usage or inner.usage,
        declared=outer.declared,
    )
