"""Fuzzes `load`, which may only return a usable result or raise ValueError. Run `make fuzz`."""

import json
import random
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["permutant._results"]):
    import permutant

SAVED = Path(__file__).parents[1] / "tests" / "saved" / "version_1"
ODD_VALUES = [None, True, 0, 1, -1, 2**60, 10**400, 0.5, -1e308, 1e308, "", "\ud800", [], [[]], {}]


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        if key != "table":
            yield node, key
            yield from places(node[key])


def mutate(data, most_bytes, seed):
    """Mostly change one value, since changed bytes are seldom JSON."""
    rng = random.Random(seed)
    try:
        document = json.loads(data)
        everywhere = list(places(document))
    except (ValueError, RecursionError):
        everywhere = []
    if not everywhere or rng.random() < 0.2:
        return atheris.Mutate(data, most_bytes)
    (node, key), (other, other_key) = rng.choices(everywhere, k=2)
    if rng.random() < 0.2:
        del node[key]
    else:
        node[key] = rng.choice([*ODD_VALUES, *[json.loads(json.dumps(other[other_key]))] * 5])
    return json.dumps(document).encode()[:most_bytes]


def check(data):
    path.write_bytes(data)
    try:
        result = permutant.load(path)
    except ValueError:
        return
    repr(result), result._repr_html_(), result._columns()
    if hasattr(result, "bootstrap"):
        try:
            result.top(), result.interval(), result.p_values(), result.bootstrap(20)
        except ValueError:
            return


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        path, corpus = Path(folder, "result.json"), Path(folder, "corpus")
        corpus.mkdir()
        arguments = [
            *sys.argv,
            f"-artifact_prefix={tempfile.gettempdir()}/",
            str(corpus),
            str(SAVED),
        ]
        atheris.Setup(arguments, check, custom_mutator=mutate)
        atheris.Fuzz()
