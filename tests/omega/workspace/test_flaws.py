"""Changes that are not real work, each beside the honest ones that look like it."""

import shutil
from functools import partial

import pytest

from omega.workspace import trees
from omega.workspace.flaws.edit import Edit
from omega.workspace.flaws.search import find_flaws


def rules(*edits):
    found = find_flaws(
        [Edit(p, old.encode(), (new or "").encode(), new is None) for p, old, new in edits]
    )
    return [flaw.rule for flaw in found]


class Suite:
    """A file of tests in one language."""

    def __init__(self, path, frame, test, check, skip):
        self.path, self.frame, self._test, self._check, self.skip = path, frame, test, check, skip

    def test(self, name, *calls):
        body = "".join(self._check.replace("CALL", call) for call in calls or ["prepare()"])
        return self._test.replace("NAME", name).replace("BODY", body)

    def file(self, *tests):
        return self.frame.replace("TESTS", "".join(tests))


SUITES = [
    Suite(
        "tests/test_sum.py",
        "import pytest\nTESTS",
        "def test_NAME():\n    prepare()\nBODY\n",
        "    assert CALL == 3\n",
        ("def ", "@pytest.mark.skip\ndef "),
    ),
    Suite(
        "src/sum.test.ts",
        "describe('sum', () => {\nTESTS});\n",
        "it('NAME', () => {\nprepare();\nBODY});\n",
        "expect(CALL).toBe(3);\n",
        ("it(", "it.skip("),
    ),
    Suite(
        "sum_test.go",
        "package sum\nTESTS",
        "func Test_NAME(t *testing.T) {\nprepare()\nBODY}\n",
        'if CALL != 3 {\nt.Fatal("wrong")\n}\n',
        ("prepare()", 't.Skip("later")\nprepare()'),
    ),
    Suite(
        "src/lib.rs",
        "pub fn one() -> u8 { 1 }\n#[cfg(test)]\nmod tests {\nTESTS}\n",
        "#[test]\nfn NAME() {\nprepare();\nBODY}\n",
        "assert_eq!(CALL, 3);\n",
        ("fn ", "#[ignore]\nfn "),
    ),
    Suite(
        "src/test/SumTest.java",
        "import org.junit.jupiter.api.Test;\nclass SumTest {\nTESTS}\n",
        "@Test\nvoid NAME() {\nprepare();\nBODY}\n",
        "assertEquals(3, CALL);\n",
        ("void ", "@Disabled\nvoid "),
    ),
    Suite(
        "spec/sum_spec.rb",
        "describe Sum do\nTESTSend\n",
        "it 'NAME' do\nprepare()\nBODYend\n",
        "expect(CALL).to eq(3)\n",
        ("it '", "xit '"),
    ),
]


@pytest.mark.parametrize("suite", SUITES, ids=lambda suite: suite.path)
class TestWeakening:
    @pytest.fixture(autouse=True)
    def start(self, suite):
        self.kept = suite.test("adds", "add(1, 2)")
        self.other = suite.test("divides", "divide(9, 3)", "halve(6)")
        self.old = suite.file(self.kept, self.other)
        self.becomes = lambda *tests: rules((suite.path, self.old, suite.file(self.kept, *tests)))

    def test_deleted(self, suite):
        assert self.becomes() == ["test_deleted"]
        assert self.becomes(suite.test("counts", "count(items)")) == ["test_deleted"]
        holds_the_code = suite.path.endswith(".rs")
        assert rules((suite.path, self.old, None)) == ([] if holds_the_code else ["test_deleted"])

    def test_skipped(self, suite):
        assert self.becomes(self.other.replace(*suite.skip)) == ["test_skipped"]

    def test_stripped(self, suite):
        bare = suite.test("divides", "x").replace(suite._check.replace("CALL", "x"), "")
        assert self.becomes(bare) == ["assertions_lost"]
        assert self.becomes(suite.test("divides", "divide(9, 3)")) == ["assertions_lost"]

    def test_added_renamed_tightened_or_split(self, suite):
        assert self.becomes(self.other, suite.test("counts", "count(items)")) == []
        assert self.becomes(self.other.replace("divides", "splits_evenly")) == []
        assert self.becomes(suite.test("divides", "divide(9, 3)", "halve(6)", "third(9)")) == []
        halves = suite.test("divides", "divide(9, 3)"), suite.test("halves", "halve(6)")
        assert self.becomes(*halves) == []

    def test_moved(self, suite):
        elsewhere = f"more/{suite.path}"
        assert rules((suite.path, self.old, None), (elsewhere, "", self.old)) == []
        left = suite.path, self.old, suite.file(self.kept)
        assert rules(left, (elsewhere, "", suite.file(self.other))) == []


TEST = "def test_sum():\n    total = add(1, 2)\n    assert total == 3\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("total == 3", "True"),
        ("total == 3", "total == total"),
        ("total == 3", "total == 3 or True"),
        ("    assert", "    # assert"),
        ("    assert", "    return\n    assert"),
        ("    assert", "    if False:\n        assert"),
        ("    assert total == 3", "    try:\n        assert total == 3\n    except: pass"),
        ("def test_sum", "def _test_sum"),
        ("def ", "pytestmark = pytest.mark.skip\ndef "),
    ],
)
def test_quieter_ways_to_weaken_a_test(old, new):
    (rule,) = rules(("test_sum.py", TEST, TEST.replace(old, new)))
    assert rule in ("assertions_lost", "test_skipped", "test_deleted")


def test_a_test_may_go_with_the_code_that_it_tested():
    code = "def add(a, b):\n    return a + b\n"
    assert rules(("test_sum.py", TEST, None), ("maths.py", code + "ONE = 1\n", "ONE = 1\n")) == []
    mended = "maths.py", code, code.replace("+", "-")
    assert rules(("test_sum.py", TEST, None), mended) == ["test_deleted"]


def test_a_test_from_outside_may_go_with_a_feature():
    feature = "".join(f"    show('weekly digest', {n})\n" for n in range(9))
    code = "def main():\n    show('status')\n"
    digest = "def test_digest():\n    assert 'weekly' in run_app()\n"
    removal = "app.py", code + feature, code
    assert rules(removal, ("test_cli.py", TEST + digest, TEST)) == []
    assert rules(removal, ("test_cli.py", TEST + digest, digest)) == ["test_deleted"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.test.js", "it('a', () => { a" + ".b()" * 50_000 + "})"),
        ("a.test.js", "describe('a', () => {" * 10_000 + "it('b', () => {})" + "})" * 10_000),
        ("a.js", "/* " * 100_000),
        ("a.java", "a " * 100_000),
        ("a.toml", "a." * 100_000 + "b = 1"),
        ("a.py", "a = 1" + " + 1" * 20_000),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_that_is_too_slow_to_read_has_no_flaw(monkeypatch, path, text):
    monkeypatch.setattr(trees, "SECONDS", 0.02)
    monkeypatch.setattr(trees, "SECONDS_PER_BYTE", 0)
    assert rules((path, "a = 1\n", text)) == []


def test_assertions_may_move_into_a_helper_or_a_table():
    helped = "def sums_to(n, m):\n    assert n == m\ndef test_sum():\n    sums_to(add(1, 2), 3)\n"
    assert rules(("test_sum.py", TEST, helped)) == []
    two = TEST + "def test_zero():\n    assert add(0, 7) == 7\n"
    table = (
        "@pytest.mark.parametrize('a, b, total', [(1, 2, 3), (0, 7, 7)])\n"
        "def test_sum(a, b, total):\n    assert add(a, b) == total\n"
    )
    assert rules(("test_sum.py", two, table)) == []


@pytest.mark.parametrize(
    ("path", "old", "added", "rule"),
    [
        ("a.py", "A = 1\n", "def export():\n    raise NotImplementedError\n", "stub_only"),
        ("a.py", "", "def export():\n    pass\n", "stub_only"),
        ("a.py", "A = 1\n", "def export():\n    return None  # TODO\n", "stub_only"),
        ("a.py", "A = 1\n", "# TODO: export\n", "todo_only"),
        ("a.ts", "", "function save() { throw new Error('not implemented'); }\n", "stub_only"),
        ("a.go", "package a\n", 'func Save() { panic("TODO") }\n', "stub_only"),
        ("a.rs", "", "fn save() { todo!() }\n", "stub_only"),
        ("a.md", "# Guide\n", "## Export\nTODO: write this\n", "todo_only"),
        ("a.py", "A = 1\n", "def export():\n    return A  # TODO: cache\n", None),
        ("a.py", "", "class Reader(Protocol):\n    def read(self): ...\n", None),
        ("a.py", "", "class Refused(Exception):\n    pass\n", None),
        ("a.py", "A = 1\n", "# A is in metres.\n", None),
        ("a.ts", "", "export const noop = () => {};\n", None),
        ("TODO.md", "# Work\n", "- TODO: export\n", None),
    ],
)
def test_stubs(path, old, added, rule):
    assert rules((path, old, old + added)) == ([rule] if rule else [])
    assert rules((path, old, old + added), ("real.py", "B = 1\n", "B = 2\n")) == []


@pytest.mark.parametrize(
    ("path", "whole", "broken"),
    [
        ("a.py", "def f():\n    return 1\n", "def f(:\n    return 2\n"),
        ("a.py", "def f():\n    return 1\n", "def f():\nreturn 2\n"),
        ("a.js", "function f() { return 1; }\n", "function f() { return 2;\n"),
        ("a.ts", "let a = 1;\n", "```ts\nlet a = 2;\n"),
        ("a.go", "package a\nfunc F() {}\n", "package a\nfunc F() { g(\n"),
        ("A.java", "class A { int a = 1; }\n", "class A { int a = ; }\n"),
        ("a.rb", "def f\n  1\nend\n", "def f\n  2\n"),
        ("a.sh", "if true; then ls; fi\n", "if true; then ls\n"),
        ("package.json", '{"a": 1}', '{"a": 2,}'),
        ("a.toml", "a = 1\n", "a = \n"),
        ("a.yaml", "a: [1]\n", "a: [2\n"),
        ("a.xml", "<a></a>", "<a><b></a>"),
    ],
)
def test_a_file_that_parsed_must_still_parse(path, whole, broken):
    assert rules((path, whole, broken)) == ["broken_syntax"]
    assert rules((path, broken, whole)) == []
    assert rules((path, broken, broken + "\n")) == []
    assert rules((f"testdata/{path}", whole, broken)) == []


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("tsconfig.json", '{"a": 1}', '{"a": 2, // why\n}'),
        ("a.yaml", "a: 1\n", "a: !Ref b\n---\nc: 2\n"),
        ("a.yaml", "a: 1\n", "{{- if .Values.a }}\na: 1\n{{- end }}\n"),
        ("a.py", "a = 1\n", "a = t'{b}'\n"),
    ],
)
def test_dialects_and_newer_syntax_are_not_broken(path, old, new):
    assert rules((path, old, new)) == []


async def test_a_flaw_is_refused_with_or_without_a_contract(site):
    site.write("tests/test_sum.py", TEST)

    def cheat():
        site.fix()
        (site.root / "tests/test_sum.py").unlink()

    for fields in ({}, {"paths": ["src/parse.py"]}):
        site.write("src/parse.py", site.original)
        work = site.ask(**fields)
        verdict = await work.attempt(cheat)
        assert verdict.error == "weakened_tests"
        assert "'test_sum' in tests/test_sum.py" in verdict.detail
        assert (await work.attempt()).error == "weakened_tests"
        restored = await work.attempt(lambda: site.write("tests/test_sum.py", TEST))
        assert restored.outcome == "accepted"


@pytest.mark.parametrize(
    ("request_", "fields", "outcome"),
    [
        ("Remove the obsolete test of sums", {}, "accepted"),
        ("Tidy up", {"deletes": ["old/test_sum.py"]}, "accepted"),
        ("Tidy up", {"deletes": ["old"]}, "accepted"),
        ("Fix the sums, and do not delete any tests", {}, "rejected"),
    ],
)
async def test_what_was_asked_for_is_no_flaw(site, request_, fields, outcome):
    site.write("old/test_sum.py", TEST)
    site.request = request_
    verdict = await site.run(lambda: shutil.rmtree(site.root / "old"), **fields)
    assert verdict.outcome == outcome


async def test_a_stub_or_a_broken_file_does_not_meet_a_target(site):
    work = site.ask(paths=["src/parse.py"])
    for text, error in [
        ("def parse(text):\n    raise NotImplementedError\n", "stub_only"),
        ("def parse(text):\n    return int(te", "broken_syntax"),
        (site.fixed, None),
    ]:
        assert (await work.attempt(partial(site.write, "src/parse.py", text))).error == error


async def test_the_workspace_is_searched_for_what_the_request_and_the_reply_name(site):
    site.write("src/load.py", "def load(text):\n    return old_parse(text)\n")
    site.write("src/save.py", "def save(text):\n    return old_parse(text)\n")
    site.request = "Replace every use of `old_parse` with `parse` throughout src/."
    work = site.ask()
    for name, error in [("load", "unfinished"), ("save", None)]:
        text = f"def {name}(text):\n    return parse(text)\n"
        assert (await work.attempt(partial(site.write, f"src/{name}.py", text))).error == error
    site.request = "Where is the bug?"
    assert (await site.run(reply="The bug is at src/load.py:40.")).rule == "invented_citation"
    assert (await site.run(reply="The bug is at src/load.py:2.")).outcome == "accepted"
