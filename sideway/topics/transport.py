"""Feeds one stage from its consumer group, and has each batch committed exactly once.

Every failure has one cure: leave the group, forget all, and start from what the broker has committed.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from sideway.errors import SidewayError
from sideway.topics.bookmarks import Bookmark, Place, parse_bookmark, read_bookmarks
from sideway.topics.cluster import DENIED, TIMEOUT, Cluster
from sideway.topics.committer import Committer
from sideway.topics.intake import Intake
from sideway.topics.names import Topics
from sideway.topics.outbox import Batch, Outbox
from sideway.topics.reader import Reader
from sideway.topics.stage import Stage

log = logging.getLogger("sideway")

POLL_SECONDS = 0.2
# Below this size, records that arrive during a commit are better off joining the next batch.
OVERLAP_FROM, OVERLAP_BYTES = 2_000, 1 << 20
STALLED_SECONDS = 30.0
# A consumer that was made while the cluster restarted may never join; a new one does.
JOIN_SECONDS = 20.0
HANGING = (
    "the group's offsets do not arrive; if Kafka is up, a transaction may be hanging on a broker "
    "(see Broker restarts in docs/guarantees.md)"
)


class Transport:
    def __init__(
        self, cluster: Cluster, topics: Topics, stage: Stage, deliver: Callable[[Batch, Outbox], None],
        copies_rejects: bool = True,
    ) -> None:  # fmt: skip
        self.cluster = cluster
        self.topics = topics
        self.stage = stage
        self.deliver = deliver
        self.copies_rejects = copies_rejects
        self.stopping = threading.Event()
        self.ready = False
        self.restoring = True  # or, before it first runs, warming up
        self.is_member = False
        self.joining_since = time.monotonic()
        self.failure = ""  # what ended the last session, until a batch commits again
        self.failing_since = 0.0
        self.progressed_at = time.monotonic()
        self.committer = Committer(cluster, topics, stage)
        self.background = ThreadPoolExecutor(1, f"{stage.name}-commit")
        self.processing = ThreadPoolExecutor(1, f"{stage.name}-process")
        # The last two batches that overlap; the last one ends last.
        self.committing: Future[None] | None = None
        self.before_that: Future[None] | None = None
        self.consumer: Any = None
        self.membership: Any = None
        self.granted: list[Place] | None = None
        self.intake = Intake({}, stage.internal)

    def trouble(self) -> str:
        """Why this stage is unhealthy, or an empty string."""
        now = time.monotonic()
        if self.failure and now >= self.failing_since:
            return self.failure
        if now - self.progressed_at > STALLED_SECONDS and not self.restoring:
            return f"stalled for {now - self.progressed_at:.0f} s"
        return ""

    def run(self) -> None:
        """Until `stopping` is set. Raises only what no retry can mend."""
        self.restoring, self.progressed_at = False, time.monotonic()
        while not self.stopping.is_set():
            try:
                self._session()
            except (KafkaException, TimeoutError) as error:
                cause = error.args[0]
                if isinstance(cause, KafkaError) and cause.code() in DENIED:
                    raise SidewayError(f"Kafka denies {self.stage.name}: {cause.str()}") from None
                self._fail(self.cluster.describe(error), grace=STALLED_SECONDS)
                log.warning("%s starts again from its last commit: %s", self.stage.name, self.failure)
                self.stopping.wait(0.1)
            except Exception as error:
                self._fail(f"{type(error).__name__}: {self.cluster.describe(error)}", grace=0.0)
                log.exception("%s failed, and starts again from its last commit", self.stage.name)
                self.stopping.wait(2.0)
        self.stage.close()

    def _fail(self, reason: str, grace: float) -> None:
        deadline = time.monotonic() + grace
        self.failing_since = min(self.failing_since, deadline) if self.failure else deadline
        self.failure = reason

    def _session(self) -> None:
        self.consumer = self.cluster.consumer(self.topics.group(self.stage.name))
        self.intake, self.granted = Intake({}, self.stage.internal), None
        self.joining_since = time.monotonic()
        try:
            self.consumer.subscribe(
                self.stage.inputs, on_assign=self._on_assign, on_revoke=self._on_revoke, on_lost=self._on_lost
            )
            while not self.stopping.is_set():
                self._step()
            self._await_commit()
        except BaseException:
            if self.committing is not None:
                self.committing.exception()
                self.committing = self.before_that = None
            # Not in this thread: if the client raised here, it would keep the error that we are
            # handling for ever, and with it the producer.
            self.background.submit(self.committer.close, abort=True).result()
            raise
        finally:
            self.ready = self.restoring = self.is_member = False
            self.committer.close()
            self.committer.bookmarks = {}
            self.consumer.close()

    def _on_assign(self, consumer: Any, partitions: list[Any]) -> None:
        # Fetching starts in `_take_up`, once the last owner is fenced and the offsets are known.
        consumer.assign([])
        # Taken now: an evicted client would later report no generation, which the broker never refuses.
        self.membership = consumer.consumer_group_metadata()
        self.granted = sorted((partition.topic, partition.partition) for partition in partitions)
        self.committer.fenced &= set(self.granted)

    def _on_revoke(self, consumer: Any, partitions: list[Any]) -> None:
        # A commit in flight must end while the partitions are still ours.
        if self.committing is not None:
            self.committing.exception()
        self.intake, self.granted, self.is_member = Intake({}, self.stage.internal), None, False
        self.joining_since = time.monotonic()

    def _on_lost(self, consumer: Any, partitions: list[Any]) -> None:
        self._on_revoke(consumer, partitions)
        self.committer.close()

    def _await_commit(self) -> None:
        if self.committing is not None:
            self.committing.result()
            self.committing = self.before_that = None

    def _step(self) -> None:
        started, intake = time.monotonic(), self.intake
        timer = self.stage.due_in() if intake.offsets else POLL_SECONDS
        first = self.consumer.poll(min(max(timer, 0.001), POLL_SECONDS))
        fetched = [] if first is None else [first, *self.consumer.consume(self.stage.batch_size - 1, 0)]
        if self.granted is not None:
            self._await_commit()
            self._take_up(self.granted)
        elif intake is self.intake and intake.offsets:  # or else the partitions went while we fetched
            messages = intake.take(fetched)
            if messages or self.stage.due_in() <= 0:
                self._process(messages)
                if self.stage.pace and len(fetched) < self.stage.batch_size and self.committing is None:
                    self.stopping.wait(started + self.stage.pace - time.monotonic())
            elif not fetched:
                self._idle()
        elif not self.is_member and time.monotonic() - self.joining_since > JOIN_SECONDS:
            raise TimeoutError(f"it could not join its group in {JOIN_SECONDS:.0f} s")
        self._note_progress(bool(fetched))

    def _ends(self) -> dict[Place, int]:
        cached = self.consumer.get_watermark_offsets
        return {place: cached(TopicPartition(*place), cached=True)[1] for place in self.intake.offsets}

    def _process(self, messages: list[Any]) -> None:
        batch = Batch(messages, dict(self.intake.offsets), self._ends())
        outbox = Outbox(self.topics, self.copies_rejects)
        self.stage.prepare(batch, outbox)
        if self.stage.pipelined and (
            len(messages) >= OVERLAP_FROM or sum(map(len, messages)) >= OVERLAP_BYTES
        ):
            self._overlap(batch, outbox)
            return
        self._await_commit()
        self.deliver(batch, outbox)
        if outbox or messages:
            self._commit(outbox)

    def _overlap(self, batch: Batch, outbox: Outbox) -> None:
        """Batches are processed in order and commit in order, and none commits after one that failed."""
        previous, offsets, membership = self.committing, batch.offsets, self.membership

        def commit() -> None:
            processed.result()
            if previous is not None:
                previous.result()
            self.committer.commit(outbox, offsets, membership)
            self.failure = ""

        if self.before_that is not None:
            self.before_that.result()
        processed = self.processing.submit(self.deliver, batch, outbox)
        self.before_that, self.committing = previous, self.background.submit(commit)

    def _commit(self, outbox: Outbox) -> None:
        self._await_commit()
        self.committer.commit(outbox, dict(self.intake.offsets), self.membership)
        self.failure = ""

    def _idle(self) -> None:
        self._await_commit()
        self.committer.check_for_outage()
        if any(
            offset != self.committer.bookmarks[place].offset for place, offset in self.intake.offsets.items()
        ):
            self._commit(Outbox(self.topics))  # past trailing markers, so that the lag reads 0
        self.committer.trim()

    def _note_progress(self, fetched: bool) -> None:
        """An idle stage is healthy, unless it is out of its group, or has messages that do not come."""
        now = time.monotonic()
        if fetched:
            self.progressed_at = now
        elif now - self.progressed_at > 2.0 and self.is_member and self._caught_up():
            self.progressed_at, self.failure = now, ""

    def _caught_up(self) -> bool:
        return all(end <= self.intake.offsets[place] for place, end in self._ends().items())

    def _take_up(self, places: list[Place]) -> None:
        self.granted, self.restoring = None, True
        before = self.committer.bookmarks
        self.committer.fence(places)
        outbox = Outbox(self.topics)
        bookmarks = self._committed(places)
        offsets = {place: self._within_retention(place, bookmarks[place], outbox) for place in places}
        self.committer.bookmarks = bookmarks
        self.stage.assigned(
            dict(bookmarks), {place for place in places if before.get(place) == bookmarks[place]}
        )
        self.intake = Intake(offsets, self.stage.internal)
        if outbox:
            self._commit(outbox)
        self.consumer.assign([TopicPartition(*place, offset) for place, offset in offsets.items()])
        self.ready = self.is_member = True
        self.restoring, self.progressed_at = False, time.monotonic()
        log.info("%s has %d partitions", self.stage.name, len(places))

    def _committed(self, places: list[Place]) -> dict[Place, Bookmark]:
        asked = [TopicPartition(*place) for place in places]
        bookmarks, written = {}, None
        try:
            committed = self.consumer.committed(asked, 3 * TIMEOUT) if places else []
        except KafkaException as error:
            if error.args[0].code() != KafkaError._TIMED_OUT:
                raise
            raise TimeoutError(HANGING) from None
        for found in committed:
            if found.error:
                raise KafkaException(found.error)
            place = found.topic, found.partition
            bookmark = parse_bookmark(found.metadata)
            if bookmark is None:
                if written is None:
                    with Reader(self.cluster, self.topics.group("reader")) as reader:
                        written = read_bookmarks(reader, self.topics).get(self.stage.name, {})
                start = self.stage.start_offset(place)
                bookmark = written.get(place) or Bookmark(-1 if start is None else start)
            if found.offset >= 0:
                bookmark.offset = found.offset  # an operator may have reset it with Kafka's own tools
            bookmarks[place] = bookmark
        return bookmarks

    def _within_retention(self, place: Place, bookmark: Bookmark, outbox: Outbox) -> int:
        low, high = self.consumer.get_watermark_offsets(TopicPartition(*place), TIMEOUT)
        where = f"{place[0]} [{place[1]}]"
        if bookmark.offset < 0:
            bookmark.offset = low
        elif bookmark.offset < low:
            outbox.counts["lost_to_retention"] += low - bookmark.offset
            reason = (
                f"retention deleted offsets {bookmark.offset} to {low - 1} of {where} before they were read"
            )
            outbox.announce({"event": "warning", "signal": "retention", "reason": reason})
            return int(low)
        elif bookmark.offset > high and self._high_watermark(place) < bookmark.offset:
            reason = (
                f"{where} ends before offset {bookmark.offset}: it was made anew, and is read from its start"
            )
            outbox.announce({"event": "warning", "signal": "retention", "reason": reason})
            return int(low)
        return bookmark.offset

    def _high_watermark(self, place: Place) -> int:
        """Open transactions included, unlike what a read_committed consumer is told."""
        (listed,) = self.cluster.admin.list_offsets({TopicPartition(*place): OffsetSpec.latest()}).values()
        return int(listed.result(TIMEOUT).offset)
