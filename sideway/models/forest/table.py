"""An additive model with a weight for each category, and for each band of each number.

It knows thousands of categories, which trees of 64 leaves cannot. A cell belongs to one value
at a time and is given up only after as many misses as it had hits, so unique ids add nothing.
"""

from typing import NamedTuple

import numpy as np

from sideway.models.arrays import Array, Bytes, Floats, step
from sideway.models.forest.common import TABLE, Size, Work, clip, f4, to_errors, u8
from sideway.models.forest.encoding import CATEGORY_INPUTS, MOST_INPUTS, category_hash
from sideway.models.learner import CATEGORY, NUMBER

BANDS, BANDED_COLUMNS = 16, 128
NUMBER_CELLS, CATEGORY_CELLS = BANDS * BANDED_COLUMNS, 8192
RATE, FADING = 0.1, 0.998
OWNER, HITS = range(2)


class Table(NamedTuple):
    weights: Array  # [cells, width]; cell 0 is the bias
    energy: Array  # [cells]: squared gradients
    claims: Array  # [category cells, 2]


def blank(size: Size) -> Table:
    cells = (
        NUMBER_CELLS + CATEGORY_CELLS if size.has_categories else BANDS * min(size.columns, BANDED_COLUMNS)
    )
    return Table(
        weights=np.zeros((1 + cells, size.width), np.float32),
        energy=np.zeros(1 + cells, np.float32),
        claims=np.zeros((CATEGORY_CELLS * size.has_categories, 2), np.int16),
    )


@step
def say(table: Table, kinds: Bytes, record: Floats, work: Work, claim: bool) -> None:
    """Leaves the record's cells in `work.cells`. With `claim`, its categories contend for theirs."""
    cells, count, start = work.cells, 1, 0
    for column in range(len(kinds)):
        value = record[column]
        if kinds[column] == CATEGORY:
            start += CATEGORY_INPUTS
            bits = category_hash(column, value)
            cell, owner = np.int64(bits % u8(CATEGORY_CELLS)), np.int16(bits >> u8(49))
            if claim:
                _contend(table, cell, owner)
            if table.claims[cell, OWNER] == owner:
                cells[count] = 1 + NUMBER_CELLS + cell
                count += 1
            continue
        if kinds[column] == NUMBER and column < BANDED_COLUMNS:
            z = work.dense[start % MOST_INPUTS]
            band = 1 + int(7.5 + clip(10 * z / (1.5 + abs(z)), 7.4)) if value == value else 0
            if z != 0 or band == 0:
                cells[count] = 1 + BANDS * column + band
                count += 1
        start += 1
    cells[0] = count
    for label in range(len(work.said)):
        score = table.weights[0, label]
        for cell in cells[1:count]:
            score += table.weights[u8(cell), label]
        work.said[label, TABLE] = score


@step
def shrink(table: Table, ratio: float) -> None:
    """Scale a regression's answers, and let the steps be long again."""
    for cell in range(len(table.weights)):
        table.weights[cell, 0] *= ratio
        table.energy[cell] = 0


@step
def _contend(table: Table, cell: int, owner: int) -> None:
    claim = table.claims[cell]
    if claim[OWNER] == owner:
        claim[HITS] = min(claim[HITS] + 4, 64)
    elif claim[HITS] > 0:
        claim[HITS] -= 1
    else:
        claim[OWNER], claim[HITS], table.energy[1 + NUMBER_CELLS + cell] = owner, 1, 0
        for label in range(table.weights.shape[1]):
            table.weights[1 + NUMBER_CELLS + cell, label] = 0


@step
def learn(table: Table, work: Work, regression: bool) -> None:
    """One step towards the goal, from the cells and scores that `say` has just left."""
    errors, squared = work.scores, f4(0)
    for label in range(len(errors)):
        errors[label] = work.said[label, TABLE]
    to_errors(errors, work.goal, regression)
    for error in errors:
        squared += error * error
    for turn in range(work.cells[0]):
        cell = u8(work.cells[turn] if turn else 0)
        table.energy[cell] = table.energy[cell] * f4(FADING) + squared
        pace = f4(RATE) / np.sqrt(table.energy[cell] + f4(0.5))
        for label in range(len(errors)):
            table.weights[cell, label] += pace * errors[label]
