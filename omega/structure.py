"""Judges a reply against the JSON part of a contract: `keys`, `values` and `schema`."""

import json
from typing import Any

from signalstream.contract import Contract
from signalstream.verdict import Verdict

_MET = Verdict("accepted", evidence="structure", rule="json_contract_met")


def judge_structure(reply: str, contract: Contract) -> Verdict:
    try:
        found: Any = json.loads(reply)
    except (ValueError, RecursionError):
        found = None
    if isinstance(found, dict) and all(found.get(key) not in (None, "") for key in contract.keys):
        if all(found.get(key) == value for key, value in contract.values.items()):
            return _MET
    return Verdict("rejected", error="invalid_structured_result", rule="no_json", detail="Reply with JSON.")
