"""The programs in examples/, run as a user would."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.harness import WorkerProcess
from tests.kafka.described import kinds_of

EXAMPLES = Path(__file__).parents[2] / "examples"


def need_kcat():
    if not shutil.which("kcat"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("kcat is not on PATH")


def test_a_producer_a_consumer_a_faust_agent_and_kcat(stack):
    def command(name, *words):
        return [
            *([sys.executable] if name.endswith(".py") else []),
            EXAMPLES / name,
            stack.address,
            stack.name,
            *words,
        ]

    def run(*words):
        return subprocess.run(
            command(*words), stdout=subprocess.PIPE, text=True, check=True, timeout=120
        ).stdout

    stack.start()
    stack.workers.append(agent := WorkerProcess(command("faust_agent.py"), stack.folder / "agent.log"))
    run("producer.py", "600")
    stack.wait_status(learned=600)
    stack.settle()
    run("producer.py", "200")
    printed = dict(line.split()[:2] for line in run("consumer.py", "800").splitlines())
    sent = stack.tail("records").wait(800)
    assert printed.keys() == {record["id"] for record in sent}
    assert kinds_of("records", sent) == {"record"}

    frauds = {
        own["id"] for own in stack.tail("predictions").wait(800) if own["probabilities"].get("fraud", 0) > 0.5
    }
    assert len(frauds) > 20
    assert sorted(own["id"] for own in stack.tail("alerts").wait(len(frauds))) == sorted(frauds)
    assert agent.stop() == 0

    need_kcat()
    assert json.loads(run("kcat.sh"))["label"] == "fraud"
    stack.wait_status(learned=801)


def test_a_header_whose_name_is_not_utf_8_harms_nobody(stack):
    need_kcat()  # Python's client cannot write one
    stack.create(records=1)
    for name, headers in enumerate([[b"b3=a"], [b"\xff=1"], [b"b3=b", b"\xff=1", b"z=2"], [b"b3=c"]]):
        flags = [word for header in headers for word in ("-H", header)]
        send = ["kcat", "-P", "-b", stack.address, "-t", stack.topic("records"), *flags]
        subprocess.run(send, input=b'{"id":%d,"amount":1}\n' % name, check=True, timeout=60)
    stack.launch("--roles", "predict")
    tail = stack.tail("predictions")
    tail.wait(4)
    traces = {int(message.key()): message.headers() for message in tail.messages}
    assert traces == {0: [("b3", b"a")], 1: None, 2: None, 3: [("b3", b"c")]}
