"""What one fake subcloud has, how it misbehaves, and what it has been asked."""
from dataclasses import dataclass, field
from typing import Any

USER, PASSWORD = "dcmanager", "St4rling*X"
Row = dict[str, Any]
LOGIN = ("POST", "/v3/auth/tokens")


def rows() -> Any:
    return field(default_factory=list)


def table() -> Any:
    return field(default_factory=dict)


@dataclass
class Subcloud:
    name: str
    address: str = "127.0.0.1"
    region: str = "RegionOne"
    services: tuple[str, ...] = ("identity", "platform", "faultmanagement", "nfv", "patching")
    ports: dict[str, int] = table()

    password: str = PASSWORD
    token_life_s: float = 3600
    tokens: dict[str, float] = table()  # When each runs out.
    other_keystone: Any = None  # Says whether a token is good, in place of `tokens`.

    version: str = "22.12"
    groups: dict[str, str] = field(default_factory=lambda: {"controller-services": "active"})
    alarms: list[Row] = rows()
    upgrades: list[Row] = rows()
    patches: dict[str, Row] = table()  # sw-patch's.
    releases: dict[str, Row] = table()  # USM's.
    deployment: str | None = None  # The state of USM's open one.
    kubernetes: str = "v1.24.4"
    kubernetes_offered: tuple[str, ...] = ("v1.24.4", "v1.25.3")
    kube_upgrades: list[Row] = rows()
    root_ca_id: str = "d70efa2daaee06f8-0"
    devices: list[Row] = rows()
    device_labels: list[Row] = rows()
    device_images: list[Row] = rows()
    device_image_state: list[Row] = rows()
    strategies: dict[str, Row] = table()  # By type.

    latency_s: float = 0
    dead: bool = False  # It takes requests and never answers.
    hanging: set[str] = field(default_factory=set)  # The same for these paths.
    replies: dict[str, tuple[int, Any]] = table()  # By path, in place of the true ones.
    lose_reply: list[tuple[str, str]] = rows()  # Each is carried out, once, but not answered.
    drops_kept_connections: bool = False  # Just as a second request comes.
    page_size: int = 2000
    link_origin: str = ""  # Of `next` links, if not its own.
    hold_at: str = ""  # A state that strategies stay in.
    strategy_failure: str = ""

    requests: list[tuple[str, str]] = rows()
    uploads: dict[str, bytes] = table()
    rejected_logins: int = 0
    connections: int = 0

    @property
    def writes(self) -> list[tuple[str, str]]:
        """Every request that was neither a read nor a login, even one that was refused."""
        return [each for each in self.requests if each[0] != "GET" and each != LOGIN]

    @property
    def logins(self) -> int:
        return self.requests.count(LOGIN)

    def reads(self, path: str) -> int:
        return self.requests.count(("GET", path))

    def url(self, service: str) -> str:
        host = f"[{self.address}]" if ":" in self.address else self.address
        return f"https://{host}:{self.ports[service]}" + ("/v1" if service == "platform" else "")

    def spec(self, **keys: Any) -> Row:
        """Its entry in a fleet file."""
        return {"access": "starlingx", "address": self.address, "port": self.ports["identity"],
                "credentials": "stx", **keys}
