"""Sends records and labels while workers and brokers are killed, frozen and restarted; then audits."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from confluent_kafka import OFFSET_BEGINNING

from scripts import broker
from scripts.harness import Stack, WorkerProcess, wait_until
from sideway.agents.deployment import Deployment
from sideway.agents.shelf import VersionKey
from sideway.topics.hanging import ENDED

BAD_EVERY = 1000
# Longer than the session timeout, so that a frozen worker wakes to find its partitions gone.
FREEZE_SECONDS = (7.0, 9.0)
WORKER_FAULTS = ("kill", "kill", "kill and wipe", "terminate", "freeze", "join")
BROKER_FAULTS = {"kill a broker": signal.SIGKILL, "stop a broker": signal.SIGTERM}


class Traffic:
    """Every record is labelled once: inside it, before it, or after it; some twice. Some are unreadable."""

    def __init__(self, stack: Stack, rate: float, seed: int) -> None:
        self.stack, self.rate, self.random = stack, rate, np.random.default_rng(seed)
        self.sent = 0
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._send, daemon=True)
        self.thread.start()

    def _send(self) -> None:
        started, late = time.monotonic(), []
        while not self.stopping.wait(started + self.sent / self.rate - time.monotonic()):
            records, early, due, late = [], [], late, []
            for name, (a, b) in enumerate(self.random.random((100, 2)).round(4).tolist(), self.sent):
                label = {"id": name, "label": int(a > 0.5)}
                if name % BAD_EVERY == BAD_EVERY - 1:
                    records.append(b"unreadable %d" % name)
                    continue
                records.append({"id": name, "a": a, "b": b} | (label if name % 4 == 0 else {}))
                early += [label] if name % 4 == 1 else []
                late += [label] if name % 4 > 1 or name % 50 < 2 else []
            self.stack.send("labels", early + due, flush=False)
            self.stack.send("records", records, flush=False)
            self.sent += len(records)
        self.stack.send("labels", late)

    def stop(self) -> None:
        self.stopping.set()
        self.thread.join()


class Audit:
    """Reads predictions as a user's read_committed consumer would."""

    def __init__(self, stack: Stack) -> None:
        self.stack, self.tail = stack, stack.tail("predictions")
        self.seen: Counter[int] = Counter()
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._read, daemon=True)
        self.thread.start()

    def _read(self) -> None:
        while not self.stopping.is_set():
            self.seen.update(int(message.key()) for message in self.tail.fetch(0.2))

    def stop(self) -> None:
        self.stopping.set()
        self.thread.join()

    def verdict(self, sent: int, seconds: float = 300.0) -> dict[str, Any]:
        bad = sent // BAD_EVERY
        good = sent - bad
        try:
            wait_until(
                lambda: (status := self.stack.status())["learned"] >= good and not status["lag"],
                "",
                seconds,
                0.5,
            )
            wait_until(lambda: len(self.seen) >= good, "", 30)
        except TimeoutError:
            print("The deployment did not catch up.", file=sys.stderr)
        time.sleep(1.0)  # for anything that is doubled
        self.stop()
        status, rejects = (
            self.stack.status(),
            Counter(own.get("value") for own in self.stack.tail("rejects").poll()),
        )
        return {
            "records": sent,
            "lost": good - len(self.seen),
            "doubled": self.seen.total() - len(self.seen),
            "rejects lost": bad - len(rejects),
            "rejects doubled": rejects.total() - len(rejects),
            "labels not learned once": abs(status["learned"] - good),
            "labels not in the model once": abs(status["model"].get("learned", 0) - good),
            "miscounted": abs(status["predicted"] - good) + status["waiting"] + status["labels_waiting"],
            "versions out of order": self._versions_out_of_order(),
        }

    def _versions_out_of_order(self) -> int:
        """Two curators would publish the same number twice."""
        deployment = Deployment.find(self.stack.cluster, self.stack.name)
        with deployment.reader() as reader:
            versions = reader.wholes(deployment.topics.versions, 0, OFFSET_BEGINNING)
            numbers = [VersionKey.of(whole.key).number for whole in versions]
        return int((np.diff(numbers) != 1).sum()) if numbers else 1


class Faults:
    def __init__(self, stack: Stack, cluster: broker.Cluster | None, seed: int, workers: int) -> None:
        self.stack, self.cluster, self.random, self.usual = stack, cluster, random.Random(seed), workers
        self.running = [stack.launch() for _ in range(workers)]
        self.thaws: list[threading.Timer] = []
        for worker in self.running:
            worker.ready()

    def strike(self, broker_share: float) -> str:
        on_broker = self.cluster is not None and self.random.random() < broker_share
        fault = self.random.choice(list(BROKER_FAULTS) if on_broker else WORKER_FAULTS)
        if on_broker:
            self._restart_broker(BROKER_FAULTS[fault])
        elif fault == "join" or not self.running:
            self.running.append(self.stack.launch())
        else:
            self._hit(self.running.pop(self.random.randrange(len(self.running))), fault)
        while len(self.running) < self.usual - (fault == "freeze"):
            self.running.append(self.stack.launch())
        if len(self.running) > self.usual + 1:
            self.running.pop(0).send_signal(signal.SIGTERM)
        return fault

    def _hit(self, worker: WorkerProcess, fault: str) -> None:
        if fault == "terminate":
            worker.send_signal(signal.SIGTERM)
        elif fault == "freeze":
            worker.send_signal(signal.SIGSTOP)
            self.thaws.append(threading.Timer(self.random.uniform(*FREEZE_SECONDS), self._thaw, [worker]))
            self.thaws[-1].start()
        else:
            worker.kill()
        if fault == "kill and wipe":
            for line in worker.said("join keeps its state"):
                shutil.rmtree(self.stack.folder / line["folder"], ignore_errors=True)

    def _thaw(self, worker: WorkerProcess) -> None:
        worker.send_signal(signal.SIGCONT)
        self.running.append(worker)

    def _restart_broker(self, how: signal.Signals) -> None:
        assert self.cluster is not None
        node = self.random.randrange(len(self.cluster.ports))
        self.cluster.stop(node, how=how)
        time.sleep(1.0 if len(self.cluster.ports) == 1 else 12.0)  # long enough for the others to take over
        self.cluster.start(node)

    def end(self) -> None:
        for thaw in self.thaws:
            thaw.join()


def run(stack: Stack, cluster: broker.Cluster | None, options: argparse.Namespace) -> dict[str, Any]:
    faults = Faults(stack, cluster, options.seed, options.workers)
    traffic = Traffic(stack, options.records / (options.faults * options.pause), options.seed)
    audit, struck = Audit(stack), Counter[str]()
    for number in range(options.faults):
        time.sleep(faults.random.uniform(0.1, 1.9) * options.pause)
        struck[fault := faults.strike(options.broker_share)] += 1
        print(
            f"fault {number + 1}: {fault}; {traffic.sent:,} sent, {len(audit.seen):,} predicted",
            file=sys.stderr,
        )
    faults.end()
    wait_until(lambda: traffic.sent >= options.records, "the records", options.faults * options.pause)
    traffic.stop()
    verdict = audit.verdict(traffic.sent)
    struck["left hanging by Kafka"] = sum(len(worker.said(ENDED)) for worker in stack.workers)
    return {"faults": dict(struck)} | verdict


def flaws(verdict: dict[str, Any]) -> dict[str, Any]:
    return {name: count for name, count in verdict.items() if count and name not in ("records", "faults")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--records", type=int, default=2_000_000)
    parser.add_argument("--pause", type=float, default=6.0, help="mean seconds between faults")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--brokers", type=int, default=1)
    parser.add_argument("--broker-share", type=float, default=0.1, help="of the faults")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="sideway-chaos-") as folder,
        broker.Cluster(Path(folder, "kafka"), options.brokers) as cluster,
        Stack(cluster.address, "chaos", Path(folder)) as stack,
    ):
        verdict = run(stack, cluster, options)
    print(orjson.dumps(verdict).decode())
    sys.exit(bool(flaws(verdict)))


if __name__ == "__main__":
    main()
