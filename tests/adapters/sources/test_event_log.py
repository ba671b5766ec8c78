import gzip
from datetime import UTC, datetime

import pytest

from adapters.sources.event_log import read_event_log
from adapters.sources.options import SourceOptions
from omega.forecast.cases import Case, CaseEvent
from signalstream.errors import BadInput

HEADER = "case_id,activity,timestamp,resource\n"
ROWS = [
    "a,New,2026-03-17T10:00:00,31\n",
    "a,Active,2026-03-17T10:00:00,Zoë\n",
    "b,New,2026-03-17T11:00:00,\n",
    "a,Resolved,2026-03-17T12:00:00,31\n",
    "a,Closed,2026-03-17T13:00:00,31\n",
]
CLEAN = HEADER + "".join(ROWS)
TEN = datetime(2026, 3, 17, 10, tzinfo=UTC).timestamp()
CASES = [
    Case(
        "a",
        [
            CaseEvent("New", TEN, "31"),
            CaseEvent("Active", TEN, "Zoë"),
            CaseEvent("Resolved", TEN + 7200, "31"),
        ],
    ),
    Case("b", [CaseEvent("New", TEN + 3600)], is_open=True),
]


def read(tmp_path, content, endings=(), **options):
    (tmp_path / "log.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_event_log(str(tmp_path / "log.csv"), SourceOptions(**options), 60, endings)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode()),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        "Tickets of March\n\n" + CLEAN.replace(",", ";").replace("\nb", "\n;;;\nb"),
        CLEAN.replace(HEADER, "Case ID,Activity,Complete Timestamp,Resource\n"),
        CLEAN.replace(HEADER, "case:concept:name,concept:name,time:timestamp,org:resource\n"),
        CLEAN.replace("\nb", f"\n{HEADER}b"),
        CLEAN.replace("31", "31.0").replace(",", ", "),
        CLEAN.replace("2026-03-17T11:00:00", "2026-03-17 12:00:00.000+01:00"),
        CLEAN.replace("2026-03-17T11:00:00", str(int(TEN + 3600))),
        HEADER + "".join(reversed(ROWS)),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(tmp_path, content):
    history = read(tmp_path, content)
    assert (sorted(history.cases, key=lambda case: case.id), history.now) == (CASES, TEN + 10_800)


def test_endings_can_be_named(tmp_path):
    assert len(read(tmp_path, CLEAN, ["closed"]).cases[0].events) == 4


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN + "c,New,03/04/2026 10:00,1\n", "line 7: .* give --date-order"),
        (CLEAN + "c,,2026-03-17,1\n", "line 7: `activity` is empty"),
        (CLEAN + "c,New,2026-03-17,Lee, Ann\n", "line 7: 5 cells under 4 columns"),
        (CLEAN.encode("cp1252"), "line 3: not UTF-8 text; name its encoding"),
        (gzip.compress(CLEAN.encode())[:-12], "half-written"),
        ('{"kind": "received"}\n', "needs a header row with `case_id`"),
        (b"PK\x03\x04", "workbook. Save it as CSV"),
        (CLEAN + "c,New,2026-03-17", "line 7: half-written"),
        (HEADER, "no events"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, content, said):
    with pytest.raises(BadInput, match=said):
        read(tmp_path, content)
