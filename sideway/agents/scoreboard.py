"""How the served predictions fared, beside the baselines: for status and the dashboard."""

from collections import Counter, deque
from typing import Any

import numpy as np

from sideway.agents.outcomes import Outcomes
from sideway.models.arrays import Array, Floats
from sideway.models.features.labels import target_values
from sideway.models.storage import Stored

POINTS, POINT_SECONDS, POINT_LABELS = 90, 2.0, 50
RECENT_LABELS = 2_000
MAX_CLASSES = 512


class Scoreboard(Stored):
    """Each score is a mean loss: the error rate, or the absolute error of a regression.

    The baselines answer as soon as the previous label is in, so label delay flatters them.
    """

    def __init__(self) -> None:
        self.points: deque[dict[str, float]] = deque(maxlen=POINTS)
        self.recent: dict[str, list[float]] = {}  # a fading sum of losses, and of labels
        self.previous: Any = None
        self.frequency: dict[str, float] = {}
        self.mean, self.seen = 0.0, 0  # of the joined labels whose records had an answer

    def add(self, outcomes: Outcomes, regression: bool, now: float) -> None:
        answered = ~np.isnan(outcomes.errors)
        errors = outcomes.errors[answered]
        if not len(errors):
            return
        self.seen += len(errors)
        if regression:
            losses = self._regression(target_values(outcomes.labels)[answered])
        else:
            losses = self._classification(outcomes.keys[answered])
        losses |= {"served": errors, "delay": np.maximum(now - outcomes.rows.times[answered], 0.0)}
        last = self.points[-1] if self.points else None
        if last is None or (now - last["since"] >= POINT_SECONDS and last["labels"] >= POINT_LABELS):
            self.points.append(last := {"since": now, "labels": 0})
        last["time"] = now  # so that a dip is never drawn before the drift that caused it
        last["labels"] += len(errors)
        for name, values in losses.items():
            last[name] = last.get(name, 0.0) + float(values.sum())
            self.add_recent(name, values)

    def add_recent(self, name: str, losses: Floats) -> None:
        weights = (1 - 1 / RECENT_LABELS) ** np.arange(len(losses), -1, -1)
        total, count = self.recent.get(name, [0.0, 0.0])
        self.recent[name] = [
            float(total * weights[0] + (losses * weights[1:]).sum()),
            float(count * weights[0] + weights[1:].sum()),
        ]

    def _classification(self, keys: Array) -> dict[str, Array]:
        majority = max(self.frequency, key=self.frequency.__getitem__, default=keys[0])
        no_change = keys != np.array([self.previous, *keys[:-1]], object)
        self.previous = keys[-1]
        self.frequency = dict((Counter(self.frequency) + Counter(keys.tolist())).most_common(MAX_CLASSES))
        return {"no_change": no_change, "majority": keys != np.array([majority], object)}

    def _regression(self, values: Floats) -> dict[str, Array]:
        no_change, from_mean = (
            np.abs(np.diff(values, prepend=self.previous or 0.0)),
            np.abs(values - self.mean),
        )
        self.previous = float(values[-1])
        self.mean += float((values - self.mean).sum()) / self.seen
        return {"no_change": no_change, "majority": from_mean}

    def summary(self, regression: bool) -> dict[str, Any]:
        """As accuracies, or as absolute errors in a regression; `delay` is in seconds."""

        def shown(name: str, loss: float) -> float:
            return float(f"{loss if regression or name == 'delay' else 1 - loss:.4g}")

        scores = {name: shown(name, total / count) for name, (total, count) in self.recent.items() if count}
        history = [
            {name: value if name in ("since", "time", "labels") else shown(name, value / point["labels"])
             for name, value in point.items()}
            for point in self.points
        ]  # fmt: skip
        return {"scores": scores, "history": history}
