"""Options and values that several commands share."""

import getpass
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any

import webencodings
from msgspec.structs import asdict

from adapters.cli.arguments import (
    Arguments,
    CommonArguments,
    Heading,
    choice,
    option,
    positional,
    repeated,
    switch,
)
from adapters.sources.contract_file import load_contract
from reactor.policy.durations import parse_duration
from signalstream.errors import BadInput
from signalstream.signals import MAX_CRITERIA, MAX_CRITERION_LENGTH, MAX_NAME_LENGTH, Contract

SOURCE_HELP = "signals or a host's transcripts: a file, a folder, or - for stdin"


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def read(word: str) -> int:
        try:
            if least <= int(word) <= most:
                return int(word)
        except ValueError:
            pass
        raise ArgumentTypeError(f"{word!r} is not a whole number from {least} to {most}")

    return read


def unicode_text(word: str) -> str:
    try:
        word.encode()
    except UnicodeError:
        raise ArgumentTypeError("it is not valid UTF-8; check its encoding") from None
    return word


def short_name(word: str) -> str:
    if not 0 < len(word) <= MAX_NAME_LENGTH:
        raise ArgumentTypeError(f"a name has 1 to {MAX_NAME_LENGTH} characters")
    return unicode_text(word)


def criterion(words: str) -> str:
    if not words.strip() or len(words) > MAX_CRITERION_LENGTH:
        raise ArgumentTypeError(f"a criterion has 1 to {MAX_CRITERION_LENGTH:,} characters")
    return unicode_text(words)


def duration(word: str) -> timedelta:
    try:
        return parse_duration(word)
    except BadInput as error:
        raise ArgumentTypeError(str(error)) from None


def seconds(word: str) -> float:
    """A duration, in which a bare number counts seconds."""
    return duration(f"{word}s" if word[-1:].isdigit() else word).total_seconds()


def moment(word: str) -> datetime:
    try:
        given = datetime.fromisoformat(word)
        if given.tzinfo:
            return given.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise ArgumentTypeError(f"{word!r} is not a time with a zone, like 2026-03-17T10:30:00Z")


def deadline(word: str) -> datetime:
    """A time, or a duration from now."""
    with suppress(ArgumentTypeError, OverflowError):
        return datetime.now(UTC) + duration(word)
    try:
        return moment(word)
    except ArgumentTypeError as error:
        raise ArgumentTypeError(f"{error}, or a duration, like 8h") from None


def piped_text(most: int = -1) -> str:
    return decoded(sys.stdin.buffer.read(most))


def decoded(data: bytes) -> str:
    """UTF-8, unless a byte-order mark says otherwise, as one from PowerShell does."""
    text: str = webencodings.decode(data, webencodings.UTF8)[0]
    return text


def os_user() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None


def _zone(word: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        if word.startswith(("+", "-")):
            return datetime.fromisoformat(f"2026-01-01T00:00{word}").tzinfo or UTC
        return UTC if word.upper() in ("UTC", "Z") else ZoneInfo(word)
    except (ValueError, KeyError, OSError):
        raise ArgumentTypeError(
            f"{word!r} is not a time zone; write it like UTC, Europe/Madrid or +02:00"
        ) from None


def _encoding(word: str) -> str:
    try:
        "a".encode(word)
    except (LookupError, ValueError):
        raise ArgumentTypeError(f"{word!r} is not an encoding, like cp1252 or cp1251") from None
    return word


def id_argument() -> Any:
    return positional("ID", short_name, "an id, or its first characters")


def revision_option() -> Any:
    meaning = "refuse if it has changed since this revision, which `explain` shows"
    return option("N", whole_number(0, 2**53 - 1), meaning)


class WaitArguments(CommonArguments):
    wait: bool = switch("print the answer, or what blocked it")
    timeout: float | None = option("TIME", seconds, "wait at most this long, like 90s or 5m")


class SourceArguments(CommonArguments):
    _ = Heading("for what a file leaves ambiguous")
    input_format: str | None = choice(
        ("jsonl", "json", "csv"),
        "default: recognised by content",
        only=("emit", "export", "follow", "readback"),
    )
    timezone: tzinfo | None = option(
        "ZONE", _zone, "of times that name none: UTC, Europe/Madrid, +02:00"
    )
    date_order: str | None = choice(("dmy", "mdy"), "whether 03/04/2026 is in April or in March")
    encoding: str | None = option(
        "NAME", _encoding, "of text that is not UTF-8 and has no byte-order mark, such as cp1252"
    )


class ContractArguments(Arguments):
    _ = Heading("the contract (the first six can repeat)")
    keys: list[str] = repeated(
        "KEY", unicode_text, "the reply is JSON with a real value under this key", "--key"
    )
    paths: list[str] = repeated(
        "PATH", unicode_text, "this file in the workspace really changes", "--path"
    )
    protected: list[str] = repeated(
        "GLOB", unicode_text, "nothing that matches this changes", "--protect"
    )
    checks: list[str] = repeated(
        "NAME", unicode_text, "this command from the policy's [checks] passes", "--check"
    )
    calls: list[str] = repeated(
        "NAME", short_name, "the agent calls this tool, and the call succeeds"
    )
    criteria: list[str] = repeated(
        "TEXT", criterion, "this holds: by its `check: NAME`, or by the diff", "--criterion"
    )
    review: str | None = option(
        "AGENT", short_name, "this agent must approve the work", only=["ask"]
    )
    contract: Path | None = option("FILE", Path, "a JSON contract; the flags add to it")

    def given_contract(self) -> Contract | None:
        fields = asdict(load_contract(self.contract) if self.contract else Contract())
        for field in ("keys", "paths", "protected", "checks", "calls", "criteria"):
            fields[field] = list(dict.fromkeys([*fields[field], *getattr(self, field)]))
        fields["review"] = self.review or fields["review"]
        if len(fields["criteria"]) > MAX_CRITERIA:
            raise BadInput(f"A contract has at most {MAX_CRITERIA} criteria. Split the work.")
        return None if (contract := Contract(**fields)) == Contract() else contract
