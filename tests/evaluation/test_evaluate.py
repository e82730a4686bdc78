import re
import subprocess
import sys

import numpy as np
import pytest

import sideway
from sideway.errors import SidewayError
from sideway.evaluation.sources import open_source
from sideway.evaluation.trial import Protocol, Trial
from sideway.models.learner import Learner
from sideway.models.model import Model
from tests.evaluation.cli_runs import run, run_json

QUICK = ("--learner", "naive-bayes")


class LabelDiary(Learner):
    """Writes down how many rows it had served when each label came."""

    def __init__(self):
        super().__init__()
        self.entries, self.served = [], 0

    def answer(self, x):
        self.served += len(x)
        return np.full((len(x), self.classes), 1 / self.classes)

    def update(self, x, y, notes=None, times=None):
        self.entries += zip([self.served] * len(y), times.tolist(), y.tolist(), strict=True)


def write(path, columns):
    lines = [",".join(columns), *(",".join(map(str, row)) for row in zip(*columns.values(), strict=True))]
    path.write_text("\n".join(lines))
    return path


@pytest.fixture
def columns():
    x = np.random.default_rng(0).normal(size=400).round(3)
    return {"x": x, "y": np.where(x > 0, "up", "down")}


@pytest.mark.parametrize(("delay", "until"), [(0, 600), (25, 600), (10, 100)])
def test_equals_a_plain_loop(delay, until):
    records = list(open_source("payments:every=200", rows=600).records())
    model, right = sideway.learner("naive-bayes"), []
    for row, (features, label) in enumerate(records):
        right.append(model.predict_one(features) == label)
        if 0 <= row - delay < until:
            model.learn_one(*records[row - delay])
    [found] = run_json("evaluate", "payments:every=200", *QUICK, "--max-rows", 600, "--window", 250,
                       "--label-delay", delay, "--labels-until", until)  # fmt: skip
    assert (found["rows"], found["unanswered"]) == (600, delay + 1)
    assert found["accuracy"] == pytest.approx(np.mean(right))
    expected = [(250, np.mean(right[:250])), (500, np.mean(right[250:500])), (600, np.mean(right[500:]))]
    assert [(window["end"], window["accuracy"]) for window in found["windows"]] == expected


def test_windows_span_batches():
    [found] = run_json("evaluate", "sea:rows=20000", *QUICK, "--window", 3000)
    assert [window["rows"] for window in found["windows"]] == [3000] * 6 + [2000]
    assert sum(w["accuracy"] * w["rows"] for w in found["windows"]) == pytest.approx(
        found["accuracy"] * 20_000
    )


def test_bursts_come_on_time():
    source = open_source("fraud:day=1000,share=0.05", rows=10_000)
    arrivals = np.concatenate([batch.arrivals for batch in source.batches()])
    Trial(source, Model("diary", diary := LabelDiary()), Protocol()).run()
    served, rows, classes = np.array(diary.entries).astype(int).T
    assert sorted(rows) == np.flatnonzero(arrivals < 10_000).tolist()
    np.testing.assert_array_equal(served + 1000, arrivals[rows] + 1)  # the first day has no model to serve it
    assert 0.03 < classes.mean() < 0.05


def test_electricity_baseline(data_folder):
    [found] = run_json("evaluate", data_folder / "streams/elec2.csv.gz", *QUICK)
    assert (found["rows"], round(found["baselines"]["no_change"]["accuracy"], 3)) == (45_312, 0.853)


def test_dates_and_ids_change_nothing(tmp_path, columns):
    rows = range(400)
    extra = {"id": [row % 7 for row in rows], "n": rows, "ref": [f"t{row}" for row in rows],
             "day": [f"2024-01-{1 + row // 20:02}" for row in rows]}  # fmt: skip
    plain, cluttered = write(tmp_path / "a.csv", columns), write(tmp_path / "b.csv", extra | columns)
    results = run_json("evaluate", plain, cluttered, *QUICK)
    assert results[0]["log_loss"] == results[1]["log_loss"]
    notes = run("evaluate", cluttered, *QUICK, "--categorical", "day").stderr
    assert re.findall("leaving out '(.*?)'", notes) == ["id", "n", "ref"]


def test_classes_that_look_alike_are_named(tmp_path, columns):
    typed = write(tmp_path / "a.csv", columns | {"y": ["UP", *columns["y"][1:]]})
    assert "kept apart: 'UP' and 'up'" in run("evaluate", typed, *QUICK).stderr


def test_field_rules_and_save(tmp_path, columns):
    note = [f"{'buy now' if label == 'up' else 'see you'} {row}" for row, label in enumerate(columns["y"])]
    path = write(tmp_path / "a.csv", {"note": note} | columns)
    [blind] = run_json("evaluate", path, *QUICK, "--ignore", "x")
    [found] = run_json(
        "evaluate", path, *QUICK, "--ignore", "x", "--text", "note", "--save", tmp_path / "model"
    )
    assert blind["accuracy"] < 0.6 < 0.9 < found["accuracy"]
    assert sideway.load(tmp_path / "model").predict_one({"note": "buy now"}) == "up"


def test_rows_without_a_label_are_counted_apart(tmp_path, columns):
    columns["y"][::4] = "NA"
    [found] = run_json("evaluate", write(tmp_path / "a.csv", columns), *QUICK)
    assert (found["rows"], found["unlabelled"], set(found["per_class"])) == (300, 100, {"up", "down"})


def test_regression(tmp_path, columns):
    path = write(tmp_path / "a.csv", columns | {"y": 3 * columns["x"]})
    with pytest.raises(SidewayError, match="--task regression"):
        run("evaluate", path, *QUICK)
    [found] = run_json("evaluate", path, "--task", "regression", "--report", tmp_path / "r")
    assert found["mae"] <= found["rmse"] < found["baselines"]["mean"]["rmse"] / 2
    assert "Mean absolute error" in (tmp_path / "r").read_text()


def test_comparison_and_report(tmp_path, columns):
    hostile = write(tmp_path / "<i>.csv", columns | {"y": np.char.add("<script>", columns["y"])})
    arguments = ["evaluate", hostile, "stagger:every=1000,rows=3000", *QUICK, "--learner", "vfdt:grace=50"]
    results = run_json(*arguments, "--report", tmp_path / "report.html")
    assert [result["learner"] for result in results] == ["naive-bayes", "vfdt:grace=50"] * 2
    assert sum(results[0]["comparison"]["mean_ranks"].values()) == 3
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;up" in page
    assert not re.search(r"<script|<i>|src=|href=|url\(", page)
    assert (page.count('class="drift"'), page.count("<polyline")) == (2, 8)
    assert 'class="alarm"' in page
    assert "Critical-difference diagram" in page
    assert re.search(r"(?s)\(no change\).*\(majority\).*Friedman.*Nemenyi", run(*arguments).stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--learner", "naive-byes"], "did you mean 'naive-bayes'"),
        ([*QUICK, "--ignore", "amuont"], "did you mean 'amount'"),
        ([*QUICK, "--task", "regression"], "does classification"),
        (["--learner", "vfdt", "--option", "grase=1"], "did you mean 'grace'"),
        ([*QUICK, "sea", "--save", "model"], "one source and one learner"),
        ([*QUICK, "--report", "absent/report.html"], "cannot write"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(SidewayError, match=message):
        run("evaluate", "payments", *arguments)


def test_slow_imports_are_avoided():
    command = [sys.executable, "-X", "importtime", "-m", "sideway", "evaluate", "sea:rows=100", *QUICK]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "pyarrow" in imports
    assert not re.search(r"sklearn|scipy\.stats|pandas\.core|jinja2\.environment", imports)
