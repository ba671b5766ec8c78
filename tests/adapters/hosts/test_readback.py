import os
import stat
from datetime import UTC, datetime, timedelta

import pytest

from adapters.hosts import readback, readback_cache, whole_history
from adapters.hosts.history import HostHistory
from adapters.hosts.readback import ReadbackTerms, read_back_history
from adapters.hosts.state import state_file
from reactor.corrections import Correction
from reactor.erasure.copies import Copies
from reactor.erasure.order import Order
from reactor.policy.file import load_policy_file
from reactor.policy.terms import Policy
from reactor.readback import cores
from reactor.readback.digest import digest
from reactor.readback.from_files import read_back_files
from signalstream.redaction import Redactor
from tests.adapters.hosts.writers import Claude, Codex

BEGAN = datetime(2025, 5, 4, 8, tzinfo=UTC)
LATER = BEGAN + timedelta(days=30)
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


class History:
    def __init__(self, folder, monkeypatch):
        folder.mkdir()
        self.folder, self.read, self.cache = folder, [], state_file("readbacks").parent
        self.done, self.owed = Claude(folder, True, "done"), Codex(folder, True, "owed")
        self.owed.file.unlink()
        self.owed.now += timedelta(minutes=1)
        self.owed.begin()
        self.done.ask(f'Fix the "parser" in a.py, with the key {TOKEN}')
        self.done.edit("a.py")
        self.done.reply(f"I fixed the off-by-one error in a.py, using {TOKEN}.")
        self.owed.ask("Fix the lexer of project Bluebird")
        self.owed.reply(f"On it, I'll start with {TOKEN} now.")
        read = readback.read_related

        def noted(groups):
            self.read += [path.stem for files in groups for _, path in files]
            return read(groups)

        monkeypatch.setattr(readback, "read_related", noted)

    def report(self, as_of=LATER, policy=None, patterns=(), corrections=()):
        """It is checked against one fold of all the signals, which has no cache."""
        self.read.clear()
        policy, redactor = policy or Policy(), Redactor(patterns)
        terms = ReadbackTerms([policy], patterns)
        [found] = read_back_history(HostHistory([self.folder]), terms, as_of, corrections).readbacks
        batches = HostHistory([self.folder]).read()
        plain = read_back_files(batches, as_of=as_of, policy=policy, corrections=corrections)
        report = digest(found, redactor=redactor)
        assert report == digest(plain, redactor=redactor)
        return report

    def kept(self):
        return "".join(file.read_text() for file in self.cache.iterdir())


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    return History(tmp_path / "chats", monkeypatch)


@pytest.fixture
def history(fresh, monkeypatch):
    """It has been read once, and its files count as old."""
    monkeypatch.setattr(readback_cache, "is_settled", lambda status: True)
    monkeypatch.setattr(readback_cache, "is_fresh", lambda stamp: False)
    # Other tests, and the developer, may write in the source tree meanwhile.
    monkeypatch.setattr(readback_cache, "_PACKAGES", ("signalstream/server",))
    fresh.report()
    assert sorted(fresh.read) == ["done", "owed"]
    return fresh


def test_only_a_new_or_grown_conversation_is_read_again(history):
    history.report(LATER + timedelta(days=1))
    assert history.read == []
    (new := Claude(history.folder, True, "new")).now += timedelta(hours=1)
    new.ask("Fix the build")
    history.owed.ask("What is the capital of France?")
    assert len(history.report().obligations) > 3
    assert sorted(history.read) == ["new", "owed"]


def test_a_rewrite_of_the_same_size_and_time_is_seen(history):
    file = history.done.file
    before, text = file.stat(), file.read_text().replace("parser", "lexers")
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_text(text)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "lexers" in history.report().obligations[0].text


def test_a_file_that_could_change_unseen_is_not_kept(fresh):
    fresh.report()
    assert not fresh.cache.exists()


def test_a_new_fork_is_read_with_its_parent_and_a_deleted_one_is_gone(history):
    count, fork = len(history.report().obligations), history.done.fork("fork")
    fork.ask("What is the capital of France?")
    fork.reply("The capital of France is Paris.")
    assert len(history.report().obligations) == count + 1
    fork.file.unlink()
    assert len(history.report().obligations) == count


def test_each_time_has_its_own_result(history):
    seconds = (0, 2, 5, 63, 70, 400, 4000, 10**5, 70)
    reports = [history.report(BEGAN + timedelta(seconds=each)) for each in seconds]
    assert len({str(report.summary) for report in reports}) > 3


def test_another_policy_or_program_reads_all_again(history, tmp_path, monkeypatch):
    (file := tmp_path / "other.toml").write_text('[policy]\nack_grace = "90d"')
    history.report(policy=load_policy_file(file).policy)
    assert len(history.read) == 2
    (code := tmp_path / "code").mkdir()
    monkeypatch.setattr(readback_cache, "_PACKAGES", (code,))
    for text in ("a = 1", "a = 12"):
        (code / "judge.py").write_text(text)
        history.report()
        assert len(history.read) == 2


@pytest.mark.parametrize("reason", ["not needed", f"it has {TOKEN}"])
def test_a_correction_counts_for_as_long_as_it_is_there(history, reason):
    [work] = [finding.obligation for finding in history.report().findings]
    about = {"obligation": work.id, "source": work.source, "thread": work.thread}
    correction = Correction(at=LATER - timedelta(1), action="suppress", reason=reason, **about)
    assert not history.report(corrections=[correction]).findings
    assert history.read == ["owed"]
    assert TOKEN not in history.kept()
    assert history.report().findings


def test_what_is_kept_is_masked_and_private(history):
    assert "Bluebird" in history.kept()
    history.report(patterns=("Bluebird",))
    assert "off-by-one" in history.kept()
    assert TOKEN not in history.kept()
    assert "Bluebird" not in history.kept()
    modes = {stat.S_IMODE(p.stat().st_mode) for p in (history.cache, *history.cache.iterdir())}
    assert modes == {0o700, 0o600}


def test_a_damaged_or_unwritable_cache_costs_only_time(history):
    for file in history.cache.iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    history.report()
    assert len(history.read) == 2
    history.cache.rename(history.cache.with_name("moved"))
    history.cache.touch()
    assert history.report().findings


def test_the_oldest_results_go_first(history, monkeypatch):
    older, newer = history.cache.iterdir()
    os.utime(older, (when := newer.stat().st_mtime - 60, when))
    monkeypatch.setattr(readback_cache, "MOST_BYTES", 4096)
    history.report()
    assert list(history.cache.iterdir()) == [newer]
    os.utime(newer, (0, 0))
    history.report()
    assert list(history.cache.iterdir()) == [older]


@pytest.mark.parametrize("way", ["pattern", "thread", "id"])
def test_forget_deletes_the_result_that_holds_the_text(history, home, way):
    ids = (history.report().obligations[0].id,) if way == "id" else ()
    given = {"pattern": {"pattern": 'the "parser"'}, "thread": {"thread": "done"}}
    Copies(home, Order(reason="r", **given.get(way, {"ids": ids})), ids).erase(for_real=True)
    assert "parser" not in history.kept()
    assert "lexer" in history.kept()


@pytest.mark.parametrize("way", ["forked", pytest.param("started", marks=pytest.mark.slow)])
def test_workers_judge_as_this_process_does(fresh, monkeypatch, way):
    monkeypatch.setattr(whole_history, "_WORTH_A_FORK", 1)
    monkeypatch.setattr(whole_history, "_WORTH_A_START", 1)
    monkeypatch.setattr(whole_history, "cores", lambda: 2)
    monkeypatch.setattr(cores, "can_fork", lambda: way == "forked")
    assert fresh.report().findings
    assert fresh.read == []


@pytest.mark.parametrize("calls", [0, 1, 400])
def test_a_claim_may_rest_on_an_earlier_turn_of_any_length(fresh, calls):
    chat = fresh.done
    chat.ask("Commit the parser")
    for number in range(calls):
        chat.shell(f"git commit -m 'Mend case {number} of the parser'", output="1 file changed")
    chat.reply("The parser handles all the cases now.")
    chat.ask("Is the parser's fix in git?")
    chat.reply("Yes, I committed it.")
    [verdict] = [o.verdict for o in fresh.report().obligations if o.verdict and "git?" in o.text]
    assert bool(verdict.unchecked or verdict.error) == (calls == 0)


@pytest.mark.parametrize("chunk", [1, 500])
def test_a_complaint_reopens_work_however_many_signals_ago_it_ended(fresh, monkeypatch, chunk):
    monkeypatch.setattr("reactor.readback.from_files._CHUNK", chunk)
    fresh.done.ask("That didn't work, the parser is still broken.")
    assert [o.kind for o in fresh.report().obligations if o.is_complaint] == ["reopened"]
