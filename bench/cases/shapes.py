"""How the controller's costs grow when one dimension of a small fleet grows tenfold.

A cost that is linear in that dimension grows at most 10 times, and a quadratic one up to 100. The
table has each growth, and the cost at the larger size. Of the lists it has the one that grew most.
"""
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from figures import Figure, require, table
from lab import Lab
from shapes.dimensions import DIMENSIONS, GROWTH
from shapes.measure import LISTS, OVERVIEWS, measure

FLAGS = ["dimensions", "shrink"]
RATIO_MAX = 12
COLUMNS = ["build", "start", "steady", "change", "rollout", "memory"]
UNITS = {"steady": ("ms/s", 1e3), "memory": ("MiB", 2 ** -20)}  # The rest are CPU time, in ms.

Samples = defaultdict[str, list[float]]  # By figure.


def growth(figure: Figure) -> float:
    assert figure.ideal
    return figure.median / figure.ideal


def figures_of(label: str, small: Samples, large: Samples) -> dict[str, Figure]:
    figures = {}
    for what, samples in large.items():
        unit, factor = UNITS.get(what, ("ms", 1e3))
        figures[what] = Figure(f"{label}: {what}", [sample * factor for sample in samples], unit,
                               ideal=median(small[what]) * factor, ratio_max=RATIO_MAX,
                               against="a tenth")
    return figures


def samples_of(programs: Path, name: str, size: int, rounds: int) -> Samples:
    samples: Samples = defaultdict(list)
    for what, cost in measure(programs, f"{size} {name}", DIMENSIONS[name], size, rounds):
        samples[what].append(cost)
    return samples


def compare(programs: Path, name: str, size: int, rounds: int) -> dict[str, Figure]:
    return figures_of(f"{size * GROWTH} {name}", samples_of(programs, name, size, rounds),
                      samples_of(programs, name, size * GROWTH, rounds))


def cell(figure: Figure) -> str:
    cost = f"{figure.median:.{0 if figure.median >= 10 else 1}f}"
    return f"{growth(figure):4.1f}{'x' if figure.met else '!'} {cost}"


def row(name: str, size: int, figures: dict[str, Figure]) -> list[str]:
    worst = max(LISTS + OVERVIEWS, key=lambda route: growth(figures[route]))
    return [f"  {name}", str(size * GROWTH), *(cell(figures[what]) for what in COLUMNS),
            f"{cell(figures[worst])} {worst}"]


def run(lab: Lab, rounds: int, dimensions: str = ",".join(DIMENSIONS),
        shrink: int = 1) -> Iterator[Figure]:
    names = dimensions.split(",")
    for name in names:
        require(name in DIMENSIONS, f"there is no dimension {name}; use: {', '.join(DIMENSIONS)}")
    lab.stop("musterd")  # Each size has a lab of its own.

    headings = [f"{what.upper()} {UNITS.get(what, ['ms'])[0]}" for what in [*COLUMNS, "list"]]
    rows = [["  DIMENSION", "SIZE", *headings]]
    figures: list[Figure] = []
    try:
        for name in names:
            size = max(DIMENSIONS[name].small // shrink, 1)
            compared = compare(lab.programs, name, size, rounds)
            rows.append(row(name, size, compared))
            figures += compared.values()
    finally:
        print(table(rows), flush=True)
    yield from [figure for figure in figures if not figure.met] or [max(figures, key=growth)]
