"""Forecasts and their scores on the terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from adapters.report import advice
from adapters.terminal.output import Part, Style, one_line, paragraph, say
from adapters.terminal.table import note_rest, print_table
from adapters.terminal.words import counted, short, span
from omega.forecast.outlook import Forecast, Outlook, Served

if TYPE_CHECKING:
    from omega.forecast.scores import Scores

_FORECASTS = ("ID", "AGENT", "RISK", "NEXT", "LEFT", "LIKE")
_SCORES = ("MODEL", "NEXT EVENT", "STALE AUC", "BRIER", "TIME LEFT, MAE")
_SHOWN, _LONGEST_ID = 20, 36


def risk_cell(forecast: Forecast | None) -> Part:
    if forecast is None:
        return ""
    style: Style = "yellow" if forecast.is_at_risk else "dim" if forecast.is_stale else ""
    return advice.risk(forecast), style


def print_alerts(outlook: Outlook) -> None:
    for alert in outlook.alerts[:_SHOWN]:
        paragraph(one_line(advice.alert(alert, outlook)), lead="alert: ", style="yellow")
    note_rest(_SHOWN, len(outlook.alerts), "--json lists them all.")


def print_outlook(outlook: Outlook, *, are_obligations: bool) -> None:
    forecasts, name = outlook.forecasts, short if are_obligations else _clipped
    whole = counted(len(forecasts), "open obligation" if are_obligations else "open case")
    say(f"{whole}: {outlook.at_risk:,} likely to go stale, {outlook.stale:,} stale already")
    print_alerts(outlook)
    if forecasts:
        rows: list[list[Part]] = [
            [
                name(forecast.id),
                (forecast.agent, "bold"),
                risk_cell(forecast),
                advice.next_event(forecast),
                advice.left(forecast),
                (" ".join(map(name, forecast.similar)), "dim"),
            ]
            for forecast in forecasts[:_SHOWN]
        ]
        say()
        headers = _FORECASTS if any(f.similar for f in forecasts[:_SHOWN]) else _FORECASTS[:-1]
        print_table(headers, [row[: len(headers)] for row in rows], whole=("ID", "RISK", "LEFT"))
        note_rest(_SHOWN, len(forecasts), "--json lists them all.")
    say()
    paragraph(outlook.why, style="dim")


def _clipped(case: str) -> str:
    return case if len(case) <= _LONGEST_ID else f"{case[: _LONGEST_ID - 1]}…"


def print_scores(scores: Mapping[Served, "Scores"], served: Served, why: str) -> None:
    def shown(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    rows: list[list[Part]] = [
        [
            (name, "bold" if name == served else ""),
            shown(each.next_accuracy, ".1%"),
            shown(each.stale_auc, ".3f"),
            shown(each.stale_brier, ".3f"),
            "-" if each.left_mae_days is None else span(each.left_mae_days * 86_400, digits=2),
        ]
        for name, each in scores.items()
    ]
    say()
    print_table(_SCORES, rows, whole=_SCORES)
    say()
    paragraph(why)
