"""A source's labels as the numbers that they are scored by."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from sideway.errors import SidewayError
from sideway.models.arrays import Floats, Ints
from sideway.models.features.labels import class_key, plain_label, target_values
from sideway.models.features.schema import MAX_CLASSES

FEWEST_VALUES = 20


def is_numeric(values: pa.Array) -> bool:
    return bool(pa.types.is_integer(values.type) or pa.types.is_floating(values.type))


def looks_continuous(labels: pa.Array) -> bool:
    if not is_numeric(labels):
        return False
    distinct = labels.drop_null().unique().to_numpy()
    fractions = bool((distinct % 1).any())
    many = len(distinct) > FEWEST_VALUES and (fractions or 2 * len(distinct) > len(labels))
    return many or len(distinct) > MAX_CLASSES


def look_alikes(classes: list[str]) -> list[list[str]]:
    """Groups that may be one class typed in several ways. They are not merged: "a" and "A" can differ."""
    groups = defaultdict(list)
    for name in classes:
        groups[unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".")].append(name)
    return [group for group in groups.values() if len(group) > 1]


class Targets:
    def __init__(self, column: str, regression: bool) -> None:
        self.column = column
        self.regression = regression
        self.names: list[str] = []
        self._numbers: dict[str, int] = {}

    def encode(self, labels: pa.Array) -> Floats:
        """Each label's value, or its class's number; NaN where there is none."""
        if self.regression:
            if is_numeric(labels):
                return np.asarray(labels, np.float64)
            try:
                return target_values(labels)
            except SidewayError as error:
                raise SidewayError(
                    f"the target {self.column!r}: {error}; choose another with --target"
                ) from None
        coded = labels.dictionary_encode(null_encoding="encode")
        distinct = [plain_label(label) for label in coded.dictionary.to_pylist()]
        numbers = np.array([np.nan if label is None else self._number(label) for label in distinct], float)
        if len(self.names) > MAX_CLASSES:
            raise self.too_many(is_numeric(labels))
        return numbers[coded.indices.to_numpy()]

    def too_many(self, numeric: bool) -> SidewayError:
        advice = "predict it with --task regression, or choose" if numeric else "choose"
        return SidewayError(
            f"the target {self.column!r} has too many values for classes; {advice} another with --target"
        )

    def numbers(self, classes: Iterable[Any]) -> Ints:
        return np.array([self._number(label) for label in classes], np.int64)

    def _number(self, label: Any) -> int:
        key = class_key(label)
        if key not in self._numbers:
            self._numbers[key] = len(self.names)
            self.names.append(key)
        return self._numbers[key]
