"""What the latest labelled records say about the next: many streams run in spells and cycles."""

from typing import NamedTuple

import numpy as np

from sideway.models.arrays import Array, step
from sideway.models.forest.common import LAST_LABEL, NEXT_LABEL, Size, Work, clip, f4, quick_log, score_of
from sideway.models.forest.encoding import list_places

GOAL_RATES = (1.0, 0.15, 0.01)
INPUT_RATES = (1.0, 0.25, 0.03)
SPELL = 21.0  # a run of one class is a spell once its chance is under e to the minus this
AGREEMENT = 0.6
FOLLOWED_INPUTS, FOLLOWED_CLASSES = 32, 8
GOAL_PLACES = 3 * FOLLOWED_CLASSES


class History(NamedTuple):
    goals: Array  # [width, 3]: running means of the goal
    inputs: Array  # [followed inputs, 3]: running means of the encoded record
    successors: Array  # [width, width]: running means of the goal after each class
    last: Array  # the last class
    surprise: Array  # of the present run: minus the logarithm of its chance
    agreement: Array  # how often the long-term trees were right, lately


def blank(size: Size) -> History:
    return History(
        goals=np.zeros((size.width, 3), np.float32),
        inputs=np.zeros((min(size.inputs, FOLLOWED_INPUTS), 3), np.float32),
        successors=np.zeros((size.width, size.width), np.float32),
        last=np.zeros(1, np.int64),
        surprise=np.zeros(1, np.float32),
        agreement=np.zeros(1, np.float32),
    )


def trend_inputs(size: Size) -> int:
    return GOAL_PLACES + 4 * min(size.inputs, FOLLOWED_INPUTS)


@step
def say(history: History, said: Array, regression: bool) -> None:
    floor = 0.04 / len(said)
    for label in range(len(said)):
        for pace in range(3):
            said[label, LAST_LABEL + pace] = score_of(history.goals[label, pace], floor, regression)
        said[label, NEXT_LABEL] = score_of(history.successors[history.last[0], label], floor, regression)


@step
def move_target(history: History, shift: float, ratio: float) -> None:
    history.successors[0, 0] = clip(shift + ratio * history.successors[0, 0], 1e4)
    for pace in range(3):
        history.goals[0, pace] = clip(shift + ratio * history.goals[0, pace], 1e4)


@step
def describe_trend(history: History, work: Work) -> None:
    """The trend network's input: recent labels, the record, and how it differs from recent ones."""
    trend = work.trend
    for label in range(min(len(history.goals), FOLLOWED_CLASSES)):
        for pace in range(3):
            mean = history.goals[label, pace]
            trend[3 * label + pace] = clip(mean, 8.0) if abs(mean) > 1e-3 else 0.0
    for place in range(len(history.inputs)):
        value = trend[GOAL_PLACES + 4 * place] = work.dense[place]
        for pace in range(3):
            change = value - history.inputs[place, pace]
            squashed = f4(2) * change / (f4(0.5) + abs(change))
            trend[GOAL_PLACES + 4 * place + 1 + pace] = squashed if abs(change) > 1e-3 else f4(0)
    list_places(trend, work.trend_places)


@step
def is_dissent(history: History, long_term_choice: int) -> bool:
    """Whether the long-term trees, which were right during a spell of one class, now name another."""
    last = history.last[0]
    return bool(long_term_choice != last and history.surprise[0] > SPELL and history.agreement[0] > AGREEMENT)


@step
def learn(history: History, work: Work, label: int, share: float, long_term_choice: int) -> None:
    history.surprise[0] = history.surprise[0] * (label == history.last[0]) - quick_log(share)
    history.agreement[0] += f4(0.1) * (f4(long_term_choice == label) + f4(1e-12) - history.agreement[0])
    successors = history.successors[history.last[0]]
    for other in range(len(work.goal)):
        aim = work.goal[other] + f4(1e-12)
        successors[other] += f4(0.03) * (aim - successors[other])
        for pace in range(3):
            history.goals[other, pace] += f4(GOAL_RATES[pace]) * (aim - history.goals[other, pace])
    for place in range(len(history.inputs)):
        aim = work.dense[place] + f4(1e-12)
        for pace in range(3):
            history.inputs[place, pace] += f4(INPUT_RATES[pace]) * (aim - history.inputs[place, pace])
    history.last[0] = label
