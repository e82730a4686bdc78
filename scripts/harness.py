"""Drives a deployment as a user would, with real worker processes: for tests, chaos and benchmarks."""

import json
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

import orjson
from confluent_kafka import Consumer, Producer, TopicPartition

from sideway.agents.deployment import Deployment
from sideway.agents.status import StatusReader
from sideway.topics.cluster import Cluster

SIDEWAY = [sys.executable, "-m", "sideway"]


def wait_until(condition: Callable[[], Any], what: Any, seconds: float = 60.0, every: float = 0.05) -> Any:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:.0f} s for {what() if callable(what) else what}")
        time.sleep(every)
    return found


class WorkerProcess:
    def __init__(self, command: list[str], log: Path) -> None:
        self.log = log
        with log.open("ab") as out:
            self.process = subprocess.Popen(command, stdout=out, stderr=out, cwd=log.parent)

    def said(self, message: str) -> list[dict[str, Any]]:
        lines = [json.loads(line) for line in self.log.read_text().split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line["message"] == message]

    def ready(self) -> Self:
        wait_until(lambda: self.said("ready") or self.process.poll() is not None, self.log.read_text, 180)
        if self.process.poll() is not None:
            raise RuntimeError(f"the worker ended: {self.log.read_text()}")
        return self

    @property
    def url(self) -> str:
        return str(self.said("dashboard")[0]["url"])

    def get(self, path: str) -> tuple[int, str]:
        try:
            with urllib.request.urlopen(self.url + path, timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def send_signal(self, number: signal.Signals) -> None:
        self.process.send_signal(number)

    def stop(self, how: int = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.process.wait(40)

    def kill(self) -> None:
        self.stop(signal.SIGKILL)


class Tail:
    """A read_committed consumer of a whole topic."""

    def __init__(self, stack: "Stack", topic: str) -> None:
        config = {"group.id": "tail", "enable.auto.commit": False, "fetch.wait.max.ms": 50}
        self.consumer = Consumer(stack.config | config | {"fetch.queue.backoff.ms": 5})
        count = wait_until(lambda: stack.cluster.partition_counts().get(topic), topic)
        self.consumer.assign([TopicPartition(topic, partition, -2) for partition in range(count)])
        self.messages: list[Any] = []
        self.values: list[Any] = []
        self.started = False

    def fetch(self, timeout: float = 0.05) -> list[Any]:
        """New messages, which it does not keep."""
        return [message for message in self.consumer.consume(20_000, timeout) if not message.error()]

    def poll(self) -> list[Any]:
        """All values so far."""
        first_wait, self.started = 0.05 if self.started else 1.0, True
        while messages := self.fetch(first_wait):
            self.messages += messages
            self.values += [orjson.loads(message.value()) for message in messages]
            if len(messages) < 20_000:
                break
        return self.values

    def wait(self, count: int, seconds: float = 60.0) -> list[Any]:
        wait_until(
            lambda: len(self.poll()) >= count, lambda: f"{count} messages, not {len(self.values)}", seconds, 0
        )
        return self.values

    def find(self, **fields: Any) -> Any:
        def match() -> Any:
            return next((value for value in self.poll() if fields.items() <= value.items()), None)

        return wait_until(match, lambda: f"{fields} among {self.values[-10:]}")


class Stack:
    def __init__(self, address: str, name: str, folder: Path, settings: dict[str, str] | None = None) -> None:
        self.address, self.name, self.folder = address, name, folder
        self.cluster = Cluster(address, settings)
        self.config: dict[str, Any] = {"bootstrap.servers": address, "log_level": 0} | (settings or {})
        self.producer = Producer(self.config | {"linger.ms": 1, "enable.idempotence": True})
        self.workers: list[WorkerProcess] = []
        self.tails: dict[str, Tail] = {}
        self.status_reader: StatusReader | None = None
        self.probes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: Any, *_: object) -> None:
        for worker in self.workers:
            worker.kill()
            if failure:
                print(worker.log.read_text()[-6000:], file=sys.stderr)
        for tail in self.tails.values():
            tail.consumer.close()
        if self.status_reader:
            self.status_reader.close()

    def topic(self, short: str) -> str:
        return f"{self.name}.{short}"

    def create(self, **partitions: int) -> None:
        self.cluster.create_missing({self.topic(short): (count, {}) for short, count in partitions.items()})

    def arguments(self) -> list[str]:
        settings = [f"--kafka-setting={name}={value}" for name, value in self.cluster.settings.items()]
        return ["--kafka", self.address, "--name", self.name, *settings]

    def launch(self, *flags: Any, prelude: str = "") -> WorkerProcess:
        """A real worker, after some lines of Python."""
        altered = [sys.executable, "-c", f"{prelude}\nfrom sideway.cli.main import main\nmain()"]
        program = altered if prelude else SIDEWAY
        command = [*program, "worker", *self.arguments(), "--log-format", "json", *map(str, flags)]
        self.workers.append(WorkerProcess(command, self.folder / f"worker-{len(self.workers)}.log"))
        return self.workers[-1]

    def start(self, *flags: Any) -> WorkerProcess:
        return self.launch(*flags).ready()

    def cli(self, *words: Any, check: bool = True) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [*SIDEWAY, *map(str, words), *self.arguments()], capture_output=True, text=True, cwd=self.folder
        )
        if check and done.returncode:
            raise RuntimeError(done.stderr)
        return done

    def send(self, short: str, values: Iterable[Any], flush: bool = True, **options: Any) -> None:
        """Bytes and None go as they are, anything else as JSON."""
        for value in values:
            data = value if value is None or isinstance(value, bytes) else orjson.dumps(value)
            while True:
                try:
                    self.producer.produce(self.topic(short), data, **options)
                    break
                except BufferError:
                    self.producer.poll(0.05)
        self.producer.flush(60) if flush else self.producer.poll(0)

    def tail(self, short: str) -> Tail:
        if short not in self.tails:
            self.tails[short] = Tail(self, self.topic(short))
        return self.tails[short]

    def status(self, model: str = "") -> dict[str, Any]:
        if self.status_reader is None:
            self.status_reader = StatusReader(Deployment.find(self.cluster, self.name))
        return self.status_reader.read(model)

    def wait_status(self, seconds: float = 60.0, **expected: Any) -> dict[str, Any]:
        def reached() -> Any:
            return status if expected.items() <= (status := self.status()).items() else None

        def seen() -> str:
            return f"{expected} in { {key: value for key, value in self.status().items() if key != 'model'} }"

        return dict(wait_until(reached, seen, seconds))

    def settle(self) -> dict[str, Any]:
        """Until every stage has caught up, and the version stands still."""

        def settled() -> Any:
            before = self.status()
            time.sleep(0.5)
            after = self.status()
            # Under a short label wait, the join always has a tick to read.
            lagging = any(lag for stage, lag in after["lags"].items() if stage != "join")
            still = all(before[key] == after[key] for key in ("version", "joined", "waiting"))
            return after if still and not lagging and not after["version_due"] else None

        return dict(wait_until(settled, lambda: f"no lag in {self.status()['lags']}"))

    def ask(self, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The predictions for these records, in their order."""
        self.probes += 1
        ids = [f"probe{self.probes}-{place}" for place in range(len(records))]
        self.send("records", [record | {"id": name} for record, name in zip(records, ids, strict=True)])

        def answered() -> Any:
            found = {value["id"]: value for value in self.tail("predictions").poll()}
            return [found[name] for name in ids] if found.keys() >= set(ids) else None

        return list(wait_until(answered, "predictions"))
