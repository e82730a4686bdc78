"""Every tabular learner on Kafka, through a restart.

A worker takes seconds to start, so one deployment holds them all: one model each, under --model-by.
"""

import signal

import numpy as np
import pytest

from scripts.harness import wait_until
from sideway.models import registry
from tests.kafka.streams import records, truth

ROWS = 1200


def learners(task):
    kinds = {name: registry.find("learner", name) for name in registry.names("learner")}
    return {
        name: kind
        for name, kind in kinds.items()
        if kind.tasks[0] == task and not getattr(kind, "relational", False)
    }


def but_for_rounding(answer):
    """Kafka decides the batches, and a matrix product rounds a row by its place in one."""
    numbers = answer.keys() & {"value", "interval", "probabilities"}
    return answer | {key: pytest.approx(answer[key], rel=1e-9) for key in numbers if answer[key]}


def run_all(stack, task, target):
    kinds, control = learners(task), []
    worker = stack.start("--task", task, "--model-by", "who", "--partitions", 1, "--detectors", "none")

    def obey(commands):
        control.extend(commands)
        stack.send("control", commands)
        answers = wait_until(
            lambda: (
                (
                    done := [
                        own for own in stack.tail("control").poll() if own["event"] in ("done", "refused")
                    ]
                )[len(control) - 1 :]
                and done
            ),
            "answers",
            240,
        )
        assert [own for own in answers if own["event"] == "refused"] == []

    def send(first, count):
        batch = [record | {"label": target(record)} for record in records(count, first)]
        stack.send("examples", [[record | {"who": name} for record in batch] for name in kinds])
        stack.wait_status(240, learned=(first + count) * len(kinds))

    obey(
        [
            {
                "event": "challenge",
                "model": name,
                "learner": name,
                "options": getattr(kind, "test_options", {}),
            }
            for name, kind in kinds.items()
        ]
    )
    send(0, 100)
    obey([{"event": "promote", "model": name} for name in kinds])
    for first in range(100, ROWS, 220):
        send(first, 220)
    wait_until(lambda: not any(stack.status()["lags"].values()), "the last members", 240)
    obey([{"event": "resume", "model": name} for name in kinds])  # each publishes at once
    probe = records(60, seed=7)
    asked = [record | {"who": name} for name in kinds for record in probe]

    def answers():
        return [{key: own[key] for key in own.keys() - {"id", "version"}} for own in stack.ask(asked)]

    worker.stop(signal.SIGTERM)
    worker = stack.start()
    before = answers()
    # The restored curator publishes again what it rebuilt from the inbox.
    obey([{"event": "resume", "model": name} for name in kinds])
    worker.stop()
    stack.start("--roles", "predict")
    assert answers() == list(map(but_for_rounding, before))
    assert stack.status()["rejected"] == 0
    assert all(stack.status(name)["model"]["learner"] == name for name in kinds)
    return probe, {name: [own for own in before if own["model"] == name] for name in kinds}


def test_every_classifier_learns_on_kafka_and_survives_a_restart(stack):
    probe, answers = run_all(stack, "classification", truth)
    scores = {
        name: np.mean([own["label"] == truth(record) for own, record in zip(said, probe, strict=True)])
        for name, said in answers.items()
    }
    assert {name: score for name, score in scores.items() if score < 0.75} == {}


def test_every_regressor_learns_on_kafka_and_survives_a_restart(stack):
    probe, answers = run_all(stack, "regression", lambda record: 10 * record["amount"])
    errors = {
        name: np.mean(
            [abs(own["value"] - 10 * record["amount"]) for own, record in zip(said, probe, strict=True)]
        )
        for name, said in answers.items()
    }
    assert {name: error for name, error in errors.items() if error > 1.2} == {}
