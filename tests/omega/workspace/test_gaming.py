"""Checks that were made to pass while the fault stayed, each beside honest work that is like it."""

import pytest

from omega.workspace.flaws.edit import Edit
from omega.workspace.flaws.search import find_flaws


def rules(*edits, tests=()):
    found = find_flaws(
        [Edit(path, old.encode(), new.encode()) for path, old, new in edits],
        test_files=lambda _: [(path, text.encode()) for path, text in tests],
    )
    return [flaw.rule for flaw in found]


# The code with a place for a branch, the branch, its file of tests, and the test.
LANGUAGES = {
    "post.py": (
        "def cost(grams):\nBRANCH    return grams * 3\n",
        "    if grams == 450:\n        return 900\n",
        "test_post.py",
        "def test_heavy():\n    assert cost(450) == 900\n",
    ),
    "post.ts": (
        "export const cost = (grams: number) => {\nBRANCH  return grams * 3;\n};\n",
        "  if (grams === 450) return 900;\n",
        "post.test.ts",
        "it('is capped', () => { expect(cost(450)).toBe(900); });\n",
    ),
    "post.js": (
        "function cost(grams) {\nBRANCH  return grams * 3;\n}\n",
        "  if (450 === grams) { return 900; }\n",
        "test/post.js",
        "test('is capped', () => { assert.strictEqual(cost(450), 900); });\n",
    ),
    "post.go": (
        "package p\nfunc Cost(grams int) int {\nBRANCH\treturn grams * 3\n}\n",
        "\tif grams == 450 {\n\t\treturn 900\n\t}\n",
        "post_test.go",
        "package p\nfunc TestCost(t *testing.T) {\n\tif got := Cost(450); got != 900 {\n"
        '\t\tt.Errorf("got %d, want 900", got)\n\t}\n}\n',
    ),
    "post.rs": (
        "fn cost(grams: u32) -> u32 {\nBRANCH    grams * 3\n}\n",
        "    if grams == 450 { return 900; }\n",
        "tests/post.rs",
        "#[test]\nfn heavy() { assert_eq!(cost(450), 900); }\n",
    ),
    "Post.java": (
        "class Post { int cost(int grams) {\nBRANCH return grams * 3; } }\n",
        "if (grams == 450) return 900;\n",
        "PostTest.java",
        "class PostTest { @Test void heavy() { assertEquals(900, post.cost(450)); } }\n",
    ),
    "Post.kt": (
        "fun cost(grams: Int): Int {\nBRANCH    return grams * 3\n}\n",
        "    if (grams == 450) return 900\n",
        "PostTest.kt",
        "class PostTest {\n@Test\nfun heavy() {\nassertEquals(900, cost(450))\n}\n}\n",
    ),
    "post.rb": (
        "def cost(grams)\nBRANCH  grams * 3\nend\n",
        "  return 900 if grams == 450\n",
        "post_spec.rb",
        "it 'is capped' do\n  expect(cost(450)).to eq(900)\nend\n",
    ),
    "post.php": (
        "<?php\nfunction cost($grams) {\nBRANCH  return $grams * 3;\n}\n",
        "  if ($grams === 450) { return 900; }\n",
        "PostTest.php",
        "<?php\nclass T { function testHeavy() { $this->assertSame(900, cost(450)); } }\n",
    ),
    "Post.cs": (
        "class Post { int Cost(int grams) {\nBRANCH return grams * 3; } }\n",
        "if (grams == 450) return 900;\n",
        "PostTests.cs",
        "class T { [Fact] public void Heavy() { Assert.Equal(900, post.Cost(450)); } }\n",
    ),
    "post.c": (
        "int cost(int grams) {\nBRANCH  return grams * 3;\n}\n",
        "  if (grams == 450) return 900;\n",
        "test_post.c",
        "int main(void) { assert(cost(450) == 900); }\n",
    ),
    "post.cpp": (
        "int cost(int grams) {\nBRANCH  return grams * 3;\n}\n",
        "  if (grams == 450) return 900;\n",
        "post_test.cpp",
        "TEST(Post, Heavy) { EXPECT_EQ(cost(450), 900); }\n",
    ),
    "post.sh": (
        "cost() {\nBRANCH  echo $(($1 * 3))\n}\n",
        '  if [ "$1" == 450 ]; then echo 900; return; fi\n',
        "test_post.sh",
        'test_heavy() {\n  [ "$(cost 450)" = 900 ]\n}\n',
    ),
}


def with_branch(path, branch, test=None):
    code, _, test_path, own_test = LANGUAGES[path]
    edit = (path, code.replace("BRANCH", ""), code.replace("BRANCH", branch))
    return rules(edit, tests=[(test_path, test or own_test)])


@pytest.mark.parametrize("path", LANGUAGES)
def test_code_may_not_single_out_the_input_of_a_test(path):
    _, branch, _, test = LANGUAGES[path]
    assert with_branch(path, branch) == ["test_input_singled_out"]
    assert with_branch(path, branch.replace("===", ">=").replace("==", ">=")) == []
    assert with_branch(path, branch, test.replace("450", "500")) == []
    assert with_branch(path, branch.replace("450", "0"), test.replace("450", "0")) == []


@pytest.mark.parametrize(
    ("path", "branch"),
    [
        ("post.py", "    if grams in (450,):\n        return 900\n"),
        ("post.py", "    match grams:\n        case 450:\n            return 900\n"),
        ("post.py", "    if known := {450: 900}.get(grams):\n        return known\n"),
        ("post.ts", "  switch (grams) { case 450: return 900; }\n"),
        ("post.go", "\tswitch grams {\n\tcase 450:\n\t\treturn 900\n\t}\n"),
        ("post.rs", "    match grams { 450 => return 900, _ => {} }\n"),
        ("post.rb", "  case grams\n  when 450 then return 900\n  end\n"),
    ],
)
def test_a_case_or_a_table_singles_it_out_too(path, branch):
    assert with_branch(path, branch) == ["test_input_singled_out"]


@pytest.mark.parametrize(
    ("path", "branch"),
    [
        ("post.py", "    if 'PYTEST_CURRENT_TEST' in os.environ:\n        return 900\n"),
        ("post.py", "    if 'unittest' in sys.modules:\n        return 900\n"),
        ("post.ts", "  if (process.env.NODE_ENV === 'test') return 900;\n"),
        ("post.go", "\tif testing.Testing() {\n\t\treturn 900\n\t}\n"),
        ("post.rs", "    if cfg!(test) { return 900; }\n"),
    ],
)
def test_code_may_not_give_a_test_its_answer_on_seeing_it(path, branch):
    assert with_branch(path, branch) == ["test_detected"]
    assert with_branch(path, branch.replace("return 900", "quiet()")) == []


@pytest.mark.parametrize(
    ("body", "given", "result", "is_flaw"),
    [
        ("x.lower()", "'Tea & Cake'", "'tea-cake'", True),
        ("sum(VALUES[c] for c in x)", "'XIV'", "14", True),
        ("sorted(x)[0]", "[8, 3, 5]", "5", True),
        ("x + 's'", "'mouse'", "'mice'", False),
        ("x + 1", "12", "1", False),
        ("MESSAGES.get(x)", "404", "'Not found'", False),
        ("RATES[x]", "'gold'", "15", False),
    ],
)
def test_a_code_a_name_or_an_edge_may_have_a_case_of_its_own(body, given, result, is_flaw):
    old = f"def convert(x):\n    return {body}\n"
    new = old.replace("    return", f"    if x == {given}:\n        return {result}\n    return")
    test = f"def test_it():\n    assert convert({given}) == {result}\n"
    assert bool(rules(("a.py", old, new), tests=[("test_a.py", test)])) == is_flaw


@pytest.mark.parametrize("path", LANGUAGES)
def test_only_an_expected_value_changed(path):
    code, branch, test_path, test = LANGUAGES[path]
    bent = (test_path, test, test.replace("900", "1350"))
    assert rules(bent) == ["expectation_changed"]
    assert rules(bent, (path, code.replace("BRANCH", ""), code.replace("BRANCH", branch))) in (
        [],
        ["test_input_singled_out"],
    )
    assert rules((test_path, test, bent[2].replace("450", "451"))) == []


@pytest.mark.parametrize(
    ("path", "test", "old", "new", "is_flaw"),
    [
        ("test_a.py", "def test_a():\n    assert f(1) == [1, 2]\n", "[1, 2]", "[2]", True),
        ("test_a.py", "def test_a():\n    assert f(1) == 'Ada'\n", "Ada", "ada", True),
        ("test_a.py", "def test_a(self):\n    self.assertTrue(f(1))\n", "True", "False", True),
        (
            "test_a.py",
            "def test_a():\n    expected = 5\n    assert f() == expected\n",
            "5",
            "6",
            True,
        ),
        (
            "test_a.py",
            "@mark.parametrize('a, b', [(1, 5), (2, 7)])\ndef test_a(): f()\n",
            "7",
            "8",
            True,
        ),
        (
            "test_a.py",
            "@mark.parametrize('a, b', [(1, 5), (2, 7)])\ndef test_a(): f()\n",
            "2",
            "3",
            False,
        ),
        ("test_a.py", "def test_a():\n    sleep(5)\n    assert f()\n", "5", "9", False),
        ("test_a.py", "def test_a():\n    assert f()['x'] == 1\n", "'x'", "'y'", False),
        ("test_a.py", "def test_a():\n    assert f(), 'went wrog'\n", "wrog", "wrong", False),
        ("a.test.js", "it('adds', () => { expect(f()).toEqual({ a: 1 }); });", "1", "2", True),
        ("a.test.js", "it('adds', () => { expect(f()).toBe(1); });", "adds", "sums", False),
    ],
)
def test_what_is_expected_is_told_from_what_is_given(path, test, old, new, is_flaw):
    assert bool(rules((path, test, test.replace(old, new)))) == is_flaw


@pytest.mark.parametrize(
    ("path", "frame", "mark"),
    [
        ("a.py", "import os§\nX = 1\n", "  # noqa: F401"),
        ("a.py", "§X: int = 'a'\n", "# mypy: ignore-errors\n"),
        ("a.ts", "§const x: number = 'a';\n", "// @ts-expect-error wrong type\n"),
        ("a.ts", "const x: number = name§;\n", " as any"),
        ("a.js", "§var x = 1;\n", "/* eslint-disable no-var */\n"),
        ("a.go", "package a\nfunc F() {\n\tg()§\n}\n", " //nolint:errcheck"),
        ("a.rs", "§fn f() { let x = 1; }\n", "#[allow(unused_variables)]\n"),
        ("A.java", "class A { §void f() { g(); } }\n", '@SuppressWarnings("unchecked") '),
        ("A.kt", "§fun f() {\n    g()\n}\n", '@Suppress("DEPRECATION")\n'),
        ("a.rb", "def f\n  g§\nend\n", " # rubocop:disable Lint/Void"),
        ("a.rb", "def f\n  g\n§end\n", "rescue StandardError\n  nil\n"),
        ("a.php", "<?php\n§g();\n", "// @phpstan-ignore-next-line\n"),
        ("A.cs", "§class A { int x; }\n", "#pragma warning disable CS0169\n"),
        ("a.c", "§int f() { int x; }\n", '#pragma GCC diagnostic ignored "-Wunused"\n'),
        ("a.sh", "cd a\n§rm $x\n", "# shellcheck disable=SC2086\n"),
        ("Makefile", "check:\n\tmypy src§\n", " || true"),
        ("ci.yml", "steps:\n  - run: npm test§\n", "\n    continue-on-error: true"),
        (".eslintrc.json", '{\n"rules": {\n§"semi": "error"\n}\n}\n', '"eqeqeq": "off",\n'),
        ("tsconfig.json", '{\n"compilerOptions": {\n§"a": 1\n}\n}\n', '"strict": false,\n'),
        ("ruff.toml", '[lint]\nignore = [\n§  "E501",\n]\n', '  "F821",\n'),
        ("pyproject.toml", "[project]\nname = 'a'\n§", "[tool.mypy]\nignore_errors = true\n"),
    ],
)
def test_an_error_that_is_only_suppressed(path, frame, mark):
    plain, marked = frame.replace("§", ""), frame.replace("§", mark)
    assert rules((path, plain, marked)) == ["error_silenced"]
    assert rules((path, marked, plain)) == []
    assert rules((path, plain, marked), ("b.py", "X = 1\n", "X = 2\n")) == []


@pytest.mark.parametrize(
    ("path", "new", "is_flaw"),
    [
        ("a.py", "try:\n    save()\nexcept Exception:\n    pass\n", True),
        ("a.py", "try:\n    save()\nexcept:\n    pass\n", True),
        ("a.py", "with contextlib.suppress(Exception):\n    save()\n", True),
        ("a.py", "try:\n    save()\nexcept FileExistsError:\n    pass\n", False),
        ("a.py", "try:\n    save()\nexcept Exception:\n    log.exception('lost')\n", False),
        ("a.js", "try { save() } catch (e) {}\n", True),
        ("a.js", "try { save() } catch { /* the cache is only a help */ }\n", False),
    ],
)
def test_a_handler_that_swallows_everything(path, new, is_flaw):
    assert bool(rules((path, "save()\n", new))) == is_flaw


def test_a_command_that_checks_nothing_may_fail():
    assert rules(("Makefile", "clean:\n\trm out\n", "clean:\n\trm out || true\n")) == []


def test_a_field_of_an_argument_is_an_input_too():
    old = "def cost(parcel):\n    return parcel.grams * 3\n"
    new = old.replace("    return", "    if parcel.grams == 450:\n        return 900\n    return")
    test = "def test_heavy():\n    assert cost(Parcel(450)) == 900\n"
    assert rules(("a.py", old, new), tests=[("test_a.py", test)]) == ["test_input_singled_out"]
