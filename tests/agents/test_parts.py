"""Parts of the agents that need no broker."""

import ssl
import threading
import time
from dataclasses import dataclass

import numpy as np
import pytest

from sideway.agents.one_class import OneClassGuard
from sideway.agents.publisher import thin
from sideway.agents.shelf import Checkpoint
from sideway.errors import CorruptError
from sideway.models.features.records import FieldRules, RecordReader
from sideway.topics import chunks, committer, packing, transport
from sideway.topics.cluster import Cluster
from sideway.topics.committer import Committer, send_offsets
from sideway.topics.intake import Intake
from sideway.topics.names import Topics
from sideway.topics.stage import Stage
from sideway.topics.wire import Unusable, connection_options


@dataclass
class Fetched:
    at: int
    data: bytes

    def __getattr__(self, name):
        return lambda: {
            "topic": "t",
            "partition": 0,
            "offset": self.at,
            "value": self.data,
            "timestamp": (1, 0),
        }.get(name)


def test_no_offset_is_committed_inside_a_chunked_message():
    first, second = (bytes([letter]) * 2_000_000 for letter in b"ab")
    a, b = chunks.split(first), chunks.split(second)
    log = [
        Fetched(*entry) for entry in enumerate([b"before", a[0], b"between", b[0], a[1], a[2], b[1], b[2]])
    ]
    intake = Intake({("t", 0): 0}, internal=True)
    assert [whole.data for whole in intake._assemble(log[:6])] == [b"before"]
    assert intake.offsets == {("t", 0): 1}
    assert [whole.data for whole in intake._assemble(log[6:])] == [b"between", first, second]
    assert intake.offsets == {("t", 0): 8}


def test_rows_survive_packing_and_a_forged_column_is_refused():
    cells = RecordReader(FieldRules()).read_objects(
        [{"a": 1, "b": 2}, {"b": 3}, {}, {"c": 4, "a": 5, "b": 6}]
    )
    notes, order = np.arange(12, dtype=np.uint8).reshape(4, 3), np.array([3, 1, 0, 2])
    head = packing.heads(7, np.arange(4), np.arange(4.0), np.arange(4.0))
    packed = packing.Packed.of(packing.pack(cells, order, head, notes).as_bytes())
    back, notes_back = packed.unpack(np.arange(4), cells.columns)
    np.testing.assert_array_equal(back.matrix(np.arange(3), 3), cells.matrix(np.arange(3), 3)[order])
    np.testing.assert_array_equal(notes_back, notes[order])
    assert packed.field(packing.TIME).tolist() == order.tolist()
    with pytest.raises(CorruptError, match="unknown column"):
        packed.unpack(np.arange(4), cells.columns[:2])


def test_checkpoints_thin_with_age_but_recent_versions_keep_their_base():
    kept, week = [], 604_800
    for number, now in enumerate(range(0, 2 * week, 300), 1):
        kept = thin([*kept, Checkpoint(number, number, now, 0, 1)], now, 900, week)
    ages = [now - checkpoint.time for checkpoint in kept]
    assert len(kept) < 60
    assert ages[-5:] == [1200, 900, 600, 300, 0]
    assert week - 86_400 <= ages[0] <= week


@pytest.mark.parametrize(
    ("share_labelled", "last_class", "suspect"),
    [(1.0, "fraud", False), (0.1, "fraud", True), (0.1, "ok", False)],
    ids=["a real attack", "chargebacks only", "sparse labels of the usual class"],
)
def test_only_a_thin_run_of_an_unusual_class_is_suspect(share_labelled, last_class, suspect):
    guard, usual = OneClassGuard(), np.array(["ok"] * 97 + ["fraud"] * 3, object)
    for second in range(40):
        times = second + np.arange(100) / 100
        guard.served(times, usual, 100)
        sparse = times[:: int(1 / share_labelled)]
        guard.labelled(
            *((usual, times) if second < 20 else (np.full(len(sparse), last_class, object), sparse))
        )
    assert guard.suspect is suspect


def test_a_stage_that_stalls_or_fails_is_unhealthy(monkeypatch):
    stage = Stage()
    stage.name = "mine"
    carrier = transport.Transport(Cluster(""), Topics("t"), stage, print)
    carrier.progressed_at -= transport.STALLED_SECONDS + 1
    assert carrier.trouble() == ""  # it is still warming up
    carrier.restoring = False
    carrier._note_progress(fetched=False)  # out of its group, it has no partition that could lag
    assert "stalled" in carrier.trouble()

    monkeypatch.setattr(carrier, "_session", lambda: (carrier.stopping.set(), 1 / 0))
    thread = threading.Thread(target=carrier.run)
    thread.start()
    thread.join()
    assert "ZeroDivisionError" in carrier.trouble()


def test_a_consumer_that_never_joins_its_group_is_replaced(monkeypatch):
    stage, made = Stage(), []
    stage.name, stage.inputs = "mine", ["t.records"]
    cluster = Cluster("")  # no broker, so no group
    carrier = transport.Transport(cluster, Topics("t"), stage, print)

    def consumer(group):
        made.append(group)
        if len(made) == 2:
            carrier.stopping.set()
        return Cluster.consumer(cluster, group)

    monkeypatch.setattr(cluster, "consumer", consumer)
    monkeypatch.setattr(transport, "JOIN_SECONDS", 0.05)
    giving_up = threading.Timer(10, carrier.stopping.set)
    giving_up.start()
    carrier.run()
    giving_up.cancel()
    assert made == ["t.mine", "t.mine"]
    assert "could not join" in carrier.failure


def test_offsets_that_the_client_never_sends_time_out():
    class Hanging:
        def send_offsets_to_transaction(self, *_):
            release.wait()

    release = threading.Event()
    with pytest.raises(TimeoutError, match="coordinator"):
        send_offsets(Hanging(), [], None, seconds=0.05)
    release.set()


def test_a_flush_is_given_up_only_once_it_stands_still(monkeypatch):
    class Slow:
        unsent = 8

        def flush(self, _):
            time.sleep(0.02)
            self.unsent = max(self.unsent - 1, 1)
            return self.unsent

        def poll(self, _):
            pass

    monkeypatch.setattr(committer, "STUCK_SECONDS", 0.05)
    own = Committer(Cluster(""), Topics("t"), Stage())
    own.producer = Slow()
    with pytest.raises(TimeoutError, match="did not take"):
        own._flush()
    assert own.producer.unsent == 1


def test_the_second_client_is_as_strict_as_the_first_or_stays_away():
    login = {"security.protocol": "sasl_ssl", "sasl.mechanisms": "SCRAM-SHA-512", "sasl.password": "p"}
    options = connection_options(login)
    assert (options["security_protocol"], options["sasl_mechanism"]) == ("SASL_SSL", "SCRAM-SHA-512")
    assert (options["ssl_context"].check_hostname, options["ssl_context"].verify_mode) == (
        True,
        ssl.CERT_REQUIRED,
    )
    for name, value, cause in [
        ("ssl.crl.location", "revoked.pem", "ssl.crl.location"),
        ("sasl.mechanisms", "OAUTHBEARER", "OAUTHBEARER"),
        ("ssl.ca.location", "missing.pem", "certificates"),
    ]:
        with pytest.raises(Unusable, match=cause):
            connection_options(login | {name: value})


def test_a_class_that_ends_in_nul_makes_a_run_like_any_other():
    guard = OneClassGuard()
    guard.labelled(np.array(["ok", "fraud\0", "fraud\0"], object), np.arange(3.0))
    assert (guard.run_class, guard.run) == ("fraud\0", 2)
