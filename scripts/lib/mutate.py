"""Usage: mutate.py TABLE CORE BUILD [WORD...]

Apply each mutation of TABLE to a copy of its file of CORE, link that with the simulator that Ninja
has built in BUILD, and require a rule or a story to fail. CORE itself is never changed.
"""
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

# The quickest come first.
SUITES = ["waves", "standing", "undo", "enforce", "code", "trials", "rollouts", "changes"]

# A suite takes about a second, so one that takes this long is in an endless loop.
SUITE_TIMEOUT_S = 120


class Uncaught(Exception):
    """The mutation could not be tried, or the simulator had no complaint about it."""


@dataclass(frozen=True)
class Mutation:
    breaks: str
    file: str
    old: str
    new: str

    def apply(self, source: str) -> str:
        """Any white space matches any other, so that the table outlives a reformatting."""
        pattern = r"\s+".join(map(re.escape, self.old.split()))
        mutated, count = re.subn(pattern, lambda _: self.new, source)
        if count != 1:
            raise Uncaught(f"its text is in {self.file} {count} times, not once; update the table")
        return mutated


class Simulator:
    """The commands by which the build has made muster-sim."""

    def __init__(self, core: Path, build: Path) -> None:
        self.core, self.build = core, build
        entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
        self.compile = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
        commands = subprocess.check_output(["ninja", "-t", "commands", "muster-sim"], cwd=build,
                                           text=True)
        self.link = next(part for part in commands.splitlines()[-1].split("&&") if " -o " in part)

    def run_tool(self, words: list[str]) -> None:
        done = subprocess.run(words, cwd=self.build, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise Uncaught(f"it does not build:\n{done.stderr}")

    def build_mutant(self, mutation: Mutation, folder: Path) -> Path:
        original = (self.core / mutation.file).resolve()
        source, obj, program = folder / original.name, folder / "mutant.o", folder / "muster-sim"
        if original not in self.compile:
            raise Uncaught(f"there is no {mutation.file}; update the table")
        source.write_text(mutation.apply(original.read_text(encoding="utf-8")), encoding="utf-8")

        words = shlex.split(self.compile[original])
        words[words.index("-o") + 1], words[words.index("-c") + 1] = str(obj), str(source)
        self.run_tool([*words, "-O0", "-g0", "-U_FORTIFY_SOURCE", "-w"])

        # The linker takes from the core's archive only what is still missing after this object.
        words = shlex.split(self.link)
        words[words.index("-o") + 1] = str(program)
        self.run_tool([words[0], str(obj), *words[1:], "-s"])
        return program

    def catch(self, mutation: Mutation) -> str:
        """The scenario that fails with the mutation, and its complaint."""
        with tempfile.TemporaryDirectory(prefix="mutant-", dir=self.build) as folder:
            complaint = first_complaint(self.build_mutant(mutation, Path(folder)))
        if not complaint:
            raise Uncaught("it survives")
        return complaint


def first_complaint(program: Path) -> str | None:
    """A crash or a hang is not the simulator's merit, so neither counts."""
    for suite in SUITES:
        try:
            done = subprocess.run([program, "--scenario", suite], capture_output=True, text=True,
                                  timeout=SUITE_TIMEOUT_S, check=False)
        except subprocess.TimeoutExpired as error:
            raise Uncaught(f"the suite {suite} hangs") from error
        if found := re.search(r"FAILED: (.*)\nTo repeat it: .* --scenario (\S+)", done.stdout):
            return f"{found[2]}: {found[1]}"
        if done.returncode != 0:
            raise Uncaught(f"the suite {suite} ends with status {done.returncode}")
    return None


def try_mutation(simulator: Simulator, mutation: Mutation) -> bool:
    try:
        print(f"caught: {mutation.breaks}\n    {simulator.catch(mutation)}", flush=True)
    except Uncaught as error:
        print(f"NOT CAUGHT: {mutation.breaks}\n    {error}", flush=True)
        return False
    return True


def main(table: Path, core: Path, build: Path, words: list[str]) -> int:
    rows = tomllib.loads(table.read_text(encoding="utf-8"))["mutation"]
    mutations = [Mutation(**row) for row in rows
                 if not words or any(word in row["breaks"] for word in words)]
    if not mutations:
        sys.exit("no mutation matches")
    if complaint := first_complaint(build / "bin/muster-sim"):
        sys.exit(f"the simulator fails with no mutation: {complaint}")

    simulator = Simulator(core, build)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        caught = sum(pool.map(lambda mutation: try_mutation(simulator, mutation), mutations))
    print(f"{caught} of {len(mutations)} mutations were caught")
    return 0 if caught == len(mutations) else 1


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), Path(sys.argv[3]).resolve(),
                  sys.argv[4:]))
