"""The health queries. A file's opening comment describes it, and its name is its view's."""

from dataclasses import dataclass
from importlib.resources import files
from itertools import takewhile


@dataclass(frozen=True)
class Query:
    name: str
    description: str
    sql: str


def part(name: str) -> str:
    """A statement that the status needs, and that is no view."""
    return files(__package__).joinpath("sql", "parts", f"{name}.sql").read_text(encoding="utf-8")


def _load(name: str) -> Query:
    path = files(__package__).joinpath("sql", f"{name}.sql")
    lines = path.read_text(encoding="utf-8").splitlines()
    comment = list(takewhile(lambda line: line.startswith("-- "), lines))
    return Query(name, " ".join(line[3:] for line in comment), "\n".join(lines[len(comment) :]))


_NAMES = (
    *("queues", "stuck", "debts", "unsure", "waiting_on", "unserved", "duty_state", "followers"),
    *("delivery_failures", "rejections", "evidence", "latency", "throughput", "reactor_status"),
)
QUERIES: dict[str, Query] = {name: _load(name) for name in _NAMES}
ROW_PER_OBLIGATION = ("stuck", "debts", "unsure")
"""Their size grows with the open work. The others aggregate."""
