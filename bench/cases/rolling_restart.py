"""Push a changed file to each host and restart its daemon, one host at a time.

A time is that of `muster rollout start --wait`, from its start to its exit. Ansible does the
same to 16 folders of its own, with local connections and so with no cost for SSH. It gathers no
facts, pipelines its modules, and does not pause after the last host.
"""
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from figures import Figure, require
from lab import PATIENCE_S, Lab
from peers import find_peer

RESTART_S = 0.2
DELAY_S = 0.5
RATIO_MAX = 1.1
HOSTS = [f"net-{number:03}" for number in range(1, 101)]

# The daemon does nothing, and ends with this benchmark.
START = f"tail --pid={os.getpid()} -f /dev/null >/dev/null 2>&1 & echo $! >pid"
NOTE = 'echo "$MUSTER_HOST $EPOCHREALTIME" >>../../restarts'
RESTART = f"{NOTE}; read -r old <pid; kill $old; {START}; sleep {RESTART_S}; {NOTE}"
CHECKS = {
    "conf": {"kind": "file", "path": "/agent.conf", "source": "conf/${host}.conf",
             "interval": "1h", "retry_max": "1h"},
    "daemon": {"kind": "service", "watch": ["/agent.conf"], "restart": ["bash", "-c", RESTART],
               "pid": ["sh", "-c", "echo >>audits; read -r pid <pid; echo $pid"],
               "interval": "1h", "retry_max": "1h"},
}
PLAY = {
    "hosts": "all", "connection": "local", "serial": 1, "gather_facts": False,
    "vars": {"root": "{{ playbook_dir }}/{{ inventory_hostname }}/root",
             "ansible_python_interpreter": sys.executable},
    "tasks": [{"copy": {"src": "../conf/{{ inventory_hostname }}.conf",
                        "dest": "{{ root }}/agent.conf"}, "notify": "changed"}],
    "handlers": [
        {"name": "restart", "listen": "changed",
         "command": {"argv": ["bash", "-c", RESTART], "chdir": "{{ root }}"},
         "environment": {"MUSTER_HOST": "{{ inventory_hostname }}"}},
        # The modules that pause take only whole seconds. This look-up also starts no Python.
        {"name": "delay", "listen": "changed", "when": "inventory_hostname != groups.all[-1]",
         "set_fact": {"slept": f"{{{{ lookup('pipe', 'sleep {DELAY_S}') }}}}"}},
    ],
}


def ideal_s(changed: int) -> float:
    return changed * RESTART_S + (changed - 1) * DELAY_S


def start_daemon(root: Path, host: str) -> None:
    root.mkdir(parents=True)
    (root / "agent.conf").write_text(f"host = {host}\n")
    subprocess.run(["sh", "-c", START], cwd=root, check=True)


def add_hosts(lab: Lab, hosts: list[str]) -> None:
    for host in hosts:
        (lab.folder / f"conf/{host}.conf").write_text(f"host = {host}\n")
        start_daemon(lab.root(host), host)
    lab.start_agents("cloud", hosts)


def count_audits(lab: Lab, hosts: list[str]) -> list[int]:
    return [(lab.root(host) / "audits").stat().st_size for host in hosts]


def least_gap_s(folder: Path, changed: list[str]) -> float:
    """Check that just these hosts were restarted, in turn and the delay apart."""
    notes = [line.split() for line in (folder / "restarts").read_text().splitlines()]
    require([host for host, _ in notes] == [host for host in changed for _ in range(2)],
            f"expected one restart on each of {changed}, in turn, but saw {notes}")
    times = [float(seconds) for _, seconds in notes]
    gap = min((began - ended for ended, began in zip(times[1::2], times[2::2])), default=DELAY_S)
    require(gap >= DELAY_S, f"two restarts were only {gap:.3f} s apart")
    return gap


def roll_out(lab: Lab, hosts: list[str], changed: list[str], *flags: str) -> tuple[float, float]:
    """The time that it took, and the least gap between two restarts."""
    for host in changed:
        (lab.folder / f"conf/{host}.conf").write_text(f"host = {host}\nat = {time.time()}\n")
    lab.apply(checks=CHECKS)
    lab.cli("audit", "--wait")
    (lab.folder / "restarts").write_text("")
    others = [host for host in hosts if host not in changed]
    audits = count_audits(lab, others)

    began = time.monotonic()
    lab.cli("rollout", "start", "conf", "daemon", "--delay", f"{DELAY_S}s", *flags, "--wait")
    took = time.monotonic() - began
    require(count_audits(lab, others) == [count + 1 for count in audits],
            "an unchanged host was not audited exactly once")
    return took, least_gap_s(lab.folder, changed)


def prepare_ansible(folder: Path, hosts: list[str]) -> None:
    for host in hosts:
        start_daemon(folder / host / "root", host)
    (folder / "play.json").write_text(json.dumps([PLAY]))
    (folder / "hosts").write_text("\n".join(hosts))
    (folder / "ansible.cfg").write_text(
        f"[defaults]\ninventory = hosts\nhome = {folder}\nremote_tmp = {folder}/tmp\n"
        "[connection]\npipelining = true\n")


def play_s(folder: Path, hosts: list[str]) -> float:
    """Push the files that Muster has just pushed."""
    (folder / "restarts").write_text("")
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "LC_ALL": "C.UTF-8"}
    began = time.monotonic()
    done = subprocess.run([find_peer("ansible-playbook"), "play.json"], cwd=folder, text=True,
                          env=environment, input="", capture_output=True, timeout=PATIENCE_S)
    took = time.monotonic() - began
    require(done.returncode == 0, f"Ansible failed: {done.stdout[-2000:]}{done.stderr}")
    least_gap_s(folder, hosts)
    return took


def run(lab: Lab, rounds: int) -> Iterator[Figure]:
    (lab.folder / "conf").mkdir()
    few = HOSTS[:16]
    add_hosts(lab, few)
    prepare_ansible(lab.folder / "ansible", few)
    times, gaps, plays = [], [], []
    for _ in range(rounds):
        took, gap = roll_out(lab, few, few)
        times.append(took)
        gaps.append(gap)
        plays.append(play_s(lab.folder / "ansible", few))
    yield Figure("16 changed of 16", times, ideal=ideal_s(16), ratio_max=RATIO_MAX)
    yield Figure("Ansible: the same", plays, ideal=ideal_s(16))
    yield Figure("Muster beside Ansible", times, ideal=median(plays), against="Ansible")
    yield Figure("least gap between restarts", gaps, ideal=DELAY_S)

    add_hosts(lab, HOSTS[16:])
    opening = Figure("0 changed of 100: the opening audit",
                     [roll_out(lab, HOSTS, [])[0] for _ in range(rounds)])
    yield opening
    times = [roll_out(lab, HOSTS, HOSTS[20::35])[0] for _ in range(rounds)]
    yield Figure("3 changed of 100", times, ideal=ideal_s(3))
    yield Figure("the same, less the opening audit", [each - opening.median for each in times],
                 ideal=ideal_s(3))
