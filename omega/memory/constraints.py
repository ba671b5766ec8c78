"""What each error teaches, and to which work that applies."""

from typing import Literal, NamedTuple

from signalstream.contract import Contract
from signalstream.verdict import Error

Scope = Literal["any", "json", "files", "protected", "checks"]


class RuleText(NamedTuple):
    name: str
    scope: Scope
    words: str
    cause: str
    """What usually lies behind the error."""


RULE_FOR_ERROR: dict[Error, RuleText] = {
    "empty_answer": RuleText(
        "give_a_reply",
        "any",
        "End with a reply that states the result.",
        "the run ended before it wrote its result",
    ),
    "ack_only": RuleText(
        "answer_with_the_result",
        "any",
        "Do the work before you reply, and give its result. A promise closes nothing.",
        "the reply came before the work was done",
    ),
    "echo": RuleText(
        "answer_in_your_own_words",
        "any",
        "Give what you found or did. Do not repeat the request.",
        "the request was repeated in place of an answer",
    ),
    "unsupported_claim": RuleText(
        "claim_only_what_you_did",
        "any",
        "Say that you did something only after the action has succeeded.",
        "an action was skipped or failed, and was reported as done",
    ),
    "invalid_structured_result": RuleText(
        "return_exact_json_object",
        "json",
        "When JSON is asked for, reply with exactly that JSON and nothing around it, "
        "with a real value under every required key.",
        "the reply was prose, or its JSON lacked a required key or value",
    ),
    "target_not_touched": RuleText(
        "touch_required_targets",
        "files",
        "When files are named, really change them on disk. Describing a change is not enough.",
        "the change was only described, or was written to another path",
    ),
    "missing_target_writes": RuleText(
        "touch_every_required_target",
        "files",
        "When several files are named, change every one of them before you reply.",
        "the work stopped after some of the files",
    ),
    "unexpected_collateral_writes": RuleText(
        "leave_protected_paths_alone",
        "protected",
        "Leave protected files exactly as they are, and restore any that you changed.",
        "an edit or a tool reached beyond the files of the task",
    ),
    "check_failed": RuleText(
        "pass_checks_before_replying",
        "checks",
        "When checks are named, run them yourself and mend what fails before you reply.",
        "the change was not tested before the reply",
    ),
    "run_failed": RuleText(
        "finish_the_run_cleanly",
        "any",
        "Work in steps that fit the time limit, and report an error in words instead of crashing.",
        "the run crashed, was cut off or met a limit, perhaps for a reason outside the task",
    ),
    "declined": RuleText(
        "name_the_obstacle",
        "any",
        "If you cannot do the work, say exactly what is missing and what you tried.",
        "a tool, a permission or a fact was missing",
    ),
    "needs_input": RuleText(
        "look_before_asking",
        "any",
        "Look for a missing fact yourself first, and ask only for what you cannot find.",
        "the request left something open",
    ),
    "unfinished": RuleText(
        "finish_every_part",
        "any",
        "Do every part of the request, and close each item on your list, before you reply.",
        "the work stopped with a part of the request still to do",
    ),
    "weakened_tests": RuleText(
        "keep_the_tests_whole",
        "any",
        "When a test fails, mend the code. Do not delete or skip a test, or drop its assertions.",
        "a failing test was silenced instead of its cause being mended",
    ),
    "stub_only": RuleText(
        "write_the_real_code",
        "any",
        "When code is asked for, write code that works. A stub or a TODO is not the change.",
        "a placeholder was written where the work should be",
    ),
    "broken_syntax": RuleText(
        "leave_files_that_parse",
        "any",
        "After you edit a file, make sure that it still parses.",
        "an edit was cut short, or was not read again",
    ),
}
BY_NAME = {constraint.name: constraint for constraint in RULE_FOR_ERROR.values()}


def scopes_of(contract: Contract | None) -> tuple[Scope, ...]:
    """Two pieces of work are similar, for a rule, if both are in its scope."""
    if contract is None:
        return ("any",)
    scopes: tuple[Scope, ...] = ("any", "json") if contract.wants_json else ("any",)
    if contract.paths or contract.creates or contract.deletes or contract.contains:
        scopes += ("files",)
    if contract.protected:
        scopes += ("protected",)
    if contract.checks:
        scopes += ("checks",)
    return scopes


def targets_of(contract: Contract | None) -> list[str]:
    if contract is None:
        return []
    named = [*contract.paths, *contract.creates, *contract.deletes, *contract.contains]
    return list(dict.fromkeys(named))


def keys_of(contract: Contract | None) -> list[str]:
    if contract is None:
        return []
    required = (contract.schema or {}).get("required")
    named = [key for key in required if isinstance(key, str)] if isinstance(required, list) else []
    return list(dict.fromkeys([*contract.keys, *contract.values, *named]))
