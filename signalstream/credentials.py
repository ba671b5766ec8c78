"""NATS credentials files. Read here, because nats-py spins for ever on one that has no JWT."""

import base64
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from signalstream.errors import BadInput

_MAX_BYTES = 1 << 20
_JWT = re.compile(rb"BEGIN NATS USER JWT-+\s+([\w-]+\.([\w-]+)\.[\w-]+)\s")
_SEED = re.compile(rb"BEGIN USER NKEY SEED-+\s+(SU[A-Z2-7]{56})(?!\S)")


class _Claims(msgspec.Struct):
    name: str = ""


class Credentials(NamedTuple):
    user: str
    text: str
    """The file with plain line ends, which are the only ones that nats-py reads."""

    def __repr__(self) -> str:
        return f"Credentials({self.user!r})"


def read_credentials(path: str) -> Credentials:
    def refusal(cause: str) -> BadInput:
        return BadInput(
            f"Cannot use the NATS credentials file {path}: {cause}. "
            "Give a user's .creds file, as `nsc generate creds` writes it."
        )

    try:
        with Path(path).open("rb") as file:
            content = file.read(_MAX_BYTES)
    except OSError as error:
        raise refusal(str(error.strerror)) from None
    jwt, seed = _JWT.search(content), _SEED.search(content)
    if not jwt or not seed:
        raise refusal(f"it holds no whole user {'seed' if jwt else 'JWT'}")
    try:
        claims = msgspec.json.decode(base64.urlsafe_b64decode(jwt[2] + b"=="), type=_Claims)
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise refusal("its JWT is damaged") from None
    text = b"BEGIN NATS USER JWT\n%b\nBEGIN USER NKEY SEED\n%b\n" % (jwt[1], seed[1])
    return Credentials(claims.name, text.decode())
