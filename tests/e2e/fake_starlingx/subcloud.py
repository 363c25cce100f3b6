"""What one fake subcloud has, how it misbehaves, and what it has been asked."""
import ssl
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .eras import ERAS, Era

USER, PASSWORD = "dcmanager", "St4rling*X"
Row = dict[str, Any]
LOGIN = ("POST", "/v3/auth/tokens")


def rows() -> Any:
    return field(default_factory=list)


def table() -> Any:
    return field(default_factory=dict)


def tls_with(chain: Path) -> ssl.SSLContext:
    """`chain` is a PEM file with the certificates and the key."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(chain)
    return tls


def host_row(personality: str, number: int, all_in_one: bool = False) -> Row:
    name, role = f"{personality}-{number}", "Controller-Standby" if number else "Controller-Active"
    return {"uuid": str(uuid.uuid5(uuid.NAMESPACE_DNS, name)), "hostname": name,
            "personality": personality,
            "subfunctions": "controller,worker" if all_in_one else personality,
            "administrative": "unlocked", "operational": "enabled", "availability": "available",
            "invprovision": "provisioned", "task": "",
            "capabilities": {"Personality": role} if personality == "controller" else {}}


@dataclass
class Subcloud:
    name: str
    era: Era = ERAS["22.12"]
    address: str = "127.0.0.1"
    region: str = "RegionOne"
    services: tuple[str, ...] = ()  # By default the era's.
    ports: dict[str, int] = table()
    tls: ssl.SSLContext | None = None  # By default the cloud's.

    password: str = PASSWORD  # Of every user.
    token_life_s: float = 3600
    tokens: dict[str, float] = table()  # When each runs out.
    other_keystone: Any = None  # Says whether a token is good, in place of `tokens`.

    version: str = ""  # By default the era's.
    system_type: str = "All-in-one"  # Or "Standard".
    system_mode: str = "duplex"  # Or "simplex".
    openstack: bool = False  # Whether its workers have OpenStack's labels.
    worker_hosts: int = 0
    storage_hosts: int = 0
    hosts: list[Row] = rows()  # By default the controllers of that type and mode, and those.
    groups: dict[str, str] = field(default_factory=lambda: {"controller-services": "active"})
    alarms: list[Row] = rows()  # fm adds those that follow from the other attributes.
    upgrades: list[Row] = rows()
    patches: dict[str, Row] = table()  # sw-patch's, the applied ones in the order of applying.
    releases: dict[str, Row] = table()  # USM's. By default the base release, `stx-VERSION.0`.
    deployment: str | None = None  # The state of USM's open one.
    kubernetes: str = "v1.24.4"
    kubernetes_partial: str = ""  # Another version, which some of the nodes run.
    kubernetes_offered: tuple[str, ...] = ("v1.24.4", "v1.25.3")
    kube_upgrades: list[Row] = rows()
    root_ca_id: str = "d70efa2daaee06f8-0"
    root_ca_updates: list[Row] = rows()
    devices: list[Row] = rows()  # Of the first host.
    device_labels: list[Row] = rows()
    device_images: list[Row] = rows()
    device_image_state: list[Row] = rows()
    intermediates: list[Row] = rows()  # Each delivery that sysinv has taken.
    endpoint_days: int = 180  # The life of the certificate that it makes from one.
    strategies: dict[str, Row] = table()  # By type. VIM holds one at most.

    latency_s: float = 0
    dead: bool = False  # It takes requests and never answers.
    hanging: set[str] = field(default_factory=set)  # The same for these paths.
    paused: set[str] = field(default_factory=set)  # Their requests wait until they are taken out.
    replies: dict[str, tuple[int, Any]] = table()  # By path, in place of the true ones.
    lose_reply: list[tuple[str, str]] = rows()  # Each is carried out, once, but not answered.
    drops_kept_connections: bool = False  # Just as a second request comes.
    installs_endpoints: bool = True  # Whether it goes on to serve an intermediate that it took.
    quotes_intermediates: bool = False  # It refuses each, and quotes the key.
    page_size: int = 2000
    link_origin: str = ""  # Of `next` links, if not its own.
    hold_at: str = ""  # A state that strategies, or a release that is `uploading`, stay in.
    upload_ends_as: str = "available"  # Or "upload-failed". Of a product release, on master.
    strategy_failure: str = ""  # Why strategies fail on a host.
    abort_ends_as: str = "aborted"  # Or "abort-failed", "abort-timeout", or "applied" all the same.
    in_unabortable_stage: bool = False  # Master has such stages, as when a controller deploys.

    requests: list[tuple[str, str]] = rows()
    vim_bodies: list[tuple[str, str, Any]] = rows()  # The method, path and JSON of each write.
    uploads: dict[str, bytes] = table()
    login_scopes: list[tuple[str, str]] = rows()  # The user and project of each try.
    rejected_logins: int = 0
    connections: int = 0
    waiting: int = 0  # Requests for a path that is paused.

    def __post_init__(self) -> None:
        self.services = self.services or self.era.services
        self.version = self.version or self.era.version
        self.hosts = self.hosts or [
            *(host_row("controller", number, self.system_type == "All-in-one")
              for number in range(1 if self.is_simplex else 2)),
            *(host_row("storage", number) for number in range(self.storage_hosts)),
            *(host_row("worker", number) for number in range(self.worker_hosts))]
        if self.era.usm and not self.releases:
            self.releases[f"stx-{self.version}.0"] = {"state": "deployed",
                                                      "sw_version": f"{self.version}.0"}

    @property
    def is_simplex(self) -> bool:
        return self.system_mode == "simplex"

    @property
    def writes(self) -> list[tuple[str, str]]:
        """Every request that was neither a read nor a login, even one that was refused."""
        return [each for each in self.requests if each[0] != "GET" and each != LOGIN]

    @property
    def logins(self) -> int:
        return self.requests.count(LOGIN)

    def reads(self, path: str) -> int:
        return self.requests.count(("GET", path))

    def asked_to_create(self, kind: str) -> list[Row]:
        """The body of each request for a strategy of this type, even one that was refused."""
        return [body for method, path, body in self.vim_bodies
                if (method, path) == ("POST", f"/api/orchestration/{kind}/strategy")]

    def serve_chain(self, chain: Path) -> None:
        """Serve a chain of its own from the next handshake on. Any thread may call this."""
        self.tls = tls_with(chain)

    def url(self, service: str) -> str:
        host = f"[{self.address}]" if ":" in self.address else self.address
        return f"https://{host}:{self.ports[service]}" + ("/v1" if service == "platform" else "")

    def spec(self, **keys: Any) -> Row:
        """Its entry in a fleet file."""
        return {"access": "starlingx", "address": self.address, "port": self.ports["identity"],
                "credentials": "stx", **keys}
