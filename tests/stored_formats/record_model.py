"""Records a small model with its forecasts: python -m tests.stored_formats.record_model FOLDER"""

import sys
from pathlib import Path

import msgspec

from omega.forecast.advice import advise
from omega.forecast.cases import Case, CaseHistory
from omega.forecast.model import save_model
from omega.forecast.training import fit
from tests.support.fleet import tickets

if __name__ == "__main__":
    folder, model, later = Path(sys.argv[1]), fit(tickets(300)), tickets(12, seed=1, first=300)
    cases = [Case(c.id, c.events[: 1 + n % 2], is_open=True) for n, c in enumerate(later.cases)]
    history = CaseHistory(cases, max(case.events[-1].at for case in cases), later.stale_after)
    save_model(folder / "model.safetensors", model)
    recorded = {"history": history, "forecasts": advise(model, history).forecasts}
    (folder / "forecasts.json").write_bytes(msgspec.json.encode(recorded) + b"\n")
