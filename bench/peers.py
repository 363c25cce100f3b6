"""Other programs that do a part of Muster's job, to measure beside it. All keep to loopback."""
import os
import re
import resource
import shutil
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from figures import BenchError, require
from lab import Lab

UNPACKED = Path(__file__).parents[1] / "build-test/tools/usr"


def find_peer(program: str) -> str:
    folders = [UNPACKED / "bin", UNPACKED / "sbin", "/usr/sbin", os.environ["PATH"]]
    path = shutil.which(program, path=os.pathsep.join(map(str, folders)))
    if not path:
        raise BenchError(f"{program} is missing; install it, or let scripts/bench fetch it")
    return path


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        ports = [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                 for _ in range(count)]
    return ports


def wait_for_port(lab: Lab, port: int, what: str) -> None:
    def accepts() -> bool:
        with socket.socket() as caller:
            return caller.connect_ex(("127.0.0.1", port)) == 0
    lab.wait_for(accepts, f"{what} to listen")


class Serf:
    """A cluster with the LAN defaults. Its members are children of the lab, under their names."""

    def __init__(self, lab: Lab, size: int) -> None:
        self.lab = lab
        self.members = [f"serf-{number:02}" for number in range(1, size + 1)]
        seed: list[str] = []
        for member in self.members:
            gossip, rpc = free_ports(2)
            lab.spawn(member, find_peer("serf"), "agent", f"-node={member}", "-profile=lan",
                      f"-bind=127.0.0.1:{gossip}", f"-rpc-addr=127.0.0.1:{rpc}", *seed)
            wait_for_port(lab, rpc, member)
            seed = seed or [f"-join=127.0.0.1:{gossip}"]
        self.wait_until_whole()

    def verdicts(self, witness: str) -> list[tuple[str, str]]:
        """What that member has concluded so far, in order: Join or Failed, and of whom."""
        return re.findall(r"EventMember(Join|Failed): (\S+)", self.lab.log(witness))

    def failures(self, witness: str) -> list[str]:
        return [member for verdict, member in self.verdicts(witness) if verdict == "Failed"]

    def wait_until_whole(self) -> None:
        def sees_all(witness: str) -> bool:
            latest = {member: verdict for verdict, member in self.verdicts(witness)}
            return all(latest.get(member) == "Join" for member in self.members)
        self.lab.wait_for(lambda: all(map(sees_all, self.members)), "serf's members to meet")


class CFEngine:
    """`cf-agent` with a policy that only promises these files' content, mode and owner. It has a
    network namespace of its own, since it looks up the host's name, and is root only there."""

    def __init__(self, lab: Lab, contents: dict[Path, str], mode: str) -> None:
        folder = lab.folder / "cfengine"
        for name in "bin", "inputs":
            (folder / name).mkdir(mode=0o700, parents=True)
        (folder / "bin/cf-promises").symlink_to(find_peer("cf-promises"))
        promises = "".join(f'  "{path}" content => "{content}", perms => wanted;\n'
                           for path, content in contents.items())
        (folder / "inputs/promises.cf").write_text(
            'body common control { bundlesequence => { "main" }; }\n'
            f'body perms wanted {{ mode => "{mode}"; owners => {{ "root" }};'
            ' rxdirs => "false"; }\n'
            f"bundle agent main {{\nfiles:\n{promises}}}\n")
        libraries = [UNPACKED / "lib", *UNPACKED.parent.glob("**/lib/*-linux-*")]
        self.argv = ["unshare", "--map-root-user", "--net", find_peer("cf-agent"), "-K"]
        self.environment = {**lab.environment, "CFENGINE_TEST_OVERRIDE_WORKDIR": str(folder),
                            "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries))}
        self.run()  # The first run also validates the policy, and makes the databases.

    def run(self) -> float:
        """Returns its CPU time in seconds."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(self.argv, env=self.environment, capture_output=True, text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        require(done.returncode == 0, f"cf-agent: {done.stderr}{done.stdout}")
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
