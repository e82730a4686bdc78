"""Numbers for names, under a cap, such that a flood of junk cannot lock out the real ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sideway.models.arrays import Ints
from sideway.models.storage import Stored, require, require_array

SIGHTINGS_TO_ENTER = 3
MAX_CANDIDATES = 20_000
# A full vocabulary gives away a number only after this many labels without its name.
STALE_AFTER = 1_000
# Each sighting puts that off further, so that a common name outlasts a flood.
GRACE_PER_SIGHTING, MOST_GRACE = 16, 20_000


class Vocabulary(Stored):
    """The first `free` names enter at once; later ones on their third sighting."""

    def __init__(self, free: int, cap: int) -> None:
        self.free = free
        self.cap = cap
        self.names: list[Any] = []
        self.last_seen = np.zeros(0, np.int64)  # plus the name's grace
        self.candidates: dict[Any, int] = {}
        self.restore()

    def check(self) -> None:
        require(len(set(self.names)) == len(self.names), "a name appears twice")
        require_array(self.last_seen, np.int64, (len(self.names),), "a vocabulary")

    def restore(self) -> None:
        self._numbers = {name: number for number, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def number(self, name: Any) -> int:
        """-1 for a name that has not entered."""
        return self._numbers.get(name, -1)

    def sight(self, name: Any) -> bool:
        """Count a sighting of an unknown name, and say whether it should enter now."""
        if len(self.names) < self.free:
            return True
        count = self.candidates[name] = self.candidates.pop(name, 0) + 1
        if len(self.candidates) > MAX_CANDIDATES:
            self.candidates = dict(list(self.candidates.items())[MAX_CANDIDATES // 2 :])
        return count >= SIGHTINGS_TO_ENTER

    def stamp(self, numbers: Ints, sightings: Ints | int, now: int) -> None:
        if len(self.names) > self.free:
            earned = np.maximum(self.last_seen[numbers], now) + GRACE_PER_SIGHTING * sightings
            self.last_seen[numbers] = np.minimum(earned, now + MOST_GRACE)

    def enter(self, name: Any, now: int, may_replace: Callable[[Any], bool] = lambda name: True) -> int:
        """The name's number: a new one, that of the stalest name, or -1 while all are in use."""
        self.candidates.pop(name, None)
        if len(self.names) < self.cap:
            number = len(self.names)
            self.names.append(name)
            self.last_seen = np.append(self.last_seen, now)
            if number == self.free:  # so few were not followed, for speed: count them as seen in every row
                self.stamp(np.arange(number), np.maximum(now - self.last_seen[:number], 0), now)
        else:
            stale = np.flatnonzero(self.last_seen <= now - STALE_AFTER)
            by_age = stale[np.argsort(self.last_seen[stale], kind="stable")].tolist()
            number = next((number for number in by_age if may_replace(self.names[number])), -1)
            if number < 0:
                return -1
            del self._numbers[self.names[number]]
            self.names[number], self.last_seen[number] = name, now
        self._numbers[name] = number
        return number

    def without_candidates(self) -> "Vocabulary":
        copy = Vocabulary(self.free, self.cap)
        copy.names, copy.last_seen, copy._numbers = self.names, self.last_seen, self._numbers
        return copy
