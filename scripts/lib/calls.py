"""Usage: calls.py SRC BUILD

Check, by the symbols of the objects in BUILD, that no file of SRC calls into a room above its own,
and that no files call each other in a circle. Taking the address of a function or of a table counts
as a call. The compiler must have written BUILD/compile_commands.json.
"""
import json
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

from layers import MAY_INCLUDE, runs_upwards

# For each file, the files that it calls, and by which symbols.
Calls = dict[str, dict[str, list[str]]]


def objects(source: Path, build: Path) -> Iterator[tuple[str, Path]]:
    """Each file of `source`, as FOLDER/[ROOM/]NAME, with its object."""
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        path, words = Path(entry["file"]).resolve(), shlex.split(entry["command"])
        if path.is_relative_to(source):
            yield (path.relative_to(source).as_posix(),
                   Path(entry["directory"], words[words.index("-o") + 1]))


def symbols(path: Path, which: str) -> list[str]:
    listing = subprocess.run(["nm", "--portability", "--extern-only", which, path], check=True,
                             stdout=subprocess.PIPE, text=True).stdout
    return [line.split()[0] for line in listing.splitlines()]


def is_in_reach(caller: str, callee: str) -> bool:
    folder = caller.split("/")[0]
    return callee.split("/")[0] in {entry.split("/")[0] for entry in MAY_INCLUDE[folder] | {folder}}


def read_calls(source: Path, build: Path) -> Calls:
    files = dict(objects(source, build))
    if not files:
        sys.exit(f"{build} has no object of a file in {source}")
    homes = defaultdict(list)
    for file, path in files.items():
        for symbol in symbols(path, "--defined-only"):
            homes[symbol].append(file)
    calls: Calls = {file: defaultdict(list) for file in files}
    for file, path in files.items():
        for symbol in symbols(path, "--undefined-only"):
            # Two programs may each have a function of one name.
            for home in [h for h in homes[symbol] if is_in_reach(file, h)] or homes[symbol]:
                calls[file][home].append(symbol)
    return calls


def describe(calls: Calls, caller: str, callee: str) -> str:
    return f"{caller} calls {callee} ({', '.join(calls[caller][callee])})"


def upward_calls(calls: Calls) -> Iterator[str]:
    for caller, callees in calls.items():
        for callee in callees:
            if runs_upwards(caller, callee) or not is_in_reach(caller, callee):
                yield f"{describe(calls, caller, callee)}, which lies above it"


def circles(calls: Calls) -> Iterator[str]:
    """Each circle is cut where it has the fewest symbols, so that the next one shows."""
    left = {caller: set(callees) for caller, callees in calls.items()}
    while True:
        try:
            TopologicalSorter(left).prepare()
            return
        except CycleError as error:
            steps = list(pairwise(reversed(error.args[1])))
        yield "\n    ".join(["a circle of calls:", *(describe(calls, *step) for step in steps)])
        caller, callee = min(steps, key=lambda step: len(calls[step[0]][step[1]]))
        left[caller].remove(callee)


def main() -> int:
    calls = read_calls(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
    found = [*upward_calls(calls), *circles(calls)]
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
