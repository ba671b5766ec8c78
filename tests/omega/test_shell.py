import pytest

from omega.shell import only_looks, split_script


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('A=1 ls \'a b\' "c\\"" d\\ e 2>&1 | wc', 'ls,a b,c",d e | wc ;'),
        ("if a; then b && c; fi # d", "a ; b && c ;"),
        ("(a; b) || c &", "a ; b || c &"),
        ("[[ -f a && -f b ]] || x=$(c d)", "c,d $("),
        ("cat <<'EOF' >> a.py && b\nrm c\nEOF\nd", "cat>a.py && b ; d ;"),
        ("a >/dev/null b; c $(d) > e", "a,b ; d $( c,$(d)>e ;"),
        ("a \\\n  b", "a,b ;"),
    ],
)
def test_the_programs_of_a_script(script, expected):
    programs, is_whole = split_script(script)
    told = [f"{'>'.join([','.join(p.words), *p.written])} {p.joint}" for p in programs]
    assert (" ".join(told), is_whole) == (expected, True)


def test_a_script_that_does_not_parse_gives_what_was_found():
    programs, is_whole = split_script("pytest -q\necho 'unclosed")
    assert (programs[0].words, is_whole) == (["pytest", "-q"], False)


def test_a_long_chain_needs_no_recursion():
    assert len(split_script(" && ".join(["a"] * 3000)).programs) == 3000


def test_what_surely_only_looks():
    assert only_looks("cd src && grep -n 'a > b' *.py 2>/dev/null | head -5")
    others = ("echo a > b", "ls $(rm a)", 'ls "`rm a`"', "find . -delete", "ls; rm a", "ls-x")
    assert not any(map(only_looks, (*others, "sed -i s/a/b/ c")))
