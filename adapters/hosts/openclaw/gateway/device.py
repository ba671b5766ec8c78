"""The key by which a gateway on another machine knows this home, once its owner approves it."""

import base64
import hashlib
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock

from reactor.home import Home
from signalstream.errors import BadInput
from signalstream.private_file import write_private


def device_proof(hello: dict[str, Any], challenge: dict[str, Any]) -> dict[str, Any]:
    """The `device` field of a connect request: a signature over the request and the challenge."""
    key = _device_key()
    public = key.public_key().public_bytes_raw()
    device, client = hashlib.sha256(public).hexdigest(), hello["client"]
    at, nonce = challenge.get("ts"), challenge.get("nonce")
    who = ("v3", device, client["id"], client["mode"], hello["role"], ",".join(hello["scopes"]))
    token = hello.get("auth", {}).get("token", "")
    statement = "|".join(map(str, (*who, at, token, nonce, client["platform"], "")))
    return {
        "id": device,
        "publicKey": _base64url(public),
        "signature": _base64url(key.sign(statement.encode())),
        "signedAt": at,
        "nonce": nonce,
    }


def _device_key() -> Ed25519PrivateKey:
    path = Home().path / "openclaw-device.key"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                write_private(path, Ed25519PrivateKey.generate().private_bytes_raw())
            return Ed25519PrivateKey.from_private_bytes(path.read_bytes())
    except OSError as error:
        raise BadInput(f"Cannot use {path}: {error.strerror}. Check its permissions.") from None
    except ValueError:
        raise BadInput(f"{path} is damaged. Remove it, then approve the new device.") from None


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
