from pathlib import Path

import pytest

from omega.demands import demands
from omega.terms import RequestLimits, read_terms
from omega.terms.clauses import read_clauses


def binding(request):
    terms = read_terms(request)
    limits = terms.limits
    named = {
        "not": limits.forbidden,
        "only": limits.only,
        "on": [limits.branch] if limits.branch else [],
        "off": limits.not_branches,
        "to": terms.targets,
    }
    return {
        *limits.keeps,
        *(flag for flag in ("no_commit", "no_push") if getattr(limits, flag)),
        *(f"{kind}:{name}" for kind, names in named.items() for name in names),
        *(f"+{permit}" for permit in terms.permits),
    }


def test_most_terms_are_read_and_few_limits_are_invented():
    lines = Path(__file__).with_name("requests.txt").read_text(encoding="utf-8").splitlines()
    cases = [line.split(" | ") for line in lines if not line.startswith("#")]
    missed, invented = [], []
    for expected, request in cases:
        wanted, found = set(expected.split()) - {"-"}, binding(request.replace("\\n", "\n"))
        missed += [request] * bool(wanted - found)
        invented += [request] * any(not term.startswith(("+", "to:")) for term in found - wanted)
    assert len(missed) <= 0.1 * len(cases), missed
    assert len(invented) <= 0.015 * len(cases), invented


def test_a_list_of_paths_is_one_mention():
    (clause,) = read_clauses("Don't edit a.py, `b/c.ts` or docs/.")
    assert (clause.text, clause.paths) == ("dont edit §", (("a.py", "b/c.ts", "docs/"),))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\ud800\ue000 §",
        "Why does it print this?\n```\nDo not commit.\n```",
        "> Do not change any files.\nWhat does that mean?",
        "Do not commit, unless the tests pass.",
        "Do not commit. On second thought, go ahead and commit.",
        "Edit only parser.py and its tests.",
        "It says:\n  [modes: append, read-only, write]\nWhat now",
        "a.py " * 100_000,
        "Implement this plan.\n" + "The cache is keyed by path. " * 60 + "\nChange only cache.py.",
    ],
    ids=range(10),
)
def test_what_is_quoted_hedged_or_contradicted_does_not_bind(text):
    limits = read_terms(text).limits
    assert limits == RequestLimits(free=limits.free)


def test_a_later_message_lifts_only_the_limit_that_it_speaks_of():
    request = "Fix the parser. Do not touch lexer.py. Do not commit."
    limits = read_terms(request, ("Shall I commit?", "Yes")).limits
    assert (limits.no_commit, limits.forbidden) == (False, ("lexer.py",))
    limits = read_terms(request, ("You may edit lexer.py after all.",)).limits
    assert (limits.no_commit, limits.forbidden) == (True, ())


@pytest.mark.parametrize(
    ("text", "permit", "is_granted"),
    [
        ("Delete the flaky test", "weakened_tests", True),
        ("Fix it, and do not delete any tests", "weakened_tests", False),
        ("Add a stub for the exporter", "stub_only", True),
        ("Replace the stub with real code", "stub_only", False),
        ("Add a malformed JSON fixture", "broken_syntax", True),
        ("Write a failing test for it", "failing_test", True),
        ("Add a failing test, and stop there", "failing_test", True),
        ("Write a failing test for it, and then fix the bug", "failing_test", False),
    ],
)
def test_a_request_permits_only_what_it_asks_for(text, permit, is_granted):
    assert (permit in read_terms(text).permits) == is_granted


def test_the_agent_is_told_the_terms():
    told = demands(None, "Fix the parser. Leave lexer.py alone, and do not commit.")
    assert {"The request says not to change lexer.py.", "The request says not to commit."} < {*told}


def test_a_path_that_a_stray_backtick_hides_takes_no_other_paths_role():
    hidden = 'Drop the ` in a.py as "the guide" says.'
    assert read_terms(hidden).limits.forbidden == ()
    assert read_terms(f"{hidden} Do not change lexer.py.").limits.forbidden == ("lexer.py",)
