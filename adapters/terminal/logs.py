"""Logs go to stderr: readable on a terminal, and one JSON object a line anywhere else."""

import logging
import os
import sys
from collections.abc import MutableMapping
from typing import Any

import structlog

from adapters.terminal.output import has_colour, is_terminal, one_line, write_log_line


class _Lines:
    def msg(self, line: str) -> None:
        write_log_line(line)

    debug = info = warning = error = critical = exception = msg


class _FromLibraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        details = {"library": record.name, "exc_info": record.exc_info}
        structlog.get_logger().warning(record.getMessage(), **details)


def start_logs() -> None:
    processors: list[structlog.typing.Processor] = [structlog.processors.add_log_level, _cause]
    if is_terminal(sys.stderr):
        readable = structlog.dev.ConsoleRenderer(
            0, colors=has_colour(sys.stderr), sort_keys=False, pad_level=False
        )
        processors += [structlog.processors.TimeStamper("%H:%M:%S", utc=False), _plain, readable]
    else:
        processors += [structlog.processors.TimeStamper("iso"), structlog.processors.JSONRenderer()]
    level = logging.DEBUG if os.environ.get("REACTOR_DEBUG") else logging.INFO
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Lines(),
    )
    logging.basicConfig(handlers=[_FromLibraries()], level=logging.WARNING, force=True)


def _cause(_: object, __: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    """An exception is logged by name and message, without its traceback."""
    if given := event.pop("exc_info", None):
        error = sys.exception() if given is True else given[1] if type(given) is tuple else given
        event["exception_text"] = f"{type(error).__name__}: {error}"
    return event


def _plain(_: object, __: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    return {key: one_line(v) if isinstance(v, str) else v for key, v in event.items()}
