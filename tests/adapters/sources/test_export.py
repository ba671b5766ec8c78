import asyncio
import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.sources.export import EXPORT_FORMATS, export_header, export_lines
from adapters.sources.options import SourceOptions
from adapters.sources.recognition import read_blocks
from tests.support.cli import cli, cli_json
from tests.support.signals import asked, replied, tangled_history
from tests.support.sources import HISTORY, as_csv, clean, read

SECRET = "ghp_" + "a1B2" * 9
TRICKS = ["=1+1", "'=1", "'", "-5", "@x", "\t=1", " a ", "1.0", "1E+12", "a,b", "[a", "a\r\nb"]
texts = st.sampled_from(TRICKS) | st.text("'=+ \t\r\n\",;a1.\0é\u202e", min_size=1, max_size=6)


@pytest.mark.slow
@pytest.mark.parametrize("layout", EXPORT_FORMATS)
@given(texts, texts)
def test_any_text_survives_and_no_cell_is_a_formula(layout, name, text):
    names = dict.fromkeys(("id", "source", "thread", "message", "from", "to"), name)
    odd = names | {"kind": "received", "text": text, "reason": text, "=x": text, "priority": -1}
    signals = clean([*HISTORY, odd, odd | {"text": ""}])
    body = export_header(layout) + export_lines(layout, signals)
    batches = list(read_blocks([body], "f", SourceOptions()))
    assert [signal for batch in batches for signal in batch.signals] == signals
    if layout == "csv":
        cells = {cell for row in csv.reader(io.StringIO(body.decode(), newline="")) for cell in row}
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells - {"-1"})


async def test_the_live_log_comes_back_as_the_same_obligations(client, tmp_path):
    timeless = [asked("late", f"Use {SECRET}", thread="x"), replied("late", "On it.", thread="x")]
    history = [*tangled_history(3, 60), *timeless]
    for signals in (history, history[:5], [history[0] | {"text": "a conflict"}]):
        await client.emit(signals)

    def check():
        target = tmp_path / "facts.jsonl"
        assert cli_json("export", target)["signals"] == len(history)
        assert SECRET not in target.read_text()
        assert all(signal.at or signal.implied_at for signal in read(target)[0])
        fields = ("id", "kind", "state", "reason", "opened_at", "acked_at")
        live, exported = (
            {tuple(found.get(field) for field in fields) for found in report["obligations"]}
            for report in (cli_json("readback"), cli_json("readback", target))
        )
        assert live == exported != set()

    await asyncio.to_thread(check)


@pytest.mark.slow
def test_sources_are_converted_and_never_written(tmp_path):
    source, target = tmp_path / "in.csv", tmp_path / "out.csv.gz"
    source.write_text(as_csv([*HISTORY, HISTORY[0]]))
    assert "never written" in cli("export", source, "--from", source, "--force", code=2).stderr
    assert "--force" in cli("export", source, code=2).stderr
    assert cli_json("export", target, "--from", source)["format"] == "csv"
    assert read(target) == (clean(), [])
    events = cli("export", "--from", target, "--format", "cloudevents").stdout.splitlines()
    assert json.loads(events[1])["type"] == "signalreactor.ack_received"
