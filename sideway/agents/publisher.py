"""Writes one curator's versions, checkpoints and manifests, and deletes those past their age."""

import math
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

import orjson

from sideway.agents.deployment import Deployment
from sideway.agents.shelf import Checkpoint, Manifest, VersionKey
from sideway.agents.tenant import Tenant
from sideway.models import storage
from sideway.models.learner import Event
from sideway.topics.names import MANIFESTS
from sideway.topics.outbox import Outbox, chunk_key

# Publishing gets a bounded share of the curator's time and of the network, whatever the label rate.
VERSION_SECONDS, VERSION_BYTES_PER_SECOND, VERSION_SHARE_OF_TIME = 0.05, 4 << 20, 0.25
# A restart replays at most this much of the inbox for each model.
CHECKPOINT_SECONDS, CHECKPOINT_BYTES = 300.0, 64 << 20
BYTES_PER_TRANSACTION = 4 << 20
ONSET_DOUBT = 32  # labels


@dataclass
class Unsaved:
    """What a model has taken from the inbox since its last checkpoint."""

    offset: int
    time: float
    size: float = 0.0


class Publisher:
    def __init__(
        self, deployment: Deployment, partition: int, manifests: dict[str, Manifest], sequence: int
    ) -> None:
        self.deployment = deployment
        self.partition = partition
        self.manifests = manifests
        self.sequence = sequence  # the newest version's number; a partition's models share the count
        self.stale: dict[str, None] = {}  # models that have changed since their last version, oldest first
        self.unsaved: dict[str, Unsaved] = {}
        self.next_version = 0.0
        self.rewritten: dict[str, Manifest] = {}
        self.written_bytes = 0
        # Of the latest versions: model, joined labels so far, and number.
        self.recent: deque[tuple[str, int, int]] = deque(maxlen=4096)

    def manifest(self, model: str) -> Manifest:
        """To be changed: it is written again with this batch."""
        return self.rewritten.setdefault(model, self.manifests.setdefault(model, Manifest(model)))

    def took(self, model: str, batch_start: int, size: float) -> None:
        self.unsaved.setdefault(model, Unsaved(batch_start, time.monotonic())).size += size

    def make_checkpoints_due(self) -> None:
        for unsaved in self.unsaved.values():
            unsaved.time -= CHECKPOINT_SECONDS

    def due_in(self) -> float:
        oldest = next(iter(self.unsaved.values()), None)
        checkpoint = oldest.time + CHECKPOINT_SECONDS if oldest else math.inf
        return min(checkpoint, self.next_version if self.stale else math.inf) - time.monotonic()

    def publish_due(self, tenants: dict[str, Tenant], outbox: Outbox) -> None:
        started = time.monotonic()
        for model, unsaved in list(self.unsaved.items()):
            due = unsaved.size > CHECKPOINT_BYTES or started - unsaved.time >= CHECKPOINT_SECONDS
            if due and self.written_bytes < BYTES_PER_TRANSACTION:
                self.checkpoint(tenants[model], outbox)
        if self.stale and started >= self.next_version:
            started, cpu, before = time.monotonic(), time.thread_time(), self.written_bytes
            for model in list(self.stale):
                if self.written_bytes - before < VERSION_BYTES_PER_SECOND * VERSION_SECONDS:
                    self.publish(tenants[model], outbox)
            sending = (self.written_bytes - before) / VERSION_BYTES_PER_SECOND
            self.next_version = started + max(
                VERSION_SECONDS, sending, (time.thread_time() - cpu) / VERSION_SHARE_OF_TIME
            )

    def publish(self, tenant: Tenant, outbox: Outbox) -> int:
        """Returns the new version's number; 0 while the model is pinned, or unfit to serve."""
        self.stale.pop(tenant.key, None)
        manifest = self.manifest(tenant.key)
        manifest.summary = tenant.summary()
        if manifest.pinned or not tenant.publishable:
            return 0
        self.sequence += 1
        self.recent.append((tenant.key, tenant.scoreboard.seen, self.sequence))
        since = self.unsaved[tenant.key].offset if tenant.key in self.unsaved else tenant.offset
        base = manifest.checkpoints[-1].number if manifest.checkpoints else 0
        key = VersionKey(self.sequence, self.sequence, tenant.key, base, since, tenant.offset)
        self.serve(key, storage.dumps(tenant.model.for_serving(), compress=True), outbox)
        return self.sequence

    def note_drift(self, model: str, event: Event) -> Event:
        """Adds the last version from before a rise in errors, for whoever wants to roll back."""
        onset: Any = event.get("onset")
        errors = [event.get(name) for name in ("error_before", "error_after")]
        if not all(isinstance(number, int | float) for number in (onset, *errors)):
            return event
        before = (
            version
            for key, labels, version in reversed(self.recent)
            if key == model and labels + ONSET_DOUBT <= onset
        )
        found = {"version_before": number} if (number := next(before, 0)) else {}
        self.manifest(model).drift = {"time": time.time(), "errors": errors} | found
        return event | found

    def serve(self, key: VersionKey, data: bytes, outbox: Outbox) -> None:
        """Make these bytes what every worker serves."""
        manifest, place = self.manifest(key.model), (self.deployment.topics.versions, self.partition)
        receipt = outbox.send_whole(*place, data, key._replace(sequence=self.sequence).encode(), receipt=True)
        manifest.version = key.number
        outbox.after_flush.append(lambda: setattr(manifest, "offset", receipt.first))
        self.written_bytes += len(data)

    def checkpoint(self, tenant: Tenant, outbox: Outbox) -> None:
        self.unsaved.pop(tenant.key, None)
        manifest, topic = self.manifest(tenant.key), self.deployment.topics.checkpoints
        number = manifest.checkpoints[-1].number + 1 if manifest.checkpoints else 1
        checkpoint, data = Checkpoint(number, 0, time.time(), -1, 0), storage.dumps(tenant, compress=True)
        receipt = outbox.send_whole(topic, self.partition, data, checkpoint.key(tenant.key), receipt=True)
        outbox.after_flush.append(lambda: setattr(checkpoint, "offset", receipt.first))
        manifest.checkpoints.append(checkpoint)
        self.written_bytes += len(data)
        checkpoint.chunks, checkpoint.version = receipt.chunks, self.publish(tenant, outbox)
        settings = self.deployment.settings
        kept = thin(manifest.checkpoints, time.time(), settings.keep_versions, settings.keep_checkpoints)
        for dropped in (old for old in manifest.checkpoints if old not in kept):
            for index in range(dropped.chunks):
                outbox.send(topic, None, chunk_key(dropped.key(tenant.key), index), self.partition)
        manifest.checkpoints = kept

    def finish(self, outbox: Outbox) -> None:
        """Manifests go last, once the offsets that they name are known."""
        manifests, self.rewritten, self.written_bytes = self.rewritten, {}, 0

        def write() -> None:
            for manifest in manifests.values():
                text = orjson.dumps(manifest, option=orjson.OPT_SERIALIZE_NUMPY)
                outbox.send(self.deployment.topics.state, text, manifest.key, MANIFESTS)

        if manifests:
            outbox.after_flush.append(write)


def thin(
    checkpoints: list[Checkpoint], now: float, keep_versions: float, keep_checkpoints: float
) -> list[Checkpoint]:
    """All that recent versions rest on; then one every 5 minutes, hour and day, as they age."""
    recent = next(
        (place for place, own in enumerate(checkpoints) if now - own.time <= keep_versions), len(checkpoints)
    )
    needed = max(0, min(recent - 1, len(checkpoints) - 1))
    slots: dict[tuple[float, float], Checkpoint] = {}
    for checkpoint in checkpoints[:needed]:
        if checkpoint.version and (age := now - checkpoint.time) <= keep_checkpoints:
            span = 300.0 if age < 7200 else 3600.0 if age < 86_400 else 86_400.0
            slots.setdefault((span, checkpoint.time // span), checkpoint)
    return [*slots.values(), *checkpoints[needed:]]
