"""What the reactor and a worker say to each other, over the worker's stdin and stdout."""

from typing import IO, Literal

Outcome = Literal["done", "refused", "locked"]
"""`refused` carries the reason. `locked`: this system lets no second process read the store."""


def write_reply(stream: IO[bytes], outcome: Outcome, body: bytes) -> None:
    stream.write(f"{outcome} {len(body)}\n".encode())
    stream.write(body)
    stream.flush()


def read_reply(stream: IO[bytes]) -> tuple[str, bytes]:
    """Raises EOFError if the worker ended first."""
    outcome, _, size = stream.readline().decode().partition(" ")
    if not size.endswith("\n") or len(body := stream.read(int(size))) != int(size):
        raise EOFError
    return outcome, body
