import base64
import json
import threading
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.sources.options import SourceOptions
from adapters.sources.recognition import AnyReader, read_blocks
from adapters.sources.spelling import read_time
from signalstream.errors import BadInput
from tests.support.sources import FORMATS, HISTORY, as_array, clean, read

GOOD = '{"kind": "stale", "thread": "t"}'


@pytest.fixture
def reading(tmp_path):
    def of(content):
        (tmp_path / "f").write_bytes(content.encode() if isinstance(content, str) else content)
        return read(tmp_path / "f")

    return of


@pytest.mark.parametrize(
    ("text", "count", "lines"),
    [
        (f"not json\n{GOOD}\n", 1, [1]),
        (f'{{"kind": \n{GOOD}\n[1]\n{GOOD}\n', 2, [1, 3]),
        (f'd": "t"}}\n\n{GOOD}\n', 1, [1]),
        (f"{GOOD}\n\ufeff{GOOD},\n\0\0{GOOD}\n# note\n", 3, []),
        (f"Title\n[\n{GOOD},\n7,\n{{oops}},\n{GOOD},\n]\n", 2, [4, 5]),
        (f'[\n{{"kind": "stale\n}},\n{GOOD}]', 1, [2]),
        ('kind,thread\nstale,"a\nb"\n,,\nstale,t,extra\nKIND,Thread\nstale,t\n', 2, [5]),
        ('kind,thread,text\nstale,t,"open\nstale,t,"shut"\n', 1, [2]),
        ("kind,thread,text\nstale,t\nstale,t", 1, [3]),
        ("kind,thread\nstale,1.77374E+12\n", 0, [2]),
        ('{"updated": 5, "signals": []}', 0, []),
        (
            '[{"number": 1, "title": "Fix it", "labels": []},\n{"number": 2, "title": "b"}]',
            0,
            [1, 2],
        ),
        ('{"issues": [{"number": 1, "title": "Fix it"}], "errors": []}', 0, [1]),
        (f'{{"kind": "List", "items": [{GOOD}, {{}}]}}', 1, [1]),
        (f'{{"latest": {GOOD}}}', 1, []),
        ("", 0, []),
    ],
)
def test_each_bad_line_is_placed(reading, text, count, lines):
    signals, bad = reading(text)
    assert (len(signals), [line.line for line in bad]) == (count, lines)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("type,chat\nstale,t\n", "header row with `kind` and `thread`"),
        (b"PK\x03\x04....", "workbook"),
        (b"\x1f\x8b" + b"damaged" * 9, "damaged gzip"),
    ],
)
def test_a_file_of_another_kind_gets_one_message(reading, content, cause):
    with pytest.raises(BadInput, match=cause):
        reading(content)


def test_unknown_fields_are_kept_and_an_exact_name_wins(reading):
    row = {"kind": "stale", "thread": "t", "text": "a", "Text": "b", "Trace-Id": 5}
    assert reading(json.dumps(row)) == (clean([row]), [])


def test_csv_knows_common_headers_and_lists_of_recipients(reading):
    (signal,), _ = reading('Kind, Thread, Timestamp, Recipient\nreceived, t, 1773743400, "a; b"\n')
    assert (signal.at.isoformat(), signal.to) == ("2026-03-17T10:30:00+00:00", ["a", "b"])


@pytest.mark.parametrize(
    "data",
    [
        {"data": {"text": "Hi"}},
        {"data": '{"text": "Hi"}'},
        {"data": "Hi", "datacontenttype": "text/plain"},
        {"data_base64": base64.b64encode(b'{"text": "Hi"}').decode()},
    ],
)
def test_an_events_attributes_map_to_fields(reading, data):
    same = {"id": "1", "source": "/ci", "to": "lead", "traceparent": "00"}
    event = same | {"specversion": "1.0", "type": "io.x.ack.received.v1", "subject": "t"}
    fields = same | {"kind": "ack_received", "thread": "t", "text": "Hi"}
    assert reading(json.dumps(event | data)) == (clean([fields]), [])


@pytest.mark.parametrize(
    "value",
    [
        1773743400.25,
        "1773743400250",
        1773743400250000000,
        "20260317T103000.25Z",
        "2026/03/17 11:30:00,25",
        "17.03.2026 11:30:00.250",
        "March 17, 2026 5:30:00.25 AM GMT-5",
    ],
)
def test_times(value):
    options = SourceOptions(timezone=ZoneInfo("Europe/Madrid"))
    assert read_time("at", value, options).isoformat() == "2026-03-17T10:30:00.250000+00:00"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (202603171030, "not epoch"),
        ("46098.4375", "not epoch"),
        ("2026-10-25 02:30", "change of the clocks"),
        ("2026-03-29 02:30", "change of the clocks"),
        ("17/03/26 10:30", "--date-order"),
        ("31/02/2026", "not a real time"),
        ("13/13/2026", "not a real time"),
        ("2026-03-17 10:30 CST", "not a time"),
    ],
)
def test_times_that_would_be_guesses(value, cause):
    with pytest.raises(BadInput, match=cause):
        read_time("at", value, SourceOptions(timezone=ZoneInfo("Europe/Madrid")))


def test_a_snapshot_caught_half_written_is_read_again(tmp_path):
    path, text = tmp_path / "latest.json", as_array({"signals": HISTORY})
    path.write_text(text[:200])
    producer = threading.Timer(0.1, path.write_text, [text])
    producer.start()
    assert read(path) == (clean(), [])
    producer.join()


@given(st.sampled_from(list(FORMATS.values())), st.integers(0, 500), st.binary(max_size=4))
def test_damage_gives_the_same_outcome_however_the_bytes_arrive(write, at, noise):
    def outcome(blocks):
        try:
            batches = list(read_blocks(blocks, "f", SourceOptions()))
        except BadInput as error:
            return str(error)
        return [signal for batch in batches for signal in batch.signals]

    whole = write(HISTORY).encode()
    data = whole[:at] + noise + whole[at + 3 :]
    assert outcome([data]) == outcome(data[n : n + 37] for n in range(0, len(data), 37))


@pytest.mark.slow
@pytest.mark.parametrize("filler", ["x", 'a \\"b\\" \\\\', "\\\\\\n"])
@pytest.mark.parametrize("form", ["{}\n{}\n", "[{},\n{}]", '{{"signals": [{},\n{}]}}'])
def test_a_vast_text_is_refused_without_being_kept(form, filler):
    vast = f'{{"kind": "stale", "thread": "t", "text": "{filler * (12_000_000 // len(filler))}"}}'
    assert_refused_in_little_room(form.format(vast, GOOD).encode(), 1)


@pytest.mark.slow
def test_a_vast_cell_is_one_fault():
    cell = 'some words, and ""more""\n' * 500_000
    assert_refused_in_little_room(f'kind,thread,text\nstale,t,"{cell}"\nstale,t,x\n'.encode(), 2)


def assert_refused_in_little_room(data, line):
    reader, batches, most = AnyReader("f", SourceOptions()), [], 0
    for start in range(0, len(data), 262_143):
        batches.append(reader.feed(data[start : start + 262_143]))
        most = max(most, len(reader._reader._rest) if reader._reader else 0)
    batches.append(reader.finish())
    [bad] = [bad for batch in batches for bad in batch.bad]
    assert bad.line == line and "too large: over" in bad.reason
    assert sum(len(batch.signals) for batch in batches) == 1
    assert most < 5_000_000
