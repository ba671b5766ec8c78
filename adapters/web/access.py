"""Who may use the web port: the token, the browser's cookie, and the link that logs one in."""

import contextlib
import hmac
import re
import secrets
import time

from reactor.home import Home
from signalstream.errors import BadInput
from signalstream.private_file import write_private

_TOKEN = re.compile(rb"[\x21-\x7e]{16,512}")
TICKET_SECONDS = 600
BASES = "/d/"


def load_token(home: Home) -> str:
    """The home's token, which is made on first use."""
    path = home.path / "token"
    try:
        if not path.is_file():
            with home.locked():
                write_private(path, f"{secrets.token_hex(32)}\n".encode())
        token = path.read_bytes().removeprefix(b"\xef\xbb\xbf").strip()
    except OSError as error:
        raise BadInput(f"Cannot use {path}: {error.strerror}. Delete it for a new one.") from None
    if not _TOKEN.fullmatch(token):
        raise BadInput(
            f"{path} must hold 16 to 512 ASCII characters and no space. Delete it for a new one."
        )
    # A container may mount the file read-only.
    with contextlib.suppress(OSError):
        path.chmod(0o600)
    return token.decode()


class Access:
    def __init__(self, token: str) -> None:
        self._token = token
        # A browser sends a host's cookies to all of its ports, but only for the cookie's path.
        # So the dashboard lives under a path that nobody else's server can learn.
        self.base = f"{BASES}{self._derived('path')[:32]}"
        self.cookie_name = "reactor"
        self.cookie = self._derived("cookie for the path")
        self._ticket, self._ticket_until = "", 0.0

    def new_ticket(self) -> str:
        """Stands in for the token in a link that may be logged: it works once, and not for long."""
        self._ticket = secrets.token_hex(16)
        self._ticket_until = time.monotonic() + TICKET_SECONDS
        return self._ticket

    def is_token(self, given: str) -> bool:
        return _same(given, self._token)

    def is_cookie(self, given: str) -> bool:
        return _same(given, self.cookie)

    def is_base(self, given: str) -> bool:
        return _same(given, self.base)

    def logs_in(self, given: str) -> bool:
        if time.monotonic() < self._ticket_until and _same(given, self._ticket):
            self._ticket_until = 0.0
            return True
        return self.is_token(given)

    def _derived(self, purpose: str) -> str:
        return hmac.new(self._token.encode(), purpose.encode(), "sha256").hexdigest()


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
