"""What follows from a batch's answers: predictions for users, and served rows for the join."""

import time
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import orjson
from confluent_kafka import Message

from sideway.agents.deployment import Deployment
from sideway.agents.feed import Version
from sideway.agents.measures import Measures
from sideway.agents.reading import Parsed
from sideway.models.arrays import Bytes, Floats, Ints
from sideway.models.decisions import Decision, LabelRequests, doubts_of
from sideway.models.features.rows import Cells
from sideway.topics import packing, predictions
from sideway.topics.internal import Context, ServedBlock, context_id, join_texts, route_all
from sideway.topics.outbox import Outbox

TRACE_HEADERS = ("traceparent", "tracestate", "b3", "x-b3-", "uber-trace-id", "x-datadog-")
MAX_TRACE_BYTES = 8192


@dataclass
class Questions:
    """One model's records."""

    model: str
    cells: Cells
    fingerprints: Ints
    times: Floats
    ids: list[bytes]
    join_keys: list[bytes]
    labels: list[bytes]
    keys: list[bytes]
    traces: dict[int, list[tuple[str, bytes]]]  # by row, for those that have trace headers

    @staticmethod
    def of(model: str, parsed: Parsed) -> "Questions":
        keys = parsed.keys
        if None in keys:
            pairs = zip(keys, parsed.join_keys, strict=True)
            keys = [own if key is None else key for key, own in pairs] if any(keys) else parsed.join_keys
        headers = _readable_headers(parsed.messages)
        traces = {row: _trace(found) for row, found in enumerate(headers) if found} if any(headers) else {}
        lists = parsed.ids, parsed.join_keys, parsed.labels, keys
        return Questions(model, parsed.cells, parsed.fingerprints, parsed.times(), *lists, traces)


def _readable_headers(messages: list[Any]) -> list[Any]:
    """None where a header's name is not UTF-8.

    The client raises then. Asked again, it returns a broken list whose use ends the process.
    """
    found: list[Any] = []
    reading = map(Message.headers, messages)
    while len(found) < len(messages):
        try:
            found.extend(reading)
        except (ValueError, SystemError):
            found.append(None)
    return found


def _trace(headers: list[tuple[Any, bytes | None]]) -> list[tuple[str, bytes]]:
    kept = [(name, value or b"") for name, value in headers if str(name).lower().startswith(TRACE_HEADERS)]
    return kept if sum(len(name) + len(value) for name, value in kept) <= MAX_TRACE_BYTES else []


class Responder:
    def __init__(self, deployment: Deployment, measures: Measures) -> None:
        self.deployment = deployment
        self.measures = measures
        settings = deployment.settings
        self.decision = Decision(settings.threshold, settings.cost)
        self.requests = LabelRequests(settings.label_budget, settings.seed) if settings.label_budget else None
        self.served: list[list[tuple[bytes, Ints, Ints, bytes, bytes]]] = []
        self.times: list[Floats] = []

    def begin(self) -> None:
        self.served, self.times = [[] for _ in range(self.deployment.settings.partitions)], []

    def respond(
        self, asked: Questions, version: Version, answers: Floats, notes: Bytes, outbox: Outbox,
        explanations: list[dict[str, Any]] | None = None,
    ) -> None:  # fmt: skip
        schema, topics = version.model.schema, self.deployment.topics
        tail: dict[str, Any] = {"version": version.number}
        if self.deployment.settings.model_by:
            tail["model"] = asked.model
        if self.deployment.regression:
            values, said = predictions.value_predictions(asked.ids, answers, tail), answers[:, 0].copy()
        else:
            chosen = self.decision.choose(answers, schema.class_keys.names)
            values = predictions.class_predictions(asked.ids, schema.classes, chosen, answers, tail)
            said = chosen.astype(np.float64)
        if explanations is not None:
            pairs = zip(values, explanations, strict=True)
            values = [b'%s,"explanation":%s}' % (value[:-1], orjson.dumps(why)) for value, why in pairs]
        if asked.traces:
            for row, value in enumerate(values):
                outbox.send(topics.predictions, value, asked.keys[row], headers=asked.traces.get(row, []))
        else:
            outbox.send_many(topics.predictions, values, asked.keys)
        if self.requests is not None:
            doubts = doubts_of(answers, self.deployment.regression)
            rows = [row for row in self.requests.choose(doubts).tolist() if not asked.labels[row]]
            outbox.send_many(
                topics.label_requests, [values[row] for row in rows], [asked.keys[row] for row in rows]
            )
            outbox.counts["requested"] += len(rows)
        outbox.counts["predicted"] += len(values)
        self.times.append(asked.times)
        self._keep_for_join(
            asked, Context(asked.model, tuple(schema.class_keys.names), asked.cells.columns), said, notes
        )

    def _keep_for_join(self, asked: Questions, context: Context, said: Floats, notes: Bytes) -> None:
        encoded = context.encode()
        order, bounds = route_all(asked.join_keys, len(self.served))
        head = packing.heads(context_id(encoded), asked.fingerprints, asked.times, said)
        packed = packing.pack(asked.cells, order, head, notes)
        pick = itemgetter(*order.tolist(), 0)  # the extra place makes it give a tuple even for one row
        ids, labels = pick(asked.join_keys), pick(asked.labels) if any(asked.labels) else asked.labels
        for parts, (first, last) in zip(self.served, pairwise(bounds), strict=True):
            if first < last:
                words = packed.words[packed.starts[first] : packed.starts[last]]
                sizes = np.diff(packed.starts[first : last + 1])
                parts.append(
                    (encoded, words, sizes, join_texts(ids[first:last]), join_texts(labels[first:last]))
                )

    def finish(self, outbox: Outbox) -> None:
        """One block for each partition of the join, whatever the number of models."""
        for partition, parts in enumerate(self.served):
            if parts:
                contexts, words, sizes, ids, labels = zip(*parts, strict=True)
                block = ServedBlock(
                    list(dict.fromkeys(contexts)),
                    words[0] if len(parts) == 1 else np.concatenate(words),
                    np.concatenate([[0], *sizes]).cumsum(),
                    join_texts(ids),
                    join_texts(labels),
                )
                outbox.send_stored(self.deployment.topics.served, partition, block)
        if self.times:
            times = np.concatenate(self.times)
            outbox.note(None, latency=self.measures.latency_summary())
            outbox.after_commit.append(lambda: self.measures.add_latencies(time.time() - times))
