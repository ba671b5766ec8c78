"""Scores the interaction kind on the model-labelled turns, and times it and the route.

python bench/interaction.py
"""

import timeit
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from omega.requests import interaction_kind
from omega.routing import choose_route
from signalstream.signals import Contract

SETS = Path(__file__).resolve().parent.parent / "tests" / "omega" / "requests"


class Turn(NamedTuple):
    language: str
    label: str
    """The first word of the kind."""
    text: str

    @property
    def is_read_rightly(self) -> bool:
        return interaction_kind(self.text).startswith(self.label)


def read_set() -> list[Turn]:
    lines = (SETS / "held_back.txt").read_text(encoding="utf-8").splitlines()
    return [Turn(*line.split(" ", 2)) for line in lines if not line.startswith("#")]


def main() -> None:
    turns = read_set()
    total = Counter(group for t in turns for group in ("all", t.language, t.label))
    right = Counter(g for t in turns if t.is_read_rightly for g in ("all", t.language, t.label))
    print(*(f"{group} {right[group]}/{total[group]}" for group in sorted(total)), sep="  ")
    text, contract = "Fix the parser and verify that the tests pass.", Contract(keys=["status"])
    for name, call in (
        ("route by the text", lambda: choose_route(text, None)),
        ("route by a contract", lambda: choose_route(text, contract)),
    ):
        print(f"{name}: {min(timeit.repeat(call, number=1000, repeat=5)) * 1000:.2f} µs")


if __name__ == "__main__":
    main()
