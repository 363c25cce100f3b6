"""An uploaded .patch file, as sw-patch and USM read it. Its signature is taken on trust."""
import io
import tarfile
from dataclasses import dataclass
from xml.etree import ElementTree

from .subcloud import Row


class Unreadable(Exception):
    pass


@dataclass
class PatchFile:
    metadata: ElementTree.Element
    members: list[str]
    software: list[str]  # The names in software.tar.

    def text(self, path: str) -> str:
        return self.metadata.findtext(path) or ""

    def texts(self, path: str) -> list[str]:
        return [each.text or "" for each in self.metadata.findall(path)]

    def row(self) -> Row:
        """What both services list of a patch."""
        return {"requires": self.texts("requires/req_patch_id"),
                **{key: self.text(key) for key in ("sw_version", "status", "summary")}}


def member(tar: tarfile.TarFile, name: str) -> io.BytesIO:
    if not (file := tar.extractfile(name)):
        raise KeyError(name)
    return io.BytesIO(file.read())


def read_patch(content: bytes) -> PatchFile:
    try:
        with (tarfile.open(fileobj=io.BytesIO(content), mode="r:gz") as outer,
              tarfile.open(fileobj=member(outer, "metadata.tar")) as metadata,
              tarfile.open(fileobj=member(outer, "software.tar")) as software):
            member(outer, "signature.v2")
            return PatchFile(ElementTree.parse(member(metadata, "metadata.xml")).getroot(),
                             outer.getnames(), software.getnames())
    except (tarfile.TarError, KeyError, ElementTree.ParseError) as error:
        raise Unreadable(str(error)) from None


def with_requirements(patches: dict[str, Row], patch: str) -> list[str]:
    """The patch, after everything that it requires, however indirectly."""
    earlier = [each for required in patches.get(patch, {}).get("requires", [])
               for each in with_requirements(patches, required)]
    return list(dict.fromkeys([*earlier, patch]))
