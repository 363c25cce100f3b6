"""A mount that hangs, as that of a dead file server does."""
import os
import sys

import pytest

from .namespace import Namespace

# A FUSE server that takes each request and answers only the first, FUSE_INIT. Once a request has
# been taken, not even SIGKILL ends the process that waits for its answer.
SERVER = """
import ctypes, os, struct, sys
fuse = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={fuse},rootmode=40000,user_id=0,group_id=0".encode()
assert ctypes.CDLL(None).mount(b"hung", sys.argv[1].encode(), b"fuse", 0, options) == 0
[unique] = struct.unpack_from("Q", os.read(fuse, 1 << 20), 8)
parallel_look_ups = 1 << 18
init = struct.pack("4I48x", 7, 31, 0, parallel_look_ups)
os.write(fuse, struct.pack("IiQ", 16 + len(init), 0, unique) + init)
print("mounted", flush=True)
while True:
    opcode, pid = struct.unpack_from("4xI24xI", os.read(fuse, 1 << 20))
    if pid:
        print("caught", pid, flush=True)
"""


class HungMount(Namespace):
    """For programs started under `wrapper`."""

    def __init__(self, lab):
        if os.geteuid() != 0 or not os.path.exists("/dev/fuse"):
            pytest.skip("needs root and /dev/fuse")
        super().__init__(lab, "mount")
        self.server = None

    def mount(self, path):
        path.mkdir(parents=True)
        self.server = self.holder.lab.spawn(
            "hung-mount", [*self.wrapper, sys.executable, "-c", SERVER, path])
        self.server.wait_log("mounted")

    @property
    def caught(self):
        """How many processes have got stuck in it."""
        return self.server.log.count("caught")

    def release(self):
        """From now on every access fails."""
        if self.server and self.server.running:
            self.server.kill()
