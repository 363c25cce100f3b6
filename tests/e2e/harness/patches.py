"""Signing keys, and .patch files made with `muster patch build` or with tar and openssl alone.

Publisher.ostree(), usm() and product() make patches in the shapes that StarlingX gives its own.
"""
import functools
import hashlib
import io
import json
import subprocess
import tarfile
import tempfile
from pathlib import Path
from xml.sax.saxutils import escape

PADDINGS = {"pss": ["-sigopt", "rsa_padding_mode:pss", "-sigopt", "rsa_pss_saltlen:32"],
            "pkcs1": []}
MEMBERS = ("metadata.tar", "software.tar", "signature", "signature.v2")
SCRIPTS = ("pre-start.sh", "post-start.sh", "pre-install.sh", "post-install.sh")
SIGNED = (*MEMBERS[:2], "semantics.tar", "extra.tar", *SCRIPTS)
SCRIPT = b"#!/bin/sh\n"
USUAL_ELEMENTS = {"summary": "a test", "description": "", "status": "REL", "unremovable": "N",
                  "reboot_required": "N", "semantics": ""}


def run(*argv, **options):
    return subprocess.run([str(word) for word in argv], check=True, capture_output=True,
                          **options).stdout


def tar_of(*entries):
    """Each entry is a name, and bytes for a file, text for a link's target or None for a folder."""
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as tar:
        for name, content in entries:
            header = tarfile.TarInfo(name)
            if isinstance(content, str):
                header.type, header.linkname, content = tarfile.SYMTYPE, content, b""
            elif content is None:
                header.type, content = tarfile.DIRTYPE, b""
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return out.getvalue()


def xml_of(tag, content):
    """`content` is text, a dict of elements, or a list of pairs of tag and content."""
    if isinstance(content, str):
        return f"<{tag}>{escape(content)}</{tag}>\n"
    pairs = content.items() if isinstance(content, dict) else content
    return f"<{tag}>\n{''.join(xml_of(*pair) for pair in pairs)}</{tag}>\n"


def starlingx_metadata(patch_id, version, requires, **elements):
    return {"id": patch_id, "sw_version": version,
            "requires": [("req_patch_id", each) for each in requires], **elements}


@functools.cache
def key_pair(number):
    """The private and public key of a lab's first, second... publisher. RSA keys are slow to make,
    so the tests of one process share them."""
    private = run("openssl", "genrsa", "2048")
    return private, run("openssl", "pkey", "-pubout", input=private)


class Publisher:
    """Someone with a key of their own. `key` is the private one, and `public` is for musterd."""

    def __init__(self, lab):
        self.lab = lab
        self.folder = Path(tempfile.mkdtemp(prefix="publisher-", dir=lab.folder))
        self.key, self.public = self.folder / "signing.pem", self.folder / "signing.pub"
        private, public = key_pair(len(list(lab.folder.glob("publisher-*"))))
        self.key.touch(mode=0o600)
        self.key.write_bytes(private)
        self.public.write_bytes(public)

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
        self.sign(folder, padding)
        if tamper:
            tamper(folder)
        run("tar", "-czf", "made.patch", *members, cwd=folder)
        return folder / "made.patch"

    def sign(self, folder, padding="pss"):
        signed = [(folder / name).read_bytes() for name in SIGNED if (folder / name).exists()]
        (folder / "signature").write_text(checksum_of(signed))
        run("openssl", "dgst", "-sha256", "-sign", self.key, *PADDINGS[padding],
            "-out", folder / "signature.v2", input=b"".join(signed))

    def ostree(self, patch_id, version="22.12", requires=(), **elements):
        """As the 22.12 builder packs one. `elements` add to those of metadata.xml, or replace."""
        commit = {"commit": "c" * 64, "checksum": "d" * 64}
        metadata = starlingx_metadata(patch_id, version, requires, **{
            **USUAL_ELEMENTS, "restart_script": f"{patch_id}_restart",
            "contents": {"ostree": {"number_of_commits": "1", "base": commit, "commit1": commit}},
            **elements})
        software = tar_of(("/", None), ("objects", None), ("objects/ab", None),
                          ("objects/ab/cd.filez", b"an object"), ("refs/heads/main", b"c" * 64))
        return self.starlingx("patch", metadata, software, {f"{patch_id}_restart": SCRIPT})

    def usm(self, patch_id, version, requires=(), debs=("tool_1.0_all.deb",), members=None,
            **elements):
        """As USM's builder packs one. `members` are its scripts and the like, by name."""
        members = dict.fromkeys(SCRIPTS[2:], SCRIPT) if members is None else members
        metadata = starlingx_metadata(patch_id, version, requires, **{
            **USUAL_ELEMENTS, "component": patch_id.split("-")[0],
            **{name[:-3].replace("-", "_"): name for name in SCRIPTS if name in members},
            "packages": [("deb", name) for name in debs], **elements})
        software = tar_of(*((name, b"a package") for name in debs))
        return self.starlingx("patch", metadata, software, members)

    def product(self, patch_id, version, requires=(), metapackages=("base",), **elements):
        """The patch that StarlingX's master reads: all but this is inside its metapackages."""
        metadata = starlingx_metadata(patch_id, version, requires, **elements,
                                      metapackages=[("pkg", name) for name in metapackages])
        software = tar_of(*((f"meta-{name}_1.0_all.deb", b"a package") for name in metapackages))
        return self.starlingx("product", metadata, software, {})

    def starlingx(self, root, metadata, software, members):
        """The builders pack in whatever order the folder lists, which is seldom the signed one."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        members = {"metadata.tar": tar_of(("metadata.xml", xml_of(root, metadata).encode())),
                   "software.tar": software, **members}
        for name, content in members.items():
            (folder / name).write_bytes(content)
        self.sign(folder)
        output = folder / f"{metadata['id']}.patch"
        run("tar", "-czf", output, *MEMBERS[2:], *reversed(members), cwd=folder)
        return output


def checksum_of(members):
    """What the member `signature` holds."""
    checksum = (1 << 128) - 1
    for member in members:
        checksum ^= int(hashlib.md5(member).hexdigest(), 16)
    return f"{checksum:x}"
