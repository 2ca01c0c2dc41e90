"""Small networks with their inputs, and a plain loop that tells their importances."""

import copy

import numpy as np
import torch
from sklearn.metrics import mean_squared_error
from torch import nn

N_ROWS = 200


def plain(n_outputs=1):
    torch.manual_seed(0)
    layers = nn.Linear(5, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(), nn.Linear(16, n_outputs)
    return nn.Sequential(*layers), torch.randn(N_ROWS, 5)


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(6, 4), nn.Linear(7, 1)

    def forward(self, numbers, city):
        return self.head(torch.cat([numbers, self.embedding(city)], dim=1).tanh())


def mixed():
    torch.manual_seed(0)
    return Mixed(), (torch.randn(N_ROWS, 3), torch.randint(6, (N_ROWS,)))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(3, 8, 2, batch_first=True, dropout=0.5), nn.Linear(8, 1)

    def forward(self, x):
        steps, state = self.lstm(x)
        return self.head(steps[:, -1]).view(-1), state


def recurrent():
    torch.manual_seed(0)
    return Recurrent(), torch.randn(N_ROWS, 6, 3)


def predict(module, *inputs):
    with torch.no_grad():
        output = copy.deepcopy(module).eval()(*inputs)
    return (output[0] if isinstance(output, tuple) else output).numpy()


def noisy_target(module, *inputs):
    exact = predict(module, *inputs).ravel()
    return exact + np.random.default_rng(0).normal(0, exact.std() / 2, len(exact))


def negated_squared_error(y, output):
    return -mean_squared_error(y, output)


def looped(module, inputs, y, score=negated_squared_error, axis=-1):
    """Return the fall of the score for each column of each input, under scikit-learn's shuffles."""
    seed = np.random.RandomState(0).randint(2**31, dtype=np.int64)
    baseline, falls = score(y, predict(module, *inputs)), []
    for at, part in enumerate(inputs):
        for column in range(part.shape[axis] if part.ndim > 1 else 1):
            changed = [each.clone() for each in inputs]
            values = changed[at].select(axis, column) if part.ndim > 1 else changed[at]
            rng, shuffle = np.random.RandomState(seed), np.arange(len(part))
            for _ in range(5):
                rng.shuffle(shuffle)
                values[:] = values[shuffle]
                falls.append(baseline - score(y, predict(module, *changed)))
    return np.reshape(falls, (-1, 5))
