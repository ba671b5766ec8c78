"""An obligation's diff for reading: masked, cut to size, and beside the checks that ran."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from adapters.present.blocks import Item, Labelled, Patch, Phrase, Section
from adapters.present.styles import Tone
from adapters.present.words import clip, counted, short
from omega.workspace.branches.branch import Kept
from omega.workspace.comparison import is_secret_file
from reactor.client.masking import redactor_of
from reactor.diffs import Attempted, latest_attempt
from reactor.explain import Explanation
from reactor.home import Home
from reactor.obligation import Obligation
from signalstream.errors import ReactorError
from signalstream.redaction import Redactor, mask_output

PAGE_LINES = 500
_MOST_BYTES, _LONGEST_LINE, _MOST_CHECKS = 200_000, 500, 50
_TONES: dict[str, Tone] = {"+": "good", "-": "bad", "@": "info"}
_FILE = re.compile(r"^(?=diff --git )", re.MULTILINE)
_NAME = re.compile(r'^(?:(?:---|\+\+\+) ("?)[ab]/|rename \w+ ("?))(.*?)"?\t?$', re.MULTILINE)
_ONLY_NAME = re.compile(r'diff --git ("?)()a/(.*?)"? "?b/\3"?$', re.MULTILINE)
_CHANGE = re.compile(r"^(new|deleted) file|^new (mode \d+)", re.MULTILINE)


class Checked(NamedTuple):
    name: str
    result: str
    tone: Tone


@dataclass(frozen=True)
class ShownDiff:
    summary: str
    checks: Sequence[Checked]
    files: Sequence[Patch]
    note: str
    """Why the diff is missing or cut short."""


@dataclass(frozen=True)
class Workplace:
    facts: Sequence[tuple[str, str]] = ()
    """The branch that holds the work, or why it has none."""
    changes: ShownDiff | None = None


def workplace_of(story: Explanation, home: Home, lines: int = PAGE_LINES) -> Workplace:
    """It blocks on the disk."""
    work, attempt = story.obligation, latest_attempt(story, home.path)
    if attempt is None or attempt.branch is None:
        why = attempt and attempt.receipt.get("in_place")
        return Workplace([("in place", f"It has no branch, because {why}.")] if why else [])
    facts = [("branch", branch_in_words(attempt.branch, work, is_live=attempt.is_live))]
    if not attempt.branch.commit:
        return Workplace(facts)
    try:
        patch = attempt.patch(_MOST_BYTES)
        files, is_cut = readable(patch, redactor_of(home), lines)
        note = f"The rest is in `reactor diff {short(work.id)}`." * is_cut
    except ReactorError as error:
        files, note = (), str(error)
    summary = f"attempt {attempt.number}: {size_in_words(attempt.branch)}"
    return Workplace(facts, ShownDiff(summary, list(checks_of(attempt)), files, note))


def changes_section(changes: ShownDiff) -> Section:
    checks = [Labelled("check", f"{each.name} {each.result}") for each in changes.checks]
    note = [Phrase(changes.note, "muted")] if changes.note else []
    head = Item((), checks or [Labelled("", "The verdict ran no check.")])
    return Section(f"Changes ({changes.summary})", [head, *changes.files, *note])


def branch_in_words(branch: Kept, work: Obligation, *, is_live: bool) -> str:
    name = f"{branch.name} in {branch.repository}"
    place = f"on {branch.lands_on}" if branch.lands_on else "in the workspace"
    if not branch.commit:
        return f"No change is kept on {branch.name}."
    if branch.stage == "landed":
        return f"It has landed {place}."
    if not is_live and work.state == "completed":
        return (
            f"It waited on {name}. It has since landed {place}, unless it ran on another machine."
        )
    if not is_live:
        return f"It was on {name}, which has been pruned, or is on another machine."
    return {
        "waiting": f"It has not landed {place}. It waits on {name}, because {branch.why}.",
        "landing": f"It is landing {place}, from {name}.",
        "held": f"It has passed the gates, and is held on {name}.",
    }.get(branch.stage, f"It is on {name}, and has not been accepted.")


def size_in_words(branch: Kept) -> str:
    files, added, removed = (branch.size.get(key, 0) for key in ("files", "added", "removed"))
    return f"{counted(files, 'file')}, +{added:,} -{removed:,}"


def checks_of(attempt: Attempted) -> Iterator[Checked]:
    ran: Any = attempt.receipt.get("checks")
    for result in ran[:_MOST_CHECKS] if isinstance(ran, list) else ():
        match result:
            case {"name": str(name), "timed_out": True}:
                yield Checked(name, "timed out", "bad")
            case {"name": str(name), "exit_code": None}:
                yield Checked(name, "did not start", "bad")
            case {"name": str(name), "exit_code": 0}:
                yield Checked(name, "passed", "good")
            case {"name": str(name), "exit_code": int(code)}:
                yield Checked(name, f"failed, with exit code {code}", "bad")


def tone_of(line: str) -> Tone | None:
    return _TONES.get(line[:1])


@lru_cache(maxsize=8)  # A page asks again every few seconds.
def readable(patch: bytes, redactor: Redactor, room: int) -> tuple[Sequence[Patch], bool]:
    """Its first lines, and whether there are more."""
    is_cut = len(patch) >= _MOST_BYTES
    # Half a secret might not be recognised, so half a line is left out.
    text, files = patch[: patch.rfind(b"\n") + 1].decode(errors="replace"), list[Patch]()

    def mask(text: str) -> str:
        return mask_output(redactor.text(text), os.environ)

    for part in filter(None, _FILE.split(text)):
        if room <= 0:
            return files, True
        head, gap, hunks = part.partition("\n@@")
        names, body = _names(head), (gap + hunks).strip("\n")
        if "\nGIT binary patch\n" in head:
            lines = [Phrase("A binary file.", "muted")]
        elif body and any(is_secret_file(name, body.encode()) for name in names):
            lines = [Phrase("It may hold secrets, so its lines are not shown.", "muted")]
        else:
            # Whole, for a secret of several lines; then each without its mark, as in the file.
            given = mask(body).split("\n") if body else []
            shown = (line[:1] + mask(line[1:].removesuffix("\r")) for line in given[:room])
            lines = [Phrase(clip(line, _LONGEST_LINE), tone=tone_of(line)) for line in shown]
            is_cut |= len(given) > room or any(len(line) > _LONGEST_LINE for line in given)
        change = _CHANGE.search(head)
        title = " → ".join(names) + (f" ({change[1] or change[2]})" if change else "")
        files.append(Patch(mask(title), lines))
        room -= len(lines) + 1
    return files, is_cut


def _names(head: str) -> list[str]:
    """Git quotes an unusual name as C would."""
    names = (
        codecs.escape_decode(name.encode())[0].decode(errors="replace") if one or other else name
        for one, other, name in _NAME.findall(head) or _ONLY_NAME.findall(head)
    )
    return list(dict.fromkeys(names))
