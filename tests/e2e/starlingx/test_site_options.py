"""A rollout's options for StarlingX subclouds are refused wherever they would be ignored."""
import json

import pytest
from harness.vim import CHECKS

pytestmark = pytest.mark.any_era
MOTD = {"kind": "file", "path": "/etc/motd", "content": "x", "select": "subcloud=berlin"}


def test_flags_that_cannot_be_honoured(dc):
    edge = dc.add(checks=CHECKS)
    dc.controller.apply(json.dumps({"checks": {"motd": MOTD}}))
    dc.controller.agent("berlin")
    for args, words in [
            (("motd", "--parallel-storage"), "is for StarlingX subclouds"),
            (("k8s", "--root-subject", "CN=x"), "it is for kube-rootca"),
            (("root", "--root-subject", "O=Example"), "CN is needed"),
            (("root", "--root-subject", "CN=x DC=y"), "the other keys are"),
            (("root", "--root-subject", "/CN=x"), "write the subject as"),
            (("root", "--root-subject", "O=Example, CN=x"), "a comma would become part"),
            (("root", "--root-subject", "O=Example,CN=x"), "a comma would become part"),
            (("root", "--root-expiry", "2099-02-30"), "is not a date"),
            (("root", "--root-expiry", "31.01.2099"), "is not a date"),
            (("root", "--root-expiry", "2020-01-01"), "at least a day from now")]:
        assert words in dc.controller.cli("rollout", "start", *args, status=1).stderr
    assert "stop-start" in dc.controller.cli("rollout", "start", "k8s", "--instance-action", "stop",
                                             status=2).stderr
    assert dc.controller.items("/rollouts") == [] and edge.writes == []


def test_options_by_subcloud(dc):
    dc.add(checks=CHECKS)

    def plan(options):
        return dc.controller.api("POST", "/rollouts?dry_run=true",
                                 {"checks": ["k8s"], "site_options_by_subcloud": options})
    assert plan({"edge": {"hosts_at_once": 4, "alarm_restrictions": "strict"}}).ok
    for options, words in [([], "a mapping"),
                           ({"other": {"hosts_at_once": 2}}, "other has options"),
                           ({"edge": {"hosts_at_once": 0}}, "hosts_at_once"),
                           ({"edge": {"snapshot": True}}, "snapshot"),
                           ({"edge": {"root_expiry": "2099-01-01"}}, "it is for kube-rootca")]:
        reply = plan(options)
        assert reply.status in (400, 422) and words in reply.text, reply.text
