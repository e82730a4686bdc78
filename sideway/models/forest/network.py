"""A linear model and a network of one hidden layer, side by side on one sparse input."""

from typing import NamedTuple

import numpy as np

from sideway.models.arrays import Array, step, vector_step
from sideway.models.forest.common import Work, f4, to_errors, u8
from sideway.models.forest.encoding import four_inputs

HIDDEN = 32
LINEAR_RATE = 0.3
INNER_RATE = 0.3
OUTER_RATE = 0.1
FADING = 0.999  # of the squared gradients that scale the steps, which so never shrink to nothing
LEAK = 0.1
NEGLIGIBLE = 1e-3  # a squared gradient that is not worth a step


class Network(NamedTuple):
    """Row 0 of each input's array is the bias."""

    inner: Array  # [1 + inputs, HIDDEN + width]: to the hidden units, then the linear model
    outer: Array  # [width, HIDDEN]
    energy: Array  # [1 + inputs, 2]: squared gradients of the linear model and the hidden units
    outer_energy: Array  # [width]


def blank(inputs: int, width: int) -> Network:
    """Weights start as a fixed pattern, the same whenever an input or a class is added."""

    def pattern(rows: int, salt: int) -> Array:
        return np.random.default_rng(salt).uniform(-1, 1, (rows, HIDDEN)).astype(np.float32)

    inner = pattern(1 + inputs, 1) * f4(min(0.5, 1.5 / np.sqrt(1 + inputs)))
    return Network(
        inner=np.hstack([inner, np.zeros((1 + inputs, width), np.float32)]),
        outer=pattern(width, 2) * f4(0.1),
        energy=np.zeros((1 + inputs, 2), np.float32),
        outer_energy=np.zeros(width, np.float32),
    )


@step
def shrink(net: Network, ratio: float) -> None:
    """Scale a regression's answers, and let the steps be long again."""
    for row in range(len(net.inner)):
        net.inner[row, HIDDEN] *= ratio
        net.energy[row, 0] = net.energy[row, 1] = 0
    for unit in range(HIDDEN):
        net.outer[0, unit] *= ratio
    net.outer_energy[0] = 0


@vector_step
def say(net: Network, dense: Array, places: Array, work: Work, expert: int) -> None:
    """The linear scores go to `expert`, and the network's to the next."""
    first, count, biases = work.hidden[0], places[0], net.inner[0]
    for unit in range(len(first)):
        first[unit] = biases[unit]
    for at in range(1, count + 1, 4):
        (i, j, k, m), (a, b, c, d) = four_inputs(dense, places, at)
        ones, twos, threes, fours = net.inner[i + 1], net.inner[j + 1], net.inner[k + 1], net.inner[m + 1]
        for unit in range(len(first)):
            first[unit] += a * ones[unit] + b * twos[unit] + c * threes[unit] + d * fours[unit]
    hidden = first[: net.outer.shape[1]]
    for unit in range(len(hidden)):
        hidden[unit] *= f4(1) if hidden[unit] > 0 else f4(LEAK)
    for label in range(len(work.said)):
        score, weights = f4(0), net.outer[label]
        for unit in range(len(hidden)):
            score += hidden[unit] * weights[unit]
        work.said[label, expert], work.said[label, expert + 1] = first[HIDDEN + label], score


@vector_step
def _descend(
    weights: Array, start: int, energy: Array, gradient: Array, dense: Array, places: Array, rate: float
) -> None:
    """One step on the rows of the inputs that are not zero, each scaled by its own past gradients."""
    squared = f4(0)
    for at in range(len(gradient)):
        squared += gradient[at] * gradient[at]
    if squared < NEGLIGIBLE:
        return
    for turn in range(places[0] + 1):
        row = u8(places[turn] + 1 if turn else 0)
        value = dense[u8(places[turn])] if turn else f4(1)
        energy[row] = energy[row] * f4(FADING) + squared * value * value
        pace, row_weights = f4(rate) * value / np.sqrt(energy[row] + f4(0.1)), weights[row, start:]
        for at in range(len(gradient)):
            row_weights[at] += pace * gradient[at]


@vector_step
def learn(net: Network, dense: Array, places: Array, work: Work, expert: int, regression: bool) -> None:
    """One step towards the goal, from the scores that `say` has just left."""
    units = net.outer.shape[1]
    hidden, back, errors = work.hidden[0, :units], work.hidden[1, :units], work.scores
    for label in range(len(errors)):
        errors[label] = work.said[label, expert]
    to_errors(errors, work.goal, regression)
    _descend(net.inner, units, net.energy[:, 0], errors, dense, places, LINEAR_RATE)
    squared = f4(0)
    for unit in range(len(hidden)):
        back[unit] = 0
        squared += hidden[unit] * hidden[unit]
    for label in range(len(errors)):
        errors[label] = work.said[label, expert + 1]
    to_errors(errors, work.goal, regression)
    for label in range(len(errors)):
        error, weights = errors[label], net.outer[label]
        if abs(error) > 1e-3:
            net.outer_energy[label] = net.outer_energy[label] * f4(FADING) + error * error * squared / HIDDEN
            pace = f4(OUTER_RATE) * error / np.sqrt(net.outer_energy[label] + f4(0.1))
            for unit in range(len(hidden)):
                back[unit] += error * weights[unit]
                weights[unit] += pace * hidden[unit]
    for unit in range(len(hidden)):
        back[unit] *= f4(1) if hidden[unit] > 0 else f4(LEAK)
    _descend(net.inner, np.int64(0), net.energy[:, 1], back, dense, places, INNER_RATE)
