"""Signing keys, and .patch files made with `muster patch build` or with tar and openssl alone."""
import hashlib
import io
import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

PADDINGS = {"pss": ["-sigopt", "rsa_padding_mode:pss", "-sigopt", "rsa_pss_saltlen:32"],
            "pkcs1": []}
MEMBERS = ("metadata.tar", "software.tar", "signature", "signature.v2")


def run(*argv, **options):
    return subprocess.run([str(word) for word in argv], check=True, capture_output=True,
                          **options).stdout


def tar_of(*entries):
    """Each entry is a name, and bytes for a file or text for the target of a link."""
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as tar:
        for name, content in entries:
            header = tarfile.TarInfo(name)
            if isinstance(content, str):
                header.type, header.linkname, content = tarfile.SYMTYPE, content, b""
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return out.getvalue()


class Publisher:
    """Someone with a key of their own. `key` is the private one, and `public` is for musterd."""

    def __init__(self, lab):
        self.lab = lab
        self.folder = Path(tempfile.mkdtemp(prefix="publisher-", dir=lab.folder))
        self.key, self.public = self.folder / "signing.pem", self.folder / "signing.pub"
        run("openssl", "genrsa", "-out", self.key, "2048")
        run("openssl", "pkey", "-in", self.key, "-pubout", "-out", self.public)

    def source(self, patch_id, files=None, **description):
        """A folder to build from. `files` maps paths on the host to text."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "patch.yaml").write_text(
            json.dumps({"id": patch_id, "summary": "a test", **description}))
        for path, content in (files or {f"/etc/{patch_id}": "patched\n"}).items():
            target = folder / "files" / path.lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(content)
        return folder

    def build(self, patch_id, files=None, **description):
        return self.pack(patch_id, self.source(patch_id, files, **description))

    def pack(self, patch_id, folder):
        output = folder / f"{patch_id}.patch"
        result = self.lab.run("muster", "patch", "build", folder, "--key", self.key,
                              "--output", output)
        assert result.status == 0, result
        return output

    def by_hand(self, xml, software=None, padding="pss", members=MEMBERS, tamper=None):
        """`software` is the bytes of software.tar; `tamper` may change the signed folder."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "metadata.xml").write_text(xml)
        run("tar", "-cf", "metadata.tar", "metadata.xml", cwd=folder)
        if software:
            (folder / "software.tar").write_bytes(software)
        else:
            (folder / "files").mkdir()
            (folder / "files/by-hand").write_text("patched\n")
            run("tar", "-cf", "software.tar", "files", cwd=folder)
        signed = [(folder / name).read_bytes() for name in MEMBERS[:2]]
        (folder / "signature").write_text(checksum_of(signed))
        run("openssl", "dgst", "-sha256", "-sign", self.key, *PADDINGS[padding],
            "-out", folder / "signature.v2", input=b"".join(signed))
        if tamper:
            tamper(folder)
        run("tar", "-czf", "made.patch", *members, cwd=folder)
        return folder / "made.patch"


def checksum_of(members):
    """What the member `signature` holds."""
    checksum = (1 << 128) - 1
    for member in members:
        checksum ^= int(hashlib.md5(member).hexdigest(), 16)
    return f"{checksum:x}"
