"""The model-written examples in `written/`, whose README gives their form."""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from training.transcripts import HERE

FOLDER = HERE / "written"
_CHOICE = re.compile(r"\{([^{}]*)\}")


class Labelled(NamedTuple):
    text: str
    label: str
    language: str
    line: str
    """As it was written. Its spellings must stay in one fold."""


class Chat(NamedTuple):
    request: str
    kind: str
    reply: str
    mark: str


def _lines(folder: str) -> Iterator[tuple[str, str]]:
    """Each with its file's name."""
    for file in sorted(Path(FOLDER, folder).glob("*.txt")):
        for line in file.read_text(encoding="utf-8").splitlines():
            if line.strip() and not line.startswith("# "):
                yield line, file.stem


def spellings(line: str, chance: random.Random, times: int = 4) -> list[str]:
    """Of a line in which `{a|b}` is either: enough that each choice is seen a few times."""
    most = max((choice.count("|") + 1 for choice in _CHOICE.findall(line)), default=1)
    drawn = (
        _CHOICE.sub(lambda c: chance.choice(c[1].split("|")), line) for _ in range(times * most)
    )
    return sorted(set(drawn))


def labelled(folder: str, labels: tuple[str, ...]) -> Iterator[Labelled]:
    headings, label = {f"[{name}]" for name in labels}, ""
    for line, file in _lines(folder):
        language, is_plain = file[:2], file.endswith("-plain")
        if line in headings:
            label = line[1:-1]
        else:
            texts = spellings(line, random.Random(line)) if is_plain else [line]
            yield from (Labelled(t.replace("\\n", "\n"), label, language, line) for t in texts)


def chats() -> Iterator[Chat]:
    request = kind = ""
    for line, _ in _lines("chats"):
        mark, text = line[0], line[2:].replace("\\n", "\n")
        if mark == ">":
            kind, _, request = text.partition(": ")
        else:
            yield Chat(request, kind, text, mark)
