"""Transactions whose markers Kafka 4.4 skips, because a partition has no leader (KAFKA-20734)."""

import signal

import orjson
from aiokafka.protocol.coordination import FindCoordinatorRequest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import NewTopic

from scripts import broker
from scripts.harness import Stack, wait_until
from sideway.agents.store import Store
from sideway.topics.hanging import ENDED
from sideway.topics.names import Topics
from sideway.topics.outbox import Outbox
from sideway.topics.reader import Reader
from sideway.topics.wire import Wire
from tests.kafka.streams import records

# By the partition of records whose transactional id it is.
FATES = ("committed", "aborted", "aborted by a successor", "committed and forgotten")


def producer_of(stack, partition):
    name = f"{stack.topic('predict')}.{stack.topic('records')}.{partition}"
    producer = stack.cluster.producer(transactional_id=name, transaction_timeout_ms=600_000)
    producer.init_transactions(60)
    return producer


def coordinator_of(group, cluster):
    with Wire({}) as wire:

        def found():
            answer = wire.ask(FindCoordinatorRequest(group, 0), ("127.0.0.1", cluster.ports[0]))
            return not answer["error_code"] and answer

        return wait_until(found, "a coordinator")["coordinator_id"]


def test_a_worker_ends_hanging_transactions_as_their_coordinator_decided(java, tmp_path):
    with (
        broker.Cluster(tmp_path / "kafka", 3, properties={"offsets.topic.replication.factor": 1}) as cluster,
        Stack(cluster.address, "test", tmp_path) as stack,
    ):
        stack.cluster.connect(60)
        stack.create(records=len(FATES))
        group, predictions = stack.topic("predict"), stack.topic("predictions")
        victim = coordinator_of(group, cluster)
        # The first partition will get its markers. The second, like the group's offsets, will not.
        layout = [[(victim + 1) % 3], [victim]]
        topic = NewTopic(predictions, 2, replica_assignment=layout, config={"min.insync.replicas": "1"})
        stack.cluster.admin.create_topics([topic])[predictions].result(60)

        outsider = Consumer(stack.config | {"group.id": group})
        producers = [producer_of(stack, partition) for partition in range(len(FATES))]
        for partition, (fate, producer) in enumerate(zip(FATES, producers, strict=True)):
            stack.send("records", [record | {"id": fate} for record in records(1)], partition=partition)
            producer.begin_transaction()
            for half in (0, 1):
                producer.produce(predictions, orjson.dumps({"id": fate, "half": half}), partition=half)
            done = [TopicPartition(stack.topic("records"), partition, 1)]
            producer.send_offsets_to_transaction(done, outsider.consumer_group_metadata(), 60)
            assert producer.flush(60) == 0
        outsider.close()

        cluster.stop(victim, how=signal.SIGTERM)
        producers[0].commit_transaction(60)
        producers[1].abort_transaction(60)
        producer_of(stack, 2)
        producers[3].commit_transaction(60)
        producer_of(stack, 3)
        cluster.start(victim)
        wait_until(lambda: predictions in stack.cluster.partition_counts(), "the leader")
        assert [value["half"] for value in stack.tail("predictions").wait(2)] == [0, 0]

        worker = stack.start("--roles", "predict")
        stack.wait_status(lag=0)
        seen = sorted((value["id"], value.get("half", "anew")) for value in stack.tail("predictions").wait(6))
        assert seen == [
            ("aborted", "anew"),
            ("aborted by a successor", "anew"),
            ("committed", 0),
            ("committed", 1),
            ("committed and forgotten", 0),
            ("committed and forgotten", 1),
        ]
        assert len(worker.said(ENDED)) == 4


def test_a_store_forgets_a_write_that_kafka_took_back(stack, tmp_path):
    topic = stack.topic("changelog")
    stack.create(changelog=1)
    producer = stack.cluster.producer(transactional_id=topic)
    producer.init_transactions(60)
    with Reader(stack.cluster, "test") as reader:
        for value, end in [(b"kept", producer.commit_transaction), (b"lost", producer.abort_transaction)]:
            store, outbox = Store(tmp_path / "store", topic, 0, reader), Outbox(Topics("t"))
            store.changes[b"key"] = value
            store.commit_with(outbox)
            producer.begin_transaction()
            outbox.drain_into(producer)
            producer.flush(60)
            end(60)
            outbox.after_commit[0]()
            assert store.get(b"key") == value
            store.close()
            wait_until(lambda: reader.bounds(topic, 0)[1] > store.applied, "the marker")  # noqa: B023
        store = Store(tmp_path / "store", topic, 0, reader)
        assert store.get(b"key") == b"kept"
        store.close()
