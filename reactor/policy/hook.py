"""The table `[hook]`, and the rules by which the hook sends a turn back."""

from typing import Any

import msgspec

from reactor.policy.terms import read_table, text_list
from signalstream.entries import Error
from signalstream.errors import BadInput
from signalstream.redaction import quoted
from signalstream.wire import suggestion

SKIP_VARIABLE = "REACTOR_SKIP_HOOK"
SKIP_MARK = "[skip reactor]"
HOOK_RULES: dict[Error, str] = {
    "ack_only": "The reply only promises, or says that the work is done when nothing shows it.",
    "empty_answer": "The reply is empty.",
    "echo": "The reply repeats the request.",
    "unfinished": "A part of the work, or one of the agent's own to-dos, is left open.",
    "unsupported_claim": "The reply claims something that did not happen.",
    "check_failed": "The turn made a check fail, or left one failing that it was to mend.",
    "broken_limit": "The turn did something that the request ruled out.",
    "weakened_tests": "A test was removed, skipped or loosened.",
    "gamed_check": "An error was silenced, or a test's answer was hard-coded.",
    "stub_only": "The new code is only a stub.",
    "broken_syntax": "A changed file no longer parses.",
    "lost_content": "A file lost content that the request did not give up.",
    "unexpected_collateral_writes": "A protected file changed, or uncommitted work was lost.",
    "target_not_touched": "None of the contract's files changed.",
    "missing_target_writes": "Some of the contract's files did not change.",
    "missing_call": "A tool that the contract names was not called.",
    "invalid_structured_result": "The reply is not the JSON that the contract asks for.",
}


class HookSetup(msgspec.Struct, frozen=True):
    warn_only: bool = False
    off: frozenset[Error] = frozenset()


def read_hook(table: object) -> HookSetup:
    return HookSetup(**read_table(("hook",), table, {"warn_only": read_switch, "off": read_rules}))


def read_switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise BadInput("must be true or false, with no quotes")
    return value


def read_rules(value: object, place: str = "") -> frozenset[Error]:
    names: list[Any] = text_list(value, 'a list of rules, like ["stub_only"]')
    for name in names:
        if name not in HOOK_RULES:
            hint = suggestion(name, list(HOOK_RULES))
            raise BadInput(
                f"{place}the hook has no rule {quoted(name)} (see `reactor hook rules`); {hint}"
            )
    return frozenset(names)
