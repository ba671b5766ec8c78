import sys

import pytest

from omega.checks import Check
from omega.run import Run
from omega.validator import Validator
from signalstream.signals import Contract

PARSER = "def parse(text):\n    return None\n"
TESTS = "from src.parse import parse\n\nassert parse('1') == 1, 'parse gave the wrong number'\n"


class Site:
    """A small repository, and the steps of a duty loop in it."""

    def __init__(self, root):
        self.root = root
        self.request = "Fix the parser"
        self.fixed = "def parse(text):\n    return int(text)\n"
        self.original = PARSER
        self.write("src/parse.py", PARSER)
        self.write("tests/test_parse.py", TESTS)
        self.write("README.md", "A parser.\n")
        self.checks = {"tests": Check([sys.executable, "-S", "-m", "tests.test_parse"], ["tests"])}

    @property
    def validator(self):
        """A new one each time, as in a new process."""
        return Validator(self.root, self.checks)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def fix(self):
        self.write("src/parse.py", self.fixed)

    def ask(self, **fields):
        return Work(self, Contract(**fields) if fields else None)

    async def run(self, edit=None, reply="Done.", failure=None, **fields):
        return await self.ask(**fields).attempt(edit, reply, failure)


class Work:
    def __init__(self, site, contract):
        self.site, self.contract, self.baseline = site, contract, None
        self.id = f"obligation-{id(self)}"

    async def attempt(self, edit=None, reply="Done.", failure=None, confined=False):
        validator = self.site.validator
        async with validator.lock(self.contract, self.id, confined=confined) as lock:
            self.baseline = self.baseline or await validator.baseline(self.contract, lock=lock)
            if edit:
                edit()
            return await self.judge(validator, reply, failure, lock)

    async def claim(self):
        validator = self.site.validator
        lock = validator.lock(self.contract, self.id)
        await lock.acquire()
        self.baseline = self.baseline or await validator.baseline(self.contract, lock=lock)
        await lock.detach(60)

    async def judge(self, validator, reply="Done.", failure=None, lock=None):
        return await validator.judge(
            request=self.site.request,
            run=Run(reply, "failed" if failure else "finished", failure=failure),
            contract=self.contract,
            baseline=self.baseline,
            lock=lock,
        )


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return Site(tmp_path / "work")
