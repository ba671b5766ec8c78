"""`printed.jsonl` holds what the real tools printed for tiny projects, without stack frames.

A `failing` project has three tests that pass, two that fail and one that is skipped. Those of
.NET ran in the real `dotnet test`, through a small adapter in place of a test framework.
"""

import json
from pathlib import Path
from random import Random

import pytest

from omega.outputs import CUT, counts_in, kept_output, summaries
from omega.records.actions import fit, settle
from signalstream.redaction import MASK, Redactor
from signalstream.signals import Signal
from tests.support.samples_of_patterns import samples

RUNS = [*map(json.loads, Path(__file__).with_name("printed.jsonl").read_bytes().splitlines())]
PRINTED = {run["name"]: run["output"] for run in RUNS}


@pytest.mark.parametrize("run", RUNS, ids=PRINTED)
def test_the_counts_of_real_tools(run):
    kept = kept_output("Bash", run["command"], run["output"])
    assert "\x1b" not in kept.pop("output")
    assert kept == run["counts"]
    kind = run["name"].split()[1]
    assert bool(kept.get("failed") or kept.get("errors")) == (
        kind in ("failing", "faulty", "broken")
    )
    assert (kept.get("passed") == 0) == (kind == "zero")


@pytest.mark.parametrize(
    ("output", "counts"),
    [
        ("@shop/a:test:  2 pass\n@shop/a:test:  0 fail\nweb/b test: Tests  1 failed", (2, 1, 0)),
        ("Ran 3 tests in 0.1s\r\n\r\nOK (expected failures=1)\r\n", (2, 0, 1)),
    ],
)
def test_shapes_that_were_written_by_hand(output, counts):
    assert tuple(counts_in("./check", output).values()) == counts


@pytest.mark.parametrize("name", ["cargo passing", "bun passing", "node passing"])
def test_the_end_of_an_output_does_not_show_that_no_tests_ran(name):
    for lines in range(1, 6):
        end = "".join(PRINTED[name].splitlines(True)[-lines:])
        assert counts_in(f"make test | tail -{lines}", end).get("passed") != 0


def test_a_tail_that_was_not_filled_shows_all():
    assert counts_in("go test ./... | tail -20", PRINTED["go zero"])["passed"] == 0


def test_what_a_search_finds_is_no_summary():
    assert counts_in("cd docs && grep -rh 'a|b' .", PRINTED["pytest failing"]) == {}


def test_of_a_file_only_errors_are_kept():
    assert kept_output("Read", None, "text") == {}
    assert kept_output("Read", None, "No such file", failed=True) == {"output": "No such file"}


KEY = "ghp_" + "a1B2" * 9
BLOCK = "-----BEGIN PRIVATE KEY-----\n" + "a1B2a1B2\n" * 200 + "-----END PRIVATE KEY-----"


@pytest.mark.parametrize("secret", [KEY, f"password={KEY[4:]}", BLOCK], ids=len)
def test_no_cut_leaves_a_part_of_a_secret(secret):
    for shift in range(0, 300, 7):
        filler, pad = "word\n" * 400, " " * shift
        for output in (f"{pad}{secret}\n{filler}", f"{filler}{secret}{pad}"):
            kept = Redactor().text(kept_output("Bash", "env", output)["output"])
            assert CUT in kept
            assert "1B" not in kept
            assert len(kept) < 400


def test_no_cut_parts_a_secret_from_its_name_on_the_line_above():
    for after in range(180, 250):
        output = f"{'a' * 1000}\n- name: DB_PASSWORD\n  value: Zq7Lm2Xv\n{'b' * after}"
        assert "Zq7" not in Redactor().text(kept_output("Bash", "make", output)["output"])


@pytest.mark.parametrize("kind", summaries._LINES)
def test_every_shape_of_a_summary_has_an_anchor(kind):
    for shape in summaries._LINES[kind]:
        output = "\n".join(samples(shape, Random(1), 100))
        lines = [found[0] for found in summaries._summary_lines().finditer(f"\n{output}")]
        assert lines and [found[0] for found in summaries._summaries(output)] == lines


FILLER = "a line of a file\n" * 100


@pytest.mark.parametrize(
    ("action", "output"),
    [
        ({"tool": "Read", "path": "db.py"}, '     1→import os\n     2→DB_PASSWORD = "Zq7Lm2Xv"'),
        ({"tool": "read", "path": "a.yaml"}, f"{FILLER}- name: dbPassword\n  value: Zq7Lm2Xv"),
        ({"tool": "read_file", "path": "/a/.env.local"}, "PORT=80\nMAIL_API_KEY=Zq7Lm2Xv"),
        ({"tool": "Bash", "command": "make"}, f"{FILLER}Password: Zq7Lm2Xv\n{FILLER}"),
        ({"tool": "Bash", "command": "cat .env"}, f"{FILLER}DB=mysql://a:Zq7Lm2Xv@db\n{FILLER}"),
    ],
)
def test_a_reply_cannot_repeat_a_secret_of_an_output_that_is_not_kept(action, output):
    settle(action, True, output)
    reads = [{"tool": "Read", "path": f"{number}.py"} for number in range(100)]
    actions = fit([action, *reads], 1000)
    signal = Signal(kind="answered", id="a", thread="t", text="Use Zq7Lm2Xv.", actions=actions)
    masked = Redactor().signal(signal)
    assert masked.text == f"Use {MASK}." and "Zq7" not in repr(masked)
    assert Redactor().in_calls(actions) == {"Zq7Lm2Xv"}


@pytest.mark.parametrize(
    "line",
    [
        'API_KEY = "@"',
        'WEATHER_KEY      = "@"',
        'const accessToken = process.env.ACCESS || "x", apiKey = "@";',
        'secret := "@"',
        "  client_secret: @",
        '  "authToken": "@",',
        "    'api_key' => '@',",
        'key: str = os.getenv("MAPS_API_KEY", "@")',
        "export SLACK_TOKEN=@",
    ],
)
@pytest.mark.parametrize("tool", ["Read", "Bash"])
def test_a_reply_cannot_repeat_a_key_of_no_known_shape_that_stands_in_code(tool, line):
    key = "7f3Kq9Lm2Xv8Rt4Zp6Wn1Yb5"
    action = {"tool": tool} | ({"path": "app.py"} if tool == "Read" else {"command": "cat app.py"})
    settle(action, True, f"{FILLER}{line.replace('@', key)}\n{FILLER}")
    signal = Signal(kind="answered", id="a", thread="t", text=f"It has {key}.", actions=[action])
    masked = Redactor().signal(signal)
    assert masked.text == f"It has {MASK}." and key not in repr(masked)


def test_code_about_secrets_leaves_none_on_record():
    code = 'labels = {password: "Password"}\npassword = form.password\nDB_PASSWORD=postgres'
    code += '\ntoken = exchange_oauth2_credentials(code)\nkey: "settings-panel-row-2"'
    assert kept_output("Read", None, code) == {}
