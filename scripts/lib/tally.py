"""Usage: tally.py STATUS REPORT.xml...

Sum JUnit reports up as "N passed, N failed". STATUS is not 0 if a test runner failed, which counts
as a failure even when the runner could not say so in its report.
"""
import sys
from pathlib import Path
from xml.etree import ElementTree


def tally(report: Path) -> tuple[int, int]:
    if not report.exists():
        return 0, 1
    passed = failed = 0
    for case in ElementTree.parse(report).iter("testcase"):
        outcomes = {child.tag for child in case}
        if outcomes & {"failure", "error"}:
            failed += 1
        elif "skipped" not in outcomes:
            passed += 1
    return passed, failed


def main() -> int:
    counts = [tally(Path(report)) for report in sys.argv[2:]]
    passed = sum(count for count, _ in counts)
    failed = sum(count for _, count in counts) or int(sys.argv[1] != "0")
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
