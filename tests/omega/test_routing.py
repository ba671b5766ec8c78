import pytest

from omega.routing import REASONS, choose_route
from signalstream.signals import Contract

TWO = Contract(paths=["a.py"], creates=["b.py"])
ONE = Contract(paths=["a.py", "./a.py"], contains={"a.py": ["x"]})


@pytest.mark.parametrize(
    ("text", "contract", "failures", "isolation", "route", "reason"),
    [
        ("Fix it", None, 0, True, "sessions_send", "direct_instruction"),
        (None, Contract(), 0, True, "sessions_send", "direct_instruction"),
        ("Почему упало?", None, 0, True, "omega_delegate", "analysis_request"),
        ("You forgot the tests", None, 0, True, "omega_delegate", "corrective_feedback"),
        ("¿Pasó la prueba?", None, 0, True, "omega_delegate", "verification_request"),
        ("Fix it and check it", None, 0, True, "omega_delegate", "mixed_turn"),
        ("Fix it", None, 1, True, "omega_delegate", "earlier_failure"),
        ("Fix it", ONE, 1, True, "omega_delegate", "contract"),
        ("Fix it", TWO, 0, True, "sessions_spawn", "several_targets"),
        ("Fix it", None, 2, True, "sessions_spawn", "repeated_failure"),
        ("Fix it", TWO, 9, False, "omega_delegate", "contract"),
    ],
)
def test_the_first_rule_that_fits(text, contract, failures, isolation, route, reason):
    assert choose_route(text, contract, failures, isolation) == (route, reason)
    assert reason in REASONS
