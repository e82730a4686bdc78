"""A record as a short float32 vector, for the neighbours and the networks.

Numbers are centred on their median, so that sparse columns stay sparse, and their tails are
squashed. A category is two signed, hashed places. Counters, clocks and ids encode as nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from sideway.models.arrays import Array, Bytes, Floats, step
from sideway.models.forest.common import Size, clip, f4, quick_log, u8
from sideway.models.forest.memory import RINGED, Memory, pool_length, ring_length, ring_row
from sideway.models.hashing import scramble
from sideway.models.learner import CATEGORY, NUMBER, WORD

CATEGORY_INPUTS = 16
MOST_INPUTS = 2048  # a power of two; further columns share places
SAMPLE = 128
TARGET_LIMIT = 1e4
TARGET_WINDOW = 1024
# In spreads, and as a multiple of the farthest recent target.
NEVER_WILD, WILD_BEYOND = 32.0, 4.0
# A half-spread of zero marks a column that has been constant so far.
CENTRE, HALF_SPREAD, GAIN = range(3)


class Encoding(NamedTuple):
    kinds: Bytes
    scales: Floats  # [columns, 3]
    target: Floats  # the centre and half-spread of a regression's target
    sample: Floats


def blank(size: Size) -> Encoding:
    scales = np.zeros((size.columns, 3))
    return Encoding(np.zeros(size.columns, np.uint8), scales, np.zeros(2), np.zeros(SAMPLE))


def inputs_of(kinds: Bytes) -> np.ndarray:
    """How many places each column takes."""
    return np.where(kinds == CATEGORY, CATEGORY_INPUTS, 1)


@step
def standardise(value: float, centre: float, half_spread: float) -> float:
    half_gap = 0.5 * value - 0.5 * centre  # halves cannot overflow
    if half_spread > 0:
        return clip(half_gap / half_spread, TARGET_LIMIT)
    return 0.0 if half_gap == 0 else (1.0 if half_gap > 0 else -1.0)


@step
def tame(encoding: Encoding, memory: Memory, y: float) -> float:
    """Pull in a target far beyond all recent ones. One glitch does little, but two in a row are a jump."""
    centre, half_spread = encoding.target[CENTRE], encoding.target[HALF_SPREAD]
    distance, reach = standardise(y, centre, half_spread), NEVER_WILD
    if abs(distance) <= reach:
        return y
    for age in range(min(memory.counts[RINGED], len(memory.y) // 2, TARGET_WINDOW)):
        recent = standardise(memory.y[ring_row(memory, age)], centre, half_spread)
        if age == 0 and abs(recent) > NEVER_WILD / 2:
            return y
        reach = max(reach, WILD_BEYOND * abs(recent))
    return y if abs(distance) <= reach else 2 * (0.5 * centre + clip(distance, reach) * half_spread)


@step
def category_hash(column: int, code: float) -> int:
    return scramble(u8(np.int64(clip(code, 2.0**62))) + u8(column + 1) * u8(0x9E3779B97F4A7C15))


@step
def list_places(dense: Array, places: Array) -> None:
    count = 0
    for place in range(len(dense)):
        places[u8(count + 1)] = place
        count += dense[place] != 0
    places[0] = count


@step
def four_inputs(dense: Array, places: Array, at: int) -> Any:
    """Four of the listed places from `at` on, and their values; zero past the end of the list."""
    last = places[0]
    i, j = places[u8(at)], places[u8(min(at + 1, last))]
    k, m = places[u8(min(at + 2, last))], places[u8(min(at + 3, last))]
    a, b = dense[u8(i)], dense[u8(j)] if at + 1 <= last else f4(0)
    c, d = dense[u8(k)] if at + 2 <= last else f4(0), dense[u8(m)] if at + 3 <= last else f4(0)
    return (i, j, k, m), (a, b, c, d)


@step
def encode(encoding: Encoding, record: Floats, dense: Array, places: Array) -> None:
    kinds, scales = encoding.kinds, encoding.scales
    for place in range(len(dense)):
        dense[place] = 0
    start = 0
    for column in range(len(kinds)):
        value, gain = record[column], scales[column, GAIN]
        if kinds[column] == CATEGORY:
            if value == value:
                bits = np.int64(category_hash(column, value) >> u8(1))
                for shift in (0, 8):
                    own = (start + (bits >> shift) % CATEGORY_INPUTS) % MOST_INPUTS
                    dense[own] += gain * (0.7 if (bits >> shift) & 128 else -0.7)
            start += CATEGORY_INPUTS
            continue
        if value != scales[column, CENTRE] and value == value:
            z = standardise(value, scales[column, CENTRE], scales[column, HALF_SPREAD])
            if abs(z) > 2:
                z = (2 + quick_log(f4(abs(z) - 1))) * (1 if z > 0 else -1)
            dense[u8(start % MOST_INPUTS)] += gain * z
        start += 1
    list_places(dense, places)


@step
def _sort(sample: Floats, count: int) -> None:
    for end in range(1, count):
        value, at = sample[end], end
        while at > 0 and sample[u8(at - 1)] > value:
            sample[u8(at)] = sample[u8(at - 1)]
            at -= 1
        sample[u8(at)] = value


@step
def _gather(memory: Memory, column: int, sample: Floats) -> tuple[int, bool]:
    """Sort values from ring and pool (-1 is the target). Gives their count, and if they only rise."""
    ringed, pooled = min(memory.counts[RINGED], len(memory.y) // 2), pool_length(memory)
    if column < 0:  # the target's scale is that of the present, however far it has jumped
        ringed, pooled = min(ring_length(memory), TARGET_WINDOW), 0
    from_ring = min(ringed, SAMPLE * 3 // 4)
    from_pool = min(pooled, SAMPLE // 4) if memory.counts[RINGED] > ringed else 0
    count, rises, falls = 0, 0, 0
    for turn in range(from_ring + from_pool):
        if turn < from_ring:
            row = ring_row(memory, turn * ringed // from_ring)
        else:
            row = 2 * ((turn - from_ring) * pooled // from_pool) + 1
        value = memory.x[row, column] if column >= 0 else memory.y[row]
        if value == value:
            if count > 0 and turn < from_ring:
                rises += value < sample[count - 1]
                falls += value > sample[count - 1]
            sample[count] = value
            count += 1
    _sort(sample, count)
    return count, rises >= 12 and falls * 24 <= rises


@step
def _are_ids(sample: Floats, count: int) -> bool:
    """Whether sorted values are whole numbers of 64 bits that never repeat, and lie very far apart."""
    for turn in range(1, count):
        if not sample[turn - 1] < sample[turn] < 2.0**64 or sample[turn] != np.floor(sample[turn]):
            return False
    return bool(count >= 16 and sample[0] >= 0 and sample[count * 3 // 4] - sample[count // 4] > 1e8)


@step
def _follow(scale: Floats, sample: Floats, count: int, slack: float) -> bool:
    """Take the sample's median and spread, unless the present ones are within the slack."""
    centre, unequal = sample[count // 2], 0
    for turn in range(count):
        half_gap = abs(0.5 * sample[turn] - 0.5 * centre)
        sample[unequal] = half_gap
        unequal += half_gap > 0
    _sort(sample, unequal)
    old = scale[HALF_SPREAD]
    half_spread = sample[unequal * 2 // 3] if unequal else old
    moved = abs(0.5 * centre - 0.5 * scale[CENTRE]) > slack * half_spread
    if moved or half_spread > old * (1 + slack) or old > half_spread * (1 + slack):
        scale[CENTRE], scale[HALF_SPREAD] = centre, half_spread
        return True
    return False


@step
def rescale_columns(encoding: Encoding, memory: Memory) -> None:
    # Once settled, a scale moves only when it must: each move disturbs the networks.
    slack = min(memory.counts[RINGED] / 256, 1.0)
    sample = encoding.sample
    for column in range(len(encoding.kinds)):
        kind, scale = encoding.kinds[column], encoding.scales[column]
        if kind == WORD:
            scale[CENTRE], scale[HALF_SPREAD], scale[GAIN] = 0.0, 0.0, 1.0
            continue
        count, only_rises = _gather(memory, column, sample)
        if kind == NUMBER:
            scale[GAIN] = count > 0 and not only_rises and not _are_ids(sample, count)
            if count > 0:
                _follow(scale, sample, count, slack)
        else:
            repeats = 0
            for turn in range(1, count):
                repeats += sample[turn] == sample[turn - 1]
            scale[GAIN] = min(2 * repeats / (count + 1), 1.0)


@step
def rescale_target(encoding: Encoding, memory: Memory) -> bool:
    count, _ = _gather(memory, np.int64(-1), encoding.sample)
    slack = min(memory.counts[RINGED] / 64, 2.0)
    return count > 0 and _follow(encoding.target, encoding.sample, count, slack)
