"""Ends the transactions that a broker has left hanging, the way their coordinator had decided.

Kafka 4.3 and 4.4 write no marker to a partition that has no leader just then (KAFKA-20734), as when a
lone broker restarts. The transaction stays open there until the producer's next marker ends it, whatever
that one says. So we write the next marker ourselves: an empty transaction with the same outcome.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from aiokafka.errors import IncompatibleBrokerVersion
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.transaction import (
    AddOffsetsToTxnRequest,
    AddPartitionsToTxnRequest,
    EndTxnRequest,
    InitProducerIdRequest,
)
from confluent_kafka import KafkaError, KafkaException

from sideway.topics.bookmarks import Place
from sideway.topics.cluster import TIMEOUT, Cluster
from sideway.topics.names import Topics
from sideway.topics.wire import Address, DescribeProducers, DescribeTransaction, Unusable, Wire

log = logging.getLogger("sideway")

Answer = TypeVar("Answer")

ENDED = "ended a transaction that the broker left hanging"
PATIENCE = 30.0
OF_A_TRANSACTION = 1  # the kind of coordinator
TRANSACTIONAL_ID_NOT_FOUND = 105
PASSING = {
    KafkaError._TRANSPORT,
    KafkaError.CONCURRENT_TRANSACTIONS,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_LEADER_FOR_PARTITION,
}


@dataclass
class Transaction:
    """The last one under a transactional id."""

    id: str
    state: str
    producer_id: int
    epoch: int
    our_epoch: int | None = None  # once we have fenced the id

    def committed(self, open_epochs: Iterable[int]) -> bool:
        # Taking the id forgets the outcome. It adds one to the epoch, but two if it had to abort.
        taken_once = self.state == "Empty" and set(open_epochs) == {self.epoch - 1}
        return self.state == "CompleteCommit" or taken_once


def end_hanging(cluster: Cluster, ids: list[str], topics: Topics, group: str = "") -> None:
    """Call it before a producer takes these ids, which makes the coordinator forget their outcomes."""
    if not ids:
        return
    try:
        with Wire(cluster.settings) as wire:
            _Mender(cluster, wire, topics, group).mend(ids)
    except IncompatibleBrokerVersion:
        log.debug("this broker cannot describe transactions, so it is not one that leaves them hanging")
    except Unusable as error:
        cluster.warn_once(f"hanging transactions will not be ended: {cluster.describe(error)}")


class _Mender:
    def __init__(self, cluster: Cluster, wire: Wire, topics: Topics, group: str) -> None:
        self.cluster, self.wire, self.topics, self.group = cluster, wire, topics, group
        self.deadline = time.monotonic() + PATIENCE
        self.brokers: dict[int, Address] = {}
        self.led: dict[Address, list[Place]] = {}

    def mend(self, ids: list[str]) -> None:
        self._patiently(self._find_leaders)
        known = [found for name in ids if (found := self._patiently(self._describe, name))]
        if not known:
            return
        for transaction in known:
            if transaction.state != "Empty":
                self._patiently(self._fence, transaction)
        open_by_producer, unseen = self._patiently(self._open_partitions)
        for transaction in known:
            hanging = open_by_producer[transaction.producer_id]
            commit = transaction.committed(hanging.values())
            if hanging and transaction.our_epoch is None:
                self._patiently(self._fence, transaction)
            if transaction.our_epoch is not None:
                self._mark(transaction, [*hanging, *unseen], commit)
            if hanging:
                outcome = "commit" if commit else "abort"
                details = {"transactional_id": transaction.id, "outcome": outcome, "partitions": [*hanging]}
                log.warning(ENDED, extra={"details": details})

    def _patiently(self, attempt: Callable[..., Answer], *arguments: Any) -> Answer:
        pause = 0.002
        while True:
            try:
                return attempt(*arguments)
            except KafkaException as error:
                if error.args[0].code() not in PASSING or time.monotonic() > self.deadline:
                    raise
            time.sleep(pause := min(2 * pause, 0.2))

    def _find_leaders(self) -> None:
        metadata = self.cluster.admin.list_topics(timeout=TIMEOUT)
        self.brokers = {number: (broker.host, broker.port) for number, broker in metadata.brokers.items()}
        self.led = defaultdict(list)
        for topic in filter(self.topics.is_output, metadata.topics):
            for number, partition in metadata.topics[topic].partitions.items():
                if partition.leader not in self.brokers:
                    reason = f"{topic} [{number}] has no leader"
                    raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE, reason))
                self.led[self.brokers[partition.leader]].append((topic, number))

    def _ask_coordinator(self, name: str, request: Any) -> dict[str, Any]:
        found = _checked(
            self.wire.ask(FindCoordinatorRequest(name, OF_A_TRANSACTION), *self.brokers.values())
        )
        return _checked(self.wire.ask(request, (found["host"], found["port"])))

    def _describe(self, name: str) -> Transaction | None:
        """Once its markers are written, or skipped."""
        (found,) = self._ask_coordinator(name, DescribeTransaction(name))["transactions"]
        if found["error_code"] == TRANSACTIONAL_ID_NOT_FOUND:
            return None
        if _checked(found)["state"].startswith("Prepare"):
            raise KafkaException(KafkaError(KafkaError.CONCURRENT_TRANSACTIONS))
        return Transaction(name, found["state"], found["producer_id"], found["producer_epoch"])

    def _fence(self, transaction: Transaction) -> None:
        """Aborts what is ongoing. Nobody writes under the new epoch, so our marker can end nothing else."""
        request = InitProducerIdRequest(transaction.id, int(PATIENCE * 1000))
        granted = self._ask_coordinator(transaction.id, request)
        transaction.producer_id, transaction.our_epoch = granted["producer_id"], granted["producer_epoch"]

    def _open_partitions(self) -> tuple[defaultdict[int, dict[Place, int]], list[Place]]:
        """By producer, with the epoch that wrote there; and the partitions that we may not look into."""
        self._find_leaders()
        by_producer, unseen = defaultdict[int, dict[Place, int]](dict), []
        for leader, places in self.led.items():
            for topic in self.wire.ask(DescribeProducers(_by_topic(places)), leader)["topics"]:
                for partition in topic["partitions"]:
                    place = topic["topic"], partition["partition"]
                    if partition["error_code"] == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                        unseen.append(place)
                        continue
                    for producer in _checked(partition)["producers"]:
                        if producer["open_from"] >= 0:
                            by_producer[producer["producer_id"]][place] = producer["producer_epoch"]
        return by_producer, unseen

    def _mark(self, transaction: Transaction, places: list[Place], commit: bool) -> None:
        name = transaction.id
        ours = name, transaction.producer_id, transaction.our_epoch
        added = [
            self._patiently(self._add, name, AddPartitionsToTxnRequest(*ours, [topic]))
            for topic in _by_topic(places).items()
        ]
        if self.group:  # always: only a cluster's administrator may look into the topic of offsets
            self._patiently(self._ask_coordinator, name, AddOffsetsToTxnRequest(*ours, self.group))
        if self.group or any(added):
            self._patiently(self._ask_coordinator, name, EndTxnRequest(*ours, commit))
            self._patiently(self._describe, name)  # or librdkafka finds the id busy, and waits 500 ms

    def _add(self, name: str, request: Any) -> bool:
        """False for a topic that we may not write to, where nothing of ours can hang."""
        (topic,) = self._ask_coordinator(name, request)["errors"]
        for partition in topic["partition_errors"]:
            if partition["error_code"] == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                return False
            _checked(partition)
        return True


def _checked(answer: dict[str, Any]) -> dict[str, Any]:
    if code := answer.get("error_code"):
        raise KafkaException(KafkaError(code))
    return answer


def _by_topic(places: list[Place]) -> dict[str, list[int]]:
    partitions = defaultdict(list)
    for topic, number in places:
        partitions[topic].append(number)
    return partitions
