"""A model's key: read from the environment, and taken out of all that its server says."""

import os
import re

from reactor.policy.models import ModelSetup
from signalstream.errors import BadInput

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
    return _mask(text, key, _PIECE_IN_ERROR)


def mask_reply(text: str, key: str) -> str:
    return text if len(key) < _PIECE_IN_ERROR else _mask(text, key, _PIECE_IN_REPLY)


def _mask(text: str, key: str, piece: int) -> str:
    """By pieces, since a server may echo a key cut short, or with some characters escaped."""
    if not key:
        return text
    piece = min(piece, len(key))
    pieces = {re.escape(key[at : at + piece]) for at in range(len(key) - piece + 1)}
    kept, end = [], -1
    for found in re.finditer(f"(?=(?:{'|'.join(pieces)}))", text):
        if found.start() > end:
            kept += [text[max(end, 0) : found.start()], "***"]
        end = found.start() + piece
    return "".join(kept) + text[max(end, 0) :]
