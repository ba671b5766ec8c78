"""`reactor queue`."""

from msgspec.structs import asdict

from adapters.cli.arguments import CommonArguments, optional, switch
from adapters.cli.connection import read
from adapters.cli.options import short_name
from adapters.present.forecast import print_alerts
from adapters.present.obligations import print_obligations
from adapters.terminal.output import note, print_json, say
from adapters.terminal.table import MAX_ROWS
from omega.forecast.outlook import Outlook
from reactor.client.client import Client
from reactor.obligation import Obligation


class _Arguments(CommonArguments):
    epilog = "Obligations are listed in the order they are served."

    agent: str | None = optional("AGENT", short_name, "default: all")
    all: bool = switch("include those that have ended")


def run(arguments: _Arguments) -> int:
    agent, limit = arguments.agent, None if arguments.json else MAX_ROWS + 1

    async def ask(client: Client) -> tuple[list[Obligation], Outlook | None]:
        found = await client.queue(agent, ended=arguments.all, limit=limit)
        return found, await client.outlook([o.id for o in found] if limit else None)

    found, outlook = read(arguments, ask)
    forecasts = {forecast.id: forecast for forecast in outlook.forecasts} if outlook else {}
    if arguments.json:
        print_json(
            [asdict(o) | {"forecast": forecasts.get(o.id)} for o in found] if outlook else found
        )
    elif not found:
        whose = f" for {agent}" if agent else ""
        say(f"No obligations{whose}." if arguments.all else f"Nothing is open{whose}.")
    else:
        print_obligations(found[:MAX_ROWS], forecasts=forecasts)
        if found[MAX_ROWS:]:
            note((f"These are the first {MAX_ROWS}. --json lists them all.", "dim"))
    if outlook and not arguments.json:
        outlook.alerts = [alert for alert in outlook.alerts if agent in (None, alert.agent)]
        print_alerts(outlook)
    return 0
