"""Usage: coverage_table.py TRACEFILE

Sum an lcov tracefile up for each folder of src/.
"""
import sys
from collections import Counter, defaultdict
from pathlib import Path

# Lines found and hit, and branches found and hit.
TOTALS = ("LF", "LH", "BRF", "BRH")


def totals_by_folder(tracefile: str) -> dict[str, Counter[str]]:
    folders: dict[str, Counter[str]] = defaultdict(Counter)
    folder = ""
    for line in tracefile.splitlines():
        key, _, value = line.partition(":")
        if key == "SF":
            folder = value.rpartition("src/")[2].split("/")[0]
        elif key in TOTALS:
            folders[folder][key] += int(value)
    return folders


def share(hit: int, found: int) -> str:
    return f"{hit / found:.1%} of {found:>5}" if found else "-"


def main() -> None:
    folders = totals_by_folder(Path(sys.argv[1]).read_text())
    print(f"{'folder':<12}{'lines':>18}{'branches':>18}")
    for name, totals in [*sorted(folders.items()), ("all", sum(folders.values(), Counter[str]()))]:
        lines, branches = share(totals["LH"], totals["LF"]), share(totals["BRH"], totals["BRF"])
        print(f"{name:<12}{lines:>18}{branches:>18}")


if __name__ == "__main__":
    main()
