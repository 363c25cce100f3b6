"""What an operator is told of a rollout on a StarlingX subcloud."""
import pytest
from harness import wait_for
from harness.vim import CHECKS, KUBE, finish, patch_strategy, start


def wait_shown(dc, rollout, text):
    wait_for(lambda: text in dc.controller.cli("rollout", "show", rollout).stdout, text)


@pytest.mark.eras("22.12", "master")
def test_a_running_fix_shows_how_far_vim_is(dc, era):
    edge = dc.add(hold_at="applying")
    dc.release_patch(dc.patch_id(1))
    rollout = start(dc, "patching")
    goal = f" for {dc.patch_id(1)}" if era.usm else ""
    news = f"last news: the {patch_strategy(era)} strategy{goal} is applying (50%)"
    wait_shown(dc, rollout, news)
    dc.wait_why("edge", news)
    edge.hold_at = ""
    assert "news" not in finish(dc, rollout)


@pytest.mark.eras("r12")
def test_the_news_names_the_version_and_is_one_short_line(dc):
    edge = dc.add(checks=CHECKS, hold_at="applying")
    rollout = start(dc, "k8s")
    wait_shown(dc, rollout, "last news: the kube-upgrade strategy for v1.25")
    edge.replies[KUBE] = (503, b"rebooting\n\x1b[2J" + b"x" * 5000)
    wait_shown(dc, rollout, "503")
    [step] = dc.controller.items(f"/rollouts/{rollout}/steps")
    news = step["detail"].partition("last news: ")[2]
    assert "503" in news and "%" not in news and news.isprintable() and len(news) <= 300


@pytest.mark.any_era
def test_no_command_is_advised_where_none_can_run(dc, era):
    dc.add(checks={"load": {"kind": "load", "version": era.version}})
    refusal = dc.controller.cli("rollout", "start", "load", status=1).stderr
    assert "Muster only audits it" in refusal and "give it" not in refusal


@pytest.mark.any_era
def test_a_rollout_that_skips_all_says_why(dc):
    dc.add(checks=CHECKS)
    command = "rollout", "start", "root", "--root-subject", "O=Example, Inc. CN=edge", "--wait"
    said = dc.controller.cli(*command).stdout
    assert "already in sync" in said and "only with --force" in said
    assert "--force" not in dc.controller.cli(*command, "--force").stdout
