import csv
import io
import re
from functools import partial
from html.parser import HTMLParser
from pathlib import Path

import msgspec
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from adapters.present.data import as_csv
from adapters.present.output import FORMATS, draw, readback_as
from adapters.present.terminal import as_text
from reactor.policy.terms import read_policy
from reactor.readback.digest import Selection, digest
from signalstream.redaction import Redactor
from tests.support.cli import cli
from tests.support.reports import minute, read_back
from tests.support.signals import asked, replied

HOSTILE = [
    '<script>alert(1)</script><img src=x onerror="y">',
    '"></title></style></pre></svg><iframe>',
    "[click](https://example.com) ![i](x.png) <https://example.com>",
    "` ``` | *a* \\| _b_\n```\n<img src=x>\n# h",
    "\x1b[2J\x1b]8;;https://example.com\x07\u202e\x9b\r",
    '=HYPERLINK("x")',
    " \t@SUM(A1)",
    "-2+3",
]


def drawn(report, form, everything=False):
    return draw(readback_as(report, form, everything), form)


RENDERERS = {form: partial(drawn, form=form) for form in FORMATS}
as_html, as_markdown = RENDERERS["html"], RENDERERS["markdown"]


def everywhere(text, name=None, **options):
    """A report with `text` in every place where a user's words can stand."""
    name = name or text
    ask, reply = {"from": f"{name}1", "to": name}, {"from": name, "to": f"{name}1"}
    order = f"{text}\nWhich port does it listen on?"  # so that each text leaves the same work owed
    signals = [
        asked("a", order, thread=name, contract={"values": {"k": text}}, **ask),
        replied("a", '{"k": 1}', thread=name, **reply),
        asked("b", order, **ask),
        replied("b", text, kind="ack_received", **reply),
        asked("c", order, **ask),
        asked("c", None, kind="delivery_failed", reason=text, **ask),
        asked("d", order, **ask),
        replied("d", f"It listens on port 8443.\nI updated ports.py for {text}", **reply),
    ]
    other = read_back(*signals, policy=read_policy({"policy": {"stale_after": "1d"}}))
    return digest(read_back(*signals), other=(name, other), **options)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
@pytest.mark.parametrize("text", HOSTILE)
def test_users_text_stays_text(text):
    report, plain = everywhere(text), everywhere("<plain>")
    for form in ("terminal", "markdown", "html", "csv"):
        assert not re.search("[\x07\x1b\x9b\u202e]", RENDERERS[form](report)), form
    page, model = Page(as_html(report)), Page(as_html(plain))
    assert (page.tags, page.attributes) == (model.tags, model.attributes)
    render = MarkdownIt("commonmark").enable("table").render
    rendered, expected = render(as_markdown(report)), render(as_markdown(plain))
    assert Page(rendered).tags == Page(expected).tags
    assert rendered.count("<td>") == expected.count("<td>")
    if text.isprintable():
        assert text in page.text
        assert text in Page(rendered).text
    for sheet in (report, msgspec.structs.replace(report, comparison=None)):
        cells = [cell for row in csv.reader(io.StringIO(as_csv(sheet))) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_markdown_keeps_addresses_and_mentions_in_code():
    markdown = as_markdown(everywhere("www.example.com", name="@team"))
    assert not re.search("example|@team", re.sub(r"(?s)(`+).*?\1", "", markdown))


@pytest.mark.slow
@pytest.mark.parametrize("form", RENDERERS)
@pytest.mark.parametrize("padding", [0, 185, 285, 585])
def test_secrets_are_masked_before_any_cut(form, padding):
    text = f"{'x' * padding} ghp_{'Zq7' * 12} ACME-991"
    selection = Selection(("ACME-991",))
    report = everywhere(text, "ACME-991", redactor=Redactor([r"ACME-\d{3}"]), selection=selection)
    shown = RENDERERS[form](report)
    assert "redacted" in shown
    assert not re.search("ghp_|ACME", shown)


def test_the_page_needs_no_network_and_no_script():
    html = as_html(everywhere("plain"))
    assert "svg" in Page(html).tags
    assert not re.search(r'<script|<link|src=|url\(|@import|href="[^#]', html)


@pytest.mark.parametrize("form", RENDERERS)
def test_an_empty_history_has_a_report(form):
    assert RENDERERS[form](digest(read_back())).strip()


@pytest.mark.slow
def test_a_large_history_fits_two_screens_of_80_columns_until_all_is_asked_for():
    replies = ["On it.", "Done.", "8443", "Which one do you mean?", "I can't access that.", None]
    signals = []
    for n in range(600):
        agent, place = f"代理-agent-{n % 37}", {"thread": f"t{n}", "at": minute(n / 10)}
        signals.append(asked(f"m{n}", "Which port? 長い文 " * 40, to=agent, **place))
        if n % 7 < 6:
            signals.append(replied(f"m{n}", replies[n % 7], **place, **{"from": agent}))
    report = digest(read_back(*signals))
    lines = as_text(readback_as(report, "terminal"), columns=80).splitlines()
    assert len(lines) <= 110
    assert max(map(cell_len, lines)) <= 80
    whole = drawn(report, "terminal", everything=True)
    assert all(o.id[:8] in whole for o in report.obligations)
    assert "…" not in whole


@pytest.mark.slow
def test_the_readme_shows_the_real_report_of_the_sample():
    readme = (Path(__file__).parents[3] / "README.md").read_text()
    shown = re.search(r"```console\n\$ reactor readback --sample\n(.*?)```", readme, re.DOTALL)[1]
    pattern = ".*".join(re.escape(piece) for piece in re.split(r"(?m)^⋮\n", shown))
    assert re.match(pattern, cli("readback", "--sample").stdout, re.DOTALL)
