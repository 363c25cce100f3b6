"""What a benchmark reports."""
from dataclasses import dataclass
from statistics import median

COLUMNS = ["FIGURE", "MEDIAN", "RANGE", "RATIO", "TARGET"]


class BenchError(Exception):
    """The product misbehaved, so its speed means nothing."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise BenchError(problem)


@dataclass
class Figure:
    """One sample for each round. `ratio_max` is the target for their median over `ideal`, which
    `against` names. `limit` is one that no sample may exceed."""

    name: str
    samples: list[float]
    unit: str = "s"
    ideal: float | None = None
    ratio_max: float | None = None
    against: str = "the ideal"
    limit: float | None = None

    @property
    def median(self) -> float:
        return median(self.samples)

    @property
    def met(self) -> bool:
        if self.limit is not None and max(self.samples) > self.limit:
            return False
        if self.ideal is None or self.ratio_max is None:
            return True
        return self.median <= self.ideal * self.ratio_max

    def cells(self) -> list[str]:
        """One for each of COLUMNS."""
        ratio = target = ""
        if self.ideal:
            ratio = (f"{self.median / self.ideal:.3f} x {self.against}"
                     f" ({rounded(self.ideal)} {self.unit})")
        if self.ratio_max:
            target = f"{self.ratio_max} x"
        elif self.limit is not None:
            target = f"{self.limit} {self.unit}"
        return [self.name, f"{rounded(self.median)} {self.unit}",
                f"{rounded(min(self.samples))} to {rounded(max(self.samples))}", ratio,
                target and f"{target}: {'met' if self.met else 'MISSED'}"]

    def __str__(self) -> str:
        name, middle, spread, ratio, target = self.cells()
        return (f"{name:<44} median {middle} ({spread})" + (ratio and f", {ratio}")
                + (target and f"; target {target}"))


def rounded(number: float) -> str:
    return f"{number:.0f}" if abs(number) >= 1000 else f"{number:.4g}"


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
