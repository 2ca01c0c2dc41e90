"""PyTorch's modules against Captum at its best settings, and against their forward passes alone.

Both sides shuffle each feature five times and score squared error, on one thread. Run it with
`make bench-torch`.
"""

import pytest
from permutant import permutation_importance
from timing import best_time

torch = pytest.importorskip("torch")
attr = pytest.importorskip("captum.attr")
nn = torch.nn

N_REPEATS = 5
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:captum")


def dense(n_rows, n_columns=20, width=128):
    layers = nn.Linear(n_columns, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    return nn.Sequential(*layers, nn.Linear(width, 1)), (torch.randn(n_rows, n_columns),)


class Embedded(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(50, 8), dense(0, 12 + 4 * 8)[0]

    def forward(self, numbers, codes):
        return self.head(torch.cat([numbers, self.embedding(codes).flatten(1)], dim=1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(8, 32, batch_first=True), nn.Linear(32, 1)

    def forward(self, x):
        return self.head(self.lstm(x)[0][:, -1])


WORKLOADS = {
    "dense_200": lambda: dense(200),
    "dense_2000": lambda: dense(2000),
    "dense_10000": lambda: dense(10_000),
    "narrow_200": lambda: dense(200, width=32),
    "narrow_10000": lambda: dense(10_000, width=32),
    "wide_1000_by_200": lambda: dense(1000, 200),
    "embedded_2000": lambda: (Embedded(), (torch.randn(2000, 12), torch.randint(50, (2000, 4)))),
    "recurrent_200": lambda: (Recurrent(), (torch.randn(200, 24, 8),)),
    "recurrent_1000": lambda: (Recurrent(), (torch.randn(1000, 24, 8),)),
}


def captum_seconds(module, X, y):
    """Return the best time as it is usually called, and over the features that share a pass."""

    def losses(*inputs):
        return (module(*inputs).view(-1, len(y)) - y).square().view(-1)

    masks, first = [], 0
    for part in X:
        columns = torch.arange(first, first := first + part.shape[-1])
        masks.append(columns.expand(1, *part.shape[1:]))
    # A loss for each row lets features share a pass. One number for the batch spares its memory.
    settings = [(lambda *inputs: losses(*inputs).mean().view(1), 1)]
    settings += [(losses, count) for count in (4, 20) if count * len(y) <= 40_000]

    def seconds(forward, count):
        explain = attr.FeaturePermutation(forward).attribute
        options = {"feature_mask": tuple(masks), "perturbations_per_eval": count}
        return best_time(lambda: explain(X, **options), 0.2)[1]

    times = [N_REPEATS * seconds(*each) for each in settings]
    return times[0], min(times)


@torch.no_grad()
def forward_seconds(module, X):
    """Return the time of the baseline and of all passes, at the module's best batch size."""

    def seconds_for_each_row(size):
        batch = [part[torch.arange(size) % len(part)] for part in X]
        return best_time(lambda: module(*batch), 0.05)[1] / size

    n_rows = len(X[0]) * (1 + N_REPEATS * sum(part.shape[-1] for part in X))
    return n_rows * min(map(seconds_for_each_row, (128, 512, 2048)))


@pytest.mark.parametrize("name", WORKLOADS)
def test_against_captum(race, name):
    torch.manual_seed(0)
    module, X = WORKLOADS[name]()
    y, given = torch.randn(len(X[0])), X if len(X) > 1 else X[0]
    module.eval()

    def ours():
        return permutation_importance(module, given, y, n_repeats=N_REPEATS, n_jobs=1)

    seconds, (usual, best) = best_time(ours, 0.2)[1], captum_seconds(module, X, y)
    share = forward_seconds(module, X) / seconds
    remark = (
        f"{usual / seconds:.1f}x its defaults; {share:.0%} of forward passes alone (target 85%)"
    )
    race(ours, best, 3 if len(y) == 200 else 1, remark)
