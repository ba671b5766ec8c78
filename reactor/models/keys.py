"""A model's key: read from the environment, and taken out of all that its server says."""

import os
import re

from reactor.policy.models import ModelSetup
from signalstream.errors import BadInput
from signalstream.redaction import mask_value

_PIECE_IN_ERROR = 8
# Local servers take keys like "none" or "no-key-required", whose words a reply may well use.
_PIECE_IN_REPLY = 20


def read_key(setup: ModelSetup) -> str:
    """Empty if the model needs none."""
    if setup.key_env is None:
        return ""
    key = os.environ.get(setup.key_env, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        fault = "holds a space or a character that no key has" if key else "is not set"
        raise BadInput(
            f"[{setup.table}] takes its key from {setup.key_env}, which {fault}. "
            "Export the key under that name, or remove `key_env` if the server needs none."
        )
    return key


def mask_error(text: str, key: str) -> str:
    return mask_value(text, key, _PIECE_IN_ERROR)


def mask_reply(text: str, key: str) -> str:
    return text if len(key) < _PIECE_IN_ERROR else mask_value(text, key, _PIECE_IN_REPLY)
