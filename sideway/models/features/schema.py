"""The columns and classes that a model has met, and the numbers that its learner knows them by."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from sideway.models.arrays import Bytes, Floats, Ints
from sideway.models.features.labels import class_key
from sideway.models.features.rows import UNUSED, WORD_BUCKETS, Column, Columns, Rows, word_slot
from sideway.models.features.vocabulary import Vocabulary
from sideway.models.learner import WORD, Learner
from sideway.models.storage import Stored, require

FREE_COLUMNS, MAX_COLUMNS = 64, 2048
FREE_CLASSES, MAX_CLASSES = 64, 256
# Finding the stale columns of a full schema takes a pass over the batch; junk must not force many.
RECENCY_EVERY = 256


class Schema(Stored):
    """The buckets of the text fields come first in the matrix, then each column as it entered."""

    def __init__(self, text_fields: list[str]) -> None:
        self.text_fields = text_fields
        self.columns = Vocabulary(FREE_COLUMNS, MAX_COLUMNS)
        self.class_keys = Vocabulary(FREE_CLASSES, MAX_CLASSES)
        self.classes: list[Any] = []  # each as it was first sent
        self.clock = 0  # rows offered so far
        self.restore()

    def check(self) -> None:
        require([class_key(label) for label in self.classes] == self.class_keys.names, "classes disagree")

    def restore(self) -> None:
        self._mapped: tuple[Columns | None, Ints, bool] = (None, np.zeros(0, np.int64), True)
        self._identity: Columns | None = None

    @property
    def words(self) -> int:
        return WORD_BUCKETS * len(self.text_fields)

    @property
    def width(self) -> int:
        return self.words + len(self.columns)

    @property
    def kinds(self) -> Bytes:
        return np.array([WORD] * self.words + [kind for _, kind in self.columns.names], np.uint8)

    @property
    def column_names(self) -> list[str]:
        buckets = [f"{field}#{bucket}" for field in self.text_fields for bucket in range(WORD_BUCKETS)]
        return buckets + [name for name, _ in self.columns.names]

    def slots(self, columns: Columns) -> tuple[Ints, bool]:
        """Where each column goes, and whether all of them are known."""
        mapped = self._mapped
        if mapped[0] is not columns and mapped[0] != columns:
            slots = np.array([self._slot(column) for column in columns], np.int64)
            mapped = self._mapped = (columns, slots, UNUSED not in slots)
        return mapped[1], mapped[2]

    def _slot(self, column: Column) -> int:
        if column.kind != WORD:
            number = self.columns.number(column)
            return UNUSED if number < 0 else self.words + number
        for place, field in enumerate(self.text_fields):
            if column.name == field or column.name.startswith(field + "."):
                return word_slot(place * WORD_BUCKETS)
        return UNUSED

    def matrix(self, rows: Rows) -> Floats:
        return rows.matrix(self.slots(rows.columns)[0], self.width, self.words)

    def is_identity(self, columns: Columns) -> bool:
        """Whether a table with these columns already is the learner's matrix."""
        if self._identity is not columns:
            if not np.array_equal(self.slots(columns)[0], np.arange(self.width)):
                return False
            self._identity = columns
        return True

    def class_numbers(self, distinct: list[Any], places: Ints | None = None) -> Floats:
        """Of the distinct labels, or of those at `places`. NaN for none, or a class that has not entered."""
        if places is not None:
            if len(places) < len(distinct):
                return self.class_numbers([distinct[place] for place in places.tolist()])
            return self.class_numbers(distinct)[places]
        numbers = [-1 if label is None else self.class_keys.number(class_key(label)) for label in distinct]
        return np.array([np.nan if number < 0 else number for number in numbers], np.float64)

    def grow(self, learner: Learner, rows: Rows, distinct: list[Any], places: Ints) -> Iterator[int]:
        """Let new columns and classes enter, each at its own row, so that batches equal single rows.

        Yields a row just before anything enters there, and lastly the number of rows.
        """
        known, now, stamped = self.class_numbers(distinct), self.clock, -RECENCY_EVERY
        paused = -1
        for row, name, label in self._unknown(rows, distinct, places, known):
            vocabulary = self.columns if label is None else self.class_keys
            if vocabulary.number(name) >= 0 or not (vocabulary.sight(name) or now + row == 0):
                continue
            if len(vocabulary) >= vocabulary.cap and row - stamped >= RECENCY_EVERY:
                self._stamp(rows, self.class_numbers(distinct), places, max(stamped, 0), row + 1, now)
                stamped = row
            if row != paused:
                self._resize(learner)
                yield row
                paused = row
            self._enter(learner, name, label, now + row)
        self._resize(learner)
        if len(self.columns) > FREE_COLUMNS or len(self.class_keys) > FREE_CLASSES:
            self._stamp(rows, self.class_numbers(distinct), places, max(stamped, 0), len(rows), now)
        self.clock += len(rows)
        yield len(rows)

    def _unknown(self, rows: Rows, distinct: list[Any], places: Ints, known: Floats) -> list[Any]:
        """(row, name, label or None) for sightings of what has not entered, in row order."""
        found: list[Any] = []
        slots, complete = self.slots(rows.columns)
        if not complete:
            wanted = (slots == UNUSED) & np.array([kind != WORD for _, kind in rows.columns])
            at, numbers = _thin(*rows.sightings(wanted))
            found += [
                (row, tuple(rows.columns[number]), None) for row, number in zip(at, numbers, strict=True)
            ]
        new = [label is not None and number != number for label, number in zip(distinct, known, strict=True)]
        if any(new):
            newcomers = np.flatnonzero(np.array(new)[places])
            for row, place in zip(*_thin(newcomers, places[newcomers]), strict=True):
                found.append((row, class_key(distinct[place]), distinct[place]))
        # By name within a row, so that the order of a batch's columns does not matter.
        return sorted(found, key=lambda item: (item[0], item[2] is not None, _natural(item[1])))

    def _enter(self, learner: Learner, name: Any, label: Any, now: int) -> None:
        if label is None:
            number = self.columns.enter(name, now, lambda stale: stale[1] == name[1])
            if 0 <= number < len(learner.kinds) - self.words:
                learner.forget_column(self.words + number)
            self.restore()
        elif (number := self.class_keys.enter(name, now)) == len(self.classes):
            self.classes = [*self.classes, label]
        elif number >= 0:
            self.classes = [*self.classes[:number], label, *self.classes[number + 1 :]]
            learner.forget_class(number)

    def _stamp(self, rows: Rows, known: Floats, places: Ints, first: int, last: int, now: int) -> None:
        numbers = known[places[first:last]] if len(known) else known
        entered = numbers[~np.isnan(numbers)].astype(np.int64)
        self.class_keys.stamp(*np.unique(entered, return_counts=True), now + last)
        slots = self.slots(rows.columns)[0]
        if len(self.columns) < self.columns.cap // 2:  # with room to spare, no need to look at each cell
            self.columns.stamp(slots[slots >= 0] - self.words, last - first, now + last)
        else:
            seen = slots[rows.take(slice(first, last)).sightings(slots >= 0)[1]]
            self.columns.stamp(*np.unique(seen - self.words, return_counts=True), now + last)

    def _resize(self, learner: Learner) -> None:
        if len(learner.kinds) != self.width or learner.classes != len(self.classes):
            if hasattr(learner, "column_names"):
                learner.column_names = self.column_names
            if hasattr(learner, "class_names"):
                learner.class_names = list(self.class_keys.names)
            learner.resize(self.kinds, len(self.classes))

    def declare(self, learner: Learner, columns: list[Column], classes: list[Any]) -> None:
        """Let these enter in this order, whatever their number."""
        self.columns.cap = max(self.columns.cap, len(self.columns) + len(columns))
        self.class_keys.cap = max(self.class_keys.cap, len(self.classes) + len(classes))
        for column in columns:
            self.columns.enter(tuple(column), self.clock)
        for label in classes:
            self._enter(learner, class_key(label), label, self.clock)
        self.restore()
        self._resize(learner)

    def for_serving(self) -> "Schema":
        served = copy.copy(self)
        served.columns = self.columns.without_candidates()
        served.class_keys = self.class_keys.without_candidates()
        return served


def _thin(rows: Ints, names: Ints) -> tuple[list[int], list[int]]:
    """Each name's first few sightings, then a few in every stretch: the rest cannot change who enters."""
    order = np.argsort(names, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(names[order], names[order])
    kept = np.sort(order[rank % RECENCY_EVERY < 4])
    return rows[kept].tolist(), names[kept].tolist()


def _natural(name: Any) -> Any:
    """Sorts "2" before "10", so that an array's columns keep their order."""
    return (len(name[0]), *name) if isinstance(name, tuple) else (0, name, 0)
