"""How to reach a NATS server: its addresses, a credential and TLS files."""

import base64
import re
from collections import UserString
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

import msgspec

from signalstream.errors import BadInput
from signalstream.private_file import write_private

if TYPE_CHECKING:
    from ssl import SSLContext

_MAX_BYTES = 1 << 20
_JWT = re.compile(rb"BEGIN NATS USER JWT-+\s+([\w-]+\.([\w-]+)\.[\w-]+)\s")
_SEED = re.compile(rb"BEGIN USER NKEY SEED-+\s+(SU[A-Z2-7]{56})(?!\S)")

_DEFAULT_PORTS = {"nats": 4222, "tls": 4222}
_URL_HELP = (
    "Write nats://HOST:PORT or tls://HOST:PORT, with USER:PASSWORD@ or TOKEN@ before the host "
    "if needed, and percent-encode any , / ? # [ or ] in those."
)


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


class _Login(NamedTuple):
    user: str | None = None
    password: str | None = None
    token: str | None = None


class Endpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """One server or cluster. Printing it never shows a secret."""

    urls: tuple[str, ...]
    user: str | None = None
    password: str | None = None
    token: str | None = None
    creds: str | None = None
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None

    @classmethod
    def parse(
        cls,
        urls: str,
        *,
        creds: str | Path | None = None,
        tls_ca: str | Path | None = None,
        tls_cert: str | Path | None = None,
        tls_key: str | Path | None = None,
    ) -> Self:
        """Read comma-separated URLs, any of which may carry `user:password@` or `token@`."""
        parts = [part.strip() for part in urls.split(",") if part.strip()]
        if not parts:
            raise BadInput(f"No NATS URL was given. {_URL_HELP}")
        # A bare comma in a secret splits the URL, and its first half would be shown as a host.
        if any("@" in part and "://" not in part for part in parts[1:]):
            raise BadInput(f"A credential in the NATS URLs seems to hold a comma. {_URL_HELP}")
        parsed = [_parse_url(part, place) for place, part in enumerate(parts, start=1)]
        login, *others = {login for _, login in parsed if login} or {_Login()}
        if others:
            raise BadInput("The NATS URLs carry different credentials. Use one for all of them.")
        if tls_key and not tls_cert:
            raise BadInput("A TLS key was given without a TLS certificate. Give both.")
        return cls(
            urls=tuple(dict.fromkeys(url for url, _ in parsed)),
            **login._asdict(),
            creds=_readable(creds, "NATS credentials"),
            tls_ca=_readable(tls_ca, "TLS authority"),
            tls_cert=_readable(tls_cert, "TLS certificate"),
            tls_key=_readable(tls_key, "TLS key"),
        )

    @property
    def shown(self) -> str:
        """The addresses, fit for a message or a log."""
        return ",".join(re.sub(r"(?s)^(\w+://)?.*@", r"\1", url) for url in self.urls)

    @property
    def login_name(self) -> str | None:
        """The user in the URL, or else the one that the credentials file names."""
        return self.user or (read_credentials(self.creds).user if self.creds else None)

    def __repr__(self) -> str:
        return f"Endpoint({self.shown!r})"

    def __str__(self) -> str:
        return self.shown

    def __rich_repr__(self) -> Iterator[tuple[str, str]]:  # type: ignore[override]
        # Rich, and so its tracebacks, would otherwise print every field of a Struct.
        yield "urls", self.shown

    def options(self) -> dict[str, Any]:
        """The keyword arguments for `nats.connect`."""
        options = {
            "servers": list(self.urls),
            "user": self.user,
            "password": self.password,
            "token": self.token,
            "user_credentials": self.creds and UserString(read_credentials(self.creds).text),
            "tls": self._tls_context(),
        }
        return {name: value for name, value in options.items() if value is not None}

    def _tls_context(self) -> "SSLContext | None":
        if not (self.tls_ca or self.tls_cert or any(u.startswith("tls://") for u in self.urls)):
            return None
        import ssl

        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
            if self.tls_cert:
                # With no password given, OpenSSL would prompt for an encrypted key's.
                context.load_cert_chain(self.tls_cert, self.tls_key, password="")
        except OSError as error:
            files = ", ".join(filter(None, (self.tls_ca, self.tls_cert, self.tls_key)))
            raise BadInput(
                f"Cannot load the TLS files {files}: {error.strerror}. "
                "Give PEM files, with an unencrypted key that matches the certificate."
            ) from error
        return context


def save_endpoint(path: Path, endpoint: Endpoint) -> None:
    """Write `endpoint`, secrets included, for its owner's eyes only."""
    write_private(path, msgspec.json.encode(endpoint) + b"\n")


def load_endpoint(path: Path) -> Endpoint | None:
    """Read what `save_endpoint` wrote; None if there is no such file."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=Endpoint)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BadInput(
            f"Cannot read {path}: {error.strerror}. Run as the user who owns it."
        ) from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadInput(
            f"{path} is damaged ({error}). Delete it and start `reactor up` again."
        ) from None


def _parse_url(text: str, place: int) -> tuple[str, _Login | None]:
    # A malformed URL may hold its secret anywhere, so errors name it by its place alone.
    def refusal(cause: str) -> BadInput:
        return BadInput(f"NATS URL number {place} {cause}. {_URL_HELP}")

    if not text.isprintable():
        raise refusal("holds a control character")
    try:
        url = urlsplit(text if "://" in text else f"nats://{text}")
        host, port = url.hostname, url.port
        name, secret = (unquote(p or "", errors="strict") for p in (url.username, url.password))
    except ValueError:
        raise refusal("has a malformed host, port or credential") from None
    if url.scheme not in _DEFAULT_PORTS:
        raise refusal("has an unknown scheme")
    if url.path not in ("", "/") or url.query or url.fragment:
        raise refusal("has text after the host and port")
    if not host or not re.fullmatch(r"[\w.:%-]+", host) or port == 0:
        raise refusal("has no valid host and port")
    if secret and not name:
        raise refusal("has a password but no user")
    host = f"[{host}]" if ":" in host else host
    address = f"{url.scheme}://{host}:{port or _DEFAULT_PORTS[url.scheme]}"
    if not name:
        return address, None
    return address, _Login(token=name) if url.password is None else _Login(name, secret)


def _readable(path: str | Path | None, what: str) -> str | None:
    if not path:
        return None
    if "\n" in str(path) or "-----BEGIN" in str(path):
        raise BadInput(f"The {what} file was given as its content. Give its path.")
    try:
        file = Path(path).expanduser().absolute()
        file.open("rb").close()
    except (OSError, RuntimeError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise BadInput(f"Cannot read the {what} file {path}: {cause}. Check the path.") from None
    return str(file)
