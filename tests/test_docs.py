"""The manual's examples run, and its links lead somewhere."""

import asyncio
import re
import sys
from pathlib import Path

import pytest

from reactor.policy.file import load_policy_file
from reactor.policy.terms import Policy

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


async def test_the_python_example_runs(reactor):
    (example,) = blocks(ROOT / "docs" / "duty-loops.md", "python")
    run = await asyncio.create_subprocess_exec(sys.executable, "-c", example, stdout=-1)
    assert (await run.communicate())[0] == b'completed structure {"status": "ok"}\n'


def test_the_policy_page_shows_the_real_defaults_and_valid_examples(tmp_path):
    policies = []
    for example in blocks(ROOT / "docs" / "policy.md", "toml"):
        (tmp_path / "example.toml").write_text(example)
        policies.append(load_policy_file(tmp_path / "example.toml").policy)
    assert policies[0] == Policy()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
