"""The counts in the lines with which test runners, compilers and linters sum up."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import TypedDict

from signalstream.anchors import Search, search_for


class RunnerCounts(TypedDict, total=False):
    """A count that is absent is not known: `go test` does not say how many tests passed."""

    passed: int
    failed: int
    skipped: int
    errors: int
    """Those of a compiler or linter. The others are of tests."""


_N = r"\d{1,9}"
_RESULT = r"(?:pass(?:ed|ing)?|fail(?:ed|ing)?|skip(?:ped)?|pending|flaky)"
# Each kind of line, and its shapes. A shape starts where the line's own text does.
_LINES = {
    # "3 passed, 2 failed"
    "tally": (
        rf"(?:=++ )?{_N} (?:passed|failed|skipped|deselected|errors?|xfailed|xpassed|warnings?)"
        rf"(?:, {_N} [a-z ]+?)* in \d[\d.]*s.*",  # pytest
        rf"Tests:? ++{_N} (?:passed|failed|skipped|todo|total).*",  # Jest, Vitest, Pest
        rf"(?:ok|FAILED) \| {_N} passed.*",  # Deno
        rf"{_N} (?:examples?|runs?|tests?|specs?), {_N} (?:failures?|assertions?).*",  # Ruby, Bats
        rf"{_N} tests? completed, {_N} failed.*",  # Gradle
        rf"OK \({_N} tests?[,)].*",  # JUnit, PHPUnit
    ),
    # Mocha, Bun, Playwright, AVA
    "part": (rf"{_N} (?:tests? )?{_RESULT}(?: \([\d.]+ ?\w+\))?$",),
    "cargo": (r"test result: (?:ok|FAILED)\. .*",),
    "nextest": (rf"Summary \[[^\]\n]{{1,20}}\] .*{_N} passed.*",),
    # "Passed: 3, Failed: 2"
    "labelled": (
        rf"Tests run: {_N}(?:, ++\w+: {_N})++$",  # JUnit, Maven
        rf"Tests: {_N}, Assertions: .*",  # PHPUnit
        r"(?:Passed|Failed|Skipped)! ++- Failed: .*|Test summary: total: .*",  # .NET
        rf"Total tests: {_N}(?:\n *+(?:Passed|Failed|Skipped): {_N})++",  # .NET, when verbose
    ),
    "labelled_part": (
        rf"[#ℹ] (?:pass|fail|skipped|cancelled) {_N}$",  # Node, TAP
        rf"\[  (?:PASSED |FAILED |SKIPPED) \] {_N} test",  # GoogleTest
    ),
    "ctest": (rf"{_N}% tests passed, {_N} tests failed out of {_N}",),
    "ran": (rf"Ran {_N} tests? in \d",),
    "unittest": (r"(?:OK|FAILED) \((?:failures|errors|skipped|expected|unexpected)[^)\n]*=.*",),
    "go": (r"--- (?:PASS|FAIL|SKIP): (?=[^\s/]++ \()",),
    # Something passed or failed, and no count says how much.
    "good": (r"ok ++\t?\S++\s++(?:\(cached\)|[\d.]+s)(?!.*no tests to run)",),
    "bad": (
        r"FAIL\s++\S++\s++(?:[\d.]+s$|\[(?:build|setup) failed\])",
        r"Test (?:Suites:|Files) ++[1-9]\d* failed",
        r"FAILED \S+\.py::",
    ),
    "none": (
        r"(?:=++ )?no tests ran in \d",
        r"(?:Error: )?No tests? (?:files? |were )?(?:found|executed|to run)\b",
        r"No test (?:is available|matches the given)",
    ),
    "none_here": (r"(?:ok|\?) ++\t?\S++\s.*\[no test(?:s to run| files)\]",),
    "errors": (
        rf"Found {_N} errors?(?:\.| in .*| \(.*remaining\)\.)$",  # Ruff, mypy, tsc, Biome
        rf"[✖×] {_N} problems? \({_N} error",  # ESLint
        rf"{_N} errors?(?:, {_N} warnings?, {_N} info.*| generated\.)?$",  # Pyright, Clang, javac
        rf"{_N} Error\(s\)$",  # .NET
        rf"{_N} issues[:.]$",  # golangci-lint
        rf"{_N} files? inspected, (?:{_N}|no) offenses? detected$",  # RuboCop
        rf"FOUND {_N} ERRORS? ",  # PHP_CodeSniffer
    ),
    "clean": (
        r"All checks passed!|Success: no issues found|No syntax errors detected",
        r"Finished .*target\(s\) in|BUILD SUCCESS|Build succeeded",
        r"✓ (?:built in|Compiled successfully)",
    ),
    # One error, in a compiler's or linter's own form.
    "error": (
        r"[^\s:(]{1,300}+(?:(?::\d+(?::\d+)?:|\(\d+,\d+\):|:\d+:\d+ -) (?:fatal )?error\b"
        r"|(?<=\.py):\d+:\d+: [EF]\d{3,4}\b|(?<=\.go):\d+:\d+: )",
        r"error\[E\d+\]|error: could not compile|collect2: error|(?:PHP )?Parse error: ",
        r"error during build:|Failed to compile\.|COMPILATION ERROR|Build FAILED\.",
    ),
}
# The first line of every shape holds one of these. Few others do, and no other line is tried.
_AFTER_A_COUNT = (
    "pass|fail|skip|pending|flaky|cancelled|test|deselected|xfailed|xpassed|warning|assertion|todo"
    "|total|error|Error(s)|ERROR|issues"
)
_ANCHORS = (
    # Node puts a sign in place of the count. All that is not ASCII is searched as "?".
    *(f"{count} {word}" for count in "0123456789#?" for word in _AFTER_A_COUNT.split("|")),
    *("test result: ", "Tests run: ", ", Assertions: ", "- Failed: ", "Test summary: "),
    *("Total tests: ", "[  ", "FAIL", "OK (", "--- PASS", "--- SKIP", "ok ", "no tests ran"),
    *("No test", "[no test", " inspected, ", "All checks passed", "no issues", "No syntax"),
    *("target(s) in", "BUILD SUCCESS", "Build succeeded", "built in", "Compiled successfully"),
    *(": error", "- error", "fatal error", ": E", ": F", ".go:", "error[E", "error: could not"),
    *("Parse error", "error during", "Failed to compile", "COMPILATION ERROR"),
)
_SUMS_UP = ("tally", "nextest", "labelled", "ctest", "ran", "none")
_PARTS = ("part", "cargo", "labelled_part", "go", "none_here")
# Maven's levels, and the package that Turborepo or pnpm puts first.
_PREFIX = r"(?:\[(?:INFO|ERROR|WARNING)\] |(?P<package>[\w@/.-]++[: ](?:[\w-]++:)++ ))??"
_ESCAPE = re.compile(r"\x1b(?:\][89];[^\x1b]{0,500}\x1b\\|\[[\d;?]*[A-Za-z]|\(B)")
_NUMBER = re.compile(_N)
_TALLY = re.compile(rf"({_N}) (?:tests? (?=pass|fail|skip))?([a-z]+)")
_LABELLED = re.compile(rf"([a-z]+)(?:: +|=| +\] | )({_N})")
_MEANINGS = {
    word: meaning
    for meaning, words in {
        "passed": "pass passed passing succeeded flaky xpassed",
        "failed": "fail failed failing failure failures error errors cancelled",
        "skipped": "skip skipped skips pending pendings ignored omissions incomplete",
        "total": "total test tests run runs example examples spec specs",
    }.items()
    for word in words.split()
}


@cache
def _summary_lines() -> re.Pattern[str]:
    kinds = "|".join(f"(?P<{kind}>{'|'.join(shapes)})" for kind, shapes in _LINES.items())
    return re.compile(rf"\n[ \t]*+{_PREFIX} *+(?:{kinds})", re.MULTILINE)


@cache
def _search() -> Search:
    return search_for(_ANCHORS)


def _summaries(output: str) -> Iterator[re.Match[str]]:
    output, done = f"\n{output}\n", 0
    # With one byte for each character, a hit's place is the same in both.
    for _, at, _ in _search()(output.encode("ascii", "replace"), False):
        if at > done:
            start = output.rfind("\n", done, at)
            if start >= 0 and (found := _summary_lines().match(output, start, len(output) - 1)):
                yield found
                at = found.end()
            done = output.find("\n", at)


def plain(output: str) -> str:
    """Without colours, and with one kind of line end."""
    if "\x1b" in output:
        output = _ESCAPE.sub("", output)
    return output.replace("\r\n", "\n").replace("\r", "\n") if "\r" in output else output


def read_counts(output: str, is_whole: Callable[[], bool] = lambda: True) -> RunnerCounts:
    """The sum of all the summaries in a `plain` output. A part of one proves no absence."""
    if not (summaries := list(_summaries(output))):
        return {}
    tests: dict[str, int] = defaultdict(int)
    kinds: dict[str, int] = defaultdict(int)
    errors: int | None = None
    is_nextest = "Summary [" in output
    for found in summaries:
        kind = found.lastgroup or ""
        line = found[kind][:500]
        kinds[kind] += 1
        kinds["of_a_package"] += bool(found["package"])
        if kind == "errors":
            errors = (errors or 0) + _errors(line)
        # nextest repeats, indented, Cargo's summary of each test that failed.
        elif not (kind == "cargo" and found[0].startswith("\n    ") and is_nextest):
            for meaning, count in _tests(kind, line).items():
                tests[meaning] += count
    counts = _of_tests(tests, kinds, is_whole)
    if errors is not None or kinds["error"] or kinds["clean"]:
        # Ruff prints errors that it then fixes, so a summary outweighs them.
        counts["errors"] = kinds["error"] if not errors and not kinds["errors"] else errors or 0
    return counts


def _errors(line: str) -> int:
    """In each shape the last number counts, unless warnings or files follow it."""
    if "no offense" in line:
        return 0
    is_last = "remaining" in line or "problem" in line or "inspected" in line
    return int(_NUMBER.findall(line)[-1 if is_last else 0])


def _tests(kind: str, line: str) -> dict[str, int]:
    if kind in ("tally", "part", "cargo", "nextest"):
        return _named([(word, number) for number, word in _TALLY.findall(line)])
    if kind in ("labelled", "labelled_part"):
        return _named(_LABELLED.findall(line.lower()))
    if kind == "ran":
        return {"passed": int(_NUMBER.findall(line)[0])}
    if kind == "unittest":
        named = _named(_LABELLED.findall(line.replace("expected failures", "skipped")))
        return named | {"passed": -sum(named.values())}
    if kind == "ctest":
        _, failed, total = map(int, _NUMBER.findall(line))
        return {"passed": total - failed, "failed": failed}
    return {_MEANINGS[line[4:8].lower()]: 1} if kind == "go" else {}


def _named(pairs: list[tuple[str, str]]) -> dict[str, int]:
    named: dict[str, int] = defaultdict(int)
    for word, number in pairs:
        if word in _MEANINGS:
            named[_MEANINGS[word]] += int(number)
    total = named.pop("total", None)
    if total is not None and "passed" not in named:
        named["passed"] = total - named.get("failed", 0) - named.get("skipped", 0)
    return named


def _of_tests(
    tests: dict[str, int], kinds: dict[str, int], is_whole: Callable[[], bool]
) -> RunnerCounts:
    passed, failed = tests["passed"], tests["failed"] or min(kinds["bad"], 1)
    if passed > 0:
        return {"passed": passed, "failed": failed, "skipped": tests["skipped"]}
    if failed or kinds["good"]:
        return {"failed": failed}
    # Where each package or count has its own line, `| tail` may show only an empty one.
    if kinds["of_a_package"] and not is_whole():
        return {}
    is_empty = any(map(kinds.get, _SUMS_UP)) or (any(map(kinds.get, _PARTS)) and is_whole())
    return {"passed": 0, "failed": 0, "skipped": tests["skipped"]} if is_empty else {}
