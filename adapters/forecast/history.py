"""Reads the reactor's own history, as cases."""

from datetime import UTC, datetime

from omega.forecast.cases import History
from reactor.client.operator import table
from reactor.client.reading import Reading
from reactor.forecast.cases import cases_query, history_of, read_works


async def read_history(reading: Reading, ended: int) -> History:
    """All open work, and at most `ended` of the latest that has ended."""
    rows = (await table(reading, cases_query(ended))).rows
    return history_of(read_works(rows), datetime.now(UTC))
