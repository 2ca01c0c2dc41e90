"""Measures coverage and false positives through the public API. Run `make calibrate`."""

import argparse

import numpy as np
import simulation


def span(shares):
    low, high = (f"{100 * each:.1f}" for each in (np.min(shares), np.max(shares)))
    return low if low == high else f"{low} to {high}"


def print_row(label, n_rows, metrics):
    def of(statement, features=slice(None)):
        return span([rates[statement][features] for rates in metrics])

    cells = [label, n_rows, of("interval", 0), of("interval", slice(1, -1)), of("interval", -1)]
    cells += [of("bootstrap"), of("rank"), of("repeats"), of("rejected", -1)]
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=1000, help="data sets in each cell")
    parser.add_argument("--each-metric", action="store_true", help="add a row for each metric")
    options = parser.parse_args()
    print(
        "| Population | Rows | Strong | Weak | Null | Bootstrap | Ranks | Repeats | Null rejected |"
    )
    print("|---" * 9 + "|")
    for label, make in simulation.POPULATIONS.items():
        population = make()
        truth = population.truth(3_000_000)
        for n_rows in (200, 2000):
            rates = simulation.rates(population, truth, n_rows, options.sets)
            print_row(label, n_rows, rates.values())
            for name in rates if options.each_metric else ():
                print_row(f"- {name}", n_rows, [rates[name]])


if __name__ == "__main__":
    main()
