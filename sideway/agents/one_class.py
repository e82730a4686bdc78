"""Tells a feed that reports one class only, as chargebacks do, from a stream that really is one class."""

import math
from collections import Counter

import numpy as np

from sideway.models.arrays import Array, Floats
from sideway.models.storage import Stored

SHORTEST_RUN = 5
BY_CHANCE = 1e-5
IN_TRANSIT = 20  # labels that another partition may be about to bring
MAX_SPANS = 128
SHARES_OVER = 20_000


class Timeline(Stored):
    """How many records there were when, coarser as they age."""

    def __init__(self) -> None:
        self.spans = np.zeros((0, 3))  # first time, last time, count

    def add(self, times: Floats, count: float) -> None:
        spans = np.vstack([self.spans, [times.min(), times.max() + 1e-3, count]])
        if len(spans) > MAX_SPANS:
            older, newer = spans[: MAX_SPANS // 2].reshape(-1, 2, 3), spans[MAX_SPANS // 2 :]
            merged = older[:, :, 0].min(axis=1), older[:, :, 1].max(axis=1), older[:, :, 2].sum(axis=1)
            spans = np.vstack([np.column_stack(merged), newer])
        self.spans = spans

    def around(self, start: float, end: float) -> tuple[float, float]:
        """Widened to whole spans."""
        first, last, _ = self.spans.T
        touched = (first <= end) & (last >= start)
        return first[touched].min(initial=start), last[touched].max(initial=end)

    def count(self, start: float, end: float) -> float:
        first, last, counts = self.spans.T
        overlap = np.minimum(last, end) - np.maximum(first, start)
        return float((counts * np.clip(overlap / (last - first), 0, 1)).sum())


class OneClassGuard(Stored):
    """A run of one class is suspect if it is too long for chance, and many records around it lack labels."""

    def __init__(self) -> None:
        self.served_when, self.labelled_when = Timeline(), Timeline()
        # Fading counts by class: of the answers served, and of the labels before the run.
        self.answers: dict[str, float] = {}
        self.labels: dict[str, float] = {}
        self.runs: dict[str, float] = {}  # into which those labels fell
        self.run_class = ""
        self.run = 0
        self.run_times = (0.0, 0.0)
        self.run_by_chance = math.inf

    def served(self, times: Floats, predicted: Array, count: float) -> None:
        self.served_when.add(times, count)
        self.answers = _faded(self.answers, Counter(predicted.tolist()), len(predicted))

    def labelled(self, keys: Array, times: Floats) -> None:
        self.labelled_when.add(times, len(times))
        others = np.flatnonzero(keys != keys[-1:])  # NumPy would strip a lone text's trailing NULs
        start = others[-1] + 1 if len(others) else 0
        times = times[start:]
        if start or keys[-1] != self.run_class:
            ended = np.append(np.array([self.run_class], object), keys[:start])
            labels = Counter(ended[1:].tolist()) + Counter({self.run_class: self.run})
            runs = Counter(ended[np.append(True, ended[1:] != ended[:-1])].tolist())
            self.labels = _faded(self.labels, labels, labels.total())
            self.runs = _faded(self.runs, runs, labels.total())
            self.run_class, self.run, self.run_times = keys[-1], 0, (float(times[0]), float(times[0]))
            share = max(_share(self.answers, keys[-1]), _share(self.labels, keys[-1]), 0.01)
            # Many streams run in spells, which chance alone would not give.
            stays = 1 - (self.runs.get(keys[-1], 0.0) + 1) / (self.labels.get(keys[-1], 0.0) + 1)
            goes_on = max(share, min(stays, 0.98))
            self.run_by_chance = math.inf if share > 0.9 else math.log(BY_CHANCE) / math.log(goes_on)
        self.run += len(times)
        self.run_times = (
            min(self.run_times[0], float(times.min())),
            max(self.run_times[1], float(times.max())),
        )

    @property
    def suspect(self) -> bool:
        if self.run < max(SHORTEST_RUN, self.run_by_chance):
            return False
        window = self.served_when.around(*self.run_times)
        return self.served_when.count(*window) > 1.5 * self.labelled_when.count(*window) + IN_TRANSIT


def _faded(counts: dict[str, float], fresh: Counter[str], passed: int) -> dict[str, float]:
    fade = (1 - 1 / SHARES_OVER) ** passed
    merged = {key: counts.get(key, 0.0) * fade + fresh[key] for key in [*counts, *fresh] if key}
    return dict(sorted(merged.items(), key=lambda item: -item[1])[:64])


def _share(counts: dict[str, float], key: str) -> float:
    return counts.get(key, 0.0) / max(sum(counts.values()), 1.0)
