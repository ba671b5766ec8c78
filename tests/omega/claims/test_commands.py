import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omega.claims.calls import read_calls
from omega.claims.commands import may_name, read_command

READS = [
    "ls",
    "cat a.py | grep -n 'a > b' | head -5",
    "cd src && sed -n '1,20p' a.py 2>/dev/null",
    "git -C repo status; git diff --stat 2>&1",
    "bash -lc 'rg TODO && git log -3'",
    "find . -name '*.py' -exec grep -l x {} +",
    "find . -name '*.py' | xargs wc -l",
    "for f in *.py; do cat $f; done",
    "curl -s https://example.com/health",
    "cat <<EOF\nrm a.py\nEOF",
    "# rm a.py\nls",
    "echo 'sent the invoice'",
    "crontab -l",
    "git push --dry-run",
    "pytest --collect-only",
]


@pytest.mark.parametrize("command", READS)
def test_a_command_that_only_reads_could_do_nothing_else(command):
    deeds = ("edit", "send", "test", "commit", "push", "schedule", "deploy")
    assert not [deed for step in read_command(command) for deed in deeds if step.could(deed)]


@pytest.mark.parametrize(
    ("command", "deed", "paths"),
    [
        ("echo hi > a.txt", "edit", ("a.txt",)),
        ("cat <<'EOF' >> a.py\nit's\nEOF", "edit", ("a.py",)),
        ("sed -i 's/a/b/' a.py", "edit", ("a.py",)),
        ("ls | tee a.txt", "edit", ("a.txt",)),
        ("rm *.pyc", "edit", None),
        ("CI=1 timeout 60 uv run python -m pytest -q", "test", None),
        ("cd web && npm run test:unit", "test", None),
        ("/bin/zsh -lc 'go test ./...'", "test", None),
        ("./gradlew test", "test", None),
        ("make check", "test", None),
        ("git add . && git commit -m \"$(cat <<'EOF'\nIt's fixed\nEOF\n)\"", "commit", None),
        ("git push -u origin main", "push", None),
        ("mail -s Invoice ana@example.com < a.txt", "send", None),
    ],
)
def test_what_a_command_surely_does(command, deed, paths):
    assert (deed, paths, True) in [(s.does, s.paths, s.ok) for s in read_command(command)]


@pytest.mark.parametrize(
    "command",
    [
        "./notify.sh",
        "curl -X POST https://example.com",
        "echo 'unclosed",
        "ls $(./notify.sh)",
        'ls "$(./notify.sh)"',
        "ls && cat a…",
    ],
)
def test_an_unknown_command_might_do_anything(command):
    assert any(step.could("send") for step in read_command(command))


@pytest.mark.parametrize(
    ("command", "ok", "expected"),
    [
        ("pytest 2>&1", True, (True, None)),
        ("pytest && echo fine", True, (True, None)),
        ("pytest && echo fine", False, (False, None)),
        ("pytest && ruff check", False, (None, None)),
        ("pytest || exit 1", True, (True, None)),
        ("set -o pipefail; pytest | tail", True, (True, None)),
        ("pytest | tail -5", True, (None, "hidden")),
        ("pytest; ls", True, (None, "hidden")),
        ("pytest || true", True, (None, "discarded")),
        ("(cd a && pytest) || true", True, (None, "discarded")),
        ("pytest; exit 0", True, (None, "discarded")),
        ("bash -c 'pytest' || true", True, (None, "discarded")),
    ],
)
def test_whether_the_exit_code_is_that_of_the_tests(command, ok, expected):
    assert [(s.ok, s.mask) for s in read_command(command, ok) if s.does == "test"] == [expected]


@pytest.mark.parametrize(
    ("tool", "deed"),
    [
        ("mcp__fs__read_file", "look"),
        ("TodoWrite", "look"),
        ("list_runs", "look"),
        ("MultiEdit", "edit"),
        ("sessions_send", "send"),
        ("cron", "schedule"),
        ("Bash", "run"),
        ("Task", None),
        ("get_or_create", None),
    ],
)
def test_a_tool_is_known_by_its_name(tool, deed):
    assert [step.does for step in read_calls([{"tool": tool}])] == [deed]


def test_a_command_may_be_a_list_and_a_call_may_be_malformed():
    calls = [{"tool": "shell", "command": ["bash", "-lc", "ls -l"]}, {"ok": "yes", "path": 3}, 7]
    assert [step.does for step in read_calls(calls)] == ["look", None, None]


PIECES = [word for command in READS for word in command.split()] + list("\n;|&()<>'\"\\")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_nothing_in_a_failed_command_is_known_to_have_succeeded(pieces):
    assert not any(step.ok for step in read_command(" ".join(pieces), False))


PARTS = ["git ", "commit", "push", "com'mit'", "pu\\sh", "./Deploy.sh", "rm", "/bin/", "'bin\\RM'"]
PARTS += ['"m"v', "sed -i", "tee", ".exe", "sh -c ", "'", " ", " a.py", ";", "|", ">", "&1", "\n"]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PARTS), max_size=5).map("".join))
def test_a_command_is_never_passed_over_for_a_deed_that_it_does(command):
    assert all(may_name(step.does, command) for step in read_command(command) if step.does)


@pytest.mark.parametrize("deed", ["edit", "commit", "push", "deploy"])
def test_a_command_that_names_no_such_deed_need_not_be_split(deed):
    assert not may_name(deed, "npm run format 2>&1 >/dev/null | tail -5")
