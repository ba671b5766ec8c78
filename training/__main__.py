"""Trains every model, from all the repositories but those that are kept aside for measuring."""

import argparse
from pathlib import Path

from training import reader, terms
from training.transcripts import kept_aside, real_turns

TRAINERS = {"reader": reader.train, "terms": terms.train}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("clones", type=Path, help="where the repositories are, or will be cloned")
    parser.add_argument("--only", choices=TRAINERS)
    parser.add_argument("--cache", type=Path, help="where to keep the turns; CLONES/turns")
    options = parser.parse_args()
    turns = real_turns(options.clones, options.cache or options.clones / "turns")
    aside = kept_aside()
    learned_from = [turn for turn in turns if turn.origin not in aside]
    for name in [options.only] if options.only else TRAINERS:
        print(f"Training {name} on {len(learned_from):,} real turns ...", flush=True)
        TRAINERS[name](learned_from)


if __name__ == "__main__":
    main()
