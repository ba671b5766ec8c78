"""`reactor forecast`."""

import tempfile
from functools import partial
from pathlib import Path

import msgspec

from adapters.cli.arguments import Heading, choice, one_of, option, optional, repeated
from adapters.cli.connection import read
from adapters.cli.options import SourceArguments, seconds, short_name, whole_number
from adapters.cli.process import relax_garbage_collector
from adapters.forecast.own_cases import read_history
from adapters.present.forecast import print_outlook, print_scores
from adapters.sources.event_log import read_event_log
from adapters.sources.options import SourceOptions
from adapters.sources.spelling import bare
from adapters.terminal.output import paragraph, print_json, say
from adapters.terminal.progress import ProgressBar
from omega.forecast.advice import advise
from omega.forecast.cases import RECENT_CASES, CaseHistory
from omega.forecast.model import NO_EXTRA, Card, ForecastModel, has_core, load_model, save_model
from omega.forecast.profiles import DEFAULT_PROFILE, PROFILES
from omega.forecast.scores import DAY
from omega.forecast.training import MOST_CASES, as_ended, evaluate, fit
from reactor.forecast.storage import ForecastFiles
from reactor.home import Home
from signalstream.errors import BadInput

_UNTRAINED = (
    "No model is trained, so the statistical baseline is served. Run `reactor forecast train`."
)
_ONLY_WITH = {
    "profile": ("train", "eval"),
    "seed": ("train", "eval"),
    "model": ("train", "show"),
    "agent": ("show",),
}


class _Arguments(SourceArguments):
    epilog = (
        "train  learns a model; from the reactor's history, its risks then show in queue,\n"
        "       readback, health and the dashboard\n"
        "eval   trains on the first two thirds of the cases, tests on the rest, and saves nothing\n"
        "show   forecasts each open case, and names the agents that have changed\n\n"
        "A forecast only advises: it never opens, closes or suppresses anything."
    )

    verb: str = one_of(("train", "eval", "show"))
    log: str | None = optional(
        "LOG",
        str,
        "an event log: CSV with case_id, activity, timestamp, resource "
        "(default: the reactor's history)",
    )
    profile: str | None = choice(PROFILES, f"the core's parts (default: {DEFAULT_PROFILE})")
    seed: int | None = option("N", whole_number(0, 2**32 - 1), "default: 0")
    model: Path | None = option("FILE", Path, "default: in the home's folder `forecast`")
    agent: str | None = option("NAME", short_name, "show only this agent's")
    _ = Heading("with LOG")
    stale_after: float | None = option("TIME", seconds, "a longer silence is stale (3d)")
    ending: list[str] = repeated(
        "ACTIVITY",
        str,
        "ends a case; can repeat (default: any that begins resolve, closed or completed)",
    )


def run(arguments: _Arguments) -> int:
    for flag, verbs in _ONLY_WITH.items():
        if getattr(arguments, flag) is not None and arguments.verb not in verbs:
            raise BadInput(f"--{flag} goes with {' or '.join(verbs)}. Leave it out.")
    if arguments.log is None and (arguments.stale_after is not None or arguments.ending):
        raise BadInput("--stale-after and --ending go with LOG. Obligations follow the policy.")
    if arguments.stale_after == 0:
        raise BadInput("--stale-after is zero, so every event would be stale. Give one like 3d.")
    relax_garbage_collector()
    home = Home()
    forecast_files = ForecastFiles(home.store_file(home.space(arguments.space)))
    {"train": _train, "eval": _evaluate, "show": _show}[arguments.verb](arguments, forecast_files)
    return 0


def _train(arguments: _Arguments, forecast_files: ForecastFiles) -> None:
    path = _model_file(arguments, forecast_files)
    if arguments.model:
        _check_replaceable(path)
    is_the_reactors = path.resolve() == forecast_files.model_file.resolve()
    if is_the_reactors and arguments.log:
        raise BadInput(f"{path} is for the reactor's own history. Name another file for a log's.")
    history = _history(arguments)
    model = _fit(arguments, history)
    model.card.endings = arguments.ending or []
    save_model(path, model)
    if is_the_reactors:
        forecast_files.put(advise(model, history))
    card = model.card
    if arguments.json:
        about = {name: getattr(card, name) for name in ("served", "profile", "seed", "cases")}
        about |= {"why": model.why, "withheld": model.withheld, "guess": card.guess}
        print_json(about | {"held_back": card.held_back, "model": str(path)})
        return
    say(f"Trained on {card.cases:,} cases, of which a tenth were held back for these scores:")
    print_scores(card.held_back, card.guess, card.served, model.why)
    say(("Saved ", "dim"), str(path))


def _evaluate(arguments: _Arguments, _: ForecastFiles) -> None:
    history = _history(arguments)
    found = evaluate(as_ended(history) if arguments.log else history, partial(_fit, arguments))
    if arguments.json:
        served, whole = found.scores[found.served], msgspec.structs.asdict(found)
        print_json(msgspec.structs.asdict(served) | whole)
        return
    paragraph(
        f"Trained on {found.train_cases:,} cases, and tested on {found.test_events:,} events of "
        f"the {found.test_cases:,} that began later:"
    )
    print_scores(found.scores, found.guess, found.served, found.why)


def _show(arguments: _Arguments, forecast_files: ForecastFiles) -> None:
    path = _model_file(arguments, forecast_files)
    if arguments.model or path.exists():
        model = load_model(path)
        history = _history(arguments, model.card)
    else:
        history = _history(arguments)
        model = fit(history, baseline_because=_UNTRAINED if has_core() else NO_EXTRA)
    outlook = advise(model, history)
    if agent := arguments.agent:
        outlook = outlook.of([f for f in outlook.forecasts if f.agent == agent])
        outlook.alerts = [alert for alert in outlook.alerts if alert.agent == agent]
    if arguments.json:
        print_json(outlook)
    else:
        print_outlook(outlook, are_obligations=arguments.log is None)


def _history(arguments: _Arguments, card: Card | None = None) -> CaseHistory:
    """To train on or, with a model's `card`, for that model to forecast."""
    if arguments.log is None:
        ended = RECENT_CASES if card else MOST_CASES
        return read(arguments, lambda reading: read_history(reading, ended))
    stale_after = arguments.stale_after or (card and card.stale_after) or 3 * DAY
    endings = arguments.ending or (card.endings if card else [])
    history = read_event_log(arguments.log, SourceOptions.of(arguments), stale_after, endings)
    if card is None:
        lasts = {bare(case.events[-1].activity) for case in history.cases if not case.is_open}
        if unknown := [ending for ending in endings if bare(ending) not in lasts]:
            raise BadInput(f"No case in {arguments.log} ends with {unknown[0]!r}. Check --ending.")
        if not lasts and arguments.verb != "eval":
            raise BadInput(f"No case in {arguments.log} ends. Name its last activity: --ending.")
    return history


def _fit(arguments: _Arguments, history: CaseHistory) -> ForecastModel:
    with ProgressBar() as bar:
        profile, seed = arguments.profile or DEFAULT_PROFILE, arguments.seed or 0
        return fit(history, profile=profile, seed=seed, progress=bar.show)


def _model_file(arguments: _Arguments, forecast_files: ForecastFiles) -> Path:
    path: Path | None = arguments.model
    return path or (
        forecast_files.event_log_model_file if arguments.log else forecast_files.model_file
    )


def _check_replaceable(path: Path) -> None:
    """Before the training, so that a slip costs neither its time nor another file."""
    try:
        tempfile.NamedTemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Name another folder.") from None
    if path.is_dir() or (path.exists() and path.suffix != ".safetensors"):
        raise BadInput(f"{path} exists, and only a .safetensors file is replaced. Name another.")
