"""Judges a reply against the JSON part of a contract: `keys`, `values` and `schema`."""

import json
import math
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from omega.replies import leaves_work, read_reply
from omega.run import Run
from signalstream.entries import Error, Verdict
from signalstream.redaction import MASK, Redactor, start_of
from signalstream.signals import Contract

NO_JSON = "no_json"
"""The rule of a verdict on a reply that offers no JSON at all."""

_MET = Verdict("accepted", evidence="structure", rule="json_contract_met")
_ABSENT = object()
_MAX_SHOWN = 200
_SCHEMA_SECONDS = 2

_FENCE_LINE = re.compile(r"^[ \t]*+(?:`{3,}+|~{3,}+)[^`\n]*+$", re.MULTILINE)
_BLANK = re.compile(
    r"[\s._?…]*+|todo(?::.*)?|tbd|tbc|fixme|xxx+|n/a|null|undefined|placeholder|lorem ipsum.*"
    r"|<[\w\s|,.:'-]*+>|\{\{[^{}]*+\}\}|\[(?:insert|your|todo|placeholder|redacted)\b[^\]]*+\]"
    r"|(?:your|insert)[ _][\w ]{1,40}[ _]here|fill (?:me |this )?in|por (?:definir|completar)"
    r"|заполнить|заглушка",
    re.IGNORECASE | re.DOTALL,
)
# Real values elsewhere, but blanks when the whole object is copied from the request.
_TYPE_HINT = re.compile(r"str(?:ing)?|int(?:eger)?|number|bool(?:ean)?|\w++ ?(?:\|| or ) ?\w.*")
_TEMPLATE_WORDS = ("template", "format", "example", "plantilla", "ejemplo", "шаблон", "формат")
_STATUS_KEYS = ("status", "outcome", "result", "estado", "статус")
_DOUBTS = ("refusal", "unsure_refusal")
_SUCCESS_KEYS = ("ok", "success")
_FAILURE_KEYS = frozenset(_STATUS_KEYS + _SUCCESS_KEYS)
_FAILURES = frozenset(
    {"failed", "failure", "fail", "error", "errored", "refused", "aborted", "unsuccessful"}
    | {"fallido", "fallo", "falló", "ошибка", "сбой", "не удалось"}
)


class OverLimit(BaseException):
    """Not an Exception, so that the code under the limit cannot swallow it."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Only a signal can stop a regular expression, so this holds on a POSIX main thread alone."""
    if (
        not hasattr(signal, "setitimer")
        or threading.current_thread() is not threading.main_thread()
    ):
        yield
        return

    def stop(*_: object) -> None:
        raise OverLimit

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


class _Ambiguous(ValueError):
    """Text that Python would read, but that has no single meaning as JSON."""


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) != len(pairs):
        raise _Ambiguous("an object has the same key twice")
    return found


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise _Ambiguous(f"{text[:20]} is not a finite number")
    return number


_decoder = json.JSONDecoder(object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite)


def judge_structure(reply: str, contract: Contract, request: str | None = None) -> Verdict:
    """Accepts JSON that meets the contract. With `request`, a copied template is seen too."""
    source, prose = _fenced_block(reply.removeprefix("\ufeff").strip())
    try:
        found, end = _decoder.raw_decode(source)
        if end != len(source):
            raise json.JSONDecodeError("text follows the JSON", source, end)
    except _Ambiguous as fault:
        return _rejected("ambiguous_json", f"The JSON is ambiguous: {fault}.", contract)
    except RecursionError:
        return _rejected("malformed_json", "The JSON is nested too deeply.", contract)
    except ValueError as fault:
        if source.startswith(("{", "[")):
            return _rejected("malformed_json", f"The JSON does not parse: {fault}.", contract)
        problem = "The reply is not JSON, and has no single fenced block of JSON."
        return _rejected(NO_JSON, problem, contract)
    quoted = _quoted_template(source, prose, request, contract) if prose else None
    if quoted is None and isinstance(found, dict):
        quoted = _judge_object(found, contract) or _copied_hints(found, source, request, contract)
    elif quoted is None and (found is None or found == "" or contract.keys or contract.values):
        quoted = _rejected("not_an_object", f"The reply is {_shown(found)}.", contract)
    return quoted or (_MET if contract.schema is None else _judge_schema(found, contract.schema))


def is_all_json(reply: str) -> bool:
    """It starts as JSON, or is a fenced block of it alone. Either has no words to be read."""
    if reply.lstrip("\ufeff \t\n")[:1] in ("{", "["):
        return True
    source, prose = _fenced_block(reply.removeprefix("\ufeff").strip())
    return source.startswith(("{", "[")) and not prose


def is_json_offered(reply: str) -> bool:
    """It has one fenced block, and no word round it takes that back, as in "Sure!" or "Enjoy"."""
    source, prose = _fenced_block(reply := reply.removeprefix("\ufeff").strip())
    if source == reply or not prose:
        return source != reply
    is_doubtful = read_reply(None, Run(prose.replace(":", "."))).rule in _DOUBTS
    return not (is_doubtful or leaves_work(prose))


def _fenced_block(reply: str) -> tuple[str, str]:
    """The one fenced block and the prose round it; failing that, the whole reply."""
    if "```" not in reply and "~~~" not in reply:
        return reply, ""
    parts = _FENCE_LINE.split(reply, 3)
    if len(parts) != 3:
        parts = reply.split("```", 3)
        if len(parts) != 3 or reply.startswith(("{", "[")):
            return reply, ""
        parts[1] = parts[1].removeprefix("json")
    return parts[1].strip(), f"{parts[0]}\n{parts[2]}".strip()


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _quoted_template(
    source: str, prose: str, request: str | None, contract: Contract
) -> Verdict | None:
    """A block that is only shown, by a refusal, a promise or a copy of the request."""
    asked = _squeezed(request or "")
    copied = _squeezed(source) in asked
    if not copied and not any(word in prose.lower() for word in _TEMPLATE_WORDS):
        return None
    reading = read_reply(request, Run(prose.replace(":", ".")))  # the block did follow the colon
    if reading.kind == "declined":
        problem = "The reply refuses, and only quotes the template."
        return _rejected("refusal_quotes_template", problem, contract, "declined")
    if copied and (reading.kind == "echo" or _repeats(prose, asked)):
        return _rejected("repeats_request", "The reply repeats the request.", contract, "echo")
    if copied and reading.rule == "promise":
        problem = "The reply promises the work, and only quotes the template."
        return _rejected("promise_quotes_template", problem, contract, "ack_only")
    return None


def _repeats(prose: str, asked: str) -> bool:
    words = prose.split()
    return len(words) > 2 and all(word in asked for word in words[:50])


def _judge_object(found: dict[str, Any], contract: Contract) -> Verdict | None:
    if not found:
        return _rejected("empty_object", "The object is empty.", contract)
    if not _FAILURE_KEYS.isdisjoint(found) and (key := _failure_key(found, contract)):
        return _reported_failure(key, found)
    values = contract.values
    missing = [k for k in contract.keys if _is_blank(found.get(k)) and k not in values]
    if contract.schema is not None:
        missing += _required_blanks(found, contract.schema)
    if missing:
        if found.get("error") and "error" not in contract.keys:
            return _reported_failure("error", found)
        problem = f"No real value under {_shown(missing)}: null, blanks and placeholders are none."
        return _rejected("missing_keys", problem, contract)
    for key, expected in values.items():
        if not _same(found.get(key, _ABSENT), expected):
            # The expected value is withheld: telling it would let the next attempt copy it.
            actual = f"is {_shown(_masked(key, found[key]))}" if key in found else "is missing"
            problem = f"{_shown(key)} {actual}, which is not the expected value. Redo the work."
            return _rejected("wrong_value", problem, contract)
    return None


def judge_masked_structure(text: str, contract: Contract, request: str | None) -> Verdict:
    """A masked value is a real one. If the verdict hangs on what it was, there is none."""
    if MASK not in text:  # The secret was in a tool call.
        return judge_structure(text, contract, request)
    stand_ins = ("k", "Zq7 -_+/=." * 100)
    one, other = (judge_structure(text.replace(MASK, s), contract, request) for s in stand_ins)
    is_about_values = one.outcome == "rejected" and one.rule not in (NO_JSON, "missing_keys")
    if one == other and not (is_about_values and (contract.values or contract.schema)):
        return one
    detail = (
        "A value that the contract tests was masked as a secret, and the original is not at hand. "
        "Send the answer again while the reactor runs, or accept it by hand."
    )
    return Verdict("unverifiable", rule="masked_value", detail=detail)


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and bool(_BLANK.fullmatch(value.strip())))


def _property(schema: dict[str, Any] | None, key: str) -> dict[str, Any]:
    properties = (schema or {}).get("properties")
    rules = properties.get(key) if isinstance(properties, dict) else None
    return rules if isinstance(rules, dict) else {}


def _required_blanks(found: dict[str, Any], schema: dict[str, Any]) -> list[str]:
    """Required strings that hold nothing, unless the schema lists the values it takes."""
    required = schema.get("required")
    return [
        key
        for key in (required if isinstance(required, list) else ())
        if isinstance(key, str) and isinstance(found.get(key), str) and _is_blank(found[key])
        if not _property(schema, key).keys() & {"enum", "const"}
    ]


def _failure_key(found: dict[str, Any], contract: Contract) -> str | None:
    for key in _STATUS_KEYS:
        value = found.get(key)
        if isinstance(value, str) and value.strip().lower() in _FAILURES:
            rules = _property(contract.schema, key)
            expected = (contract.values.get(key), rules.get("const"))
            if value not in expected and rules.get("enum") != [value]:
                return key
    for key in _SUCCESS_KEYS:
        # Under a key that the contract asks for, false is a value like any other.
        if found.get(key) is False and key not in contract.keys and key not in contract.values:
            return None if _property(contract.schema, key) else key
    return None


def _reported_failure(key: str, found: dict[str, Any]) -> Verdict:
    detail = (
        f"The reply reports a failure: {_shown(key)} is {_shown(found[key])}. "
        "Remove the cause, then do the work again."
    )
    return Verdict("rejected", error="declined", rule="reported_failure", detail=detail)


def _copied_hints(
    found: dict[str, Any], source: str, request: str | None, contract: Contract
) -> Verdict | None:
    if not request or "{" not in request or _squeezed(source) not in _squeezed(request):
        return None
    for key, value in found.items():
        if isinstance(value, str) and key not in contract.values and _TYPE_HINT.fullmatch(value):
            return _rejected("copied_template", "The reply is the unfilled template.", contract)
    return None


def _same(actual: Any, expected: Any) -> bool:
    """Equality as JSON has it: 1 is 1.0, but never true."""
    pairs = [(actual, expected)]
    while pairs:
        left, right = pairs.pop()
        if isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
            pairs += [(left[key], right[key]) for key in left]
        elif isinstance(left, list) and isinstance(right, list | tuple) and len(left) == len(right):
            pairs += zip(left, right, strict=True)
        elif isinstance(left, dict | list) or (type(left) is bool, left) != (
            type(right) is bool,
            right,
        ):
            return False
    return True


@lru_cache(maxsize=128)
def _validator(schema_json: str) -> Any:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    schema = json.loads(schema_json)
    dialect = validators.validator_for(schema, default=Draft202012Validator)
    dialect.check_schema(schema)
    # A registry that cannot retrieve: the default one would fetch a remote `$ref`.
    return dialect(schema, registry=Registry())


def _judge_schema(found: Any, schema: dict[str, Any]) -> Verdict:
    import jsonschema  # noqa: F401  Loaded here, since the limit must not cut an import short.

    try:
        with cpu_limit(_SCHEMA_SECONDS):
            fault = next(_validator(json.dumps(schema)).iter_errors(found), None)
    except OverLimit:
        detail = f"The contract's schema took over {_SCHEMA_SECONDS} s on this reply. Simplify it."
        return Verdict("unverifiable", rule="slow_schema", detail=detail)
    except Exception as broken:  # A user's schema can fail inside the library in any way.
        cause = _shown(str(broken).partition("\n")[0])
        detail = f"The contract's schema cannot be applied: {cause}. Mend it, then ask again."
        return Verdict("unverifiable", rule="broken_schema", detail=detail)
    if fault is None:
        return _MET
    masked = _masked(fault.absolute_path[-1] if fault.absolute_path else "", fault.instance)
    problem = fault.message.replace(repr(fault.instance), repr(masked))
    detail = f"At {_shown(fault.json_path)}: {_shown(problem)}. Make the JSON fit the schema."
    error: Error = "invalid_structured_result"
    return Verdict("rejected", error=error, rule="schema_mismatch", detail=detail)


def _masked(key: str | int, value: object) -> object:
    """Quoted apart from its key, or cut short, a secret would no longer be known for one."""
    try:
        return next(iter(Redactor().value({key: value}).values()))
    except RecursionError:
        return MASK


def _shown(value: object) -> str:
    """A user's value, short and free of control characters and lone surrogates."""
    if isinstance(value, list) and not all(isinstance(item, str) for item in value):
        return "an array"
    if isinstance(value, dict):
        return "an object"
    text = json.dumps(value, ensure_ascii=False)
    text = text if len(text) <= _MAX_SHOWN else start_of(text, _MAX_SHOWN) + "…"
    return "".join(char if char.isprintable() else "?" for char in text)


def _rejected(
    rule: str, problem: str, contract: Contract, error: Error = "invalid_structured_result"
) -> Verdict:
    keys = list(dict.fromkeys([*contract.keys, *contract.values]))
    wanted = f"one JSON object with the keys {_shown(keys)}" if keys else "JSON to fit the schema"
    detail = f"{problem} Send {wanted}, as the whole reply or in one fenced block."
    return Verdict("rejected", error=error, rule=rule, detail=detail)
