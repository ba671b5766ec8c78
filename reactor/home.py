"""`REACTOR_HOME`: where one reactor keeps its files, and where its clients find it."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from signalstream.endpoint import Endpoint, load_endpoint
from signalstream.errors import BadInput, Unavailable
from signalstream.private_file import write_private
from signalstream.subjects import DEFAULT_SPACE, check_space

_OWN_FILES = (
    "reactor.*",
    "space-*",
    "nats",
    "memory",
    "forecast*",
    "follow",
    "approved.json*",
    "claims",
    "attempts",
    "runs",
    "corrections.jsonl",
    "damaged-*",
    "erasing-*",
    "spans-*",
)


class Instance(msgspec.Struct, frozen=True):
    """The reactor that last ran in a home."""

    id: str
    pid: int
    space: str
    own_server: bool
    folder: int | None = None
    """The home's inode, which tells it from a copy. A move keeps it."""
    policy_file: str | None = None
    """The one that it was started with, if that is not the home's."""
    web: str | None = None
    """The address of its dashboard."""


class Home:
    def __init__(self, path: str | Path | None = None) -> None:
        path = path or os.environ.get("REACTOR_HOME")
        if not path:
            from platformdirs import user_data_path

            path = user_data_path("signal-reactor", appauthor=False)
        self.path = Path(path).expanduser().absolute()
        self.policy_file = self.path / "reactor.toml"
        self.endpoint_file = self.path / "endpoint.json"
        self.corrections_file = self.path / "corrections.jsonl"
        self.server_folder = self.path / "nats"
        self._instance_file = self.path / "instance.json"
        self._lock_file = self.path / "reactor.lock"

    def store_file(self, space: str) -> Path:
        return self.path / ("reactor.duckdb" if space == DEFAULT_SPACE else f"space-{space}.duckdb")

    def stored_spaces(self) -> list[str]:
        named = sorted(
            file.stem.removeprefix("space-") for file in self.path.glob("space-*.duckdb")
        )
        return [space for space in (DEFAULT_SPACE, *named) if self.store_file(space).exists()]

    def memory_folder(self, space: str) -> Path:
        return self.path / "memory" / ("" if space == DEFAULT_SPACE else f"space-{space}")

    @property
    def masked_values_file(self) -> Path:
        return self.path / "masked-values"

    def spans_file(self, space: str) -> Path:
        return self.path / f"spans-{space}.sqlite"

    def erasing_folder(self, space: str) -> Path:
        """It exists while an erasure is under way, or was cut short."""
        return self.path / f"erasing-{space}"

    def instance(self) -> Instance | None:
        try:
            return msgspec.json.decode(self._instance_file.read_bytes(), type=Instance)
        except (OSError, ValueError, msgspec.DecodeError):
            return None

    def announce(self, instance: Instance) -> None:
        """Hold the lock."""
        instance = msgspec.structs.replace(instance, folder=self.path.stat().st_ino)
        write_private(self._instance_file, msgspec.json.encode(instance))

    def space(self, given: str | None = None) -> str:
        space = given or os.environ.get("REACTOR_SPACE")
        instance = None if space else self.instance()
        return check_space(space or (instance.space if instance else DEFAULT_SPACE))

    def endpoint(self) -> Endpoint:
        """The server that this home's reactor uses."""
        if not self.is_copy() and (endpoint := load_endpoint(self.endpoint_file)):
            return endpoint
        raise self.no_reactor()

    def is_copy(self) -> bool:
        """A copy's files name the original's server, and hold its credential."""
        instance = self.instance()
        return instance is not None and instance.folder not in (None, self.path.stat().st_ino)

    def no_reactor(self) -> Unavailable:
        copy = ", which is a copy of another home" if self.is_copy() else ""
        return Unavailable(
            f"No reactor is running in {self.path}{copy}. Start one with `reactor up`."
        )

    @contextmanager
    def locked(self, patience: float = 2.0) -> Iterator[None]:
        """Makes this process the home's only owner; the system frees the lock if it dies."""
        from filelock import FileLock, Timeout

        lock = FileLock(self._lock_file, thread_local=False, mode=0o600)
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            held = lock.acquire(timeout=patience)
        except Timeout:
            instance = self.instance()
            process = f" (process {instance.pid})" if instance else ""
            raise BadInput(
                f"A reactor is already running in {self.path}{process}. "
                "Stop it, or set REACTOR_HOME to another folder."
            ) from None
        except OSError as error:
            raise BadInput(
                f"Cannot use {self.path} as the home: {error.strerror}. "
                "Set REACTOR_HOME to a folder that you can write to."
            ) from None
        with held:
            yield

    def make_private(self) -> None:
        """Takes from others all access to the home, and to what we keep in it."""
        ours = [path for pattern in _OWN_FILES for path in self.path.glob(pattern)]
        inside = [below for path in ours if not path.is_symlink() for below in path.rglob("*")]
        for path in (self.path.resolve(), *ours, *inside):
            with suppress(OSError):  # A container may mount a file read-only.
                mode = path.lstat().st_mode
                if mode & 0o077 and not (stat.S_ISLNK(mode) or mode & stat.S_ISVTX):
                    path.chmod(stat.S_IMODE(mode) & ~0o077)

    def is_occupied(self) -> bool:
        """Whether a reactor is running here, or starting."""
        if not self._lock_file.exists():
            return False
        try:
            with self.locked(patience=0):
                return False
        except BadInput:
            return os.access(self._lock_file, os.W_OK)


def rebuilt_file(store_file: Path) -> Path:
    """Where `reactor rebuild` leaves a finished store for the home's owner to take over."""
    return store_file.with_name(f"{store_file.name}.rebuilt")


def given_endpoint(urls: str | None = None) -> Endpoint | None:
    """The user's own server, from `urls` or `REACTOR_NATS`, with the environment's key files."""
    urls = urls or os.environ.get("REACTOR_NATS")
    if not urls:
        return None
    return Endpoint.parse(
        urls,
        creds=os.environ.get("REACTOR_NATS_CREDS"),
        tls_ca=os.environ.get("REACTOR_NATS_CA"),
        tls_cert=os.environ.get("REACTOR_NATS_CERT"),
        tls_key=os.environ.get("REACTOR_NATS_KEY"),
    )
