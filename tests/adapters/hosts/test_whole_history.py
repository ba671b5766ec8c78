from uuid import UUID, uuid4

import pytest

from adapters.hosts import whole_history
from adapters.hosts.history import HostHistory
from adapters.hosts.whole_history import WholeHistory
from omega.requests.model import read_kinds
from reactor.readback import cores
from tests.adapters.hosts.more_writers import Copilot, Gemini, Pi
from tests.adapters.hosts.writers import Claude, Codex


@pytest.fixture
def folder(tmp_path):
    """Conversations that stand alone, copies, forks of forks, and damage."""
    for number, host in enumerate([Claude, Codex, Claude, Claude]):
        chat = host(tmp_path, False, f"s{number}")
        for generation in range(3 if number < 3 else 1):
            chat = chat.fork(f"{chat.name}f") if generation else chat
            chat.ask(f"Fix parser {number} of generation {generation}")
            copy = chat.file.read_bytes()
            chat.reply("I fixed the off-by-one error in the parser.")
            (tmp_path / f"copy-{number}-{generation}.jsonl").write_bytes(copy + b"{broken\n")
        chat.write(type="novelty")
    return tmp_path


def told(history):
    batches = list(history.read())
    signals = [pair for b in batches for pair in zip(b.signals, b.lines, strict=True)]
    signals.sort(key=lambda pair: (pair[0].thread, pair[0].at))
    return signals, [line for batch in batches for line in batch.bad], history.unknown


@pytest.mark.parametrize("way", ["here", "forked", "started"])
def test_conversations_read_apart_give_what_they_give_together(folder, monkeypatch, way):
    if way != "here":
        monkeypatch.setattr(whole_history, "_WORTH_A_FORK", 1)
        monkeypatch.setattr(whole_history, "_WORTH_A_START", 1)
        monkeypatch.setattr(whole_history, "cores", lambda: 2)
        monkeypatch.setattr(cores, "can_fork", lambda: way == "forked")
    signals, bad, unknown = together = told(HostHistory([folder]))
    assert sum(signal.kind == "received" for signal, _ in signals) == len(bad) == 10
    assert unknown == {"novelty": 4}
    assert told(WholeHistory(HostHistory([folder]))) == together


def test_a_small_history_starts_no_process(folder, monkeypatch):
    monkeypatch.setattr("os.fork", None)
    monkeypatch.setattr("multiprocessing.util.spawnv_passfds", None)
    assert told(WholeHistory(HostHistory([folder]))) == told(HostHistory([folder]))


@pytest.mark.parametrize(("first_id", "readings"), [(str(UUID(int=1)), [2]), (None, [1, 1, 2])])
def test_a_fork_is_read_again_only_if_its_start_does_not_tell(
    tmp_path, monkeypatch, first_id, readings
):
    chat, sizes, read = Claude(tmp_path, False, "s"), [], whole_history.read_related
    chat.record("attachment", uuid=first_id)
    chat.ask("Fix the parser")
    chat.fork("fork").ask("Fix the lexer")
    monkeypatch.setattr(
        whole_history, "read_related", lambda each: sizes.extend(map(len, each)) or read(each)
    )
    assert told(WholeHistory(HostHistory([tmp_path]))) == told(HostHistory([tmp_path]))
    assert sizes == readings


@pytest.mark.parametrize(
    ("host", "is_new"),
    [(Claude, True), (Gemini, True), (Gemini, False), (Copilot, True), (Pi, True)],
)
@pytest.mark.parametrize("reading", [HostHistory, lambda paths: WholeHistory(HostHistory(paths))])
def test_the_prompts_of_several_files_go_to_the_model_together(
    tmp_path, monkeypatch, reading, host, is_new
):
    prompts = [f"Fix the parser that is called {uuid4()}, and test it" for _ in range(4)]
    for number in (0, 2):
        chat = host(tmp_path, is_new, f"s{number}")
        for prompt in prompts[number : number + 2]:
            chat.ask(prompt)
            chat.shell("make")
    batches, read = [], read_kinds._read
    monkeypatch.setattr(read_kinds, "_read", lambda texts: batches.append(texts) or read(texts))
    signals, _, _ = told(reading([tmp_path]))
    assert [signal.text for signal, _ in signals if signal.kind == "received"] == prompts
    assert list(map(set, batches)) == [set(prompts)]
