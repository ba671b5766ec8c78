import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from omega.judge import judge_run
from omega.run import Earlier, Run
from reactor import Contract
from reactor.service import judge, judge_workers
from reactor.service.judge_workers import JudgeWorkers
from tests.support.cli import until
from tests.support.signals import asked, replied

pytestmark = pytest.mark.slow

EDIT = {"tool": "edit", "ok": False, "path": "a.py"}
CASES = [
    ("Which port?", Run("8443"), None, None),
    ("Which port?", Run("On it!"), None, None),
    ("Fix a.py", Run("I fixed a.py.", "finished", [EDIT]), None, Earlier(("Read a.py",))),
    ("Report", Run('{"status": 1}'), Contract(keys=["status", "summary"]), None),
]


async def test_a_worker_gives_the_judges_own_verdicts():
    with closing(JudgeWorkers(1)) as workers:
        verdicts = await workers.offer(CASES)
    assert verdicts == [judge_run(*case) for case in CASES]
    assert len({verdict.error for verdict in verdicts}) == len(CASES)


async def test_no_more_is_taken_than_the_workers_can_soon_do():
    long = [("Explain", Run("word " * 200_000), None, None)]
    with closing(JudgeWorkers(1)) as workers, closing(JudgeWorkers(0)) as none:
        first = workers.offer(long)
        assert (workers.offer(CASES), none.offer(CASES)) == (None, None)
        assert await first and await workers.offer(CASES)


async def test_idle_workers_end_and_new_ones_start(monkeypatch):
    monkeypatch.setattr(judge_workers, "_IDLE_SECONDS", 0)
    with closing(JudgeWorkers(1)) as workers:
        pending, (process,) = workers.offer(CASES), workers._started
        workers.end_if_idle()
        assert await pending
        workers.end_if_idle()
        assert process.returncode is not None
        assert await workers.offer(CASES)


def test_a_worker_does_not_outlive_a_reactor_that_is_killed():
    script = "import os, reactor.service.judge_workers as w\nprint(w._start().pid, flush=True)\n"
    killed = subprocess.run(
        [sys.executable, "-c", f"{script}os.kill(os.getpid(), 9)"], capture_output=True, check=False
    )

    def has_ended():
        state = subprocess.run(["ps", "-o", "stat=", str(int(killed.stdout))], capture_output=True)
        return state.stdout.strip()[:1] in (b"", b"Z")

    until(has_ended)


@pytest.fixture
def started(monkeypatch):
    processes, start = [], judge_workers._start
    monkeypatch.setattr(judge, "spare_cores", lambda: 1)
    monkeypatch.setattr(judge, "_WORTH_A_WORKER", 1)
    monkeypatch.setattr(judge_workers, "_start", lambda: processes.append(start()) or processes[-1])
    return processes


async def test_answers_are_judged_even_when_the_worker_has_died(started, client):
    async def import_some(name):
        texts = {f"{name}{n}": "On it!" if n % 3 else "8443" for n in range(90)}
        await client.emit([s for m, t in texts.items() for s in (asked(m), replied(m, t))])
        return len([o for o in await client.queue(ended=True) if o.state == "completed"])

    assert await import_some("a") == 30
    os.kill(started[0].pid, signal.SIGKILL)
    assert await import_some("b") == 60
