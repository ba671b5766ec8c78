"""Turns a template and its values into a page. Every value is escaped, its controls shown."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import jinja2
import markupsafe
import msgspec

from adapters.report import advice, markup, wording
from adapters.terminal import words
from adapters.terminal.obligations import why
from adapters.terminal.output import harmless
from adapters.web.dashboard.actions import MEANINGS
from reactor.obligation import Obligation

_OWN_ADDRESS = re.compile(r'( (?:href|src|action|data-act)=")/')
STATE_TONES = {
    "queued": "idle",
    "reviewing": "info",
    "answered": "warn",
    "blocked": "bad",
    "delegated": "info",
    "completed": "good",
    "suppressed": "idle",
}


def state_tone(work: Obligation) -> str:
    return "warn" if work.needs_a_look else STATE_TONES[work.state]


def render(template: str, values: Mapping[str, Any], base: str = "") -> str:
    """`base` goes before each of the page's own addresses. No value can pass for one: its quotes
    are escaped."""
    page = _ENVIRONMENT.get_template(f"{template}.html").render(values)
    return _OWN_ADDRESS.sub(rf"\1{base}/", page) if base else page


def url(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def moment(value: datetime | str) -> datetime:
    return datetime.fromisoformat(value) if isinstance(value, str) else value


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _finish(value: object) -> object:
    if isinstance(value, markup.Markup):
        return markupsafe.Markup(value)
    if isinstance(value, str) and not isinstance(value, markupsafe.Markup):
        return harmless(value)
    return "" if value is None else value


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_finish,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.globals |= {"url": url, "wording": wording, "tones": STATE_TONES, "why": why}
_ENVIRONMENT.globals |= {"meanings": MEANINGS, "advice": advice, "state_tone": state_tone}
_ENVIRONMENT.filters |= {
    "age": lambda value: words.age(moment(value)),
    "clock": lambda value: words.clock(moment(value)),
    "commas": "{:,}".format,
    "counted": words.counted,
    "short": words.short,
    "clip": wording.clip,
    "line": wording.line,
    "duration": words.span,
    "text": _as_text,
    "json": lambda value: msgspec.json.format(msgspec.json.encode(value)).decode(),
}
