"""Two controllers on one PostgreSQL server, and what may befall the leader or the server."""
import json
import os
import re
import signal

import pytest

from harness import program, wait_for
from harness.cluster import Cluster
from harness.patches import Publisher
from harness.servers.prometheus import Alertmanager
from harness.stage import Stage

HOSTS = ["x/1", "x/2", "y/1"]


@pytest.fixture
def make_cluster(lab):
    clusters = []

    def make(*args, **options):
        clusters.append(Cluster(lab, *args, **options))
        return clusters[-1]
    yield make
    for each in clusters:
        for controller in each.second, each.first:
            if controller.running:
                controller.stop()
        each.close()


@pytest.fixture
def cluster(make_cluster):
    return make_cluster()


def raised(cluster):
    return set(re.findall(r"alarm (\S+) raised", cluster.first.log + cluster.second.log))


def names(controller):
    return {each["name"] for each in controller.items("/subclouds")}


def kill(cluster):
    cluster.first.kill()
    cluster.leader(cluster.second)
    return cluster.first.start


def freeze(cluster):
    cluster.first.send(signal.SIGSTOP)
    cluster.leader(cluster.second)
    return lambda wait: cluster.first.send(signal.SIGCONT)


def cut_off(cluster):
    cluster.lines[cluster.first].cut = True
    cluster.leader(cluster.second)
    assert cluster.first.api("GET", "/readyz").status == 503
    assert "lost its database" in cluster.first.cli("subcloud", "add", "z", status=1).stderr
    return lambda wait: setattr(cluster.lines[cluster.first], "cut", False)


@pytest.mark.parametrize("fault", [
    kill, pytest.param(freeze, marks=pytest.mark.heavy),
    pytest.param(cut_off, marks=pytest.mark.heavy)])
def test_a_standby_takes_over_in_the_middle_of_a_rollout(cluster, fault):
    stage = Stage(cluster.first, *HOSTS)
    stage.put("hold")
    rollout = stage.start("a")
    stage.wait_begun(1)
    cluster.first.cli("subcloud", "add", "last-word", "--access", "none")
    epoch = cluster.first.status()["epoch"]

    heal = fault(cluster)
    stage.controller = cluster.second
    assert cluster.second.status()["epoch"] > epoch
    stage.remove("hold")
    stage.wait_begun(2)
    heal(wait=False)

    cluster.first.wait_log("standing by")
    assert stage.rollout("wait", rollout)["complete"] == len(HOSTS)
    assert sorted(stage.touched()) == HOSTS and stage.most_at_once() == 1
    assert names(cluster.second) == {"x", "y", "last-word"}
    assert cluster.second.status()["hosts"]["available"] == len(HOSTS)
    assert raised(cluster) <= {"out-of-sync", "storage-failing"}


def test_one_of_two_standbys_replaces_a_frozen_leader(cluster):
    standbys = [cluster.second, cluster.add()]
    standbys[1].wait_log("standing by")
    cluster.first.send(signal.SIGSTOP)
    wait_for(lambda: any("is ready" in each.log for each in standbys), "a takeover")
    cluster.first.send(signal.SIGCONT)
    cluster.first.wait_log("standing by")
    assert cluster.server.sql("SELECT epoch FROM muster.lease", cluster.database) == ["2"]
    assert sum("is ready" in each.log for each in standbys) == 1
    for each in standbys:
        each.stop()


@pytest.mark.heavy
@pytest.mark.parametrize("past_the_lease", [False, True])
def test_the_server_restarts_in_the_middle_of_a_rollout(cluster, past_the_lease):
    stage = Stage(cluster.first, *HOSTS)
    stage.put("hold")
    rollout = stage.start("a")
    stage.wait_begun(1)
    cluster.first.cli("subcloud", "add", "last-word", "--access", "none")

    cluster.server.stop(signal.SIGQUIT)  # At once, as in a crash.
    stage.remove("hold")
    cluster.first.cli("subcloud", "add", "refused", status=1)
    if past_the_lease:
        wait_for(lambda: "lease has lapsed" in cluster.first.cli("alarm", "list").stdout)
    assert len(stage.fixes()) == 1
    cluster.server.start()

    stage.wait_begun(len(HOSTS))
    stage.controller = leader = cluster.leader()
    assert stage.rollout("wait", rollout)["complete"] == len(HOSTS)
    assert sorted(stage.touched()) == HOSTS and stage.most_at_once() == 1
    assert names(leader) == {"x", "y", "last-word"}
    assert {"storage-failing"} <= raised(cluster) <= {"out-of-sync", "storage-failing"}
    wait_for(lambda: not leader.items("/alarms", name="storage-failing"))


@pytest.mark.heavy
def test_a_replica_is_promoted_in_the_middle_of_a_rollout(make_cluster):
    cluster = make_cluster(replicated=True)
    stage = Stage(cluster.first, *HOSTS)
    stage.put("hold")
    rollout = stage.start("a")
    stage.wait_begun(1)
    cluster.first.cli("subcloud", "add", "last-word", "--access", "none")

    cluster.server.stop(signal.SIGQUIT)  # Its lines now accept and hang up, as proxies would.
    stage.remove("hold")
    cluster.first.wait_log("lease has lapsed")
    cluster.replica.sql("SELECT pg_promote()")

    stage.wait_begun(len(HOSTS))
    stage.controller = leader = cluster.leader()
    assert stage.rollout("wait", rollout)["complete"] == len(HOSTS)
    assert sorted(stage.touched()) == HOSTS and stage.most_at_once() == 1
    assert names(leader) == {"x", "y", "last-word"}
    assert raised(cluster) <= {"out-of-sync", "storage-failing"}


@pytest.mark.heavy
def test_without_its_synchronous_replica_the_leader_stays_to_raise_the_alarm(make_cluster):
    cluster = make_cluster(replicated=True)
    leader, server = cluster.first, cluster.server
    epoch = server.sql("SELECT epoch FROM muster.lease", cluster.database)
    cluster.replica.stop()
    leader.send(signal.SIGSTOP)  # So that the standby surely finds it late.
    cluster.second.wait_log("no answer within")
    leader.send(signal.SIGCONT)
    wait_for(lambda: "lease has lapsed" in leader.cli("alarm", "list").stdout)
    assert server.sql("SELECT epoch FROM muster.lease", cluster.database) == epoch

    cluster.replica.start()
    wait_for(lambda: cluster.leader().cli("secret", "set", "s", stdin="x", status=None).status == 0)


def test_a_standby_outlasts_a_locked_table_and_says_so(lab, cluster):
    server, standby = cluster.server, cluster.second
    server.sql("ALTER ROLE muster SET lock_timeout = '50ms'")
    standby.stop()
    vacuum = lab.spawn("psql", server.psql("LOCK muster.records; SELECT pg_sleep(600)",
                                           cluster.database))
    sleeper = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    wait_for(lambda: server.sql(f"SELECT pid {sleeper}"), "the lock")
    standby.start(wait=False).wait_log("lock timeout")
    server.sql(f"SELECT pg_cancel_backend(pid) {sleeper}")
    vacuum.wait()
    standby.wait_log("standing by")


@pytest.mark.heavy
@pytest.mark.slow
@pytest.mark.parametrize("delivered", [False, True])
def test_a_commit_whose_answer_is_lost_is_reported_as_it_went(make_cluster, delivered):
    cluster = make_cluster("--lease", "1m")
    leader, line = cluster.first, cluster.lines[cluster.first]
    line.cut_at_commit_of("subcloud/doubtful", delivered)
    asker = cluster.lab.spawn("muster", [program("muster"), "subcloud", "add", "doubtful"],
                              {"MUSTER_URL": leader.url, "MUSTER_TOKEN": leader.token})
    wait_for(lambda: line.cut)
    leader.wait_log("storage-failing raised")
    line.cut = False

    assert asker.wait() == (0 if delivered else 1), asker.log
    leader.cli("subcloud", "add", "later")
    expected = {"doubtful", "later"} if delivered else {"later"}
    assert names(leader) == expected
    leader.stop()
    assert names(cluster.leader(cluster.second)) == expected


def test_the_locks_of_a_leader_cut_off_in_a_transaction_do_not_stop_a_takeover(cluster):
    leader = cluster.first
    cluster.lines[leader].cut_at_commit_of("subcloud/doubtful", delivered=False)
    asker = cluster.lab.spawn("muster", [program("muster"), "subcloud", "add", "doubtful"],
                              {"MUSTER_URL": leader.url, "MUSTER_TOKEN": leader.token})
    cluster.leader(cluster.second).cli("subcloud", "add", "later")
    cluster.lines[leader].cut = False
    assert asker.wait() == 1
    leader.wait_log("standing by")
    assert names(cluster.second) == {"later"}


def test_a_cut_off_leader_tells_alertmanager_and_takes_it_back(lab, make_cluster):
    alertmanager = Alertmanager(lab).start()
    cluster = make_cluster("--alertmanager", alertmanager.url)
    cluster.lines[cluster.first].cut = True
    alertmanager.wait_entities(["controller"])
    cluster.leader(cluster.second)
    cluster.lines[cluster.first].cut = False
    alertmanager.wait_entities([])


@pytest.mark.heavy
def test_patches_sources_and_a_rotation_are_there_for_the_standby(lab, make_cluster):
    publisher = Publisher(lab)
    cluster = make_cluster("--patch-key", publisher.public)
    first, second = cluster.first, cluster.second
    agent = first.agent("x")
    content = os.urandom(3 << 20)
    (lab.folder / "source").write_bytes(content)
    first.apply(json.dumps({"checks": {"f": {"kind": "file", "path": "/f", "source": "source"}}}))
    first.cli("patch", "upload", publisher.build("kept"), publisher.build("dropped"))
    first.cli("patch", "apply", "kept")
    first.cli("patch", "delete", "dropped")
    wait_for(lambda: cluster.server.sql("SELECT count(*) FROM muster.files", cluster.database)
             == ["2"], "the deleted patch to leave the database")
    first.cli("ca", "rotate", "--wait")
    wait_for(lambda: (second.data / "ca.pem").read_text() == (first.data / "ca.pem").read_text())

    first.stop()
    cluster.leader(second).wait_host("x", "host-1", "available")
    second.cli("rollout", "start", "f", "patching", "--wait")
    assert agent.path("/f").read_bytes() == content and agent.path("/etc/kept").exists()
