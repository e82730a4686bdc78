"""Every Kafka client is made here, so that the user's settings reach all of them and no log leaks one."""

import logging
import re
import time
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from sideway.errors import SidewayError

log = logging.getLogger("sideway.kafka")

TIMEOUT = 10.0
SECRET_SETTING = re.compile(r"password|secret|passphrase|key\.pem|jaas|oauthbearer\.config|private")
DENIED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}
# Users may tune these.
COMMON = {"socket.nagle.disable": True, "reconnect.backoff.max.ms": 1000, "retry.backoff.ms": 10}
CONSUMER = {
    "session.timeout.ms": 6000,
    "heartbeat.interval.ms": 500,
    "max.poll.interval.ms": 3_600_000,  # a join may restore for a long time; heartbeats find the dead
    "fetch.wait.max.ms": 200,
    "fetch.queue.backoff.ms": 5,
    "fetch.error.backoff.ms": 100,
    "queued.max.messages.kbytes": 32_768,
    "fetch.max.bytes": 8 << 20,
}
PRODUCER = {
    "linger.ms": 2,
    "partitioner": "murmur2_random",
    "queue.buffering.max.messages": 2_000_000,
    "queue.buffering.max.kbytes": 2_097_151,
    "batch.num.messages": 20_000,
}
# The guarantees rest on these.
FIXED_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "group.protocol": "classic",
}
RESERVED = {*FIXED_CONSUMER, "group.id", "transactional.id", "partition.assignment.strategy"} | {
    "enable.idempotence",
    "group.instance.id",
}


class _ClientLog(logging.Logger):
    """librdkafka's own lines, without secrets. It repeats itself, so each comes once in a while."""

    def __init__(self, cluster: "Cluster") -> None:
        super().__init__("librdkafka")
        self.cluster = cluster
        self.last_said: dict[str, float] = {}

    def log(self, level: int, msg: object, *args: Any, **options: Any) -> None:
        facility, now = str(args[0]) if args else "", time.monotonic()
        if facility != "CONFWARN" and (level < logging.INFO or now - self.last_said.get(facility, -60) > 10):
            self.last_said[facility] = now
            text = self.cluster.redact(str(msg) % args)
            log.log(level if self.cluster.connected else logging.DEBUG, "%s", text)


class Cluster:
    def __init__(self, address: str, settings: Mapping[str, str] | None = None) -> None:
        self.address = address
        self.settings = dict(settings or {})
        for name in self.settings.keys() & RESERVED:
            raise SidewayError(f"the Kafka setting {name} cannot be changed: exactly-once rests on it")
        self.connected = False
        self.last_error: KafkaError | None = None
        self._log = _ClientLog(self)
        self._warned: set[str] = set()

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            log.warning("%s", text)

    def redact(self, text: str) -> str:
        for name, value in self.settings.items():
            if value and SECRET_SETTING.search(name):
                text = text.replace(value, "[secret]")
        return text

    def describe(self, error: BaseException) -> str:
        cause = error.args[0] if error.args else error
        return self.redact(cause.str() if isinstance(cause, KafkaError) else str(error))

    def _remember(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.last_error = error

    def _make(self, kind: Any, defaults: Mapping[str, Any], fixed: Mapping[str, Any]) -> Any:
        ours = {"bootstrap.servers": self.address, "error_cb": self._remember, "logger": self._log}
        try:
            return kind({**COMMON, **defaults, **self.settings, **ours, **fixed})
        except KafkaException as error:
            raise SidewayError(f"a Kafka setting is wrong: {self.describe(error)}") from None

    def consumer(self, group: str, **fixed: Any) -> Any:
        fixed = {name.replace("_", "."): value for name, value in fixed.items()}
        ours = FIXED_CONSUMER | {"group.id": group, "partition.assignment.strategy": "roundrobin"}
        return self._make(Consumer, CONSUMER, ours | fixed)

    def producer(self, on_delivery: Any = None, on_error: Any = None, **fixed: Any) -> Any:
        fixed = {name.replace("_", "."): value for name, value in fixed.items()}
        fixed |= {"on_delivery": on_delivery} if on_delivery else {}
        fixed |= {"error_cb": on_error} if on_error else {}
        return self._make(Producer, PRODUCER, {"enable.idempotence": True} | fixed)

    @cached_property
    def admin(self) -> Any:
        return self._make(AdminClient, {}, {})

    def connect(self, patience: float = TIMEOUT) -> None:
        """Fail in one line where the broker is unreachable or refuses the credentials."""
        deadline = time.monotonic() + patience
        while not self.connected:
            try:
                self.admin.list_topics(timeout=2.0)
                self.connected = True
            except KafkaException as error:
                self.admin.poll(0)
                last = self.last_error
                detail = re.sub(r"^\S+: | \(after .*", "", self.redact(last.str()) if last else "no answer")
                if last and last.code() == KafkaError._AUTHENTICATION:
                    raise SidewayError(f"Kafka at {self.address} refused the credentials: {detail}") from None
                if time.monotonic() > deadline:
                    raise SidewayError(f"cannot reach Kafka at {self.address}: {detail}") from error

    def partition_counts(self) -> dict[str, int]:
        """Of all topics: asking for one by name would create it, on some clusters."""
        topics = self.admin.list_topics(timeout=TIMEOUT).topics
        return {
            name: len(topic.partitions)
            for name, topic in topics.items()
            if topic.partitions and all(partition.leader >= 0 for partition in topic.partitions.values())
        }

    def create_missing(self, specs: Mapping[str, tuple[int, dict[str, str]]]) -> None:
        existing = self.partition_counts()
        missing = [
            NewTopic(name, partitions, -1, config=config)
            for name, (partitions, config) in specs.items()
            if name not in existing
        ]
        if not missing:
            return
        for name, created in self.admin.create_topics(missing, operation_timeout=30).items():
            try:
                created.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise SidewayError(f"cannot create the topic {name}: {self.describe(error)}") from None
        deadline = time.monotonic() + 3 * TIMEOUT
        while absent := specs.keys() - self.partition_counts().keys():
            if time.monotonic() > deadline:
                raise SidewayError(f"the topic {min(absent)} has a partition without a leader")
            time.sleep(0.05)

    def trim(self, before: Iterable[tuple[str, int, int]]) -> None:
        """Delete each partition's messages before an offset, in the background. A miss only delays it."""

        def report(done: Any) -> None:
            if error := done.exception():
                log.warning("could not trim an internal topic: %s", self.describe(error))

        if places := [TopicPartition(*place) for place in before if place[2] > 0]:
            for deleted in self.admin.delete_records(places).values():
                deleted.add_done_callback(report)

    def send(
        self, topic: str, values: Iterable[bytes], key: bytes | None = None, partition: int = 0,
        transactional_id: str = "",
    ) -> None:  # fmt: skip
        """Returns once the broker has them all. With an id, they arrive all or not at all."""
        errors: list[KafkaError | None] = []
        producer = self.producer(**({"transactional_id": transactional_id} if transactional_id else {}))
        if transactional_id:
            producer.init_transactions(3 * TIMEOUT)
            producer.begin_transaction()
        for value in values:
            producer.produce(topic, value, key, partition, on_delivery=lambda error, _: errors.append(error))
        if producer.flush(3 * TIMEOUT) or any(errors):
            cause = next((error.str() for error in errors if error), "no answer")
            raise SidewayError(f"cannot write to {topic}: {cause}")
        if transactional_id:
            producer.commit_transaction(3 * TIMEOUT)
