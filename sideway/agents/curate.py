"""The one writer of each model: learns from the inbox, hands out jobs, publishes versions."""

import math
import time
from dataclasses import dataclass

from sideway.agents.curator import Curator, Effects, no_such_model, rebuild, reply
from sideway.agents.deployment import Deployment
from sideway.agents.publisher import CHECKPOINT_SECONDS, Publisher
from sideway.agents.shelf import Manifest, VersionKey, find_version, read_manifests
from sideway.errors import SidewayError
from sideway.models import storage
from sideway.models.learner import Event
from sideway.topics.bookmarks import Bookmark, Place
from sideway.topics.chunks import Whole
from sideway.topics.internal import ControlNote
from sideway.topics.outbox import Batch, Outbox
from sideway.topics.reader import Reader
from sideway.topics.stage import Stage

TRIM_EVERY = 60.0
TOO_MANY = "--model-by has met more values than --max-models allows: the new ones get no model"


@dataclass
class Desk:
    """One inbox partition."""

    curator: Curator
    publisher: Publisher
    offset: int  # where the current batch starts: no chunked message straddles it
    full: bool = False

    def take(self, effects: Effects, whole: Whole) -> None:
        for model in effects.touched:
            self.publisher.took(model, self.offset, len(whole.data) / len(effects.touched))
        self.publisher.stale |= dict.fromkeys(sorted(effects.changed))

    @property
    def replay_from(self) -> int:
        return min((unsaved.offset for unsaved in self.publisher.unsaved.values()), default=self.offset)


class Curate(Stage):
    name = "curate"
    internal = True
    wants_receipts = True
    batch_size = 32
    pace = 0.03

    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self.topics = deployment.topics
        self.inputs = [self.topics.inbox]
        self.desks: dict[int, Desk] = {}
        self.jobs_sent = 0
        self.trimmed_at = time.monotonic()

    def assigned(self, bookmarks: dict[Place, Bookmark], kept: set[Place]) -> None:
        self.desks = {
            partition: desk for partition, desk in self.desks.items() if (self.inputs[0], partition) in kept
        }
        gained = {place[1]: bookmark for place, bookmark in bookmarks.items() if place[1] not in self.desks}
        if gained:
            with self.deployment.reader() as reader:
                manifests = read_manifests(reader, self.topics, settled=True)
                for partition, bookmark in gained.items():
                    own = {
                        key: found
                        for key, found in manifests.items()
                        if self.deployment.inbox_of(key) == partition
                    }
                    self.desks[partition] = self._restore(reader, partition, own, bookmark)

    def _restore(
        self, reader: Reader, partition: int, manifests: dict[str, Manifest], bookmark: Bookmark
    ) -> Desk:
        publisher = Publisher(self.deployment, partition, manifests, bookmark.notes.get("version", 0))
        since = bookmark.notes.get("replay_from", bookmark.offset)
        desk = Desk(Curator(self.deployment, partition), publisher, since, bool(bookmark.notes.get("alerts")))
        for manifest in manifests.values():
            if manifest.checkpoints:
                desk.curator.load(reader, manifest.checkpoints[-1])
        for whole, effects in desk.curator.replay(reader, since, bookmark.offset):
            desk.take(effects, whole)
        if since < reader.offset_at(self.topics.inbox, partition, time.time() - CHECKPOINT_SECONDS):
            publisher.make_checkpoints_due()  # or restarts in a row would put them off for ever
        if not bookmark.notes.get("stale"):
            publisher.stale.clear()
        desk.offset = bookmark.offset
        return desk

    def due_in(self) -> float:
        return min((desk.publisher.due_in() for desk in self.desks.values()), default=math.inf)

    def process(self, batch: Batch, outbox: Outbox) -> None:
        for whole in batch.messages:
            self._apply(self.desks[whole.partition], whole, outbox)
        trim = time.monotonic() - self.trimmed_at > TRIM_EVERY
        for place, offset in batch.offsets.items():
            desk = self.desks[place[1]]
            if offset == desk.offset and desk.publisher.due_in() > 0:
                continue
            desk.offset = offset
            desk.publisher.publish_due(desk.curator.tenants, outbox)
            if trim:
                self._trim(desk, outbox)
            desk.publisher.finish(outbox)
            outbox.note(place, version=desk.publisher.sequence, replay_from=desk.replay_from)
            outbox.note(place, stale=bool(desk.publisher.stale), alerts=[TOO_MANY] if desk.full else [])

    def _apply(self, desk: Desk, whole: Whole, outbox: Outbox) -> None:
        effects = desk.curator.apply(whole)
        desk.take(effects, whole)
        outbox.counts += effects.counts
        if effects.refusal:
            outbox.reject_whole(effects.refusal, whole)
        for job in effects.jobs:
            self.jobs_sent += 1
            outbox.send_stored(
                self.topics.jobs, self.jobs_sent % self.deployment.settings.partitions, job, True
            )
        for model, event in effects.events:
            self._announce(model, event, outbox)
        for model, event in effects.answers:
            if event.get("command") in ("import", "promote"):
                desk.publisher.manifest(model).pinned = False
            desk.publisher.publish(desk.curator.tenants[model], outbox)
            event = desk.publisher.note_drift(model, event)
            self._announce(model, event | {"version": desk.publisher.manifests[model].version}, outbox)
        if effects.steering:
            self._steer(desk, effects.steering, whole, outbox)
        if effects.counts["labels_without_a_model"] and not desk.full:
            desk.full = True
            outbox.announce({"event": "warning", "signal": "models", "reason": TOO_MANY})

    def _announce(self, model: str, event: Event, outbox: Outbox) -> None:
        outbox.announce(event | {"model": model} if self.deployment.settings.model_by else event)

    def _steer(self, desk: Desk, note: ControlNote, whole: Whole, outbox: Outbox) -> None:
        try:
            if note.model not in desk.curator.tenants:
                raise no_such_model(self.deployment, note.model)
            if note.event["event"] == "rollback":
                self._roll_back(
                    desk, note.model, note.event["version"], bool(note.event.get("drop")), whole, outbox
                )
            else:
                desk.publisher.manifest(note.model).pinned = False
                desk.publisher.publish(desk.curator.tenants[note.model], outbox)
            answer = reply(note.event) | {"version": desk.publisher.manifests[note.model].version}
        except SidewayError as error:
            answer = reply(note.event, str(error))
        self._announce(note.model, answer, outbox)

    def _roll_back(
        self, desk: Desk, model: str, number: int, drop: bool, command: Whole, outbox: Outbox
    ) -> None:
        publisher, manifest = desk.publisher, desk.publisher.manifest(model)
        # Those of this very batch are not on their topic yet.
        checkpoints = [checkpoint for checkpoint in manifest.checkpoints if checkpoint.offset >= 0]
        with self.deployment.reader() as reader:
            if found := find_version(reader, self.topics, publisher.partition, model, number):
                key, data = VersionKey.of(found.key), found.data
            elif base := next((own for own in checkpoints if own.version == number > 0), None):
                key, data = VersionKey(number, number, model, base.number, 0, 0), b""
            else:
                kept = ", ".join(str(own.version) for own in checkpoints if own.version)
                known = f"; the kept checkpoints are {kept}" if kept else ""
                raise SidewayError(
                    f"version {number} is not kept (the newest is {publisher.sequence}){known}"
                )
            if drop or not data:
                tenant = rebuild(self.deployment, reader, key, checkpoints)
                data = data or storage.dumps(tenant.model.for_serving(), compress=True)
        manifest.pinned = True
        publisher.serve(key, data, outbox)
        if drop:
            tenant.offset, tenant.scoreboard = command.offset + 1, desk.curator.tenants[model].scoreboard
            tenant.forget_jobs(tenant.offset)
            desk.curator.tenants[model] = tenant
            publisher.checkpoint(tenant, outbox)  # so that no replay has to cross the rollback

    def _trim(self, desk: Desk, outbox: Outbox) -> None:
        """Delete what no restart and no rollback can need, once this batch has committed."""
        self.trimmed_at, publisher = time.monotonic(), desk.publisher
        partition, oldest = publisher.partition, time.time() - self.deployment.settings.keep_versions
        with self.deployment.reader() as reader:
            versions = reader.offset_at(self.topics.versions, partition, oldest)
            inbox = min(
                desk.replay_from,
                reader.offset_at(self.topics.inbox, partition, oldest - 2 * CHECKPOINT_SECONDS),
            )
            resting = sorted(
                (own for own in publisher.manifests.values() if 0 <= own.offset < versions),
                key=lambda own: own.offset,
            )
            # A model that learns nothing new would hold back the whole topic: move it to the front.
            if resting and versions - resting[0].offset > 100 + 8 * len(publisher.manifests):
                for manifest in resting[:20]:
                    whole = reader.whole_at(self.topics.versions, partition, manifest.offset)
                    if whole and manifest.model not in publisher.rewritten:
                        publisher.serve(VersionKey.of(whole.key), whole.data, outbox)
        versions = min([versions, *[own.offset for own in resting]])
        places = [(self.topics.versions, partition, versions), (self.topics.inbox, partition, inbox)]
        outbox.after_commit.append(lambda: self.deployment.cluster.trim(places))
