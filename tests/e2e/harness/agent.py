"""A real muster-agent with a root of its own, and a real muster-swarm."""
from .process import Process


class Agent(Process):
    """Not yet started. `token` may be None; `args` are further flags."""

    def __init__(self, lab, token, name="host-1", *args, wrapper=(), env=None):
        super().__init__(lab, "agent", [], env)
        self.name = name
        self.state = self.folder / "state"
        self.root = self.folder / "root"
        self.root.mkdir()
        self.argv = [*wrapper, lab.program("muster-agent"), "--state", self.state,
                     "--root", self.root, "--name", name,
                     *(["--join", token] if token else []), *args]

    def path(self, path):
        """Where a path of this host really is."""
        return self.root / str(path).lstrip("/")

    def write(self, path, content, mode=0o644):
        """Replace a file of this host in one step, so that no audit sees half of it."""
        target = self.path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = self.folder / "draft"
        draft.write_bytes(content if isinstance(content, bytes) else content.encode())
        draft.chmod(mode)
        draft.replace(target)
        return target


class Swarm(Process):
    """Not yet started. Its subclouds are PREFIX-1 to PREFIX-COUNT."""

    def __init__(self, lab, token, count, *args, prefix="sim"):
        super().__init__(lab, "swarm", [])
        self.state = self.folder / "state"
        self.subclouds = [f"{prefix}-{number}" for number in range(1, count + 1)]
        self.argv = [lab.program("muster-swarm"), "--state", self.state, "--join", token,
                     "--count", count, "--prefix", prefix, *args]
