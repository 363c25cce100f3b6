"""`cmake --install` into a folder, and the man pages and completion that it puts there."""
import gzip
import re
import subprocess
from pathlib import Path

import pytest

from harness import program


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", Path(program("muster")).parents[1]], check=True,
                   capture_output=True, env={"DESTDIR": prefix, "PATH": "/usr/local/bin:/usr/bin"})
    assert not (prefix / "etc").exists()
    [found] = prefix.glob("**/bin/muster")
    return found.parents[1]


def page(prefix, name):
    [path] = prefix.glob(f"share/man/man?/{name}.?.gz")
    return re.sub(r"\\(f.|&)?", "", gzip.decompress(path.read_bytes()).decode())


def test_each_daemon_has_a_unit_and_a_page_with_all_its_flags(lab, prefix):
    for name in "musterd", "muster-agent":
        assert f"/bin/{name} --" in (prefix / f"lib/systemd/system/{name}.service").read_text()
        flags = set(re.findall(r"--[a-z-]+", lab.run(name, "--help").stdout))
        assert len(flags) > 5 and flags <= set(re.findall(r"--[a-z-]+", page(prefix, name)))
    assert {path.name for path in (prefix / "libexec/muster").iterdir()} \
        == {"muster-worker", "muster-worker-full"}


def test_the_clis_page_has_every_command(lab, prefix):
    commands = re.findall(r"^  ([a-z-]+(?: [a-z-]+)?) +[A-Z]", lab.run("muster", "help").stdout,
                          re.MULTILINE)
    text = page(prefix, "muster")
    assert len(commands) > 40
    assert [name for name in commands if f"\n.SS muster {name}" not in text] == []


def test_bash_completes(prefix):
    script = """source "$0"; compopt() { echo PATHS; }; COMP_WORDS=(muster "$@"); COMP_CWORD=$#
                timeout() { printf 'NAME     SOAK\\ncareful  1h\\nquick    -\\n'; }
                _muster; echo "${COMPREPLY[@]}" """
    for words, expected in [
        (["roll"], ["rollout"]),
        (["help", "join-token", ""], ["create", "list", "revoke"]),
        (["-o", "json", "host", "un"], ["unlock"]),
        (["host", "lock", ""], []),
        (["join-token", "create", "--subcloud", "list", "--t"], ["--ttl"]),
        (["status", "--output", "=", "j"], ["json"]),
        (["rollout", "start", "--policy", ""], ["careful", "quick"]),
        (["rollout", "start", "--no"], ["--no-undo"]),
        (["apply", "-f", ""], ["PATHS"]),
        (["patch", "build", "--output", ""], ["PATHS"]),
    ]:
        done = subprocess.run(
            ["bash", "-c", script, prefix / "share/bash-completion/completions/muster", *words],
            capture_output=True, text=True)
        assert (done.stdout.split(), done.stderr) == (expected, ""), words
