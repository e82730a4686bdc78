"""Weigh the experts by what they said when each record was served.

A glance at the cheap experts comes first, and where that leaves a doubt, a hearing of all. Where the
long-term trees dissent from a spell of one class, the hearing has weights of its own.
Each of these three stages averages two sets of weights. The quick set follows the latest labels.
The steady set rehearses the pool, so that neither late labels nor bursts of one class lead it astray.
"""

from typing import NamedTuple

import numpy as np

from sideway.models.arrays import Array, step, vector_step
from sideway.models.forest.common import (
    COSTLY,
    EXPERTS,
    LAST_LABEL,
    MARGINS,
    SLOW_LEAVES,
    SPARE,
    VETERANS,
    VOTES,
    Work,
    f4,
    quick_log,
    to_errors,
)

GLANCE, HEARING, DISSENT = 0, 1, 2
LONG_TERM = (SLOW_LEAVES + 3, VOTES + 2, VOTES + 3, MARGINS + 2, MARGINS + 3)
STIFFNESS = 60.0  # of the steady set: the inverse variance of a prior around its first weights
QUICK, STEADY = 0, 1
RATES = (0.1, 0.05)
FADINGS = (0.999, 0.9995)  # of the squared gradients that scale the steps
FIRST_WEIGHT = 1.2  # of all experts together
# Every other expert counts the classes' shares again, and a negative weight here takes them back out.
LOWEST_HISTORY_WEIGHT = -0.3
# A glance is enough if its doubt is under this share of the recent error rate, and under the limit.
SETTLED_SHARE = 1.0
SETTLED_LIMIT = 0.05
VETERANS_AFTER_DRIFT = 0.5


class Mixer(NamedTuple):
    weights: Array  # [stage, pace, EXPERTS]
    energy: Array
    first: Array  # [stage, EXPERTS]
    heard: Array  # [stage, EXPERTS]: 1 for those in use
    lowest: Array  # [EXPERTS]
    error_rate: Array


def blank() -> Mixer:
    heard = (np.arange(EXPERTS) < np.array([[COSTLY], [SPARE], [SPARE]])).astype(np.float32)
    lowest = np.zeros(EXPERTS, np.float32)
    lowest[LAST_LABEL:COSTLY] = LOWEST_HISTORY_WEIGHT
    first = heard.copy()
    first[:, LAST_LABEL:COSTLY] = 0
    first[DISSENT] = np.isin(np.arange(EXPERTS), LONG_TERM)
    first *= f4(FIRST_WEIGHT) / first.sum(axis=1, keepdims=True)
    weights = np.stack([first, first], axis=1)
    return Mixer(weights, np.zeros_like(weights), first, heard, lowest, np.zeros(1, np.float32))


def overall_weights(mixer: Mixer) -> Array:
    return (mixer.weights.mean(axis=1) * mixer.heard)[:DISSENT].mean(axis=0)


@vector_step
def _combine(weights: Array, work: Work, regression: bool) -> None:
    for label in range(len(work.said)):
        said, score = work.said[label], f4(0)
        base = said[SLOW_LEAVES + 2] if regression else f4(0)
        for expert in range(len(said)):
            score += weights[expert] * (said[expert] - base)
        work.scores[label] = base + score


@vector_step
def mix(mixer: Mixer, stage: int, work: Work, regression: bool) -> None:
    """Leave the combined scores in `work.scores`."""
    quick, steady, heard = mixer.weights[stage, QUICK], mixer.weights[stage, STEADY], mixer.heard[stage]
    for expert in range(len(heard)):
        work.by_expert[expert] = (quick[expert] + steady[expert]) * f4(0.5) * heard[expert]
    _combine(work.by_expert, work, regression)


@step
def is_settled(mixer: Mixer, confidence: float) -> bool:
    return bool(1 - confidence < min(SETTLED_SHARE * mixer.error_rate[0], SETTLED_LIMIT))


@vector_step
def learn(
    mixer: Mixer, stage: int, pace: int, work: Work, lift: Array, pooled: int, regression: bool
) -> None:
    """One step on the note in `work.said`. `pooled` is 0, or the size of the pool that it is from."""
    weights, energy, gradient = mixer.weights[stage, pace], mixer.energy[stage, pace], work.by_expert
    heard, rate, fading = mixer.heard[stage], f4(RATES[pace]), f4(FADINGS[pace])
    first, pull = mixer.first[stage], f4(STIFFNESS / (pooled + 64) if pooled else 0)
    for expert in range(len(weights)):
        weights[expert] *= heard[expert]
        gradient[expert] = pull * (first[expert] - weights[expert])
    _combine(weights, work, regression)
    if pooled and not regression:
        for label in range(len(lift)):
            work.scores[label] += quick_log(lift[label])
    to_errors(work.scores, work.goal, regression)
    for label in range(len(work.said)):
        said, error = work.said[label], work.scores[label]
        base = said[SLOW_LEAVES + 2] if regression else f4(0)
        for expert in range(len(said)):
            gradient[expert] += error * (said[expert] - base)
    for expert in range(len(weights)):
        energy[expert] = energy[expert] * fading + gradient[expert] * gradient[expert] + f4(1e-9)
        moved = weights[expert] + rate * gradient[expert] / np.sqrt(energy[expert] + f4(0.1))
        weights[expert] = moved if moved > mixer.lowest[expert] else mixer.lowest[expert]


@step
def start_over(mixer: Mixer) -> None:
    for stage, pace, expert in np.ndindex(mixer.weights.shape):
        mixer.weights[stage, pace, expert], mixer.energy[stage, pace, expert] = mixer.first[stage, expert], 0


@step
def count_error(mixer: Mixer, error: float) -> None:
    mixer.error_rate[0] += (error + 1e-9 - mixer.error_rate[0]) / 1024


@step
def begin_concept(mixer: Mixer) -> None:
    """The concept may be one that a veteran knows; if not, the quick set soon takes the weight back."""
    for stage in range(DISSENT):
        weights = mixer.weights[stage, QUICK]
        weights[VETERANS] = max(weights[VETERANS], VETERANS_AFTER_DRIFT)
