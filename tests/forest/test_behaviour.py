"""What the default learner promises in each kind of situation, on generated streams."""

from statistics import fmean

import numpy as np
import pytest
from sklearn.datasets import load_digits

import sideway
from benchmarks import behaviour
from benchmarks.behaviour import mistakes, new_learner
from sideway.models import registry
from sideway.models.forest.mixer import GLANCE, HEARING
from sideway.models.learner import CATEGORY, NUMBER


def mean_of(measure, *arguments, **options):
    return fmean(measure(seed, *arguments, **options) for seed in range(6))


def test_drift_events_cut_errors():
    assert mean_of(behaviour.drift_error) < 0.97 * mean_of(behaviour.drift_error, drift=False)


def test_a_known_concept_is_relearned_faster_than_a_new_one():
    assert mean_of(behaviour.return_error, 0) < 0.95 * mean_of(behaviour.return_error, 3)


def test_a_new_class_is_learned_within_50_labels():
    assert mean_of(behaviour.new_class_recall) > 0.75


def test_clocks_and_ids_do_no_harm():
    assert mean_of(behaviour.idle_columns_error, True) < mean_of(behaviour.idle_columns_error, False) + 0.01


def test_hosted_recovery_from_inverted_labels():
    at_first, after = np.mean([behaviour.inversion_errors(seed) for seed in range(3)], axis=0)
    assert after < at_first + 0.02 < 0.18


def test_free_text():
    assert behaviour.text_error(0, rows=2000) < 0.07


def test_no_worse_than_repeating_the_last_label():
    random = np.random.default_rng(0)
    y = np.repeat(random.integers(4, size=150), 40).astype(float)
    assert mistakes(random.random((len(y), 5)), y).mean() < (y[1:] != y[:-1]).mean() + 0.005


@pytest.mark.parametrize("delay", [0, 200])
def test_no_worse_than_the_majority(delay):
    random = np.random.default_rng(0)
    y = (random.random(6000) < 0.3).astype(float)
    assert mistakes(random.random((len(y), 5)), y, delay)[delay:].mean() < y[delay:].mean() + 0.01


def test_probabilities_match_the_true_ones():
    random = np.random.default_rng(0)
    x = random.normal(size=(9000, 4))
    truth = 1 / (1 + np.exp(-2 * x[:, 0] * np.sign(x[:, 1])))
    learner = new_learner(4)
    learner.update(x[:8000], (random.random(8000) < truth[:8000]).astype(float))
    assert np.abs(learner.answer(x[8000:])[:, 1] - truth[8000:]).mean() < 0.06


def test_a_thousand_categories():
    random = np.random.default_rng(0)
    codes, labels = random.integers(2**52, size=1000), random.integers(2, size=1000)
    chosen = random.integers(1000, size=10_000)
    x = np.column_stack([codes[chosen], random.random(len(chosen))])
    assert mistakes(x, labels[chosen].astype(float), kinds=[CATEGORY, NUMBER])[-2000:].mean() < 0.1


def test_fraud_in_sorted_nightly_bursts():
    pytest.importorskip("lightgbm")
    from benchmarks import fraud

    days = fraud.Days(60_000, seed=1)
    plain, tuned = (days.pr_auc(fraud.lightgbm_scores(days, **options)) for options in fraud.PEERS.values())
    assert days.pr_auc(fraud.sideway_scores(days)) > 2 * plain
    assert days.pr_auc(fraud.sideway_scores(days, with_notes=False)) > 0.7 * tuned


def test_a_batch_sorted_by_class_teaches_every_class():
    x, y = load_digits(return_X_y=True)
    model, order = sideway.learner(), np.argsort(y[::2], kind="stable")
    model.learn_many(x[::2][order], y[::2][order])
    assert model.classes == list(range(10))
    assert (model.predict_many(x[1::2]) == y[1::2]).mean() > 0.85


def test_a_known_class_is_recognised_during_a_spell_of_another():
    random = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], 400)
    x = 6 * np.eye(3)[y] + random.normal(size=(len(y), 3))
    learner = new_learner(3, classes=3)
    learner.update(x, y.astype(float))
    assert (learner.answer(x + 0.01).argmax(axis=1) == y).mean() > 0.9


def test_clear_records_are_settled_at_a_glance_and_doubtful_ones_are_not():
    random = np.random.default_rng(0)
    x = random.normal(size=(4000, 2))
    learner = new_learner(2)
    learner.update(x, (x[:, 0] + 0.2 * random.normal(size=len(x)) > 0).astype(float))
    stages = learner.serve(np.array([[-2.0, 0], [2.0, 0], [0.0, 0]]))[1][:, 0] - 1
    assert stages.tolist() == [GLANCE, GLANCE, HEARING]


def regression_answers(x, y):
    learner = registry.create("learner", "default", task="regression")
    learner.resize(np.zeros(x.shape[1], np.uint8), 0)
    learner.update(x[:1], y[:1])
    return learner.interleave(x, y, np.zeros((len(y), learner.note_width), np.uint8), 0, 0)


@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
def test_regression_and_its_interval(scale):
    random = np.random.default_rng(0)
    x = random.random((5000, 4))
    noise = 0.2 * random.normal(size=len(x))
    y = 5 * np.sin(4 * x[:, 0]) + 3 * x[:, 1] * x[:, 2] + noise
    value, low, high = regression_answers(x, y * scale)[2000:].T / scale
    assert np.abs(value - y[2000:]).mean() < 1.5 * np.abs(noise).mean()
    assert ((low <= y[2000:]) & (y[2000:] <= high)).mean() == pytest.approx(0.9, abs=0.03)


def test_one_wild_target_hardly_harms_a_regression():
    x = np.random.default_rng(0).random((4000, 4))
    y = 3 * x[:, 0] + x[:, 1]
    clean, glitched = (
        np.abs(regression_answers(x, own)[2600:, 0] - y[2600:]).mean()
        for own in (y, np.where(np.arange(4000) == 2500, 9_999_999, y))
    )
    assert glitched < 3 * clean


@pytest.mark.parametrize("at", [3187, 3598, 3735])
def test_answers_do_not_run_far_past_a_jump(at):
    x = np.random.default_rng(at).random((at + 600, 4))
    y = 3 * x[:, 0] + x[:, 1] + 1e7 * (np.arange(len(x)) >= at)
    assert np.abs(regression_answers(x, y)[at:, 0]).max() < 3e7


def test_regression_follows_a_target_that_jumps_a_millionfold():
    x = np.random.default_rng(0).random((6000, 2))
    y = (1 + x[:, 0]) * np.repeat([1, 1e6], [5000, 1000])
    assert np.abs(regression_answers(x, y)[-300:, 0] / y[-300:] - 1).mean() < 0.1
