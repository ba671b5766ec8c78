"""Runs the trials, prints what the audit found, and exits with 1 unless all is well."""

import argparse
import asyncio
import os
import shutil
import sys
import tempfile
from dataclasses import asdict
from functools import partial
from pathlib import Path

import structlog

from bench.chaos import trials
from bench.chaos.landing import kill_landings
from bench.chaos.trials import Outcome

_TRIALS = ("kills", "pauses", "store", "log", "damage", "disk", "run")
_ROW = "{:<7} {:>8} {:>6} {:>8} {:>10} {:>9} {:>5} {:>7} {:>6} {:>11}"
_HEADS = "trial seconds kills signals completed bad_runs lost double wrong unfinished"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=200, help="default: 200")
    parser.add_argument("--only", nargs="+", choices=_TRIALS, default=_TRIALS)
    arguments = parser.parse_args()
    # The trials use homes and servers of their own, whatever the shell points at.
    for name in [name for name in os.environ if name.startswith("REACTOR_")]:
        del os.environ[name]
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    kills = partial(trials.kills, count=arguments.kills)
    runs = (
        kills,
        trials.pauses,
        trials.damaged_store,
        trials.swapped_log,
        trials.damaged_log,
        trials.full_disk,
        kill_landings,
    )
    folder, outcomes = Path(tempfile.mkdtemp(prefix="reactor-chaos-")), []
    print(_ROW.format(*_HEADS.split()), flush=True)
    for name in dict.fromkeys(arguments.only):
        outcomes.append(asyncio.run(runs[_TRIALS.index(name)](folder / name, arguments.seed)))
        _print(outcomes[-1])
    server = max(outcome.server for outcome in outcomes) or "of an unknown version"
    print(f"\nseed {arguments.seed}, nats-server {server}, {os.cpu_count()} cores")
    if not all(outcome.passed for outcome in outcomes):
        print(f"FAILED. The homes, logs and records are in {folder}")
        return 1
    shutil.rmtree(folder)
    print("Nothing was lost, closed twice or wrongly closed; `rebuild --check` agrees.")
    return 0


def _print(outcome: Outcome) -> None:
    if outcome.skipped:
        print(f"{outcome.trial:<7} SKIPPED: {outcome.skipped}")
        return
    findings = asdict(outcome.findings)
    counts = [len(found) if outcome.signals else "?" for found in findings.values()]
    done = (sum(outcome.kills.values()), outcome.signals, outcome.completed, outcome.bad_runs)
    print(_ROW.format(outcome.trial, outcome.seconds, *done, *counts))
    if outcome.kills:
        print("        " + ", ".join(f"{n} of a {name}" for name, n in outcome.kills.items()))
    details = [f"{name}: {' '.join(found[:10])}" for name, found in findings.items() if found]
    for line in (*details, *outcome.problems):
        print(f"  !     {line}")
    sys.stdout.flush()


if __name__ == "__main__":
    sys.exit(main())
