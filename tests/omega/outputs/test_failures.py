import pytest

from omega.outputs.failures import has_new_failure

RUNNERS = {
    "pytest": "FAILED tests/test_m.py::{name} - assert {run} == 2",
    "unittest": "FAIL: {name} (test_m.T.{name})\nFAILED (failures={run})",
    "go": "--- FAIL: {name} (0.0{run}s)\nFAIL\texample/m\t0.{run}s",
    "cargo": "test tests::{name} ... FAILED",
    "jest": "  ✕ {name} ({run} ms)",
    "tap": "not ok {run} - {name}",
    "mypy": 'm.py:{run}: error: Name "{name}" is not defined  [name-defined]',
    "tsc": "m.ts({run},1): error TS2304: Cannot find name '{name}'.",
}


@pytest.mark.parametrize("runner", RUNNERS)
def test_only_a_new_name_is_a_new_failure(runner):
    def output(run, *names):
        return "\n".join(RUNNERS[runner].format(name=name, run=run) for name in names)

    before = output(1, "test_1", "test_2")
    assert has_new_failure(before, output(3, "test_2"), is_whole=True) is False
    assert has_new_failure(before, output(3, "test_2", "test_3"), is_whole=True) is True


@pytest.mark.parametrize(
    ("before", "now", "is_new"),
    [
        ("FAILED a\n9 failed, 2 passed in 1s", "FAILED b\n8 failed, 3 passed in 1s", False),
        ("FAILED a\n9 failed, 2 passed in 1s", "FAILED a\n10 failed, 1 passed in 1s", True),
        ("ERROR test_m.py\n1 error in 1s", "FAILED a\nFAILED b\n2 failed, 3 passed in 1s", None),
        ("broken after 2 s", "broken after 3 s", False),
        ("no database", "wrong sum", None),
    ],
)
def test_a_cut_or_unknown_output(before, now, is_new):
    assert has_new_failure(before, now, is_whole=False) is is_new
