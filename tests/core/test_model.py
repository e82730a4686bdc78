"""The schema and the inputs that `Model` takes, whatever the learner."""

import copy

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sideway
from sideway.models.decisions import NO_ANSWER, Decision, LabelRequests, doubts_of
from sideway.models.features.schema import MAX_CLASSES, MAX_COLUMNS
from sideway.models.prequential import Prequential

RECORDS = [
    {"amount": 1.5, "country": "NZ", "zip": 1010, "flag": True, "secret": 1},
    {"amount": None, "country": "12", "zip": 2020, "flag": False, "secret": 2},
    {"amount": 3.0, "country": None, "zip": 1010, "flag": True, "secret": 3},
]


def test_dicts_frames_and_tables_give_one_matrix():
    model = sideway.learner("naive-bayes", categorical=["zip"], ignore=["secret"])
    model.learn_many(RECORDS, ["a", "b", "a"])
    assert sorted(model.column_names) == ["amount", "country", "country", "flag", "zip"]
    expected = model.matrix(model.rows(RECORDS))
    for data in (pd.DataFrame(RECORDS), pa.Table.from_pylist(RECORDS), pd.DataFrame(RECORDS).to_dict("list")):
        np.testing.assert_array_equal(model.matrix(model.rows(data)), expected)


def test_equal_labels_are_one_class_which_keeps_its_first_spelling():
    model = sideway.learner("naive-bayes")
    model.learn_many(np.zeros((7, 1)), ["1", 1, 1.0, True, "true", "01", None])
    assert model.classes == ["1", True, "01"]


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (np.zeros(3), [1, 2, 3], "rows and columns"),
        (np.zeros((3, 1)), [1], "3 rows but 1 labels"),
        ([{"a": 1}], [{"b": 1}], "a label must be"),
        ([{"a": 1}, 5], [1, 2], "record 1: not a JSON object"),
    ],
)
def test_bad_input_names_its_cause(x, y, cause):
    with pytest.raises(sideway.SidewayError, match=cause):
        sideway.learner("naive-bayes").learn_many(x, y)


def test_even_persistent_junk_is_capped_and_later_gives_way():
    model = sideway.learner("sgd")
    junk = [{f"junk{n // 3}": 1} for n in range(9000)]
    model.learn_many(junk, [f"class{n // 3}" for n in range(9000)])
    assert (len(model.column_names), len(model.classes)) == (MAX_COLUMNS, MAX_CLASSES)
    model.learn_many([{"real": n % 2} for n in range(2000)], ["even", "odd"] * 1000)
    assert "real" in model.column_names
    assert {"even", "odd"} <= set(model.classes)
    assert (len(model.column_names), len(model.classes)) == (MAX_COLUMNS, MAX_CLASSES)


@pytest.mark.parametrize("batch", [1, 100, 5000])
@pytest.mark.parametrize("real_columns", [1, 100])
def test_a_flood_takes_no_place_from_common_names(batch, real_columns):
    real = [({f"real{place}": n % 2 for place in range(real_columns)}, n % 2) for n in range(1200)]
    wide = [({f"wide{place}": 1 for place in range(2100)}, 0)] * 4
    junk = [({f"junk{n // 3}": 1}, f"class{n // 3}") for n in range(2400)]
    model, stream = sideway.learner("sgd"), real + wide + junk
    for first in range(0, len(stream), batch):
        rows, labels = map(list, zip(*stream[first : first + batch], strict=True))
        model.learn_many(rows, labels) if batch > 1 else model.learn_one(rows[0], labels[0])
    assert (len(model.column_names), len(model.classes)) == (MAX_COLUMNS, MAX_CLASSES)
    assert real[0][0].keys() <= set(model.column_names)
    assert model.classes[:2] == [0, 1]


@pytest.mark.parametrize(("delay", "until"), [(0, None), (7, None), (45, 80)])
def test_prequential_equals_a_plain_loop_as_columns_and_classes_appear(delay, until):
    random = np.random.default_rng(1)
    rows = [{"a": random.random()} | ({"late": random.random()} if n > 40 else {}) for n in range(150)]
    labels = [int(row["a"] * (2 if n < 60 else 4)) for n, row in enumerate(rows)]
    plain, expected = sideway.learner("naive-bayes"), []
    for n, row in enumerate(rows):
        expected.append(plain.predict_proba_one(row))
        if 0 <= n - delay < (until or len(rows)):
            plain.learn_one(rows[n - delay], labels[n - delay])
    model = sideway.learner("naive-bayes")
    test = Prequential(model, delay, until)
    for first in range(0, 150, 30):
        answers = test.run(model.rows(rows[first : first + 30]), labels[first : first + 30])
        wanted = [
            [shares.get(label, 0) for label in model.classes] for shares in expected[first : first + 30]
        ]
        np.testing.assert_allclose(answers, np.reshape(wanted, answers.shape), atol=1e-9)


def test_an_explanation_names_the_field_that_decides():
    random, model = np.random.default_rng(1), sideway.learner(seed=1)
    rows = [{"noise": random.random(), "card": {"country": random.choice(["NZ", "XX"])}} for _ in range(600)]
    model.learn_many(rows, [row["card"]["country"] == "XX" for row in rows])
    why = model.explain_one({"noise": 0.5, "card": {"country": "XX"}})
    assert next(iter(why["features"])) == "card.country"
    assert "card.country is 'XX'" in why["rule"]


def test_thresholds_and_costs():
    shares, keys = np.array([[0.9, 0.1], [0.7, 0.3], [0.2, 0.8], [0, 0]]), ["ok", "fraud"]
    assert Decision().choose(shares, keys).tolist() == [0, 0, 1, NO_ANSWER]
    assert Decision(threshold={"fraud": 0.3}).choose(shares, keys).tolist() == [0, 1, 1, NO_ANSWER]
    assert Decision(threshold={"fraud": 0.9}).choose(shares, keys).tolist() == [0, 0, 0, NO_ANSWER]
    assert Decision(cost={"fraud": 10}).choose(shares, keys).tolist() == [1, 1, 1, NO_ANSWER]
    with pytest.raises(sideway.SidewayError, match="at most 1"):
        Decision(threshold={"fraud": 30})


def test_label_requests_keep_their_budget_and_beat_random_choice():
    from benchmarks.active import accuracy_with_budget

    chosen, asked = accuracy_with_budget("circle:every=10000", 0.03, at_random=False, rows=30_000)
    drawn, _ = accuracy_with_budget("circle:every=10000", 0.03, at_random=True, rows=30_000)
    assert asked <= 0.03
    assert chosen > drawn
    assert LabelRequests(0.5).choose(doubts_of(np.array([[0.5, 0.5], [1, 0]]), False)).tolist() == [0]


def test_single_records_of_changing_shapes_and_sizes_answer_as_a_batch_does():
    model = sideway.learner(text=["note"])
    records = [
        {"a": row % 5, f"rare{row}": 1, "nested": {"b": f"c{row % 3}"}, "note": "word " * (row * 7 % 900)}
        for row in range(400)
    ]
    for row, record in enumerate(records):
        model.learn_one(record, row % 5 > 1)
    with pytest.raises(sideway.SidewayError, match="longer than"):
        model.predict_one({"x" * 300: 1})
    singly = [list(copy.deepcopy(model).predict_proba_one(records[0]).values())]
    singly += [list(model.predict_proba_one(record).values()) for record in records[1:]]
    np.testing.assert_allclose(singly, model.predict_proba_many(records), atol=1e-5)
