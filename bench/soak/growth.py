"""Whether what one controller uses has stopped growing."""
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from figures import require
from soak.churn import FILE_BYTES, FILE_VERSIONS
from soak.rig import Rig

SAMPLES = 150
# History is left out, since it is meant to grow for 400 days.
RECORD_BYTES = """SELECT total(length(key) + length(body)) FROM records
                  WHERE key < 'history/' OR key > 'history0'"""


@dataclass
class Gauge:
    """`slack` is the growth that is put down to chance."""

    name: str
    slack: float
    samples: list[float]

    def thirds(self) -> list[float]:
        size = len(self.samples) // 3
        return [median(self.samples[start:start + size]) for start in (0, size, 2 * size)]

    @property
    def grows(self) -> bool:
        """The first third is for a new process to warm up."""
        _, middle, last = self.thirds()
        return last - middle > self.slack

    def __str__(self) -> str:
        thirds = "".join(f"{value:9,.0f}" for value in self.thirds())
        return f"{self.name:<24}{thirds}   peak {max(self.samples):,.0f}"


class Growth:
    def __init__(self, rig: Rig, visitors: int) -> None:
        self.rig = rig
        self.gauges = [
            Gauge("heap and stacks, KiB", 512, []), Gauge("descriptors", visitors + 2, []),
            Gauge("records, KiB", 256, []), Gauge("write-ahead log, KiB", 256, []),
            Gauge("stored files, KiB", FILE_VERSIONS * FILE_BYTES / 4096, [])]

    def sample(self) -> None:
        rig = self.rig
        status = Path(f"/proc/{rig.controller.pid}/status").read_text()
        readings = [
            sum(map(int, re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", status))), rig.descriptors(),
            float(rig.query(RECORD_BYTES)) / 1024,
            (rig.data / "muster.db-wal").stat().st_size / 1024,
            sum(path.stat().st_size for path in rig.stored_files()) / 1024]
        for gauge, reading in zip(self.gauges, readings, strict=True):
            gauge.samples.append(reading)

    def verify(self) -> None:
        growing = [gauge.name for gauge in self.gauges if gauge.grows]
        require(not growing, f"still growing: {'; '.join(growing)}")
