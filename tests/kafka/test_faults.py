"""Real signals to real processes. Every test ends with the audit of scripts/chaos."""

import argparse
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from scripts import broker, chaos
from scripts.harness import Stack, wait_until
from tests.kafka.streams import labelled, records


def audited(stack, disturb):
    traffic, audit = chaos.Traffic(stack, 1000, 1), chaos.Audit(stack)

    def flowing():
        sent = traffic.sent + 500
        wait_until(
            lambda: sent - sent % 1000 + 1000 in audit.seen and len(audit.seen) > sent * 0.998,
            "predictions",
            120,
        )

    try:
        flowing()
        disturb(flowing)
        traffic.stop()
        assert chaos.flaws(audit.verdict(traffic.sent, 120)) == {}
    finally:
        traffic.stop()
        audit.stop()


def test_a_short_run_of_chaos(stack):
    options = argparse.Namespace(seed=3, faults=6, records=30_000, pause=3.0, workers=2, broker_share=0)
    verdict = chaos.run(stack, None, options)
    assert verdict["records"] >= 30_000
    assert chaos.flaws(verdict) == {}


def test_a_frozen_curator_wakes_to_find_itself_replaced(stack):
    first = stack.start()

    def disturb(flowing):
        first.send_signal(signal.SIGSTOP)
        second = stack.start()
        flowing()
        wait_until(lambda: second.said("curate has 1 partitions"), "a new curator")
        first.send_signal(signal.SIGCONT)
        flowing()
        second.stop()
        flowing()

    audited(stack, disturb)


def test_a_dead_workers_open_transaction_is_aborted_by_its_successor(stack):
    stack.create(predictions=1)
    name = f"{stack.topic('predict')}.{stack.topic('records')}.2"
    dead = stack.cluster.producer(transactional_id=name, transaction_timeout_ms=600_000)
    dead.init_transactions(30)
    dead.begin_transaction()
    dead.produce(stack.topic("predictions"), b'{"id":"never committed"}')
    dead.flush(30)
    stack.start("--roles", "predict")
    stack.ask([{"amount": 1}])
    assert [value["id"] for value in stack.tail("predictions").values] == ["probe1-0"]


def test_eight_workers_share_the_work_and_the_spare_ones_stay_healthy(stack):
    workers = [stack.launch("--partitions", 6) for _ in range(8)]
    for worker in workers:
        worker.ready()

    def disturb(flowing):
        assert [worker.get("/healthz")[0] for worker in workers] == [200] * 8
        assert len({worker.url for worker in workers}) == 8

    audited(stack, disturb)
    assert sum(bool(worker.said("predict has 0 partitions")) for worker in workers) >= 2


def test_prediction_goes_on_while_training_is_frozen_and_status_shows_the_lag(stack):
    trainer = stack.launch("--roles", "train,curate,detect")
    stack.start("--roles", "predict,join")
    trainer.ready().send_signal(signal.SIGSTOP)
    stack.send("records", labelled(records(3000)))
    stack.wait_status(predicted=3000, lag=0, training_lag=3000, learned=0)
    trainer.send_signal(signal.SIGCONT)
    stack.wait_status(training_lag=0, learned=3000)


# The worst moment: the commit is decided, and its markers are not yet written.
KILLS_THE_BROKER = """
import os, pathlib
from sideway.topics.committer import Committer
commit, victim = Committer.commit, pathlib.Path("victim")
def commit_and_kill(self, outbox, *arguments):
    if self.stage.name == "predict" and victim.exists():
        pid = int(victim.read_text())
        outbox.after_commit[:0] = [lambda: os.kill(pid, 9), victim.unlink]
    commit(self, outbox, *arguments)
Committer.commit = commit_and_kill
"""


def kafka_clients(worker):
    """As Linux tells; 0 elsewhere."""
    names = []
    for name in Path(f"/proc/{worker.process.pid}/task").glob("*/comm"):
        with suppress(OSError):
            names.append(name.read_text())
    return names.count("rdk:main\n")


@pytest.mark.parametrize("nodes", [1, 3])
def test_a_broker_is_killed(java, tmp_path, nodes):
    with (
        broker.Cluster(tmp_path / "kafka", nodes) as cluster,
        Stack(cluster.address, "test", tmp_path) as stack,
    ):
        stack.cluster.connect(60)
        stack.create(predictions=24)
        worker = stack.launch(prelude=KILLS_THE_BROKER).ready()

        def disturb(flowing):
            before = kafka_clients(worker)
            (tmp_path / "pid").write_text(str(cluster.processes[0].pid))
            (tmp_path / "pid").rename(tmp_path / "victim")
            cluster.processes[0].wait(60)
            if nodes == 1:
                cluster.start(0)
            flowing()
            # One may be left behind in a call that never returns.
            wait_until(lambda: kafka_clients(worker) <= before + 1, "the old clients to go")

        audited(stack, disturb)
