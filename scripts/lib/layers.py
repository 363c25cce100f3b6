"""Usage: layers.py SRC

Check that each folder of SRC includes only what its layer may, and that the pure folders include
nothing that does I/O, reads a clock or starts a thread.
"""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PROBES = {"base", "checks", "sys", "http", "formats", "patchfile", "probes"}
API = {"base", "checks", "core", "sys", "http", "formats", "patchfile", "backupfile", "api"}
CLIENTS = PROBES | {"link"}

# The folders, or single headers, that each folder may include besides its own.
MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "checks": {"base"},
    "core": {"base", "checks/check.h"},
    "sys": {"base"},
    "link": {"base", "sys"},
    "http": {"base", "sys"},
    "formats": {"base", "sys"},
    "patchfile": {"base", "sys", "formats"},
    "backupfile": {"base", "sys"},
    "probes": PROBES,
    "store": {"base", "core/record.h", "core/lease.h"},
    "api": API,
    "dcmanager": API,
    "starlingx": API | PROBES,
    "controller": API | CLIENTS | {"store", "dcmanager", "starlingx"},
    "cli": CLIENTS | {"backupfile"},
    "agent": CLIENTS,
    "worker": PROBES,
    "swarm": CLIENTS,
}

PURE_FOLDERS = {"core", "checks"}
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


def objection(folder: str, line: str) -> str | None:
    pure = folder in PURE_FOLDERS
    if include := INCLUDE.match(line):
        header = include[2]
        if include[1] == "<":
            allowed = not pure or header in PURE_SYSTEM_HEADERS
        elif ".." in header or (pure and header == "base/log.h"):
            allowed = False
        else:
            allowed = bool({header, header.split("/")[0]} & (MAY_INCLUDE[folder] | {folder}))
        return None if allowed else f"{folder} may not include {header}"
    if pure and (call := IMPURE_CALL.search(line)):
        return f"{folder} does no I/O, and may not call {call[1]}()"
    return None


def violations(source: Path) -> Iterator[str]:
    for path in sorted(source.glob("*/**/*.[ch]")):
        folder = path.relative_to(source).parts[0]
        if folder not in MAY_INCLUDE:
            yield f"{path}: {folder} has no row in MAY_INCLUDE"
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            if problem := objection(folder, line):
                yield f"{path}:{number}: {problem}"


def main() -> int:
    found = list(violations(Path(sys.argv[1])))
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
