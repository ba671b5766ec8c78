"""Writes the turns that have no label yet as sheets, and takes a labeller's codes back in.

python -m training.sheets CLONES FOLDER           writes FOLDER/N.txt
python -m training.sheets CLONES FOLDER --merge   adds each FOLDER/N.codes to labels.tsv

A line of codes is a turn's number and its letters from labelling.md, such as `12 dq!`.
"""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from signalstream.redaction import Redactor
from training.transcripts import HERE, RealTurn, read_table, real_turns

REQUESTS = {"w": "words", "d": "deed", "c": "continues", "x": "complains", "n": "none"}
REPLIES = {"a": "answer", "p": "partial", "k": "ack", "q": "question", "f": "failed", "z": "silent"}
_SHEET_BYTES = 90_000
_CODES = re.compile(r"^(\d+) ([wdcxn])([apkqfz])(!?)\s*$", re.MULTILINE)


def _ends(text: str, start: int, end: int) -> str:
    text = re.sub(r"\s*\n\s*", " ⏎ ", Redactor().text(text.strip()))
    return text if len(text) <= start + end else f"{text[:start]} […] {text[-end:]}"


def _shown(number: int, turn: RealTurn) -> str:
    tools = Counter(str(action.get("tool")) for action in turn.actions or ())
    calls = ", ".join(f"{tool} x{count}" for tool, count in tools.most_common(6))
    state = "interrupted" if turn.was_interrupted else turn.ending or "no reply"
    reply = _ends(turn.reply or "", 230, 480)
    return f"#{number} U: {_ends(turn.request, 260, 110)}\n[{state}; {calls}] A: {reply}\n"


def _sheets(turns: Iterable[RealTurn]) -> Iterator[tuple[str, list[RealTurn]]]:
    """A conversation is never split, since what is owed depends on how it ends."""
    text, shown = "", []
    for _, conversation in groupby(turns, lambda turn: (turn.origin, turn.thread)):
        text += "\n=== conversation\n"
        for turn in conversation:
            shown.append(turn)
            text += _shown(len(shown), turn)
        if len(text.encode()) > _SHEET_BYTES:
            yield text, shown
            text, shown = "", []
    if shown:
        yield text, shown


def write_sheets(turns: Iterable[RealTurn], folder: Path) -> None:
    done = {(row["origin"], row["thread"]) for row in read_table("labels.tsv")}
    new = (t for t in turns if (t.origin, t.thread) not in done and not t.is_subagents)
    folder.mkdir(parents=True, exist_ok=True)
    for number, (text, shown) in enumerate(_sheets(new), 1):
        (folder / f"{number}.txt").write_text(text, encoding="utf-8")
        names = [[t.origin, t.blob, t.host, t.language, t.thread, t.message] for t in shown]
        (folder / f"{number}.json").write_text(json.dumps(names))


def merge_codes(folder: Path) -> None:
    done = {(row["origin"], row["thread"], row["message"]) for row in read_table("labels.tsv")}
    with (HERE / "labels.tsv").open("a", encoding="utf-8") as labels:
        for codes in sorted(folder.glob("*.codes")):
            names = json.loads(codes.with_suffix(".json").read_text())
            for number, request, reply, owed in _CODES.findall(codes.read_text()):
                name = names[int(number) - 1]
                if (name[0], *name[4:]) not in done:
                    cells = *name, REQUESTS[request], REPLIES[reply], "yes" * bool(owed)
                    print(*cells, sep="\t", file=labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--merge", action="store_true")
    options = parser.parse_args()
    if options.merge:
        merge_codes(options.folder)
    else:
        write_sheets(real_turns(options.clones, options.clones / "turns"), options.folder)


if __name__ == "__main__":
    main()
