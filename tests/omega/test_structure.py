import json
import socket

import pytest

from omega.structure import judge_structure
from signalstream.signals import Contract

STATUS = Contract(keys=["status"])
COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def fenced(text):
    return f"```json\n{text}\n```"


@pytest.mark.parametrize(
    "reply",
    [
        '{"status": "ok"}',
        '\ufeff {"status": "ok"}\n',
        '{"status": false}',
        '{"status": 0}',
        '{"status": []}',
        '{"status": "ok", "note": "use ``` for code"}',
        fenced('{"status": "ok", "note": "use ``` for code"}'),
        "A stray { here.\n" + fenced('{"status": "ok"}') + "\nAnd } there.",
        "{Braces} first.\n" + fenced('{"status": "ok"}') + "\nAnd last {}",
        "I couldn't reach the mirror, so I used the cache.\n" + fenced('{"status": "ok"}'),
        "On it!\r\n```\r\n" + '{"status": "ok"}' + "\r\n```\r\n",
        'Result: ```json {"status": "ok"}```',
    ],
)
def test_a_real_value_meets_the_contract(reply):
    verdict = judge_structure(reply, STATUS)
    assert (verdict.outcome, verdict.evidence) == ("accepted", "structure")


@pytest.mark.parametrize(
    "blank", [None, "", "  ", "TODO", "tbd", "...", "<status>", "{{x}}", "N/A"]
)
def test_a_blank_is_missing(blank):
    verdict = judge_structure(json.dumps({"status": blank}), STATUS)
    assert verdict.rule == "missing_keys"
    assert '"status"' in verdict.detail


@pytest.mark.parametrize(
    ("reply", "rule"),
    [
        ("", "no_json"),
        ('The result is {"status": "ok"}', "no_json"),
        (fenced('{"status": "a"}') + "\n" + fenced('{"status": "b"}'), "no_json"),
        ("{}", "empty_object"),
        ('{"constructor": 1}', "missing_keys"),
        ('["status"]', "not_an_object"),
        ('{"status": "ok"', "malformed_json"),
        ('{"status": "ok"} {"status": "ok"}', "malformed_json"),
        ("[" * 100_000 + "]" * 100_000, "malformed_json"),
        ('{"status": "failed", "status": "ok"}', "ambiguous_json"),
        ('{"status": {"a": 1, "a": 2}}', "ambiguous_json"),
        ('{"status": NaN}', "ambiguous_json"),
        ('{"status": 1e999}', "ambiguous_json"),
    ],
    ids=lambda value: value[:30],
)
def test_faulty_json_is_rejected(reply, rule):
    verdict = judge_structure(reply, STATUS)
    assert (verdict.error, verdict.rule) == ("invalid_structured_result", rule)


@pytest.mark.parametrize(
    ("expected", "actual", "met"),
    [
        (1, 1.0, True),
        (1, True, False),
        (False, 0, False),
        (1, "1", False),
        (None, None, True),
        ("TODO", "TODO", True),
        ({"a": [1, True]}, {"a": [1, True]}, True),
        ({"a": [1, True]}, {"a": [1, 1]}, False),
        ([1], [1, 2], False),
    ],
)
def test_values_are_compared_as_json(expected, actual, met):
    contract = Contract(keys=["v"], values={"v": expected})
    verdict = judge_structure(json.dumps({"v": actual}), contract)
    assert verdict.rule == ("json_contract_met" if met else "wrong_value")


def test_an_expected_null_must_be_present():
    assert judge_structure('{"a": 1}', Contract(values={"v": None})).rule == "wrong_value"


def test_a_rejection_does_not_give_the_expected_value_away():
    assert "4812" not in judge_structure('{"n": 1}', Contract(values={"n": 4812})).detail


@pytest.mark.parametrize(
    ("reply", "contract", "error"),
    [
        ('{"status": "failed"}', STATUS, "declined"),
        ('{"status": "Error"}', Contract(values={"status": "ok"}), "declined"),
        ('{"n": 1, "success": false}', Contract(keys=["n"]), "declined"),
        ('{"error": "no access"}', STATUS, "declined"),
        ('{"status": "failed"}', Contract(schema={"required": ["status"]}), "declined"),
        ('{"status": "failed"}', Contract(values={"status": "failed"}), None),
        (
            '{"status": "error"}',
            Contract(schema={"properties": {"status": {"const": "error"}}}),
            None,
        ),
        ('{"success": false}', Contract(keys=["success"]), None),
    ],
)
def test_a_reported_failure_is_declined_unless_expected(reply, contract, error):
    assert judge_structure(reply, contract).error == error


TEMPLATE = fenced('{"status": "ok"}')
REQUEST = f"Build the site and reply with this:\n{TEMPLATE}"


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (REQUEST, "echo"),
        (f"I can't build it, so I won't send:\n{TEMPLATE}", "declined"),
        (f"I'll build it and then reply with:\n{TEMPLATE}", "ack_only"),
        (f"Built 14 pages.\n{TEMPLATE}", None),
        ('{"status": "ok"}', None),
    ],
)
def test_a_quoted_template_is_no_result(reply, error):
    assert judge_structure(reply, STATUS, REQUEST).error == error


def test_a_refusal_that_names_the_format_is_seen_without_the_request():
    reply = f"I cannot do this. The format you wanted was:\n{TEMPLATE}"
    assert judge_structure(reply, STATUS).error == "declined"


def test_type_hints_are_blanks_only_when_copied():
    reply = '{"status": "string"}'
    assert judge_structure(reply, STATUS, f"Answer as {reply}").rule == "copied_template"
    assert judge_structure(reply, STATUS, "What is the type of status?").outcome == "accepted"


@pytest.mark.parametrize(
    ("reply", "schema", "rule"),
    [
        ('{"n": 3}', COUNT, "json_contract_met"),
        ('{"n": "3"}', COUNT, "schema_mismatch"),
        ('{"s": "TODO"}', {"required": ["s"]}, "missing_keys"),
        (
            '{"s": "todo"}',
            {"required": ["s"], "properties": {"s": {"enum": ["todo"]}}},
            "json_contract_met",
        ),
        ("[]", {"type": "array"}, "json_contract_met"),
        ("42", {"type": "integer"}, "json_contract_met"),
        ("{}", {}, "empty_object"),
        ("null", {}, "not_an_object"),
        ('{"n": 3}', {"type": "nonsense"}, "broken_schema"),
        ('{"n": 3}', {"$ref": "#"}, "broken_schema"),
        ('{"n": 3}', {"$ref": "#/nowhere"}, "broken_schema"),
        ('{"n": 3}', {"required": 5, "properties": []}, "broken_schema"),
    ],
)
def test_schemas(reply, schema, rule):
    verdict = judge_structure(reply, Contract(schema=schema))
    assert verdict.rule == rule
    assert (verdict.outcome == "unverifiable") == (rule == "broken_schema")


@pytest.mark.slow
def test_an_endless_pattern_is_stopped():
    schema = {"properties": {"name": {"pattern": "^(a+)+$"}}}
    verdict = judge_structure(f'{{"name": "{"a" * 80}!"}}', Contract(schema=schema))
    assert (verdict.outcome, verdict.rule) == ("unverifiable", "slow_schema")


@pytest.mark.timeout(10)
def test_a_remote_reference_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        schema = {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"}
        assert judge_structure('{"n": 3}', Contract(schema=schema)).rule == "broken_schema"
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_detail_is_short_and_printable():
    reply = json.dumps({"v": "\x1b[2J\ud800" + "x" * 9000})
    detail = judge_structure(reply, Contract(values={"v": 1})).detail
    assert detail.isprintable()
    assert len(detail) < 600
