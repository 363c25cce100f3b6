"""What a benchmark reports."""
from dataclasses import dataclass
from statistics import median


class BenchError(Exception):
    """The product misbehaved, so its speed means nothing."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise BenchError(problem)


@dataclass
class Figure:
    """One sample for each round. `ratio_max` is the target for their median over `ideal`."""

    name: str
    samples: list[float]
    unit: str = "s"
    ideal: float | None = None
    ratio_max: float | None = None

    @property
    def median(self) -> float:
        return median(self.samples)

    @property
    def met(self) -> bool:
        return not (self.ideal and self.ratio_max) or self.median <= self.ideal * self.ratio_max

    def __str__(self) -> str:
        text = (f"{self.name:<36} median {self.median:7.3f} {self.unit}"
                f" ({min(self.samples):.3f} to {max(self.samples):.3f})")
        if self.ideal:
            text += f", {self.median / self.ideal:.3f} x the ideal {self.ideal:.3f} {self.unit}"
        if self.ratio_max:
            text += f"; target {self.ratio_max} x: {'met' if self.met else 'MISSED'}"
        return text
