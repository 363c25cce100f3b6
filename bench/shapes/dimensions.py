"""The ways in which a fleet can be large.

Each has a part that is the same at every size, and a part that grows. The larger size is near the
product's limit, or else as large as a few seconds allow, so that a quadratic cost stands out.
"""
from collections.abc import Callable
from dataclasses import dataclass

from patches import build_patch, trust_new_key
from shapes.dashboards import Dashboards
from shapes.fleet import HOURLY, SUBCLOUDS, Fleet

GROWTH = 10
ROLLOUTS_SMALL = 9  # Ten times as many, and the one that is measured, are within the limit.
ALARMS_SMALL = 1000
WAVES_SUBCLOUDS = 500


@dataclass
class Dimension:
    small: int
    grow: Callable[[Fleet, int], None]
    prepare: Callable[[Fleet], None] = Fleet.join


def file_checks(count: int, **keys: object) -> dict[str, dict[str, object]]:
    """A swarm's hosts have none of these files."""
    return {f"file-{i}": {"kind": "file", "path": f"/etc/file-{i}", **HOURLY, **keys}
            for i in range(count)}


def start_empty(fleet: Fleet) -> None:
    pass


def add_subclouds(fleet: Fleet, size: int) -> None:
    fleet.join(size)


def add_hosts(fleet: Fleet, size: int) -> None:
    fleet.join(size, site_size=size)


def add_checks(fleet: Fleet, size: int) -> None:
    fleet.apply(checks=file_checks(size, absent=True))


def add_groups(fleet: Fleet, size: int) -> None:
    fleet.apply(groups={f"group-{i}": {"max_parallel": 10} for i in range(size)})


def add_labels(fleet: Fleet, size: int) -> None:
    """On each subcloud, with a check that selects by one of them."""
    fleet.apply(subclouds={f"sim-{site + 1}": {"labels": {f"label-{i}": f"value-{site % 2}"
                                                          for i in range(size)}}
                           for site in range(SUBCLOUDS)},
                checks=file_checks(1, absent=True, select=f"label-{size - 1}=value-0"))


def prepare_rollouts(fleet: Fleet) -> None:
    fleet.join()
    fleet.join(1, prefix="locked")
    fleet.api.exchange("/api/v1/subclouds/locked-1/hosts/host-1", '{"admin": "locked"}', "PATCH")
    fleet.apply(checks=file_checks(ROLLOUTS_SMALL * GROWTH, content="fixed\n"))


def add_rollouts(fleet: Fleet, size: int) -> None:
    """They all work at once, and then stay open for the host that is locked."""
    def only_that_is_left() -> bool:
        counts = fleet.api.get("/status")["checks"]
        return all(counts[check]["in-sync"] == SUBCLOUDS for check in checks)

    checks = file_checks(size)
    for check in checks:
        fleet.api.post("/rollouts", checks=[check], max_parallel=10)
    fleet.wait_for(only_that_is_left, f"{size} rollouts")
    fleet.settle()


def prepare_waves(fleet: Fleet) -> None:
    fleet.join(WAVES_SUBCLOUDS)


def add_waves(fleet: Fleet, size: int) -> None:
    fleet.pace["waves"] = [f"{100 * (i + 1) // size}%" for i in range(size)]
    fleet.change_motd()
    fleet.roll_out()


def prepare_patches(fleet: Fleet) -> None:
    trust_new_key(fleet.lab)
    fleet.flags += "--patch-key", "signing.pub"
    fleet.restart()
    fleet.join()


def add_patches(fleet: Fleet, size: int) -> None:
    """They are applied, and installed on every host."""
    patches = [str(build_patch(fleet.lab, f"patch-{i}", size_mib=0)) for i in range(size)]
    fleet.lab.cli("patch", "upload", *patches)
    fleet.api.post("/patches/apply", all=True)
    fleet.roll_out("patching")


def prepare_alarms(fleet: Fleet) -> None:
    fleet.join()
    add_checks(fleet, ALARMS_SMALL * GROWTH // SUBCLOUDS)


def add_alarms(fleet: Fleet, size: int) -> None:
    fleet.apply(checks=file_checks(size // SUBCLOUDS, content="wanted\n"))


def add_suppressions(fleet: Fleet, size: int) -> None:
    for i in range(size):
        entity = f"subcloud=sim-{i % SUBCLOUDS + 1}.resource=file-{i // SUBCLOUDS}"
        fleet.api.exchange(f"/api/v1/suppressions/out-of-sync?entity={entity}", method="PUT")


def add_users(fleet: Fleet, size: int) -> None:
    for i in range(size):
        fleet.api.post("/users", name=f"user-{i}", role="reader")


def add_tokens(fleet: Fleet, size: int) -> None:
    for _ in range(size):
        fleet.api.post("/join-tokens", group="default")


def add_history(fleet: Fleet, size: int) -> None:
    for i in range(size):
        fleet.api.post("/apply", subclouds={f"sim-{i % SUBCLOUDS + 1}": {"description": str(i)}})


def add_clients(fleet: Fleet, size: int) -> None:
    fleet.dashboards.close()
    fleet.dashboards = Dashboards(fleet.lab, size)


DIMENSIONS = {
    "subclouds": Dimension(200, add_subclouds, start_empty),
    "hosts": Dimension(100, add_hosts, start_empty),  # Of one subcloud.
    "checks": Dimension(90, add_checks),
    "groups": Dimension(1000, add_groups),
    "labels": Dimension(100, add_labels),
    "rollouts": Dimension(ROLLOUTS_SMALL, add_rollouts, prepare_rollouts),
    "waves": Dimension(1, add_waves, prepare_waves),  # A policy can have only 16.
    "patches": Dimension(40, add_patches, prepare_patches),
    "alarms": Dimension(ALARMS_SMALL, add_alarms, prepare_alarms),
    "suppressions": Dimension(300, add_suppressions),
    "users": Dimension(300, add_users),
    "tokens": Dimension(300, add_tokens),
    "history": Dimension(300, add_history),
    "clients": Dimension(10, add_clients),  # Each takes two of the API's 256 connections.
}
