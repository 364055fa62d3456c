"""Round trips just before and after each procedure stops enumerating."""

import numpy as np

from benchmarks.scaling import SHAPES, timed
from tests.server import running

SWITCHING = {
    "trend",
    "contingency",
    "homogeneity",
    "linear-by-linear",
    "kappa",
    "rank-sum",
    "signed-rank",
    "k-sample",
    "jonckheere",
    "log-rank",
    "polychotomous",
    "logistic",
    "unconditional",
}


def switch(address, rng, shape):
    """The run at each size tried. Sizes grow fourfold until one is not enumerated, then close in to a fifth."""
    runs, below, above = {}, shape.usual // 5, None
    size = below
    while size <= 2000 * shape.usual and (not above or above > max(1.2 * below, below + 1)):
        runs[size] = timed(address, "single", shape.procedure, shape.draw(size)(rng))
        below, above = (below, size) if runs[size].mark else (size, above)
        size = round((below * above) ** 0.5) if above else 4 * size
    return runs, below, above


def report(seed):
    rng = np.random.default_rng(seed)
    print("| request | last enumerated | ms | first not | ms | slowest tried, ms |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    with running() as server:
        for shape in SHAPES:
            if shape.procedure in SWITCHING:
                runs, below, above = switch(server.url.removeprefix("http://"), rng, shape)
                after = f"{above:,} | {runs[above]}" if above else "– | –"
                name, slowest = f"`{shape.procedure}`, {shape.unit}", max(runs.values())
                print(f"| {name} | {below:,} | {runs[below]} | {after} | {slowest} |", flush=True)
