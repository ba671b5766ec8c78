"""Times a whole plan with 100,000 episodes, beside a plain scan: python -m bench.recall"""

import random
import statistics
import time
from collections.abc import Callable
from datetime import UTC, datetime
from heapq import nlargest
from itertools import accumulate

from omega.memory.episode import Episode
from omega.memory.plan import omega_reason
from omega.memory.recall import CAPACITY, Recall, cues, cues_of, likeness
from omega.memory.rules import RULE_FOR_ERROR, Experience

_ALPHABETS = ("abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшэюя")


def tasks(count: int) -> list[str]:
    """Words follow Zipf's law, so the common ones are in most episodes."""
    chance = random.Random(1)
    words = ["".join(chance.choices(_ALPHABETS[n % 2], k=7)) for n in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    lengths = (chance.randint(6, 24) for _ in range(count))
    return [" ".join(chance.choices(words, cum_weights=weights, k=k)) for k in lengths]


def milliseconds(work: Callable[[str], object], queries: list[str]) -> list[float]:
    times = []
    for query in queries:
        began = time.perf_counter()
        work(query)
        times.append((time.perf_counter() - began) * 1000)
    return sorted(times)


def main() -> None:
    texts, errors, now = tasks(CAPACITY + 200), list(RULE_FOR_ERROR), datetime.now(UTC)
    recall, experience, scanned = Recall(), Experience(), []
    for number, text in enumerate(texts[:CAPACITY]):
        episode = Episode(str(number), "coder", now, text, errors[number % 12], "", "unmended")
        recall.add(episode)
        experience.fail(episode.error, None, [])
        scanned.append(cues_of(episode))

    def plan(query: str) -> object:
        recalled = recall.search("coder", cues(query), error="echo")
        return omega_reason(["echo"], experience.streak, experience.rules_for(None), recalled)

    def scan(query: str) -> list[float]:
        wanted = cues(query)
        return nlargest(3, (likeness(wanted, other) for other in scanned))

    queries = texts[CAPACITY:]
    ours, peer = milliseconds(plan, queries), milliseconds(scan, queries[:20])
    agreed = [
        abs(found.score - scan(query)[0]) < 0.001
        for query in queries[:20]
        for found in recall.search("coder", cues(query), limit=1)
    ]
    median, peer_median = statistics.median(ours), statistics.median(peer)
    print(f"{len(recall):,} episodes of one agent")
    print(f"omega_reason  median {median:.1f} ms, slowest of {len(ours)} {ours[-1]:.1f} ms")
    print(f"plain scan    median {peer_median:.1f} ms: {peer_median / median:.0f} times as long")
    print(f"the best match scores the same in {sum(agreed)} of the {len(agreed)} that have one")


if __name__ == "__main__":
    main()
