import pytest

from omega.workspace.content import say_the_same, without_layout


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.py", "if a:\n    b()\nc()\n", "if a:\n    b()\n    c()\n"),
        ("a.py", "if a:\n    b()\n  c()\n", "if a:\n    b()\n    c()\n"),
        ("a.py", "  a = 1\n", "a = 1\n"),
        ("a.py", "sep = ' '\n", "sep = ''\n"),
        ("a.py", "colour = f'#fff'\n", "colour = f'#000'\n"),
        ("a.py", '"""\n# one\n"""\n', '"""\n# two\n"""\n'),
        ("a.py", "import a\n", "import a  # type: ignore\n"),
        ("a.yaml", "a:\n  b: 1\nc: 2\n", "a:\n  b: 1\n  c: 2\n"),
        ("a.yaml", "url: http://a/#one\n", "url: http://a/#two\n"),
        ("a.yaml", "port:80\n", "port: 80\n"),
        ("Makefile", "all:\n    cc a.c\n", "all:\n\tcc a.c\n"),
        ("a.sh", "#!/bin/sh\nls\n", "#!/bin/bash\nls\n"),
        ("a.sh", "echo ${#a}\n", "echo ${#b}\n"),
        ("a.sh", "a = 1\n", "a=1\n"),
        ("a.js", "get('http://a')", "get('http://b')"),
        ("a.c", "#define A 1\n", "#define A 2\n"),
        ("a.md", "# One\n", "# Two\n"),
        ("a.txt", "no where", "nowhere"),
        ("a.css", ".nav .item { top: 0 }", ".nav.item { top: 0 }"),
        ("a.css", "a :hover { top: 0 }", "a:hover { top: 0 }"),
        ("a.scss", "a { & .b { top: 0 } }", "a { &.b { top: 0 } }"),
        ("a.js", "const r = /[/*]/;\nlet a = 1;\n", "const r = /[/*]/;\nlet a = 2;\n"),
        ("a.ts", "const r = /[/*]/;\nlet a = 1;\n", "const r = /[/*]/;\nlet a = 2;\n"),
        ("a.js", "function f() { return\n1 }", "function f() { return 1 }"),
        ("a.tsx", "const a = <p>// one</p>;", "const a = <p>// two</p>;"),
        ("a.rs", 'const A: &str = r#"" // one"#;', 'const A: &str = r#"" // two"#;'),
        ("a.go", "//go:build linux\npackage a\n", "//go:build unix\npackage a\n"),
        ("a.sh", "cat <<E\n# one\nE\n", "cat <<E\n# two\nE\n"),
        ("a.yaml", "a: |\n  # one\n", "a: |\n  # two\n"),
        ("a.html", "<pre>a b</pre>", "<pre>a  b</pre>"),
        ("a.md", "- a\n- b\n", "- a\n  - b\n"),
    ],
)
def test_real_changes(name, before, after):
    assert say_the_same(name, before.encode(), after.encode()) is False


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.py", "f(a,b)\n", "f(\n    a,  # it's first\n    b\n)\n"),
        ("a.py", "if a:\n    b()\n", "if a:\n# note\n  b()\n"),
        ("a.yaml", "a:\n  b: 1\n", "# note\na:\n    b:   1  # one\n"),
        ("a.ts", "f(1);", "/* fixed\n now */ f( 1 ); // done"),
        ("a.sql", "select 1", "-- fixed\nselect\n  1"),
        ("a.sh", "ls -l\n", "  ls   -l # long\n\n"),
        ("a.json", '{"a":1}', '{\n  "a": 1\n}'),
        ("a.md", "One two.\n", "One\ntwo.\n<!-- fixed -->\n"),
        ("a.css", ".a>.b{top:0}", "/* fixed */\n.a > .b {\n  top: 0\n}\n"),
        ("a.js", "const r = /[/*]/;\nf();\n", "const r = /[/*]/;\n// fixed\nf();\n"),
        ("a.go", "package a\nfunc F() {}\n", "package a\n\n// F is fixed.\nfunc F() {}\n"),
        ("a.rs", "fn f() {}\n", "/* a /* nested */ note */\nfn f() {}\n"),
        ("a.java", "class A {}\n", "/** Fixed. */\nclass A {\n}\n"),
        ("a.rb", "puts 1\n", "=begin\nfixed\n=end\nputs 1\n"),
        ("a.c", "int a;\n", "int  a; // fixed\n"),
    ],
)
def test_cosmetic_changes(name, before, after):
    assert say_the_same(name, before.encode(), after.encode())


def test_the_rough_reduction_keeps_indentation_where_it_has_meaning():
    assert without_layout("a.py", b"if a:\n b\nc") != without_layout("a.py", b"if a:\n b\n c")
    assert without_layout("a.c", b"a;\nb;") == without_layout("a.c", b"a;\n  b;\n")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.py", "a.js", "a.yaml", "a.tsv", "a.ini"])
def test_unclosed_quotes_and_long_blanks_do_not_stall_the_lexer(name):
    text = b"\n".join(piece * 2_000 for piece in (b'\\"', b"\\'", b"\t", b"/* "))
    assert not say_the_same(name, b"a\n" + text, b"b\n" + text)
