"""Usage: turns.py FOLDER

Sum up what the recorder of bench/turns has written there. Exits with 1 if a program, while it
served, took too long over one turn of its loop or made a call that blocks; or if none served.
"""
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

TURN_MS_MAX = 100
PHASES = ["starting", "serving", "stopping"]
FRAMES_SHOWN = 10
FRAMES_COMPARED = 4  # Calls whose innermost frames agree are one finding.
RECORDER = "bench/turns/calls.c", "bench/turns/recorder.c"

Stack = tuple[str, ...]


@dataclass
class Process:
    program: Path
    label: str
    longest_ms: dict[str, float] = field(default_factory=dict)  # By phase.
    # The rest is only from while it served. A long turn has the stacks that were seen in it.
    long_turns: list[tuple[float, list[Stack]]] = field(default_factory=list)
    blocked: list[tuple[str, Stack]] = field(default_factory=list)


def read_process(path: Path) -> Process | None:
    """A line with no end was cut short, by a full disk or a limit on the size of files."""
    lines = [line.split("\t") for line in path.read_text(errors="replace").split("\n")[:-1]]
    if not lines:
        return None
    process = Process(Path(lines[0][1]), lines[0][2])
    samples: list[Stack] = []
    for what, phase, value, *frames in lines[1:]:
        if what == "blocked":
            if phase == "serving":
                process.blocked.append((value, tuple(frames)))
            continue
        took_ms = int(value) / 1000
        process.longest_ms[phase] = max(took_ms, process.longest_ms.get(phase, 0))
        if phase == "serving" and took_ms > TURN_MS_MAX:
            if samples:  # The same turn has been seen while it went on.
                process.long_turns.pop()
            if what == "busy":
                samples.append(tuple(frames))
            process.long_turns.append((took_ms, samples))
        if what == "turn":
            samples = []
    return process


@cache
def name_frames(program: Path, stack: Stack) -> Stack:
    """The program's own frames, innermost first, as `function (file:line)`."""
    # A frame holds the address after its call, which may belong to the next line.
    offsets = [f"{int(frame[1:], 16) - 1:x}" for frame in stack if frame.startswith("+")]
    done = subprocess.run(["addr2line", "--functions", "--inlines", "--exe", program],
                          input="\n".join(offsets), capture_output=True, text=True)
    if done.returncode != 0:  # A test has run a copy of the program, which is gone.
        return tuple(f"{program.name}+{offset}" for offset in offsets)
    lines = done.stdout.splitlines()
    places = [place.split(" (")[0] for place in lines[1::2]]
    return tuple(f"{function} ({place.rpartition('src/')[2]})"
                 for function, place in zip(lines[::2], places)
                 if not place.rpartition(":")[0].endswith(RECORDER))


def show_stack(frames: Stack) -> None:
    for frame in frames[:FRAMES_SHOWN]:
        print(f"      {frame}")


def show_longest(processes: list[Process]) -> None:
    print("The longest turn of the loop, in CPU time:")
    for name, count in sorted(Counter(process.program.name for process in processes).items()):
        print(f"  {name} (processes: {count})")
        for phase in PHASES:
            turns = [(process.longest_ms[phase], process.label) for process in processes
                     if process.program.name == name and phase in process.longest_ms]
            if turns:
                took_ms, label = max(turns)
                print(f"    {phase:<8} {took_ms:8.1f} ms  {label}".rstrip())


def show_long_turns(process: Process) -> None:
    took_ms, samples = max(process.long_turns)
    print(f"\n{process.program.name} took {took_ms:.0f} ms over one turn"
          f" (turns over {TURN_MS_MAX} ms: {len(process.long_turns)})  {process.label}".rstrip())
    for sample in dict.fromkeys(samples[:1] + samples[-1:]):
        print("    It was seen in:")
        show_stack(name_frames(process.program, sample))


def show_blocking(processes: list[Process]) -> int:
    """Returns the number of places."""
    places: defaultdict[tuple[str, str, Stack], list[tuple[Stack, str]]] = defaultdict(list)
    for process in processes:
        for function, stack in process.blocked:
            frames = name_frames(process.program, stack)
            place = process.program.name, function, frames[:FRAMES_COMPARED]
            places[place].append((frames, process.label))
    for (name, function, _), calls in sorted(places.items()):
        frames, label = calls[0]
        print(f"\n{name} blocked in {function}() (seen: {len(calls)})  {label}".rstrip())
        show_stack(frames)
    return len(places)


def main() -> int:
    found = map(read_process, sorted(Path(sys.argv[1]).iterdir()))
    processes = [process for process in found if process]
    show_longest(processes)
    for process in processes:
        if process.long_turns:
            show_long_turns(process)
    long_turns = sum(len(process.long_turns) for process in processes)
    places = show_blocking(processes)
    if not places and not any("serving" in process.longest_ms for process in processes):
        print("\nNo program was recorded while it served.")
        return 1
    print(f"\nWhile serving: turns over {TURN_MS_MAX} ms: {long_turns}; "
          f"places that block: {places}")
    return 1 if long_turns or places else 0


if __name__ == "__main__":
    sys.exit(main())
