"""HighwayHash-64, with which the server signs each record. No maintained package has a wheel.

Many records are hashed side by side, one row each, which makes numpy quick enough.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Lanes = NDArray[np.uint64]

_PACKET = 32
_MULTIPLIERS = np.array(
    [
        [0xDBE6D5D5FE4CCE2F, 0xA4093822299F31D0, 0x13198A2E03707344, 0x243F6A8885A308D3],
        [0x3BD39E10CB0EF593, 0xC0ACF169B5F18A8C, 0xBE5466CF34E90C6C, 0x452821E638D01377],
    ],
    "<u8",
)
_HALF = [3, 12, 2, 5, 14, 1, 15, 0, 11, 4, 10, 13, 9, 6, 8, 7]
_ZIPPER = np.array(_HALF + [place + 16 for place in _HALF])
_LOW, _SHIFT = np.uint64(0xFFFFFFFF), np.uint64(32)


def checksums(name: str, texts: Sequence[bytes]) -> list[bytes]:
    """Eight bytes for each text. The key is the SHA-256 of `name`."""
    key = np.frombuffer(hashlib.sha256(name.encode()).digest(), "<u8")
    # The longest first, so that the rows still at work are always the first ones.
    order = sorted(range(len(texts)), key=lambda i: -len(texts[i]))
    sizes = np.array([len(texts[i]) for i in order], np.int64)
    counts, rests = sizes // _PACKET, sizes % _PACKET
    packets = _packets([texts[i][: len(texts[i]) // _PACKET * _PACKET] for i in order])
    starts = np.cumsum(counts) - counts
    first = [_MULTIPLIERS[0] ^ key, _MULTIPLIERS[1] ^ _swapped(key), *_MULTIPLIERS]
    state = np.repeat(np.array(first)[:, None], len(texts), axis=1)
    rows = len(texts)
    for step in range(counts[0] if rows else 0):
        while counts[rows - 1] <= step:
            rows -= 1
        _update(state[:, :rows], packets[starts[:rows] + step])
    uneven = np.flatnonzero(rests)
    part, by = state[:, uneven].copy(), rests[uneven, None].astype("<u4")
    part[0] += (by.astype("<u8") << _SHIFT) + by
    halves = part[1].view("<u4")
    halves[:] = (halves << by) | (halves >> (32 - by))
    _update(part, _packets([_last_packet(texts[order[row]]) for row in uneven]))
    state[:, uneven] = part
    for _ in range(4):
        _update(state, _swapped(state[0][:, [2, 3, 0, 1]]))
    sums = state[:, :, 0].sum(axis=0, dtype="<u8")[np.argsort(order)].tobytes()
    return [sums[at : at + 8] for at in range(0, len(sums), 8)]


def _packets(texts: list[bytes]) -> Lanes:
    return np.frombuffer(b"".join(texts), "<u8").reshape(-1, 4)


def _last_packet(text: bytes) -> bytes:
    rest = text[-(len(text) % _PACKET) :]
    whole, odd = rest[: len(rest) & ~3], rest[len(rest) & ~3 :]
    if len(rest) >= 16:
        return whole.ljust(28, b"\0") + rest[-4:]
    spread = bytes([odd[0], odd[len(odd) // 2], odd[-1]]) if odd else b""
    return (whole.ljust(16, b"\0") + spread).ljust(_PACKET, b"\0")


def _swapped(lanes: Lanes) -> Lanes:
    return (lanes << _SHIFT) | (lanes >> _SHIFT)


def _update(state: Lanes, packets: Lanes) -> None:
    one, two, by_one, by_two = state
    two += by_one + packets
    by_one ^= (two & _LOW) * (one >> _SHIFT)
    one += by_two
    by_two ^= (one & _LOW) * (two >> _SHIFT)
    one += two.view(np.uint8).take(_ZIPPER, axis=1).view("<u8")
    two += one.view(np.uint8).take(_ZIPPER, axis=1).view("<u8")
