"""Forecasts in words, the same on the terminal, in a report and on the dashboard."""

from adapters.terminal.words import age, counted, span
from omega.forecast.outlook import Alert, Forecast, Outlook

HEADERS = ("ID", "Agent", "Risk", "Likeliest next", "Time left")
MEANING = "The risk is of still being open when due. A forecast decides nothing."


def risk(forecast: Forecast) -> str:
    if forecast.is_stale:
        return "stale"
    return "unknown" if forecast.stale_risk is None else _chance(forecast.stale_risk)


def next_event(forecast: Forecast) -> str:
    chance = forecast.next_probability
    return (forecast.next_event or "silence") + ("" if chance is None else f" ({_chance(chance)})")


def left(forecast: Forecast) -> str:
    return "no end in sight" if forecast.left_seconds is None else span(forecast.left_seconds)


def cells(forecast: Forecast) -> list[str]:
    """Under `HEADERS`, after the id."""
    return [forecast.agent, risk(forecast), next_event(forecast), left(forecast)]


def alert(given: Alert, outlook: Outlook) -> str:
    return f"{given.agent} {given.detail}. Noticed {age(given.since, outlook.as_of)} ago."


def headline(outlook: Outlook) -> str:
    already = f" ({outlook.stale:,} stale already)" if outlook.stale else ""
    if not outlook.at_risk:
        return f"No {'more' if outlook.stale else 'open'} work is likely to go stale{already}"
    verb = "is" if outlook.at_risk == 1 else "are"
    return f"{counted(outlook.at_risk, 'obligation')} {verb} likely to go stale{already}"


def _chance(chance: float) -> str:
    """Never 0% or 100%, which no forecast can know."""
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"
