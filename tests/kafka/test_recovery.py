"""Restarts, rollbacks, and models in and out."""

import shutil
import time

import numpy as np
import orjson
import pandas as pd
import pytest
import xgboost
from confluent_kafka import TopicPartition

import sideway
from scripts.harness import wait_until
from sideway.models import storage
from sideway.topics.internal import LabelledBlock
from sideway.topics.reader import Reader
from tests.kafka.streams import accuracy, labelled, labels, records, teach

PROBE = records(20, seed=5)


def answers(stack):
    return [(answer["version"], answer["probabilities"]) for answer in stack.ask(PROBE)]


def test_with_every_worker_killed_and_every_disk_wiped_the_model_and_waiting_records_return(stack):
    worker = stack.start()
    teach(stack)
    waiting = records(300, 5000)
    stack.send("records", waiting)
    before = answers(stack)
    stack.wait_status(waiting=320)
    stack.settle()
    worker.kill()
    shutil.rmtree(stack.folder / ".sideway")

    # Even the group's offsets may go, as Kafka expires them after a week.
    groups = [stack.topic("predict")]
    wait_until(
        lambda: not stack.cluster.admin.delete_consumer_groups(groups)[groups[0]].exception(), "no group"
    )
    newcomer = stack.start("--roles", "predict")
    assert answers(stack) == before
    assert len(stack.tail("predictions").poll()) == 340
    newcomer.stop()

    stack.start()
    stack.send("labels", labels(waiting))
    status = stack.wait_status(learned=1800, predicted=340, waiting=40)
    assert status["rejected"] == 0
    assert stack.settle()["version"] > before[0][0]


def test_rollback_pins_survives_a_restart_and_can_drop_a_bad_feed(stack):
    worker = stack.start()
    good = teach(stack)["version"]
    before = answers(stack)
    teach(stack, 3000, 10_000, inverted=True)
    assert accuracy(stack) < 0.2

    refused = stack.cli("rollback", 999_999, check=False)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "is not kept" in refused.stderr
    stack.send("control", [{"event": "rollback", "version": good}])
    done = stack.tail("control").find(event="done", command="rollback")
    wait_until(lambda: answers(stack) == before, "the old answers")
    assert done["version"] == good
    assert teach(stack, 200, 20_000, inverted=True)["pinned"]

    stack.cli("rollback", good, "--drop")
    worker.stop()
    stack.start()
    assert answers(stack) == before
    stack.cli("resume")
    status = stack.settle()
    assert status["version"] > good
    assert not status["pinned"]
    # The rebuilt model is the very one that was served, so it answers alike under its new number.
    assert [shares for _, shares in answers(stack)] == [shares for _, shares in before]


def test_a_model_larger_than_a_kafka_message_goes_in_and_comes_out(stack):
    random = np.random.default_rng(1)
    x = random.random((4000, 200))
    model = sideway.learner(seed=1)
    model.learn_many(x, (x[:, 0] * 12).astype(int))
    model.save(stack.folder / "in.sideway")
    assert (stack.folder / "in.sideway").stat().st_size > 2_000_000

    stack.start()
    stack.cli("import", "in.sideway")
    served = stack.ask([{str(column): value for column, value in enumerate(row)} for row in x[:20].tolist()])
    shares = np.array([[answer["probabilities"][str(label)] for label in model.classes] for answer in served])
    np.testing.assert_allclose(shares, model.predict_proba_many(x[:20]), atol=1e-5)
    stack.cli("export", "out.sideway")
    assert np.array_equal(
        sideway.load(stack.folder / "out.sideway").predict_proba_many(x[:20]),
        model.predict_proba_many(x[:20]),
    )


def test_a_challenger_is_scored_in_shadow_and_can_be_promoted(stack):
    stack.start("--learner", "naive-bayes")

    def send_xor(first):
        for start in range(first, first + 3000, 150):
            batch = records(150, start)
            stack.send(
                "records", [own | {"label": (own["amount"] > 0.5) != (own["noise"] > 0.5)} for own in batch]
            )
            time.sleep(0.1)
        stack.wait_status(learned=first + 3000)
        return stack.settle()

    assert stack.cli("promote", check=False).returncode == 2
    stack.cli("challenge", "default")
    scores = send_xor(0)["model"]["scores"]
    assert scores["challenger"] > scores["champion"] + 0.15
    stack.cli("promote")
    assert stack.settle()["model"]["learner"] == "default"
    assert [
        answer["label"]
        for answer in stack.ask([{"amount": 0.9, "noise": 0.1}, {"amount": 0.9, "noise": 0.9}])
    ] == [True, False]


def test_corrupt_and_forged_internal_messages_are_refused(stack):
    worker = stack.start()
    version = teach(stack)["version"]
    forged = LabelledBlock([], np.full(6, 2**40), np.array([0, 2**40]), b"1", "joined")
    for topic in ("inbox", "served", "jobs"):
        stack.send(
            f"internal.{topic}", [b"junk", storage.dumps(forged)[:-8], storage.dumps(forged)], partition=0
        )
    stack.send("internal.versions", [b"junk"], key=orjson.dumps([99, 99, "", 0, 0, 0]) + b"\n0", partition=0)
    stack.wait_status(rejected=9)
    assert stack.ask([{"amount": 0.9}])[0]["version"] == version
    assert teach(stack, 200, 5000)["version"] > version
    assert worker.get("/healthz")[0] == 200


def test_records_lost_to_retention_are_reported(stack):
    stack.start("--roles", "predict")
    stack.send("records", records(10), partition=0)
    stack.wait_status(predicted=10)
    stack.workers[0].stop()
    stack.send("records", labelled(records(30, 10)), partition=0)
    (deleted,) = stack.cluster.admin.delete_records([TopicPartition(stack.topic("records"), 0, 25)]).values()
    deleted.result()
    worker = stack.start("--roles", "predict")
    assert "15 messages" in stack.wait_status(predicted=25, lost_to_retention=15)["warnings"][0]
    assert "offsets 10 to 24" in worker.said("warning")[0]["reason"]


def test_a_worker_takes_the_deployments_settings_and_refuses_a_conflict(stack):
    stack.start("--roles", "train", "--learner", "naive-bayes", "--label-field", "verdict").stop()
    refused = stack.cli("worker", "--learner", "vfdt", check=False)
    assert refused.returncode == 2
    assert 'created with --learner "naive-bayes"' in refused.stderr
    stack.start()
    stack.send("records", [{"x": 1, "verdict": "a"}])
    assert stack.wait_status(learned=1)["model"]["learner"] == "naive-bayes"


def test_restarts_do_not_put_a_checkpoint_off(stack):
    worker = stack.start()
    assert not teach(stack)["checkpoints"]
    worker.stop()
    # To the next curator those labels are overdue, while its own wait has only begun.
    stack.launch(prelude="from sideway.agents import curate\ncurate.CHECKPOINT_SECONDS = 0.5")
    wait_until(lambda: stack.status()["checkpoints"], "a checkpoint", 40)


def test_internal_topics_are_trimmed_and_a_restart_still_finds_everything(stack):
    hurried = """
from sideway.agents import curate, join, publisher
from sideway.topics import committer
curate.TRIM_EVERY = join.TRIM_EVERY = committer.TRIM_EVERY = 0.5
curate.CHECKPOINT_SECONDS = publisher.CHECKPOINT_SECONDS = 0.5
"""
    flags = "--keep-versions", "1s", "--label-wait", "2s", "--partitions", 1
    worker = stack.launch(*flags, prelude=hurried).ready()
    sent = 0
    with Reader(stack.cluster, "test") as reader:

        def trimmed():
            nonlocal sent
            stack.send("records", labelled(records(100, sent)))
            sent += 100
            topics = ("served", "waiting", "inbox", "jobs", "versions")
            return all(reader.bounds(stack.topic(f"internal.{topic}"), 0)[0] for topic in topics)

        wait_until(trimmed, "every topic to be trimmed", every=0.1)
    stack.wait_status(learned=sent)
    oldest = stack.settle()["checkpoints"][0]["version"]
    worker.stop()
    worker = stack.start("--label-wait", "1h")
    before = answers(stack)
    waiting = stack.wait_status(predicted=sent + len(PROBE))
    worker.stop()
    shutil.rmtree(stack.folder / ".sideway")

    stack.start()
    assert answers(stack) == before
    stack.send("labels", [{"id": f"probe1-{place}", "label": "ok"} for place in range(len(PROBE))])
    stack.wait_status(learned=waiting["learned"] + len(PROBE))
    stack.cli("rollback", oldest, "--drop")
    wait_until(lambda: answers(stack)[0][0] == oldest, "a version that only a checkpoint holds")


def test_a_dead_agent_fails_the_health_check_and_loses_nothing(stack):
    broken = """
import os
from sideway.agents.predict import Predict
process = Predict.process
Predict.process = lambda *arguments: process(*arguments) if os.path.exists("mended") else 1 / 0
"""
    worker = stack.launch("--roles", "predict", prelude=broken).ready()
    stack.send("records", records(10))
    wait_until(lambda: worker.get("/healthz")[0] == 503, "ill health")
    assert "ZeroDivisionError" in worker.get("/healthz")[1]
    (stack.folder / "mended").touch()
    wait_until(lambda: worker.get("/healthz")[0] == 200, "health")
    assert sorted(value["id"] for value in stack.tail("predictions").wait(10)) == list(range(10))


def test_trees_trained_offline_are_served_and_then_adapt(stack):
    history = pd.DataFrame(labelled(records(500)))
    fitted = xgboost.XGBClassifier(n_estimators=10, n_jobs=1).fit(
        history[["amount"]], history.label == "fraud"
    )
    fitted.save_model(stack.folder / "trees.json")
    stack.start()
    stack.cli("import", "trees.json")
    wait_until(lambda: stack.ask([{"amount": 0.9}])[0]["version"], "the imported model")
    (answer,) = stack.ask([{"amount": 0.9}])
    expected = fitted.predict_proba(pd.DataFrame({"amount": [0.9]}))[0, 1]
    assert answer["probabilities"]["1"] == pytest.approx(expected, abs=1e-5)

    stack.send("records", [record | {"label": int(record["amount"] <= 0.6)} for record in records(2000)])
    stack.wait_status(learned=2000)
    stack.settle()
    assert stack.ask([{"amount": 0.9}])[0]["label"] == 0
