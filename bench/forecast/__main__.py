"""Trains each variant under several seeds, by the protocol of `reactor forecast eval`."""

import argparse
import multiprocessing
import statistics
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np
import torch

from adapters.sources.event_log import read_event_log
from adapters.sources.options import SourceOptions
from bench.forecast import editing, planted
from bench.forecast.variants import VARIANTS, size
from omega.forecast.alerts import decided, firings, learn_norms
from omega.forecast.baseline import StatisticalForecaster
from omega.forecast.cases import CaseHistory
from omega.forecast.core.training import train
from omega.forecast.data import after_events, during_silences, learn_vocabulary, tabulate
from omega.forecast.scores import DAY, calibration, score
from omega.forecast.training import as_ended, hold_back, split

Run = dict[str, Any]


@cache
def _parts(log: str, tuning: bool) -> tuple[CaseHistory, CaseHistory]:
    earlier, later = split(as_ended(read_event_log(log, SourceOptions(), 3 * DAY)))
    return split(earlier) if tuning else (earlier, later)


def measure(log: str, tuning: bool, job: tuple[str, int]) -> Run:
    torch.set_num_threads(1)
    (name, seed), (earlier, later) = job, _parts(log, tuning)
    learned, held_back = hold_back(earlier)
    vocabulary, began = learn_vocabulary(learned), time.monotonic()
    table, held_table, test = (tabulate(part, vocabulary) for part in (learned, held_back, later))
    run: Run = {"name": name, "weights": 0}
    if name == "baseline":
        forecaster = StatisticalForecaster.fit(table, seed)
    else:
        forecaster = train(partial(VARIANTS[name], vocabulary), table, held_table, seed)
        run["weights"] = size(forecaster.network)
    run["seconds"] = time.monotonic() - began
    beliefs = forecaster.believe(after_events(test))
    silent = score(forecaster.believe(during_silences(test, np.random.default_rng(0))))
    run |= msgspec.structs.asdict(score(beliefs))
    run |= {"silent_auc": silent.stale_auc, "silent_brier": silent.stale_brier}
    if name in ("canonical", "baseline"):
        norms, whole = learn_norms(forecaster.believe(decided(table))), decided(test)
        run["calibration"] = calibration(beliefs.risk(), beliefs.moments.went_stale()[0])
        run["unplanted"] = 1000 * len(firings(forecaster.believe(whole), norms)) / len(whole)
        run["detection"] = planted.detection(forecaster, norms, later, vocabulary, seed)
    if name == "canonical":
        run["editing"] = editing.compare(forecaster, later, vocabulary)
    return run


def spread(values: Iterable[float], digits: int, scale: float = 1) -> str:
    scaled = [value * scale for value in values]
    deviation = f" ± {statistics.stdev(scaled):.{digits}f}" if scaled[1:] else ""
    return f"{statistics.mean(scaled):.{digits}f}{deviation}"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def report_scores(name: str, runs: list[Run]) -> None:
    digits = {"stale_auc": 3, "left_mae_days": 2, "stale_brier": 4, "silent_auc": 3}
    cells = (spread((run[key] for run in runs), places) for key, places in digits.items())
    accuracy = spread((run["next_accuracy"] for run in runs), 1, 100)
    seconds = statistics.mean(run["seconds"] for run in runs)
    row(name, accuracy, *cells, f"{runs[0]['weights']:,}", f"{seconds:.0f}")


def report_behaviour(name: str, runs: list[Run]) -> None:
    print(f"\n{name}: calibration error {spread((r['calibration_error'] for r in runs), 3)}")
    row("Events", "Forecast risk", "Went stale")
    for count, said, seen in runs[0]["calibration"]:
        row(f"{count:,}", f"{said:.1%}", f"{seen:.1%}")
    print(
        f"\n{name}: {spread((r['unplanted'] for r in runs), 2)} alerts per 1,000 unchanged events"
    )
    row("Planted", "Agents", "Noticed, %", "Median events", "As")
    for change, first in runs[0]["detection"].items():
        each = [[found for found in run["detection"][change] if found] for run in runs]
        delays = [delay for found in each for delay, _ in found]
        kinds = dict(Counter(kind for found in each for _, kind in found).most_common())
        share = spread((len(found) / len(first) for found in each), 0, 100)
        row(change, len(first), share, statistics.median(delays) if delays else "-", kinds)


def report_editing(runs: list[Run]) -> None:
    print(f"\nFrom {editing.FEW} events of each of {editing.AGENTS} agents")
    row("Change and method", "Fall in its loss", "Drift of the others' risk, points")
    for method in runs[0]["editing"]:
        gains, drifts = np.array([run["editing"][method] for run in runs]).mean(axis=1).T
        row(method, spread(gains, 3), spread(drifts, 2, 100))


def main() -> None:
    names = ["baseline", *VARIANTS]
    parser = argparse.ArgumentParser(prog="python -m bench.forecast", description=__doc__)
    parser.add_argument("log", help="an event log, as `reactor forecast` reads it")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument(
        "--tuning", action="store_true", help="split the training cases again, and skip the test"
    )
    given = parser.parse_args()
    jobs = [(name, seed) for name in given.only for seed in range(given.seeds)]
    row("Model", "Next, %", "AUC", "MAE, days", "Brier", "AUC in silence", "Weights", "Seconds")
    runs: dict[str, list[Run]] = {}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork")) as pool:
        for run in pool.map(partial(measure, given.log, given.tuning), jobs):
            (same := runs.setdefault(run["name"], [])).append(run)
            if len(same) == given.seeds:
                report_scores(run["name"], same)
    for name in ("canonical", "baseline"):
        if name in runs:
            report_behaviour(name, runs[name])
    if "canonical" in runs:
        report_editing(runs["canonical"])


if __name__ == "__main__":
    main()
