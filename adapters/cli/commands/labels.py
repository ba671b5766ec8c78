"""`reactor labels`."""

import csv
import sys
from collections.abc import Iterable

from adapters.cli.arguments import CommonArguments
from adapters.present.data import cell
from adapters.terminal.output import print_json
from reactor.corrections import Correction, read_corrections
from reactor.home import Home

COLUMNS = ("origin", "blob", "host", "language", "thread", "message", "request", "reply", "owed")
_MEANINGS = {
    "accept": {"reply": "answer", "owed": ""},
    "suppress": {"owed": ""},
    "reopen": {"reply": "", "owed": "yes"},
}


class _Arguments(CommonArguments):
    epilog = "One row for each turn, separated by tabs. No text of a conversation is in it."


def run(arguments: _Arguments) -> int:
    rows = labels(read_corrections(Home().corrections_file))
    if arguments.json:
        print_json(rows)
    else:
        writer = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
        writer.writerows([COLUMNS, *(map(cell, row.values()) for row in rows)])
    return 0


def labels(corrections: Iterable[Correction]) -> list[dict[str, str]]:
    """A later correction of a turn overrules an earlier one. What none tells is left empty."""
    rows: dict[tuple[str, str, str], dict[str, str]] = {}
    for each in corrections:
        turn = each.source, each.thread, each.message or ""
        row = rows.setdefault(turn, dict.fromkeys(COLUMNS, ""))
        row.update(zip(("host", "thread", "message"), turn, strict=True), **_MEANINGS[each.action])
    return list(rows.values())
