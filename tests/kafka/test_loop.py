"""Records in, predictions out, learning on the side."""

import base64
import json
import time
from collections import Counter

import numpy as np
import orjson

import sideway
from scripts.harness import wait_until
from tests.kafka.streams import accuracy, labelled, labels, records, teach, truth


def test_each_route_of_labels_teaches_and_predictions_name_their_version(stack):
    worker = stack.start()
    assert stack.ask([{"amount": 1}]) == [
        {"id": "probe1-0", "label": None, "probabilities": {}, "version": 0}
    ]
    by_topic = records(500)
    stack.send("records", by_topic)
    stack.wait_status(predicted=501)
    stack.send("labels", labels(by_topic))
    stack.wait_status(learned=500)
    assert "served" not in stack.settle()["model"]["scores"]  # they had no answer to be wrong
    stack.send("records", labelled(records(500, 500)))
    stack.wait_status(learned=1000)
    stack.send("examples", [labelled(records(499, 1000)), labelled(records(1, 1499))[0]])
    stack.wait_status(learned=1500, predicted=1001)
    version = stack.settle()["version"]

    (answer,) = stack.ask([{"amount": "0.95", "label": None}])
    assert (answer["label"], answer["version"]) == ("fraud", version)
    assert abs(sum(answer["probabilities"].values()) - 1) < 1e-6
    assert accuracy(stack) > 0.93
    assert json.loads(stack.cli("status", "--json").stdout)["learned"] == 1500
    assert "1,500 learned" in stack.cli("status").stdout
    assert [worker.get(path)[0] for path in ("/healthz", "/readyz", "/table", "/router")] == [
        200,
        200,
        404,
        404,
    ]
    assert worker.stop() == 0


def test_keys_ids_classes_and_trace_headers_come_back_as_they_were_sent(stack):
    stack.start()
    stack.send(
        "examples",
        [
            [
                {"x": row % 2, "label": [0, "1"][row % 2] if row < 2 else [0.0, 1][row % 2]}
                for row in range(200)
            ]
        ],
    )
    stack.wait_status(learned=200)
    stack.settle()
    headers = [("traceparent", b"00-abc"), ("authorization", b"private")]
    stack.send("records", [{"id": 7, "x": 1}], key=b"account", headers=headers, partition=0)
    stack.send("records", [{"x": 0}], partition=0)
    tail = stack.tail("predictions")
    tail.wait(2)
    found = {
        message.key(): (value["id"], value["label"], message.headers())
        for message, value in zip(tail.messages, tail.values, strict=True)
    }
    assert found == {b"account": (7, "1", headers[:1]), b"0-1": ("0-1", 0, None)}
    assert set(tail.values[0]["probabilities"]) == {"0", "1"}


def test_bad_messages_are_rejected_with_their_cause_and_neighbours_are_served(stack):
    stack.start()
    bad = {
        b"{nope": "invalid JSON",
        b'{"a":"\xff"}': "invalid UTF-8",
        None: "tombstone",
        b"12": "not a JSON object",
        b'{"a":1e999}': "too large",
        b'{"a":' + b"[" * 400_000: "nested deeper",
        b'{"label":{"a":1}}': "the label must be",
    }
    good = records(len(bad))
    stack.send("records", [message for pair in zip(bad, good, strict=True) for message in pair], partition=0)
    stack.send("labels", [{"label": "ok"}, {"id": 1}, {"id": 1, "label": [1]}], partition=0)
    stack.send("examples", [[{"a": 1, "label": "x"}, {"a": 2}, 5]])
    stack.send("control", [{"event": "rolback"}, b"?"])
    stack.wait_status(predicted=len(good), rejected=len(bad) + 7, learned=1)

    rejects = stack.tail("rejects").wait(len(bad) + 7)

    def of(topic):
        return sorted(
            (own for own in rejects if own["topic"] == stack.topic(topic)), key=lambda own: own["offset"]
        )

    assert [own["offset"] for own in of("records")] == list(range(0, 2 * len(bad), 2))
    for reject, reason in zip(of("records"), bad.values(), strict=True):
        assert reason in reject["reason"]
    assert of("records")[0]["value"] == "{nope"
    assert base64.b64decode(of("records")[1]["value_base64"]) == b'{"a":"\xff"}'
    assert of("records")[5]["truncated"]
    assert "'id' field" in of("labels")[0]["reason"]
    assert {own["reason"][:9] for own in of("examples")} == {"example 1", "example 2"}
    assert "did you mean 'rollback'" in of("control")[0]["reason"]
    assert sorted(value["id"] for value in stack.tail("predictions").wait(len(good))) == list(
        range(len(good))
    )


def test_a_flood_of_junk_fields_and_classes_does_not_lock_out_the_real_ones(stack):
    worker = stack.start()
    junk = [{"id": f"j{n}", f"field{n}": n, "note": f"unique {n}", "label": f"class{n}"} for n in range(5000)]
    stack.send("records", junk)

    def labels_taken():
        status = stack.status()
        return status["learned"] + status["labels_of_rare_classes"]

    wait_until(lambda: labels_taken() == 5000, "the junk")
    stack.send("records", labelled(records(3000)))
    wait_until(lambda: labels_taken() == 8000, "the real labels")
    model = stack.settle()["model"]
    assert model["columns"] < 100
    assert len(model["classes"]) < 100
    assert accuracy(stack) > 0.9
    assert worker.get("/healthz")[0] == 200


def test_an_excluded_field_is_copied_nowhere(stack):
    stack.start("--ignore", "card", "--records-topic", stack.topic("payments"), "--id-field", "meta.ref")
    batch = [
        {"meta": {"ref": n}, "card": {"pan": "4111-SECRET", "SECRETNAME": 1}, "x": n, "label": n % 2}
        for n in range(300)
    ]
    stack.send("payments", [*batch, b'{"card": "4111-SECRET", broken'])
    stack.wait_status(learned=300, rejected=1)
    stack.settle()
    written = [
        name
        for name in stack.cluster.partition_counts()
        if name.startswith(stack.name) and "payments" not in name
    ]
    for topic in written:
        assert not any(
            b"SECRET" in (message.value() or b"")
            for message in stack.tail(topic.partition(".")[2]).fetch(0.2)
        ), topic
    stack.cli("export", "model.sideway")
    assert sideway.load(stack.folder / "model.sideway").column_names == ["x"]


def test_a_second_worker_shares_the_partitions_and_serves_the_same_version(stack):
    first = stack.start("--roles", "predict,join")
    stack.start("--roles", "train,curate,detect")
    version = teach(stack)["version"]
    second = stack.start("--roles", "predict")
    wait_until(
        lambda: first.said("predict has 2 partitions") and second.said("predict has 2 partitions"),
        "the shares",
    )
    for partition in range(4):
        stack.send("records", [{"id": partition, "amount": 0.7}], partition=partition)
    answers = stack.tail("predictions").wait(4)
    assert len({orjson.dumps(answer | {"id": 0}) for answer in answers}) == 1
    assert answers[0]["version"] == version


def test_inverted_labels_give_one_drift_event_and_accuracy_comes_back(stack):
    stack.start()
    teach(stack, first=100_000)
    change, stream = 2500, records(6000)
    started = time.monotonic()
    for first in range(0, len(stream), 10):
        time.sleep(max(0.0, started + first / 500 - time.monotonic()))
        stack.send("records", labelled(stream[first : first + 10], first >= change), flush=False)
    said = {value["id"]: value["label"] for value in stack.tail("predictions").wait(len(stream))}
    stack.settle()

    events = stack.tail("control").poll()
    assert Counter(event["event"] for event in events) == {"drift": 1, "adapted": 1}
    assert events[0]["signal"] == "error"
    assert change <= events[0]["position"] <= change + 300
    good = stack.status()["last_drift"]["version_before"]
    assert f"the last version before it is {good}" in stack.cli("status").stdout
    stack.cli("rollback", good)
    wait_until(lambda: accuracy(stack) > 0.93, "the good version")
    right = np.array([said[record["id"]] == truth(record, record["id"] >= change) for record in stream])
    assert right[change + 2500 : change + 3000].mean() > right[change - 500 : change].mean() - 0.03


def test_a_feature_drift_raises_its_event_without_any_label(stack):
    stack.start()
    for first in range(0, 6000, 200):
        batch = records(200, first)
        stack.send(
            "records",
            [record | {"noise": record["noise"] + 2} for record in batch] if first >= 4000 else batch,
        )
        time.sleep(0.1)
    event = stack.tail("control").find(event="drift", signal="features")
    assert event["features"][0] == "noise"


def test_a_regression_answers_with_a_value_and_an_interval(stack):
    stack.start("--task", "regression")
    assert stack.ask([{"amount": 1}])[0]["value"] is None
    stack.send("records", [record | {"label": 100 * record["amount"]} for record in records(2000)])
    stack.send("labels", [{"id": 1, "label": "cheap"}, {"id": 2, "label": 1e308}])
    stack.wait_status(learned=2000, rejected=2)
    stack.settle()
    (answer,) = stack.ask([{"amount": 0.5, "noise": 0.5, "country": "NZ"}])
    assert answer["interval"][0] <= answer["value"] <= answer["interval"][1]
    assert abs(answer["value"] - 50) < 5


def test_explanations_thresholds_and_label_requests(stack):
    stack.start("--explain", "--threshold", "fraud=0.001", "--label-budget", "0.1")
    teach(stack)
    answers = stack.ask(probe := records(1000, seed=3))
    assert all(
        (answer["label"] == "fraud") == (answer["probabilities"]["fraud"] >= 0.001) for answer in answers
    )
    clear = [
        answer["explanation"] for record, answer in zip(probe, answers, strict=True) if record["amount"] > 0.8
    ]
    assert all(next(iter(why["features"])) == "amount" for why in clear)
    assert np.mean(["amount" in why["rule"] for why in clear]) > 0.8
    requested = stack.tail("label-requests").wait(stack.wait_status(predicted=1000)["requested"])
    assert 70 <= len(requested) <= 100
    assert (
        np.median([abs(probe[int(own["id"].partition("-")[2])]["amount"] - 0.6) for own in requested]) < 0.1
    )


def test_misspelt_fields_and_topics_are_pointed_out(stack):
    stack.create(verdicts=1)
    worker = stack.start(
        "--label-field", "lable", "--ignore", "contry", "--examples-topic", stack.topic("verdict")
    )
    stack.send("records", batch := records(100))
    stack.send("labels", labels(batch))
    warnings = " ".join(stack.wait_status(predicted=100, rejected=100)["warnings"])
    for expected in ("'lable'; did you mean 'label'", "'contry'; did you mean 'country'", "all rejected"):
        assert expected in warnings
    assert f"did you mean '{stack.topic('verdicts')}'" in worker.log.read_text()

    stack.send("records", records(1, 100, contry="NZ"))
    stack.send("labels", [{"id": 1, "lable": "ok"}])
    stack.wait_status(learned=1, warnings=[])
