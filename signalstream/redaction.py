"""The one masker: for the known shapes of credentials, the user's patterns and known values."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import replace

from signalstream.entries import Entry, Verdict
from signalstream.errors import BadInput
from signalstream.signals import MARKER, MAX_CRITERION_LENGTH, Signal

MASK = "[redacted]"
SHORTEST_VALUE = 6
"""Masking "1" or "true" wherever it stands would only ruin the text."""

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
_KNOWN_TOKEN = rf"{_START}(?a:{'|'.join(_TOKENS)})"
# Finds at least as much, and is tried only where a word starts.
_MAY_BE_TOKEN = rf"[^A-Za-z0-9_-][nrt]?(?a:{'|'.join(_TOKENS)})"
_PASSWORD = r"pass(?:word|wd|phrase)|[_-](?:pass|pwd)|contraseña|пароль"
# A token that marks a place in a list opens nothing.
_TOKEN = (
    "".join(f"(?<!{w})(?<!{w}[_ -])" for w in ("page", "next", "continuation", "sync")) + "token"
)
_NAME = rf"{_PASSWORD}|secret|{_TOKEN}|(?:api|access|secret|private|account|signing)[_ -]?key"
_QUOTED = r"""\\?["'](?P<quoted>(?:[^"'\\\n]|\\[^"'\n])++)"""
_BARE = r"""(?P<secret>[^\s"'\\&`]++)"""
_NAME_CUES = ("pass", "pwd", "secret", "token", "key", "contrase", "пароль")
# Each shape, with the words of which a text must hold one for it to be worth a search.
_SHAPES = {
    # A block that was cut short is masked as far as it goes.
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:[\w\s+/=:,.]|\\[nr/]|-(?!----))*+"
    r"(?:-----END [A-Z ]{0,50}-----)?": ("-----begin",),
    r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<secret>[\w/-]{16,})": ("hooks",),
    r"""://[^\s:/@"\\]{0,200}+:(?P<secret>[^\s/"\\]{1,300})@""": ("://",),
    r"(?:nats|tls|https?)://(?P<secret>[\w.~%-]{16,300}+)@": ("://",),
    r"(?i:bearer) ++(?=[a-z]{0,40}[A-Z0-9._-][\w.-])(?P<secret>[\w.~+/=-]{12,})": ("bearer",),
    r"""(?i:authorization\\?["']?: *+\\?["']?(?:basic|bearer|token) ++)(?P<secret>[\w.~+/=-]+)""": (
        "authoriz",
    ),
    rf"""(?i:{_NAME})\\?["']?[ \t]*+(?:=(?!=)|:(?=[ \t]*+\\?["']))"""
    rf"""[ \t]*+(?:{_QUOTED}|{_BARE})""": _NAME_CUES,
    rf"(?i:{_PASSWORD})(?:[ \t]*+:[ \t]*+){_BARE}": _NAME_CUES,
    # "token: expired" and "the password is wrong" are prose, so these need a digit.
    rf"(?i:(?:{_NAME})(?::[ \t]*+| is )|--(?:{_NAME}) )"
    rf"(?=\S{{6}})(?=[^\s\d]{{0,60}}\d){_BARE}": _NAME_CUES,
}
# Test runners print "pass" all the time, and the three shapes with a name are the slowest.
_NAME_WITH_VALUE = (
    r"""(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|contraseña|пароль)"""
    r"""(?:\\?["']?[ \t]*+[=:]| is | \S{0,60}\d)"""
)
_CUES = (*_NAME_CUES, "bearer", "authoriz", "://")
_ALL_CUES = {cue for cues in _SHAPES.values() for cue in cues}
_LONG_WORD = b"x" * 15
_WORDS = bytes(b"x"[0] if chr(c).isalnum() or c in b"_-" else 32 for c in range(256))
_DOCUMENT = r"(?s)```[^\n`]*+\n(.*?)(?:```|\Z)"
_LITERAL = r'"(?:[^"\\]|\\.)*+"|-?\d[\d.eE+-]*+|true|false|null'
_SECRET_KEY = rf"(?i)(?:{_NAME}|^pwd|authorization|cookie)$"
_MAX_PASSES = 8
_PATTERN_SECONDS = 2.0
_SECRET_VARIABLE = (
    r"(?i)KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|PRIVATE|WEBHOOK|AUTH(?!OR(?!IZ))"
    r"|(?:^|_)(?:PASS|PAT|DSN|JWT|CREDS|SEED)(?:_|$)|_PWD$"
)
_IN_URL = r"(?<=://)[^/\s@]+(?=@)"
ENTRY_TEXTS = ("text", "reason", "detail")


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """On first use, so that a command that meets no suspect text does not pay for them."""
    return re.compile(pattern)


class Redactor:
    """In a pattern, a group named `secret` narrows the mask.

    Where a method takes `found`, it adds to that what it has masked.
    """

    def __init__(self, patterns: Iterable[str] = (), values: Iterable[str] = ()) -> None:
        self.patterns = tuple(dict.fromkeys(patterns))
        self._own = [each for n, p in enumerate(self.patterns, 1) for each in _compile(p, n)]
        self._given = frozenset(v for v in values if len(v) >= SHORTEST_VALUE and v not in MASK)
        self._values = self._given | {json.dumps(value)[1:-1] for value in self._given}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Redactor) and self.patterns == other.patterns

    def __hash__(self) -> int:
        return hash(self.patterns)

    def __or__(self, other: "Redactor") -> "Redactor":
        return Redactor(self.patterns + other.patterns, self._given | other._given)

    def knowing(self, values: Collection[str]) -> "Redactor":
        """One that also masks these values, wherever they stand."""
        return self | Redactor(values=values) if values else self

    def text(self, text: str, found: set[str] | None = None) -> str:
        if not self._own and not _is_suspect(text):
            for value in self._values:
                if value in text:
                    break
            else:
                return text
        found = set() if found is None else found
        try:
            for _ in range(_MAX_PASSES):
                masked = self._once(text, found)
                if masked == text:
                    return text
                text = masked
        except TimeoutError:
            pass
        return MASK

    def value(self, value: Any, found: set[str] | None = None) -> Any:
        """Any JSON value, with its texts masked, and all that stands under a credential's name."""
        if isinstance(value, str):
            return self.text(value, found)
        if isinstance(value, list | tuple):
            return [self.value(item, found) for item in value]
        if isinstance(value, dict):
            if found is not None:
                found.update(item for key, item in value.items() if _is_secret(key, item))
            return {
                self.value(key): MASK if _is_secret(key, item) else self.value(item, found)
                for key, item in value.items()
            }
        return value

    def signal(self, signal: Signal, found: set[str] | None = None) -> Signal:
        """Its identity, names and contract decide what is owed, so only criteria are masked."""
        found = set() if found is None else found
        masked = self._signal(signal, found)
        if masked is signal:
            return signal
        masked = self.knowing(found)._signal(masked, found)
        return replace(masked, unknown={MARKER: True} | (masked.unknown or {}))

    def _signal(self, signal: Signal, found: set[str]) -> Signal:
        given = signal.text, signal.reason, signal.actions, signal.unknown, signal.contract
        text = signal.text and self.text(signal.text, found)
        reason = signal.reason and self.text(signal.reason, found)
        actions = signal.actions and self.value(signal.actions, found)
        unknown = signal.unknown and self.value(signal.unknown, found)
        if (contract := signal.contract) and contract.criteria:
            criteria = [self.text(c, found)[:MAX_CRITERION_LENGTH] for c in contract.criteria]
            contract = replace(contract, criteria=criteria)
        if (text, reason, actions, unknown, contract) == given:
            return signal
        return replace(
            signal, text=text, reason=reason, actions=actions, unknown=unknown, contract=contract
        )

    def entry(self, entry: Entry) -> bool:
        """Masks its free text and its verdict in place; False if there was nothing to mask."""
        found: set[str] = set()
        is_masked = self._entry(entry, found)
        if is_masked:
            self.knowing(found)._entry(entry, found)
        return is_masked

    def _entry(self, entry: Entry, found: set[str]) -> bool:
        is_masked = False
        for name in ENTRY_TEXTS:
            if (text := getattr(entry, name, None)) and (masked := self.text(text, found)) != text:
                setattr(entry, name, masked)
                is_masked = True
        if (verdict := getattr(entry, "verdict", None)) and (
            sound := self.verdict(verdict, found)
        ) is not verdict:
            setattr(entry, "verdict", sound)  # noqa: B010 (only some entries have one)
            is_masked = True
        if (diff := getattr(entry, "diff", None)) and (
            masked := self.text(diff.text, found)
        ) != diff.text:
            diff.text, is_masked = masked, True
        return is_masked

    def verdict(self, verdict: Verdict, found: set[str] | None = None) -> Verdict:
        detail = verdict.detail and self.text(verdict.detail, found)
        receipt = verdict.receipt and self.value(verdict.receipt, found)
        unchecked = verdict.unchecked and tuple(self.value(verdict.unchecked, found))
        if (detail, receipt, unchecked) == (verdict.detail, verdict.receipt, verdict.unchecked):
            return verdict
        return replace(verdict, detail=detail, receipt=receipt, unchecked=unchecked)

    def _once(self, text: str, found: set[str]) -> str:
        pieces, done = [], 0
        for start, end in _json_documents(text):
            pieces += [self._plain(text[done:start], found), self._json(text[start:end], found)]
            done = end
        return "".join([*pieces, self._plain(text[done:], found)])

    def _plain(self, text: str, found: set[str]) -> str:
        shapes = _shapes_in(text)
        if not (shapes or self._own or self._values):
            return text
        spans = [*_spans(shapes, text), *self._own_spans(text)]
        if not spans:
            return text
        # A value that ends a sentence takes the full stop with it.
        found.update(text[start:end].rstrip(".,;:!?)") for start, end in spans)
        return _with_masks(text, [*spans, *_places(text, MASK)])

    def _json(self, document: str, secrets: set[str]) -> str:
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
            masked = value and self.text(value, secrets)
            if is_named or (is_hit and not (is_inside and (masked != value or MASK in literal))):
                secrets.add(value or literal)
                return f'"{MASK}"'
            return literal if masked == value else json.dumps(masked, ensure_ascii=False)

        return _compiled(_LITERAL).sub(mask, document)

    def _own_spans(self, text: str) -> Iterator[Span]:
        yield from _spans(self._own, text, timeout=_PATTERN_SECONDS)
        for value in self._values:
            yield from _places(text, value)


def environment_secrets(environment: Mapping[str, str], *, is_output: bool = False) -> set[str]:
    """The values of variables whose names sound secret, and the passwords in URLs.

    A setting such as AUTH=disabled is a word that people use too, so it counts only for the output
    of a program.
    """
    values: set[str] = set()
    for name, value in environment.items():
        if _compiled(_SECRET_VARIABLE).search(name):
            values.update(line.strip() for line in value.splitlines())
        values.update(each.rpartition(":")[2] for each in _compiled(_IN_URL).findall(value))
    is_setting = _compiled(r"[/~.].*|[\d.:]*|\D{,19}|.{,7}|\w+://[^@]{,30}").fullmatch
    return values if is_output else {value for value in values if not is_setting(value)}


def mask_output(text: str, environment: Mapping[str, str]) -> str:
    """For what a program printed that ran in that environment."""
    text = Redactor(values=environment_secrets(environment, is_output=True)).text(text)
    return _compiled(_IN_URL).sub(MASK, text)


def mask_value(text: str, value: str, piece: int | None = None) -> str:
    """Masks nothing else. With `piece`, any run of it that long: a server may echo it cut short."""
    piece = min(piece or len(value), len(value))
    pieces = {value[at : at + piece] for at in range(len(value) - piece + 1)} - {""}
    return _with_masks(text, [span for each in pieces for span in _places(text, each)])


def _places(text: str, value: str) -> Iterator[Span]:
    at = text.find(value)
    while at >= 0:
        yield at, at + len(value)
        at = text.find(value, at + 1)


def _with_masks(text: str, spans: list[Span]) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _shapes_in(text: str) -> list[re.Pattern[str]]:
    """Those that are worth a search."""
    if not _is_suspect(text):
        return []
    long_words = " ".join([word for word in text.split() if len(word) >= len(_LONG_WORD)])
    shapes = [_KNOWN_TOKEN] if _compiled(_MAY_BE_TOKEN).search(f" {long_words}") else []
    lower = text.lower()
    if present := {cue for cue in _ALL_CUES if cue in lower}:
        if not _compiled(_NAME_WITH_VALUE).search(lower):
            present.difference_update(_NAME_CUES)
        shapes += [shape for shape, cues in _SHAPES.items() if not present.isdisjoint(cues)]
    return list(map(_compiled, shapes))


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


def _spans(patterns: Iterable[Any], text: str, **limits: float) -> Iterator[Span]:
    for pattern in patterns:
        groups = [n for name, n in pattern.groupindex.items() if name in ("secret", "quoted")]
        for found in pattern.finditer(text, **limits):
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


@cache
def _compile(pattern: str, number: int) -> list[Any]:
    """An error names a pattern by its number, as the pattern may be the secret itself."""
    import regex

    literal = re.sub(r"\\Q(.*?)(?:\\E|$)", lambda quoted: re.escape(quoted[1]), pattern)
    literal = re.sub(r"\\x\{(\w+)\}", lambda code: rf"\U{code[1]:0>8}", literal).replace("(?U)", "")
    try:
        # Both ways: `\b` must see a word end beside Chinese, and `(?i)` must know Cyrillic.
        compiled = [regex.compile(literal, flags) for flags in (regex.ASCII, regex.UNICODE)]
    except (regex.error, ValueError) as error:
        at = f" at character {place}" if (place := getattr(error, "pos", None)) else ""
        raise BadInput(f"pattern {number} is not a regular expression{at}. Mend it") from None
    if compiled[0].search(""):
        raise BadInput(f"pattern {number} matches an empty text. Make it demand a character")
    return compiled
