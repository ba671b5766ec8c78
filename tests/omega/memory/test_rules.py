from typing import get_args

from omega.memory.rules import BY_NAME, RULE_FOR_ERROR, Experience
from signalstream.entries import Error
from signalstream.signals import Contract

JSON, RULE = Contract(keys=["a"]), "return_exact_json_object"


def taught():
    experience = Experience()
    experience.fail("invalid_structured_result", JSON, [])
    return experience


def shown(experience, contract):
    return [rule.constraint for rule in experience.rules_for(contract)]


def test_every_error_teaches_a_constraint_of_its_own():
    assert set(RULE_FOR_ERROR) == set(get_args(Error))
    assert len(BY_NAME) == len(RULE_FOR_ERROR)


def test_a_fresh_rule_goes_to_any_work_and_a_confident_one_to_similar_work():
    experience = taught()
    assert (shown(experience, None), experience.rules()[0].status) == ([RULE], "trial")
    for _ in range(40):
        experience.succeed(JSON, [RULE])
    assert experience.rules()[0].status == "confident"
    assert (shown(experience, None), shown(experience, JSON)) == ([], [RULE])


def test_a_useless_rule_retires_and_returns_if_work_goes_worse_without_it():
    experience = taught()
    experience.succeed(JSON, [])
    for _ in range(4):
        experience.succeed(JSON, [RULE])
        experience.fail("invalid_structured_result", JSON, [RULE])
    experience.fail("invalid_structured_result", JSON, [RULE])
    assert (experience.rules()[0].status, shown(experience, JSON)) == ("retired", [])
    for _ in range(6):
        experience.fail("invalid_structured_result", JSON, [])
    assert experience.rules()[0].status == "confident"


def test_work_outside_a_rules_scope_or_our_prompt_is_not_counted():
    experience = taught()
    experience.succeed(None, [RULE])
    experience.fail("invalid_structured_result", JSON, None)
    (rule,) = experience.rules()
    assert (rule.lessons, rule.failed_without, rule.accepted_with) == (2, 1, 0)
