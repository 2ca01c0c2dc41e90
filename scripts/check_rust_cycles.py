"""Fails if Rust modules use each other in a circle. `make lint` runs it.

The modules inside one parent must have an order in which each uses only those before it. What a
parent defines itself is open to all its children, and what it passes on counts as its child's.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

RUST = Path(__file__).parents[1] / "rust"
CRATES = ("core", "bindings")

ModulePath = tuple[str, ...]


def read_modules(source: Path) -> dict[ModulePath, str]:
    """Return each module's code, without comments and tests."""
    modules = {}
    for file in source.rglob("*.rs"):
        parts = file.relative_to(source).with_suffix("").parts
        code = re.sub(r"//.*", "", file.read_text().partition("#[cfg(test)]\nmod ")[0])
        modules[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = code
    return modules


def spell_out(tree: str) -> Iterator[ModulePath]:
    """Turn `a::{b, c::d}` into the paths `a::b` and `a::c::d`."""
    while braces := re.search(r"((?:\w+::)*)\{([^{}]*)\}", tree):
        members = ",".join(braces[1] + each.strip() for each in braces[2].split(","))
        tree = tree[: braces.start()] + members + tree[braces.end() :]
    return (tuple(re.findall(r"\w+", path.split(" as ")[0])) for path in tree.split(","))


def paths_in(module: ModulePath, code: str) -> Iterator[ModulePath]:
    """Yield what a module names inside its crate, as paths from the crate's root."""
    trees = re.findall(r"\buse ([^;]+);", code)
    trees += re.findall(r"\b(?:crate|super)(?:::\w+)+", code)
    for path in (path for tree in trees for path in spell_out(tree)):
        depth = path.count("super")
        if path[:1] == ("crate",):
            yield path[1:]
        elif path:
            yield module[: len(module) - depth] + path[depth + (path[0] == "self") :]


def find_cycle(modules: dict[ModulePath, str]) -> list[str] | None:
    named = {module: list(paths_in(module, code)) for module, code in modules.items()}

    def defining_module(path: ModulePath) -> ModulePath:
        module = max((each for each in modules if path[: len(each)] == each), key=len)
        for origin in named[module] if path != module else ():
            if origin[-1:] == (path[len(module)],) and origin[:-1] in modules.keys() - {module}:
                return defining_module(origin)
        return module

    uses = defaultdict(set)
    for user, paths in named.items():
        for used in map(defining_module, paths):
            # The use counts between the two siblings that hold these modules.
            for depth, (own, other) in enumerate(zip(user, used, strict=False), start=1):
                if own != other:
                    uses["::".join(user[:depth])].add("::".join(used[:depth]))
                    break
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return None


if __name__ == "__main__":
    for crate in CRATES:
        if cycle := find_cycle(read_modules(RUST / crate / "src")):
            sys.exit(f"Modules of rust/{crate} use each other in a circle: {' -> '.join(cycle)}")
