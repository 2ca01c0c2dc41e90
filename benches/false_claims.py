"""How often `report` and `drift` say something false, and find what is there. Run `make calibrate`.

The designs are in tests/claims.py. Each runs on the columns of eight real tables.
"""

import argparse
import warnings

import claims


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=25, help="data sets for each table and design")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--designs", nargs="*", help="by default all")
    options, _ = parser.parse_known_args()
    warnings.simplefilter("ignore", UserWarning)
    print("| Sentence | All tables | Worst table |\n|---|---|---|")
    for design in (*claims.DESIGNS, claims.breakages):
        if options.designs and design.__name__ not in options.designs:
            continue
        outcomes = claims.outcomes(design, claims.TABLES, options.sets, options.seed)
        for sentence, shares in outcomes.groupby(level=0).mean().items():
            shares = shares.dropna()
            worst = shares.idxmax() if sentence.startswith("false") else shares.idxmin()
            print(
                f"| {sentence} | {shares.mean():.1%} | {shares[worst]:.0%}, {worst} |", flush=True
            )


if __name__ == "__main__":
    main()
