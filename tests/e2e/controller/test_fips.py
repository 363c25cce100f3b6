"""Muster on an OpenSSL that refuses MD5 and the like, as it does in FIPS mode."""
import subprocess

import pytest

from harness import REPOSITORY
from harness.patches import Publisher, run


@pytest.fixture
def fips(lab):
    """The environment for a program in that mode."""
    module, settings = lab.folder / "approved.so", lab.folder / "openssl.cnf"
    run("cc", "-shared", "-fPIC", "-Wl,-z,nodelete", "-o", module,
        REPOSITORY / "tests/e2e/data/approved_provider.c", "-lcrypto")
    settings.write_text("openssl_conf=init\n[init]\nproviders=providers\n[providers]\n"
                        f"approved=approved\n[approved]\nmodule={module}\nactivate=1\n")
    env = {"OPENSSL_CONF": settings}
    run("openssl", "dgst", "-sha256", settings, env=lab.environment(env))
    with pytest.raises(subprocess.CalledProcessError):
        run("openssl", "dgst", "-md5", settings, env=lab.environment(env))
    return env


def test_a_patch_is_accepted_and_installed(lab, fips):
    publisher = Publisher(lab)
    controller = lab.controller("--patch-key", publisher.public, env=fips)
    agent = controller.agent("site", env=fips)
    forged = controller.cli("patch", "upload", Publisher(lab).build("P"), status=1)
    assert "no trusted key" in forged.stderr
    controller.cli("patch", "upload", publisher.build("P"))
    controller.cli("patch", "apply", "P")
    controller.cli("rollout", "start", "patching", "--wait")
    assert agent.path("/etc/P").exists()


def test_a_patch_that_is_built_there_is_valid_elsewhere(lab, fips):
    publisher, built = Publisher(lab), lab.folder / "P.patch"
    result = lab.run("muster", "patch", "build", publisher.source("P"), "--key", publisher.key,
                     "--output", built, env=fips)
    assert result.status == 0, result
    lab.controller("--patch-key", publisher.public).cli("patch", "upload", built)
