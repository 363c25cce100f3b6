"""A real Keystone in front of a fake subcloud's other services."""
import pytest
from fake_starlingx import PASSWORD
from harness import wait_for
from harness.clock import Clock
from harness.servers.keystone import Keystone

pytestmark = pytest.mark.heavy


@pytest.mark.eras("22.12")
def test_login_expiry_and_lock_out(dc):
    controller, keystone = dc.controller, Keystone(dc, token_life_s=8).start()
    tokens = {}  # Whether each was good when it was last shown.

    def check(token):
        tokens[token] = keystone.accepts_token(token)
        return tokens[token]
    edge = dc.cloud.add("edge", other_keystone=check)
    for service in ("platform", "faultmanagement", "patching"):
        keystone.create("endpoint", service_id=keystone.create("service", type=service),
                        interface="admin", region_id="RegionOne", url=edge.url(service))
    dc.declare(edge, port=keystone.port, period="500ms")
    controller.wait_check("edge", "patching", "in-sync")

    first = next(iter(tokens))
    wait_for(lambda: not keystone.accepts_token(first), "the first token to expire")
    wait_for(lambda: list(tokens.values())[1:].count(True), "a second token to be used")
    dc.wait_availability("edge", "online")

    # Keystone never forgets a rejection, so hours between the tries would not save the user.
    dc.set_password("wrong")
    dc.wait_why("edge", "rejected the user or password")
    witness = dc.cloud.add("witness", password="wrong")
    dc.declare(witness)
    for hours, rejections in ((0, 1), (2, 2), (4, 3), (6, 3), (8, 3), (10, 3)):
        controller.env = Clock(dc.lab, f"+{hours}h").env
        controller.restart()
        polls = witness.reads("/v1/servicegroup")
        wait_for(lambda: witness.reads("/v1/servicegroup") > polls + 3)
        wait_for(lambda: keystone.rejections >= rejections)
        assert keystone.rejections == rejections
    dc.wait_why("edge", "no more tries")
    dc.set_password(PASSWORD)
    dc.wait_availability("edge", "online")

    controller.stop()
    assert not any(keystone.log_in("wrong") for _ in range(5))
    assert keystone.log_in() is None, "this Keystone locks nobody, so the test shows nothing"
