"""Random choices that all follow from one seed."""

import numpy as np


class Dice:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, options):
        options = list(options)
        return options[self.rng.integers(len(options))]

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def settings(self, choices):
        """Pick one value from each list. Any other value is fixed."""
        return {
            name: self.pick(values) if isinstance(values, list) else values
            for name, values in choices.items()
        }
