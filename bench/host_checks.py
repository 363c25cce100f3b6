"""Hosts with hundreds of checks, and what they cost their agents."""
import os
import shutil
from pathlib import Path

from lab import Lab

CHECKS = 300
MODE = "0644"


def family_cpu_s(lab: Lab, label: str) -> float:
    """With that of the children which have ended. Theirs is counted in clock ticks."""
    stat = Path(f"/proc/{lab.children[label].pid}/stat").read_text()
    user, system = stat.rpartition(")")[2].split()[13:15]
    return lab.cpu_s(label) + (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def write_files(lab: Lab, host: str) -> dict[Path, str]:
    """Settings of about 1 KiB each, in 30 folders under /etc. Returns their contents."""
    etc = lab.root(host) / "etc"
    contents = {etc / f"app-{number % 30}/part-{number}.conf": f"setting {number} = on\n" * 60
                for number in range(CHECKS)}
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        path.chmod(int(MODE, 8))
    for table in "passwd", "group":
        shutil.copy(f"/etc/{table}", etc)
    return contents


def file_checks(lab: Lab, host: str, contents: dict[Path, str], interval: str) -> dict[str, object]:
    """Of each file's content, mode and owner."""
    return {path.stem: {"kind": "file", "path": f"/{path.relative_to(lab.root(host))}",
                        "content": content, "mode": MODE, "owner": path.owner(),
                        "select": f"host={host}", "interval": interval}
            for path, content in contents.items()}
