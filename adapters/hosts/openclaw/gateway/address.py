"""Where a gateway listens, and whether a token may travel there."""

import ipaddress
import os
from typing import NamedTuple
from urllib.parse import urlsplit

from signalstream.errors import BadInput

CLEARTEXT_SWITCH = "REACTOR_OPENCLAW_CLEARTEXT"
_SCHEMES = {"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}


class Address(NamedTuple):
    url: str
    loopback: bool


def gateway_address(url: str, token: str | None) -> Address:
    try:
        parts = urlsplit(url.strip())
        scheme, host, _ = _SCHEMES[parts.scheme], parts.hostname, parts.port
    except (KeyError, ValueError):
        host = None
    if not host or "@" in parts.netloc or parts.query or parts.fragment:
        # The value is not repeated: the dashboard's links carry the token.
        raise BadInput(
            "The gateway's URL must be like ws://127.0.0.1:18789 or wss://HOST, with no token, "
            "password or query in it. The token goes in an environment variable."
        )
    address = Address(parts._replace(scheme=scheme).geturl(), _is_loopback(host))
    exposed = token and scheme == "ws" and not address.loopback
    if exposed and os.environ.get(CLEARTEXT_SWITCH) != "1":
        raise BadInput(
            f"The token would cross the network to {address.url} unencrypted. Use wss:// or an "
            f"SSH tunnel; if that network is private, set {CLEARTEXT_SWITCH}=1."
        )
    return address


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
