"""One stage's transactions: the commit order, and the fencing of whoever held its partitions before."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import orjson
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from sideway.topics.bookmarks import Bookmark, Place, bookmark_key
from sideway.topics.cluster import Cluster
from sideway.topics.hanging import end_hanging
from sideway.topics.names import BOOKMARKS, Topics
from sideway.topics.outbox import Outbox
from sideway.topics.stage import Stage

log = logging.getLogger("sideway")

TRANSACTION_SECONDS = 30
STUCK_SECONDS = 6.0
TRIM_EVERY = 30.0


def send_offsets(producer: Any, commits: list[Any], membership: Any, seconds: float = STUCK_SECONDS) -> None:
    """In a thread that can be left behind: after a broker restarts, the call may never return.

    It ignores its own timeout then (librdkafka issues 5456 and 5511).
    """
    # The cause without its exception, whose traceback would keep the producer alive.
    failure: Future[KafkaError | None] = Future()

    def send() -> None:
        try:
            failure.set_result(producer.send_offsets_to_transaction(commits, membership, seconds))
        except KafkaException as error:
            failure.set_result(error.args[0])

    threading.Thread(target=send, name="offsets", daemon=True).start()
    try:
        cause = failure.result(seconds)
    except TimeoutError:
        raise TimeoutError("the group's coordinator did not take the offsets in time") from None
    if cause is not None:
        raise KafkaException(cause)


class Committer:
    """A worker writes under the transactional id of one of its partitions.

    Whoever gains a partition first takes over that partition's id. This aborts a dead worker's open
    transaction at once, where the broker would let it block readers until a timeout.
    """

    def __init__(self, cluster: Cluster, topics: Topics, stage: Stage) -> None:
        self.cluster = cluster
        self.topics = topics
        self.stage = stage
        self.producer: Any = None
        self.identity: Place | None = None
        self.outage = threading.Event()  # the producer has lost every broker
        self.fenced: set[Place] = set()  # ours without a break since we took over their ids
        self.bookmarks: dict[Place, Bookmark] = {}
        self.trimmed_at = time.monotonic()

    def fence(self, places: list[Place]) -> None:
        if self.identity not in self.fenced:
            self.close()
        gained = [place for place in places if place not in self.fenced]
        group = self.topics.group(self.stage.name)
        ids = [f"{group}.{topic}.{partition}" for topic, partition in gained]
        end_hanging(self.cluster, ids, self.topics, group)
        with ThreadPoolExecutor(8) as pool:
            for place, (producer, outage) in zip(gained, pool.map(self._take_over, ids), strict=True):
                if self.producer is None:
                    self.producer, self.outage, self.identity = producer, outage, place
        self.fenced = set(places)

    def _take_over(self, transactional_id: str) -> tuple[Any, threading.Event]:
        outage = threading.Event()

        def note(error: KafkaError) -> None:
            if error.code() == KafkaError._ALL_BROKERS_DOWN:
                outage.set()

        producer = self.cluster.producer(
            on_error=note,
            transactional_id=transactional_id,
            transaction_timeout_ms=TRANSACTION_SECONDS * 1000,
            delivery_report_only_error=not self.stage.wants_receipts,
        )
        producer.init_transactions(TRANSACTION_SECONDS)
        return producer, outage

    def check_for_outage(self) -> None:
        """Our last commit may hang after one, and must be ended before a new transaction can be aborted."""
        self.producer.poll(0)
        if self.outage.is_set():
            raise KafkaException(KafkaError(KafkaError._ALL_BROKERS_DOWN, "every broker was down"))

    def _flush(self) -> None:
        before, deadline = 0, 0.0
        while unsent := self.producer.flush(0.2):
            self.check_for_outage()
            if unsent != before:
                before, deadline = unsent, time.monotonic() + STUCK_SECONDS
            elif time.monotonic() > deadline:
                raise TimeoutError("the broker did not take a transaction's messages in time")

    def commit(self, outbox: Outbox, offsets: dict[Place, int], membership: Any) -> None:
        """On any error the caller starts afresh from what the broker holds."""
        producer = self.producer
        self.check_for_outage()
        producer.begin_transaction()
        outbox.drain_into(producer)
        if outbox.after_flush:
            self._flush()
            for step in outbox.after_flush:
                step()
            outbox.drain_into(producer)
        moved = self._moved(outbox, offsets)
        commits = []
        for place, bookmark in moved.items():
            text = orjson.dumps(bookmark)
            producer.produce(self.topics.state, text, bookmark_key(self.stage.name, place), BOOKMARKS)
            commits.append(TopicPartition(*place, bookmark.offset, text.decode()))
        if not outbox.after_flush:
            self._flush()  # unlike the calls below, this one can be given up in an outage
        # The group's generation goes with the offsets: the broker refuses a member that it has evicted.
        send_offsets(producer, commits, membership)
        producer.commit_transaction(TRANSACTION_SECONDS)
        self.bookmarks |= moved
        for step in outbox.after_commit:
            step()
        self.trim()

    def _moved(self, outbox: Outbox, offsets: dict[Place, int]) -> dict[Place, Bookmark]:
        places = [place for place, offset in offsets.items() if offset != self.bookmarks[place].offset]
        places += [place for place in outbox.notes if place is not None and place not in places]
        moved, counts, now = {}, outbox.counts, round(time.time(), 3)
        for place in places or [min(self.bookmarks)]:
            old = self.bookmarks[place]
            totals = old.counts | {name: old.counts.get(name, 0) + count for name, count in counts.items()}
            notes = old.notes | outbox.notes.get(None, {}) | outbox.notes.get(place, {})
            moved[place] = Bookmark(offsets.get(place, old.offset), old.serial + 1, now, totals, notes)
            counts = type(counts)()  # totals are sums over partitions, so one of them carries the batch's
        return moved

    def trim(self) -> None:
        if self.stage.trims_input and time.monotonic() - self.trimmed_at > TRIM_EVERY:
            self.trimmed_at = time.monotonic()
            self.cluster.trim((*place, bookmark.offset) for place, bookmark in self.bookmarks.items())

    def close(self, abort: bool = False) -> None:
        if self.producer is not None and abort:
            try:
                self.producer.abort_transaction(2.0)
            except KafkaException as error:
                log.debug("left a transaction for the next owner to abort: %s", self.cluster.describe(error))
        self.producer, self.identity, self.fenced = None, None, set()
