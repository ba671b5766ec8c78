"""For code that seldom logs. Importing structlog takes longer than a short command does."""

from collections.abc import Callable

before_first_use: list[Callable[[], None]] = []


def warning(event: str, **fields: object) -> None:
    import structlog

    while before_first_use:
        before_first_use.pop()()
    structlog.get_logger().warning(event, **fields)
