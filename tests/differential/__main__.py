"""Tries one seed after another for some time. `make differential` runs this."""

import argparse
import faulthandler
import itertools
import sys
import time
from collections import Counter

import numpy as np

from .comparison import judge


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="0 tries only the first seed")
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    np.set_printoptions(linewidth=200)
    # If compiled code crashes, this shows whose it was, and the progress shows roughly where.
    faulthandler.enable()

    deadline = time.monotonic() + arguments.seconds
    outcomes, failing = Counter(), []
    for seed in itertools.count(arguments.first_seed):
        if seed % 500 == 0:
            print(f"At seed {seed}", end="\n\n", flush=True)
        verdict = judge(seed)
        outcomes[verdict.outcome] += 1
        if verdict.faults:
            failing.append(seed)
            print(verdict, end="\n\n", flush=True)
        if time.monotonic() >= deadline:
            break

    print(f"Seeds {arguments.first_seed} to {seed}:")
    for outcome, count in outcomes.most_common():
        print(f"{count:7}  {outcome}")
    print("Failing seeds:", *failing or ["none"])
    return 1 if failing else 0


if __name__ == "__main__":
    sys.exit(main())
