"""Masks all that a client writes to the log, and says so."""

import os
import secrets
import sys
import warnings
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from reactor.home import Home
from reactor.protocol import Original, Subjects
from signalstream.entries import Entry
from signalstream.errors import MaskedWarning
from signalstream.link import Link
from signalstream.masked_values import MaskedValues
from signalstream.redaction import (
    CUT_TO_FIT,
    ENTRY_TEXTS,
    MASK,
    Redactor,
    environment_secrets,
)
from signalstream.signals import MARKER, MAX_ENTRY_BYTES, Signal
from signalstream.wire import write_entry

_ROOM_FOR_IDS = 128


def redactor_of(home: Home) -> Redactor:
    redactor = Redactor(values=environment_secrets(os.environ))
    instance = home.instance()
    for name in (home.policy_file, instance and instance.policy_file):
        if name and Path(name).exists():
            from reactor.policy.file import load_policy_file  # Slow to import.

            redactor |= load_policy_file(Path(name)).redactor
    return redactor


class Masking:
    def __init__(self, home: Home, link: Link, subjects: Subjects) -> None:
        self._home, self._link, self._subject = home, link, subjects.original
        self._values = MaskedValues(home.masked_values_file)
        self._originals: list[Original] = []
        self._is_quiet = False

    @cached_property
    def redactor(self) -> Redactor:
        return redactor_of(self._home)

    def add(self, redactor: Redactor) -> None:
        """For the patterns of a policy file other than the home's."""
        self.redactor |= redactor

    def signals(self, signals: Iterable[Signal], *, is_new_thread: bool = False) -> list[Signal]:
        if not is_new_thread:
            self._values.refresh()
        mask = self._signal
        masked = [mask(s) if s.text or s.reason or s.actions or s.unknown else s for s in signals]
        self._values.save()
        return masked

    def _signal(self, signal: Signal) -> Signal:
        redactor, found = self.redactor, set[str]()
        if self._values.knows(signal.thread):
            redactor = redactor.knowing(self._values.find(signal.thread, signal))
        masked = redactor.signal(signal, found)
        if masked is signal:
            return signal
        self._tell("a request, so its agent will not see it" if signal.kind == "received" else "")
        self._values.add(signal.thread, found, self.redactor)
        if signal.contract and masked.contract:
            for number, criterion in enumerate(masked.contract.criteria or (), 1):
                if criterion.endswith(CUT_TO_FIT):
                    said = f"Masks made criterion {number} too long, so its end was cut."
                    warnings.warn(f"{said} Send it with fewer secrets.", MaskedWarning, 1)
        if signal.kind == "answered" and masked.unknown:
            masked.unknown[MARKER] = ticket = secrets.token_hex(8)
            self._originals.append(Original(ticket, signal.text, signal.actions))
        _fit(masked, {name: getattr(signal, name) for name in ("text", "reason")})
        return masked

    def repeated(self, thread: str, text: str) -> set[str]:
        """The values in it that were masked earlier in the thread."""
        self._values.refresh()
        return self._values.find(thread, text)

    def remember(self, thread: str, values: Iterable[str]) -> None:
        self._values.add(thread, values, self.redactor)
        self._values.save()

    def entry(self, entry: Entry, thread: str | None = None) -> None:
        """In place. With a `thread`, only if a value was masked there that this may repeat."""
        redactor = self.redactor
        if thread is not None:
            self._values.refresh()
            if not self._values.knows(thread):
                return
            redactor = redactor.knowing(self._values.find(thread, entry))
        given = {name: getattr(entry, name, None) for name in ENTRY_TEXTS}
        if redactor.entry(entry):
            self._tell("")
            _fit(entry, given)

    async def hand_over(self) -> None:
        """Shows the reactors each answer as it was, before it is logged. They keep it in memory."""
        originals, self._originals = self._originals, []
        if originals and not self._is_quiet:
            # Without the right to send it, the verdict does without it.
            self._is_quiet = bool(self._link.on_denied(self._subject, lambda _: None))
        for body in map(msgspec.json.encode, originals):
            if len(body) <= self._link.max_payload:
                await self._link.publish(self._subject, body)

    def _tell(self, where: str) -> None:
        said = f"What looks like a secret was replaced by {MASK} in {where or 'the logged text'}."
        advice = " Put it in the agent's environment, or name a file that holds it." * bool(where)
        warnings.warn(said + advice, MaskedWarning, stacklevel=1)


def _fit(entry: Signal | Entry, given: dict[str, str | None]) -> None:
    """A mask can be longer than what it hides. Cuts, in place, what that took past a limit."""
    for name in sorted(given, key=lambda name: -len(given[name] or "")):
        if not (before := given[name]):
            continue
        text, longest = getattr(entry, name), _longest(type(entry), name)
        excess = len(text) - longest if len(before) <= longest else 0
        if (size := len(msgspec.json.encode(entry))) > MAX_ENTRY_BYTES:
            # What was too large as it was given is refused, as it would be without a secret.
            write_entry(replace(entry, **{k: v for k, v in given.items() if v}, **_unmarked(entry)))
            excess = max(excess, size - MAX_ENTRY_BYTES + _ROOM_FOR_IDS)
        if excess > 0:
            lost = excess + len(CUT_TO_FIT)
            setattr(entry, name, text[:-lost] + CUT_TO_FIT)
            said = f"Masks made the {name} too long, so its last {lost:,} characters"
            warnings.warn(f"{said} were cut. Send it with fewer secrets.", MaskedWarning, 1)


def _unmarked(entry: Signal | Entry) -> dict[str, object]:
    unknown = {k: v for k, v in (getattr(entry, "unknown", None) or {}).items() if k != MARKER}
    return {"unknown": unknown or None} if isinstance(entry, Signal) else {}


@cache
def _longest(kind: type, name: str) -> int:
    """The most characters that a field of that kind of entry may hold."""
    (field,) = (f.type for f in msgspec.structs.fields(kind) if f.name == name)
    found = msgspec.inspect.type_info(field)
    limits = (getattr(each, "max_length", None) for each in getattr(found, "types", [found]))
    return next(filter(None, limits), sys.maxsize)
