"""Masks credentials, and whatever `[redact]` names, in text that is about to leave or be stored."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import msgspec

from signalstream.errors import BadInput
from signalstream.signal import Signal

MASK = "[redacted]"

Span = tuple[int, int]

# No shape can fail after a long scan and then begin again inside it: that keeps the time linear.
_START = r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt]))"
_TOKENS = (
    r"(?:sk|xai|pplx|nvapi|csk|tvly|glpat|gldt|pypi)-(?=[a-z_-]{0,60}[A-Z0-9])[\w-]{16,}",
    r"(?:[sr]k_(?:live|test)|whsec|gsk|hf|r8|npm|gh[pousr]|dop_v1|lin_api|ntn)_[A-Za-z0-9]{16,}",
    r"github_pat_\w{20,}",
    r"(?:xox[a-z]|xapp)-[\w-]{10,}",
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    r"(?:AIza|GOCSPX-|ya29\.|1//0)[\w-]{20,}+(?:\.[\w-]++)*+",
    r"SG\.[\w-]{16,}+\.[\w-]{16,}",
    r"eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*",
    r"S[UAONCX][A-Z2-7]{56}\b",
    r"(?:bot)?\d{8,10}:AA[\w-]{30,}",
    r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",
)
_PASSWORD = r"pass(?:word|wd|phrase)|[_-](?:pass|pwd)|contraseña|пароль"
_NAME = rf"{_PASSWORD}|secret|token|(?:api|access|secret|private|account|signing)[_ -]?key"
_QUOTED = r"""\\?["'](?P<quoted>(?:[^"'\\\n]|\\[^"'\n])++)"""
_BARE = r"""(?P<secret>[^\s"'\\&`]++)"""
_SHAPES = (
    rf"{_START}(?a:{'|'.join(_TOKENS)})",
    # A block that was cut short is masked as far as it goes.
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:[\w\s+/=:,.]|\\[nr/]|-(?!----))*+"
    r"(?:-----END [A-Z ]{0,50}-----)?",
    r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<secret>[\w/-]{16,})",
    r"""://[^\s:/@"\\]{0,200}+:(?P<secret>[^\s/"\\]{1,300})@""",
    r"(?:nats|tls|https?)://(?P<secret>[\w.~%-]{16,300}+)@",
    r"(?i:bearer) ++(?=[a-z]{0,40}[A-Z0-9._-][\w.-])(?P<secret>[\w.~+/=-]{12,})",
    r"""(?i:authorization\\?["']?: *+\\?["']?(?:basic|bearer|token) ++)(?P<secret>[\w.~+/=-]+)""",
    rf"""(?i:{_NAME})\\?["']?[ \t]*+(?:=(?!=)|:(?=[ \t]*+\\?["']))[ \t]*+(?:{_QUOTED}|{_BARE})""",
    rf"(?i:{_PASSWORD})(?:[ \t]*+:[ \t]*+){_BARE}",
    # "token: expired" and "the password is wrong" are prose, so these need a digit.
    rf"(?i:(?:{_NAME})(?::[ \t]*+| is )|--(?:{_NAME}) )(?=\S{{6}})(?=[^\s\d]{{0,60}}\d){_BARE}",
)
_CUES = ("pass", "pwd", "secret", "token", "key", "bearer", "authoriz", "://", "contrase", "пароль")
_LONG_WORD = b"x" * 15
_WORDS = bytes(b"x"[0] if chr(c).isalnum() or c in b"_-" else 32 for c in range(256))
_DOCUMENT = r"(?s)```[^\n`]*+\n(.*?)(?:```|\Z)"
_LITERAL = r'"(?:[^"\\]|\\.)*+"|-?\d[\d.eE+-]*+|true|false|null'
_SECRET_KEY = rf"(?i)(?:{_NAME}|^pwd|authorization|cookie)$"
_MAX_PASSES = 8


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """On first use, so that a command that meets no suspect text does not pay for them."""
    return re.compile(pattern)


class Redactor:
    """Patterns are RE2's, which has no backtracking. A group named `secret` narrows the mask."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = tuple(patterns)
        self._own = [_compile(pattern, n) for n, pattern in enumerate(self.patterns, 1)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Redactor) and self.patterns == other.patterns

    def __hash__(self) -> int:
        return hash(self.patterns)

    def text(self, text: str) -> str:
        if not self._own and not _is_suspect(text):
            return text
        for _ in range(_MAX_PASSES):
            masked = self._once(text)
            if masked == text:
                return text
            text = masked
        return MASK

    def value(self, value: Any) -> Any:
        """Any JSON value, with its texts masked, and all that stands under a credential's name."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            return {
                self.value(key): MASK if _is_secret(key, item) else self.value(item)
                for key, item in value.items()
            }
        return value

    def signal(self, signal: Signal) -> Signal:
        """Its identity, names and contract are left alone, since they decide what is owed."""
        text = signal.text and self.text(signal.text)
        reason = signal.reason and self.text(signal.reason)
        actions = signal.actions and self.value(signal.actions)
        unknown = signal.unknown and self.value(signal.unknown)
        if (text, reason, actions, unknown) == (
            signal.text,
            signal.reason,
            signal.actions,
            signal.unknown,
        ):
            return signal
        return msgspec.structs.replace(
            signal, text=text, reason=reason, actions=actions, unknown=unknown
        )

    def _once(self, text: str) -> str:
        pieces, done = [], 0
        for start, end in _json_documents(text):
            pieces += [self._plain(text[done:start]), self._json(text[start:end])]
            done = end
        return "".join([*pieces, self._plain(text[done:])])

    def _plain(self, text: str) -> str:
        shapes = map(_compiled, _SHAPES) if _is_suspect(text) else ()
        spans = [*_spans(shapes, text), *self._own_spans(text)]
        if not spans:
            return text
        spans += [found.span() for found in re.finditer(re.escape(MASK), text)]
        pieces, done = [], 0
        for start, end in sorted(spans):
            if start >= done:
                pieces += [text[done:start], MASK]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def _json(self, document: str) -> str:
        """Masks literal by literal, so that the document stays valid and keeps its layout."""
        spans = sorted(self._own_spans(document), reverse=True)
        key, key_end = "", 0

        def mask(found: re.Match[str]) -> str:
            nonlocal key, key_end
            literal, (start, end) = found[0], found.span()
            value = json.loads(literal) if literal[0] == '"' else None
            is_named = document[key_end:start].strip() == ":" and _is_secret(key, value)
            key, key_end = value or "", end
            while spans and spans[-1][1] <= start:
                spans.pop()
            is_hit = bool(spans) and spans[-1][0] < end
            is_inside = is_hit and value is not None and start < spans[-1][0] < spans[-1][1] < end
            masked = value and self.text(value)
            if is_named or (is_hit and not (is_inside and (masked != value or MASK in literal))):
                return f'"{MASK}"'
            return literal if masked == value else json.dumps(masked, ensure_ascii=False)

        return _compiled(_LITERAL).sub(mask, document)

    def _own_spans(self, text: str) -> Iterator[Span]:
        return _spans(self._own, text.encode(errors="replace").decode()) if self._own else iter(())


def _is_suspect(text: str) -> bool:
    """False for nearly all ordinary text, at a fraction of the cost of the shapes."""
    if text.encode("ascii", "replace").translate(_WORDS).find(_LONG_WORD) >= 0:
        return True
    if ":" not in text and "=" not in text and "--" not in text:
        return "earer " in text or "EARER " in text or (" is " in text and _has_cue(text))
    return _has_cue(text)


def _has_cue(text: str) -> bool:
    lower = text.lower()
    for cue in _CUES:  # noqa: SIM110 (a generator costs more than the search)
        if cue in lower:
            return True
    return False


def _is_secret(key: object, value: object) -> bool:
    is_text = isinstance(key, str) and isinstance(value, str) and bool(value)
    return is_text and _compiled(_SECRET_KEY).search(str(key)) is not None


def _spans(patterns: Iterable[Any], text: str) -> Iterator[Span]:
    for pattern in patterns:
        groups = [n for name, n in pattern.groupindex.items() if name in ("secret", "quoted")]
        for found in pattern.finditer(text):
            for start, end in map(found.span, groups or [0]):
                if start < end:
                    yield start, end


def _json_documents(text: str) -> Iterator[Span]:
    """The whole text if it is JSON, or else those of its fenced blocks that are."""
    if _is_json(text):
        yield 0, len(text)
    elif "```" in text:
        yield from (f.span(1) for f in _compiled(_DOCUMENT).finditer(text) if _is_json(f[1]))


def _is_json(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[")):
        return False
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def _compile(pattern: str, number: int) -> Any:
    """An error names a pattern by its number, as the pattern may be the secret itself."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern, options)
    except re2.error as error:
        cause = bytes(error.args[0]).decode(errors="replace").partition(":")[0]
        raise BadInput(
            f"pattern {number} is not a regular expression ({cause}). Write it in RE2's syntax, "
            "which has no look-around or back-references"
        ) from None
    if compiled.search(""):
        raise BadInput(f"pattern {number} matches an empty text. Make it demand a character")
    return compiled
