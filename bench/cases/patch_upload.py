"""What uploading a large patch costs the controller, beside a small one.

Each upload goes to a controller that has just started, so that its peak memory is its own. The
loop's lag is known only to the bucket of the histogram that holds it.
"""
import re
import time
from collections.abc import Iterator
from pathlib import Path

from figures import Figure, require
from lab import Lab
from patches import build_patch, trust_new_key

FLAGS = ["patch_mib"]
BUCKET = re.compile(r'muster_loop_lag_seconds_bucket\{le="(.*)"\}')


def peak_memory_mib(lab: Lab) -> float:
    status = Path(f"/proc/{lab.children['musterd'].pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def lag_counts(lab: Lab) -> dict[float, float]:
    return {float(bucket[1]): count for name, count in lab.metrics().items()
            if (bucket := BUCKET.fullmatch(name))}


def measure(lab: Lab, patch: Path) -> tuple[float, float, float]:
    """The time, the growth of peak memory, and the worst lag in milliseconds."""
    lab.restart_controller("--patch-key", "signing.pub")
    lags_before, memory_before, began = lag_counts(lab), peak_memory_mib(lab), time.monotonic()
    lab.cli("patch", "upload", str(patch))
    took, growth = time.monotonic() - began, peak_memory_mib(lab) - memory_before
    lags = {bound: count - lags_before[bound] for bound, count in lag_counts(lab).items()}
    worst_s = min(bound for bound, count in lags.items() if count == max(lags.values()))

    shown = lab.cli("patch", "show", patch.stem)
    require(shown["size"] == patch.stat().st_size, f"the catalogue has another size: {shown}")
    lab.cli("patch", "delete", patch.stem)
    lab.wait_for(lambda: not any((lab.folder / "data/files").iterdir()), "its file to go")
    return took, growth, 1000 * worst_s


def run(lab: Lab, rounds: int, patch_mib: int) -> Iterator[Figure]:
    trust_new_key(lab)
    for name, size_mib in ("small", 1), ("large", patch_mib):
        patch = build_patch(lab, name, size_mib)
        times, growths, lags = zip(*(measure(lab, patch) for _ in range(rounds)))
        yield Figure(f"{size_mib} MiB: upload and check", list(times))
        yield Figure(f"{size_mib} MiB: growth of peak memory", list(growths), "MiB")
        yield Figure(f"{size_mib} MiB: loop lag, at most", list(lags), "ms")
