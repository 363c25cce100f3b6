"""Signed patches of any size for a lab's controller."""
import os
import shutil
import subprocess
from pathlib import Path

from lab import Lab

MIB = 1 << 20


def trust_new_key(lab: Lab) -> None:
    for command in ("genrsa -out signing.pem 2048",
                    "pkey -in signing.pem -pubout -out signing.pub"):
        subprocess.run(["openssl", *command.split()], cwd=lab.folder, check=True,
                       capture_output=True)
    lab.restart_controller("--patch-key", "signing.pub")


def build_patch(lab: Lab, name: str, size_mib: int = 1) -> Path:
    """Its one file is random, so that gzip cannot shrink it."""
    source, output = lab.folder / name, lab.folder / f"{name}.patch"
    (source / "files").mkdir(parents=True)
    (source / "patch.yaml").write_text(f"{{id: {name}, summary: a benchmark}}")
    with (source / "files" / name).open("wb") as payload:
        for _ in range(size_mib):
            payload.write(os.urandom(MIB))
    lab.cli("patch", "build", str(source), "--key", "signing.pem", "--output", str(output))
    shutil.rmtree(source)
    return output
