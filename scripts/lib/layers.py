"""Usage: layers.py SRC

Check that each folder of SRC, and each room of a folder, includes only what lies below it; that no
folder or room has too many files; and that the pure folders include nothing that does I/O, reads a
clock or starts a thread.
"""
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

PROBES = {"base", "checks", "sys", "http", "formats", "patchfile", "probes"}
API = {"base", "checks", "core", "sys", "http", "formats", "patchfile", "backupfile", "patching",
       "patchstore", "api"}
CLIENTS = PROBES | {"link"}

# The folders, or single headers, that each folder may include besides its own.
MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "checks": {"base"},
    "core": {"base", "checks/check.h"},
    "pure": {"base", "core"},
    "sys": {"base"},
    "link": {"base", "sys"},
    "http": {"base", "sys"},
    "formats": {"base", "sys"},
    "patchfile": {"base", "sys", "formats"},
    "backupfile": {"base", "sys"},
    "guard": {"base", "sys", "probes/worker_protocol.h"},
    "probes": PROBES,
    "store": {"base", "core/record.h", "pure/lease.h"},
    "patching": {"base", "checks", "core"},
    "patchstore": {"base", "core", "sys", "formats", "patchfile", "patching"},
    "api": API,
    "dcmanager": API,
    "starlingx": PROBES | {"core"},
    "controller": API | CLIENTS | {"pure", "store", "dcmanager", "starlingx"},
    "cli": CLIENTS | {"backupfile"},
    "agent": CLIENTS | {"guard"},
    "worker": PROBES | {"guard"},
    "swarm": CLIENTS,
}

# The rooms (sub-folders) of the large folders, lowest first. A room may use only those before it.
# Files at the top of a folder may use all of its rooms.
ROOMS: dict[str, list[str]] = {
    "api": ["frame", "event_log", "history", "resources"],
    "dcmanager": ["common", "strategy", "routes"],
    "checks": ["values"],
    "cli": ["output", "client", "fleet", "frame", "views", "commands"],
    "http": ["client", "server"],
    "link": ["wire", "transport", "state", "conversation"],
    "controller": ["setup", "pki", "storage", "connections", "pulses", "agents", "outbound"],
    "core": ["record", "spec", "model", "audit", "health", "rollout", "draft", "plan", "apply"],
    "probes": ["saved", "fs", "frame", "net", "command", "file", "directory", "package",
               "service", "certificate", "patch", "reboot", "sysctl", "updates", "user", "content"],
    "starlingx": ["client", "services", "probes", "strategy", "fixes"],
}
SOURCES_PER_FOLDER_MAX = 30

PURE_FOLDERS = {"core", "pure", "checks", "patching"}
PURE_SYSTEM_HEADERS = {
    "arpa/inet.h",  # For inet_pton().
    "assert.h", "ctype.h", "errno.h", "fnmatch.h", "inttypes.h", "jansson.h", "limits.h", "math.h",
    "stdarg.h", "stdbool.h", "stddef.h", "stdint.h", "stdio.h", "stdlib.h", "string.h", "strings.h",
    "uthash.h", "utlist.h",
}
# <stdio.h> is there for snprintf() and <stdlib.h> for free(), not for these.
IMPURE_CALL = re.compile(
    r"(?<![\w.>])(v?f?printf|f?puts|putchar|perror|fopen|fread|fwrite|fgets|getenv|system|popen"
    r"|s?rand|s?random|json_(?:load|dump)(?:f|fd|_file))\(")
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def storey(path: str) -> int:
    """How high a file, given as FOLDER/[ROOM/]NAME, lies in its folder."""
    folder, room, *_ = path.split("/")
    rooms = ROOMS.get(folder, [])
    return rooms.index(room) if room in rooms else len(rooms)


def runs_upwards(user: str, used: str) -> bool:
    return user.split("/")[0] == used.split("/")[0] and storey(user) < storey(used)


def objection(path: str, line: str) -> str | None:
    folder = path.split("/")[0]
    pure = folder in PURE_FOLDERS
    if include := INCLUDE.match(line):
        header = include[2]
        if include[1] == "<":
            allowed = not pure or header in PURE_SYSTEM_HEADERS
        elif ".." in header or (pure and header == "base/log.h"):
            allowed = False
        elif folder != "core" and header.startswith("core/") and header.count("/") > 1:
            return f"{header} is the core's own; include a header at the top of core/"
        elif "/" in header and runs_upwards(path, header):
            return f"{header} lies above this room"
        else:
            allowed = bool({header, header.split("/")[0]} & (MAY_INCLUDE[folder] | {folder}))
        return None if allowed else f"{folder} may not include {header}"
    if pure and (call := IMPURE_CALL.search(line)):
        return f"{folder} does no I/O, and may not call {call[1]}()"
    return None


def misplacement(path: str) -> str | None:
    folder, *rooms, _ = path.split("/")
    if folder not in MAY_INCLUDE:
        return f"{folder} has no row in MAY_INCLUDE"
    if rooms and "/".join(rooms) not in ROOMS.get(folder, []):
        return f"{'/'.join(rooms)} is not among the ROOMS of {folder}"
    return None


def violations(source: Path) -> Iterator[str]:
    for path in sorted(source.glob("*/**/*.[ch]")):
        name = path.relative_to(source).as_posix()
        if problem := misplacement(name):
            yield f"{path}: {problem}"
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            if problem := objection(name, line):
                yield f"{path}:{number}: {problem}"
    for folder, count in Counter(path.parent for path in source.rglob("*.c")).items():
        if count > SOURCES_PER_FOLDER_MAX:
            yield f"{folder} has {count} C files; sort them into rooms"


def main() -> int:
    found = list(violations(Path(sys.argv[1])))
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
