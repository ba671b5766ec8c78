"""The validator with no workspace. Work on disk is tested under workspace/."""

import pytest

from omega.run import Run
from omega.validator import Unverifiable, Validator
from signalstream.signals import Contract


def at_once(coroutine):
    """The result of a coroutine that must not wait for anything, such as a thread."""
    with pytest.raises(StopIteration) as stop:
        coroutine.send(None)
    return stop.value.value


def judge(reply, contract=None, **more):
    verdict = Validator(None, {}).judge(
        request="Which port?", run=Run(reply, **more), contract=contract, baseline=None
    )
    return at_once(verdict)


def test_text_and_json_are_judged_without_waiting():
    validator = Validator(None, {})
    at_once(validator.lock(None).acquire())
    assert at_once(validator.baseline(Contract(keys=["port"]))) is None
    assert judge("8443").evidence == "text"
    assert judge('{"port": 8443}', Contract(keys=["port"])).evidence == "structure"
    assert judge("I sent you the port by email.", actions=[]).error == "unsupported_claim"


def test_a_disk_contract_needs_a_workspace():
    contract = Contract(paths=["a.py"])
    assert judge("8443", contract).rule == "no_workspace"
    with pytest.raises(Unverifiable, match="--workspace"):
        at_once(Validator(None, {}).baseline(contract))


def test_a_failure_is_bounded_and_shows_no_secret(monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", "made-up-value")
    verdict = judge("8443", ending="failed", failure="noise " * 9000 + "bad key made-up-value")
    assert verdict.error == "run_failed"
    assert "bad key [redacted]" in verdict.detail
    assert len(verdict.detail) < 2000
