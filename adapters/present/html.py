"""Draws a document as one HTML file, which needs no network and runs no script."""

from functools import cache

import jinja2
import markupsafe

from adapters.present.blocks import Document, Item, Sheet, Verbatim
from adapters.present.charts import Chart
from adapters.terminal.output import harmless


def as_html(document: Document) -> str:
    return templates().get_template("document.html").render(document=document) + "\n"


@cache
def templates(*packages: str) -> jinja2.Environment:
    """Those of the packages, and this one's. Every value is escaped, and its controls shown."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*map(jinja2.PackageLoader, (*packages, __package__))]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_finish,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["commas"] = "{:,}".format
    for kind in (Chart, Item, Sheet, Verbatim):
        environment.tests[kind.__name__.lower()] = lambda value, kind=kind: isinstance(value, kind)
    return environment


def _finish(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, markupsafe.Markup):
        return harmless(value)
    return "" if value is None else value
