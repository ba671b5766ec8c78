"""The one masker: for the known shapes of credentials, the user's patterns and known values."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import filterfalse
from typing import Any

import msgspec
from msgspec.structs import replace

from signalstream.entries import Entry, Verdict
from signalstream.errors import BadInput
from signalstream.secret_names import Span, compiled, is_everyday, is_secret_field
from signalstream.secret_shapes import may_be_json, may_hold_secret, secret_spans, through_colours
from signalstream.signals import MARKER, MAX_CRITERION_LENGTH, Signal

MASK = "[redacted]"
SHORTEST_VALUE = 6
"""Masking "1" or "true" wherever it stands would only ruin the text."""

# It ends in a mask, so that the whole text, sent again, is a repeat and no conflict.
CUT_TO_FIT = f" [cut to fit] {MASK}"

_NEAR_A_CUT = 200
_QUOTED, _SEARCHED_FOR_A_QUOTE = 60, 10_000
_DOCUMENT = r"(?s)```[^\n`]*+\n(.*?)(?:```|\Z)"
_LITERAL = r'"(?:[^"\\]|\\.)*+"|-?\d[\d.eE+-]*+|true|false|null'
_MAX_PASSES = 8
_PATTERN_SECONDS = 2.0
_SECRET_VARIABLE = (
    r"(?i)KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|PRIVATE|WEBHOOK|AUTH(?!OR(?!IZ))"
    r"|(?:^|_)(?:PASS|PAT|DSN|JWT|CREDS|SEED)(?:_|$)|_PWD$"
)
_IN_URL = r"(?<=://)[^/\s@]+(?=@)"
# Keys, names and paths come again and again. An output is searched when kept, and for a report.
_SHORT = 1000
_may_short_text_hold_secret = lru_cache(maxsize=4096)(may_hold_secret)
ENTRY_TEXTS = ("text", "reason", "detail")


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
        """One that also masks these values wherever they stand, but for everyday words."""
        return self | Redactor(values=filterfalse(is_everyday, values)) if values else self

    def text(self, text: str, found: set[str] | None = None) -> str:
        is_suspect = may_hold_secret if len(text) > _SHORT else _may_short_text_hold_secret
        if not self._own and not is_suspect(text):
            for value in self._values:
                if value in text:
                    break
            else:
                return text
        redactor = self
        own: set[str] = set()
        try:
            for _ in range(_MAX_PASSES):
                masked = redactor._once(text, own)
                if masked == text:
                    return text
                if found is not None:
                    found |= own
                # The text may repeat a secret without its name.
                text, redactor = masked, self.knowing([each for each in own if each in masked])
        except TimeoutError:
            pass
        return MASK

    def value(self, value: Any, found: set[str] | None = None) -> Any:
        """Any JSON value, with its texts masked, and all that stands under a credential's name."""
        if isinstance(value, str):
            return self.text(value, found)
        if isinstance(value, dict):
            return self._fields(value, found)
        if isinstance(value, (list, tuple)):
            return [self.value(item, found) for item in value]
        return value

    def _fields(self, fields: dict[Any, Any], found: set[str] | None) -> dict[Any, Any]:
        masked = {}
        for key, item in fields.items():
            name = fields.get("name", fields.get("key")) if key == "value" else key
            if not isinstance(item, str):
                item = self.value(item, found)
            elif not is_secret_field(name, item):
                item = self.text(item, found)
            else:
                if found is not None:
                    found.add(item)
                item = MASK
            masked[self.text(key) if isinstance(key, str) else self.value(key)] = item
        return masked

    def in_calls(self, actions: Iterable[object] | None) -> set[str]:
        """The secrets that tools were given or have printed, which a reply may repeat."""
        found: set[str] = set()
        for action in (each for each in actions or () if isinstance(each, dict)):
            for text in (action.get("command"), action.get("output")):
                if isinstance(text, str):
                    self.text(text, found)
            if "secrets" in action:
                self.value(action["secrets"], found)
        return found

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
            criteria = [
                fitted(self.text(c, found), MAX_CRITERION_LENGTH) for c in contract.criteria
            ]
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
        if (actions := getattr(entry, "actions", None)) and (
            calls := self.value(actions, found)
        ) != actions:
            actions[:], is_masked = calls, True
        return is_masked

    def verdict(self, verdict: Verdict, found: set[str] | None = None) -> Verdict:
        detail = verdict.detail and self.text(verdict.detail, found)
        receipt = verdict.receipt and self.value(verdict.receipt, found)
        unchecked = verdict.unchecked and tuple(self.value(verdict.unchecked, found))
        if (detail, receipt, unchecked) == (verdict.detail, verdict.receipt, verdict.unchecked):
            return verdict
        return replace(verdict, detail=detail, receipt=receipt, unchecked=unchecked)

    def _once(self, text: str, found: set[str]) -> str:
        if not (documents := _json_documents(text)):
            return self._plain(text, found)
        pieces, done = [], 0
        for start, end in documents:
            pieces += [self._plain(text[done:start], found), self._json(text[start:end], found)]
            done = end
        return "".join([*pieces, self._plain(text[done:], found)])

    def _plain(self, text: str, found: set[str]) -> str:
        spans = through_colours(self._spans, text)
        if not spans:
            return text
        # A value that ends a sentence takes the full stop with it.
        for start, end in spans:
            found.add(text[start:end].rstrip(".,;:!?)"))
        return _with_masks(text, [*spans, *_places(text, MASK)] if MASK in text else spans)

    def _json(self, document: str, secrets: set[str]) -> str:
        """Masks literal by literal, so that the document stays valid and keeps its layout."""
        spans = sorted(self._own_spans(document), reverse=True)
        key, key_end, label = "", 0, ""

        def mask(found: re.Match[str]) -> str:
            nonlocal key, key_end, label
            literal, (start, end) = found[0], found.span()
            value = json.loads(literal) if literal[0] == '"' else None
            is_field = document[key_end:start].strip() == ":"
            is_named = is_field and is_secret_field(label if key == "value" else key, value)
            if is_field:
                label = value or "" if key in ("name", "key") else ""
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

        return compiled(_LITERAL).sub(mask, document)

    def _spans(self, text: str) -> list[Span]:
        spans = secret_spans(text)
        return [*spans, *self._own_spans(text)] if self._own or self._values else spans

    def _own_spans(self, text: str) -> Iterator[Span]:
        yield from _matches(self._own, text)
        for value in self._values:
            yield from _places(text, value)


def environment_secrets(environment: Mapping[str, str], *, is_output: bool = False) -> set[str]:
    """The values of variables whose names sound secret, and the passwords in URLs.

    A setting such as AUTH=disabled is a word that people use too, so it counts only for the output
    of a program.
    """
    values: set[str] = set()
    for name, value in environment.items():
        if compiled(_SECRET_VARIABLE).search(name):
            values.update(line.strip() for line in value.splitlines())
        values.update(each.rpartition(":")[2] for each in compiled(_IN_URL).findall(value))
    is_setting = compiled(r"[/~.].*|[\d.:]*|\D{,19}|.{,7}|\w+://[^@]{,30}").fullmatch
    return values if is_output else {value for value in values if not is_setting(value)}


def quoted(value: object) -> str:
    """Its start, for an error. It is masked first, since half a secret may not look like one."""
    return repr(Redactor().text(str(value)[:_SEARCHED_FOR_A_QUOTE])[:_QUOTED])


def mask_output(text: str, environment: Mapping[str, str]) -> str:
    """For what a program printed that ran in that environment."""
    return output_masker(environment)(text)


def output_masker(environment: Mapping[str, str]) -> Callable[[str], str]:
    redactor = Redactor(values=environment_secrets(environment, is_output=True))
    return lambda text: compiled(_IN_URL).sub(MASK, redactor.text(text))


def mask_value(text: str, value: str, piece: int | None = None) -> str:
    """Masks nothing else. With `piece`, any run of it that long: a server may echo it cut short."""
    piece = min(piece or len(value), len(value))
    pieces = {value[at : at + piece] for at in range(len(value) - piece + 1)} - {""}
    return _with_masks(text, [span for each in pieces for span in _places(text, each)])


def fitted(masked: str, limit: int) -> str:
    """A mask can be longer than what it hides, and take a text past its limit."""
    return masked if len(masked) <= limit else masked[: limit - len(CUT_TO_FIT)] + CUT_TO_FIT


def start_of(text: str, limit: int) -> str:
    """For a text that is masked later: see `ends_of`."""
    return text if len(text) <= limit else ends_of(text, limit, 0)[0]


def end_of(text: str, limit: int) -> str:
    return text if len(text) <= limit else ends_of(text, 0, limit)[1]


def ends_of(text: str, head: int, tail: int) -> tuple[str, str]:
    """At most so much of each end of a text that is masked later, as a cut could hide a secret.

    None is split, or parted from its name. The cuts fall between lines or words where they can, for
    the secrets that only the user's patterns or environment tell.
    """
    start = len(text) - tail
    reach, tail_reach = min(head // 4, _NEAR_A_CUT), min(tail // 4, _NEAR_A_CUT)
    head = next((at for c in "\n " if (at := text.rfind(c, head - reach, head + 1)) >= 0), head)
    breaks = (text.find(c, start - 1, start + tail_reach) for c in "\n ")
    start = next((at + 1 for at in breaks if at >= 0), start)
    spans = sorted(through_colours(secret_spans, text))
    for first, last in reversed(spans):
        head = first if first < head < last else head
    for first, last in spans:
        start = last if first - _NEAR_A_CUT < start < last else start
    lost = {text[first:last] for first, last in spans if head <= first < start}
    ends = text[:head], text[start:]
    for value in (
        value for value in lost if len(value) >= SHORTEST_VALUE and not is_everyday(value)
    ):
        mask = MASK if len(value) >= len(MASK) else "…"  # The ends must not grow.
        ends = ends[0].replace(value, mask), ends[1].replace(value, mask)
    return ends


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


def _matches(patterns: Iterable[Any], text: str) -> Iterator[Span]:
    for pattern in patterns:
        groups = [n for name, n in pattern.groupindex.items() if name == "secret"]
        for found in pattern.finditer(text, timeout=_PATTERN_SECONDS):
            for start, end in map(found.span, groups or [0]):
                if start < end:
                    yield start, end


def _json_documents(text: str) -> list[Span]:
    """The whole text if it is JSON, or else those of its fenced blocks that are."""
    if _is_json(text):
        return [(0, len(text))]
    if "```" not in text:
        return []
    return [block.span(1) for block in compiled(_DOCUMENT).finditer(text) if _is_json(block[1])]


def _is_json(text: str) -> bool:
    if not may_be_json(text):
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
        both = [regex.compile(literal, flags) for flags in (regex.ASCII, regex.UNICODE)]
    except (regex.error, ValueError) as error:
        at = f" at character {place}" if (place := getattr(error, "pos", None)) else ""
        raise BadInput(f"pattern {number} is not a regular expression{at}. Mend it") from None
    if both[0].search(""):
        raise BadInput(f"pattern {number} matches an empty text. Make it demand a character")
    return both
