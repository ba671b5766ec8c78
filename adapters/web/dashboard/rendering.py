"""Turns a template and its values into a page. Every value is escaped, its controls shown."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

import msgspec

from adapters.present import forecast, wording, words
from adapters.present.allowed_actions import interruption
from adapters.present.causes import why_open
from adapters.present.explanation import step_name, step_tone
from adapters.present.html import templates
from adapters.present.obligations import STATE_TONES, plain_name, state_label, state_tone, why
from adapters.terminal.output import text_or_json
from adapters.web.dashboard.actions import MEANINGS, offered, quoted

_OWN_ADDRESS = re.compile(r'( (?:href|src|action|data-act|data-probe|data-names)=")/')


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


_ENVIRONMENT = templates(__package__)
_ENVIRONMENT.globals |= {"url": url, "wording": wording, "tones": STATE_TONES, "why": why}
_ENVIRONMENT.globals |= {"meanings": MEANINGS, "advice": forecast, "state_tone": state_tone}
_ENVIRONMENT.globals |= {"offered": offered, "quoted": quoted, "interruption": interruption}
_ENVIRONMENT.globals |= {"step_name": step_name, "step_tone": step_tone, "why_open": why_open}
_ENVIRONMENT.filters |= {
    "label": state_label,
    "plain": plain_name,
    "cost": words.brief_cost,
    "age": lambda value: words.age(moment(value)),
    "left": lambda value: words.age(datetime.now(UTC), moment(value)),
    "clock": lambda value: words.clock(moment(value)),
    "counted": words.counted,
    "short": words.short,
    "clip": words.clip,
    "line": words.line,
    "duration": words.span,
    "text": text_or_json,
    "json": lambda value: msgspec.json.format(msgspec.json.encode(value)).decode(),
}
