"""The releases of StarlingX that a fake subcloud can be."""
from dataclasses import dataclass

ALWAYS = ("identity", "platform", "faultmanagement", "nfv")
MASTER = 13  # The release that the main branch is on its way to.


@dataclass(frozen=True)
class Era:
    name: str
    release: int  # StarlingX's own number, by which the services tell the eras apart.
    version: str
    services: tuple[str, ...]

    @property
    def usm(self) -> bool:
        """Whether USM patches it. Release 10 still runs sw-patch too, with nothing in it."""
        return "usm" in self.services


ERAS = {era.name: era for era in (
    Era("22.12", 8, "22.12", (*ALWAYS, "patching")),
    Era("r10", 10, "24.09", (*ALWAYS, "patching", "usm")),
    Era("r12", 12, "26.03", (*ALWAYS, "usm")),
    Era("master", MASTER, "26.10", (*ALWAYS, "usm")))}
