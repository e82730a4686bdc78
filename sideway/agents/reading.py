"""Users' messages as checked records: each becomes a row, or a reject that names its cause."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
from confluent_kafka import Message

from sideway.agents.deployment import Deployment
from sideway.errors import SidewayError
from sideway.models.arrays import Floats, Ints
from sideway.models.features import scanner
from sideway.models.features.labels import class_key, target_value
from sideway.models.features.records import FieldRules, explain_fault
from sideway.models.features.rows import Cells
from sideway.topics.formats import decoder_for
from sideway.topics.outbox import Outbox

MAX_MESSAGE_BYTES = 8 << 20
MAX_KEY_BYTES = 4096
MAX_TARGET = 1e290  # so that sums of errors stay finite
# Columns that a group may name beyond those of its widest row: a flood of one-off names is cut up.
SPARE_COLUMNS, FLOOD_ROWS = 1024, 256


@lru_cache(maxsize=4096)
def label_of(raw: bytes) -> Any:
    return orjson.loads(raw)


@dataclass
class Parsed:
    """Parallel lists, with an entry for each usable message."""

    cells: Cells
    fingerprints: Ints
    ids: list[bytes]  # as JSON; empty where there is none
    join_keys: list[bytes]
    labels: list[bytes]  # as JSON; empty where there is none
    models: list[bytes] | None
    values: list[bytes]
    messages: list[Any]
    keys: list[Any]

    def take(self, rows: Ints) -> "Parsed":
        places = rows.tolist()

        def pick(items: Any) -> Any:
            return None if items is None else [items[place] for place in places]

        lists = self.ids, self.join_keys, self.labels, self.models, self.values, self.messages, self.keys
        return Parsed(self.cells.take(rows), self.fingerprints[rows], *map(pick, lists))

    def record(self, row: int) -> Any:
        return json.loads(
            self.values[row], parse_int=str
        )  # unlike orjson, it takes a huge number in an ignored field

    def times(self) -> Floats:
        """Seconds; the order of arrival breaks ties within a millisecond."""
        count = len(self.messages)
        stamps = np.fromiter([stamp for _, stamp in map(Message.timestamp, self.messages)], np.float64, count)
        return (stamps + np.arange(count) / count) / 1000

    def groups(self) -> Iterator[tuple[str, "Parsed"]]:
        """By model, in runs whose columns are worth naming together."""
        if self.models is None:
            yield from (("", run) for run in self._runs())
            return
        rows_of: dict[str, list[int]] = {}
        for row, raw in enumerate(self.models):
            rows_of.setdefault(class_key(label_of(raw)) if raw else "", []).append(row)
        for model, rows in rows_of.items():
            yield from ((model, run) for run in self.take(np.array(rows))._compacted()._runs())

    def _runs(self) -> Iterator["Parsed"]:
        count, columns = len(self.messages), len(self.cells.columns)
        if columns <= SPARE_COLUMNS or columns <= SPARE_COLUMNS + np.diff(self.cells.starts).max(initial=0):
            yield from [self] if count else []
            return
        for first in range(0, count, FLOOD_ROWS):
            yield self.take(np.arange(first, min(count, first + FLOOD_ROWS)))._compacted()

    def _compacted(self) -> "Parsed":
        used, numbers = np.unique(self.cells.numbers, return_inverse=True)
        columns = tuple(self.cells.columns[number] for number in used.tolist())
        self.cells = Cells(columns, self.cells.starts, numbers.astype(np.int32), self.cells.values)
        return self


class MessageReader:
    def __init__(self, deployment: Deployment, rules: FieldRules | None = None) -> None:
        self.deployment = deployment
        self.reader = deployment.record_reader(rules)
        self.decode = decoder_for(deployment.settings.format, deployment.settings.registry_setting)

    def values(self, messages: list[Any], outbox: Outbox) -> tuple[list[Any], list[bytes]]:
        """The messages that can be read as JSON text, and that text."""
        values: list[Any] = list(map(Message.value, messages))
        if self.decode is None and all(values) and max(map(len, values), default=0) <= MAX_MESSAGE_BYTES:
            return messages, values
        usable = []
        for message, value in zip(messages, values, strict=True):
            try:
                if not value:
                    raise SidewayError(explain_fault(0, b""))
                if len(value) > MAX_MESSAGE_BYTES:
                    raise SidewayError(f"the message is larger than {MAX_MESSAGE_BYTES >> 20} MiB")
                usable.append((message, self.decode(message.topic(), value) if self.decode else value))
            except SidewayError as error:
                outbox.reject_message(str(error), message)
        return [message for message, _ in usable], [value for _, value in usable]

    def parse(
        self, messages: list[Any], values: list[bytes], reject: Callable[[str, int], None],
        needs_label: bool = False, needs_id: bool = False,
    ) -> Parsed:  # fmt: skip
        """Calls `reject` with the reason and the row of each that cannot be used."""
        read = self.reader.read(values)
        faults = {
            row: explain_fault(read.faults[row], values[row]) for row in np.flatnonzero(read.faults).tolist()
        }
        parsed = Parsed(
            read.cells,
            read.fingerprints,
            read.mark(scanner.ID),
            read.mark(scanner.JOIN_KEY),
            read.mark(scanner.LABEL) if read.has(scanner.LABEL) else [b""] * len(values),
            read.mark(scanner.MODEL) if self.deployment.settings.model_by else None,
            values,
            messages,
            list(map(Message.key, messages)),
        )
        faults = self._check_ids(parsed, needs_id) | self._check_labels(parsed, needs_label) | faults
        if not faults:
            return parsed
        for row in sorted(faults):
            reject(faults[row], row)
        return parsed.take(np.setdiff1d(np.arange(len(values)), list(faults)))

    def _check_ids(self, parsed: Parsed, needs_id: bool) -> dict[int, str]:
        """Also fills in the ids that come from a key or an offset."""
        settings, faults = self.deployment.settings, {}
        if max(map(len, filter(None, parsed.keys)), default=0) > MAX_KEY_BYTES:
            reason = f"the key is longer than {MAX_KEY_BYTES} bytes"
            faults = {row: reason for row, key in enumerate(parsed.keys) if len(key or b"") > MAX_KEY_BYTES}
        for row in [] if all(parsed.ids) else [row for row, raw in enumerate(parsed.ids) if not raw]:
            key, message = parsed.keys[row], parsed.messages[row]
            if settings.id_from_key and key:
                name = key.decode(errors="backslashreplace")
            elif needs_id:
                faults[row] = f"it has no {settings.id_field!r} field to say which record it labels"
                continue
            else:
                name = f"{message.partition()}-{message.offset()}"
            parsed.ids[row], parsed.join_keys[row] = orjson.dumps(name), name.encode()
        return faults

    def _check_labels(self, parsed: Parsed, needs_label: bool) -> dict[int, str]:
        reasons = {}
        for raw in set(parsed.labels) if needs_label or self.deployment.regression else ():
            try:
                if not raw and needs_label:
                    raise SidewayError(
                        f"it has no {self.deployment.settings.label_field!r} field, or an empty one"
                    )
                if raw and self.deployment.regression and abs(target_value(label_of(raw))) > MAX_TARGET:
                    raise SidewayError(f"a regression's label must be within ±{MAX_TARGET:.0e}")
            except SidewayError as error:
                reasons[raw] = str(error)
        return (
            {row: reasons[raw] for row, raw in enumerate(parsed.labels) if raw in reasons} if reasons else {}
        )

    def read(self, messages: list[Any], outbox: Outbox, **needs: bool) -> Parsed:
        messages, values = self.values(messages, outbox)
        return self.parse(
            messages, values, lambda why, row: outbox.reject_message(why, messages[row]), **needs
        )
