"""Applies one inbox partition to its models. Live and in a replay, it takes the very same steps."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sideway.agents.deployment import Deployment
from sideway.agents.outcomes import outcomes_of
from sideway.agents.shelf import Checkpoint, VersionKey
from sideway.agents.tenant import Tenant
from sideway.errors import SidewayError
from sideway.models.learner import Event
from sideway.models.model import Model
from sideway.models.storage import require
from sideway.topics.chunks import Whole
from sideway.topics.internal import (
    REFUSALS,
    BuiltNote,
    ControlNote,
    FactsNote,
    ImportNote,
    Internal,
    JobNote,
    LabelledBlock,
    SampleBlock,
    decode,
)
from sideway.topics.reader import Reader

ECHOED = ("detector", "signal", "position", "onset", "error_before", "error_after")


@dataclass
class Effects:
    """What a message asks of the outside world. A replay drops them."""

    jobs: list[JobNote] = field(default_factory=list)
    events: list[tuple[str, Event]] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    touched: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)  # would now answer differently
    answers: list[tuple[str, Event]] = field(default_factory=list)  # to go out with a version, at once
    steering: ControlNote | None = None  # a rollback or resume, which the log alone cannot settle
    refusal: Exception | None = None


class Curator:
    def __init__(self, deployment: Deployment, partition: int, only: str | None = None) -> None:
        self.deployment = deployment
        self.partition = partition
        self.only = only
        self.tenants: dict[str, Tenant] = {}
        # Hashing spreads models evenly but not exactly, so each partition gets some room to spare.
        share = deployment.settings.max_models / deployment.curators
        self.cap = int(share if deployment.curators == 1 else share + 4 * share**0.5)

    def apply(self, whole: Whole) -> Effects:
        effects = Effects()
        try:
            self._dispatch(decode(whole.data, Internal), whole, effects)
            for key in sorted(effects.touched):
                effects.jobs += self.tenants[key].plan()
                effects.events += [(key, event) for event in self.tenants[key].announcements()]
        except REFUSALS as error:
            effects.refusal = error
        return effects

    def _tenant(self, key: str, whole: Whole, effects: Effects, create: bool = True) -> Tenant | None:
        """None where the message is not for this curator, or is already part of the tenant's checkpoint."""
        if self.only not in (None, key):
            return None
        if key not in self.tenants and create and len(self.tenants) < self.cap:
            self.tenants[key] = Tenant(key, self.deployment.new_model(), whole.offset)
        tenant = self.tenants.get(key)
        if tenant is None or whole.offset < tenant.offset:
            return None
        tenant.offset = whole.offset + 1
        effects.touched.add(key)
        return tenant

    def _dispatch(self, message: Internal, whole: Whole, effects: Effects) -> None:
        match message:
            case LabelledBlock():
                self._learn(message, whole, effects)
            case SampleBlock():
                for rows in message.by_model():
                    tenant = self._tenant(
                        rows.model, whole, effects, create=not self.deployment.settings.model_by
                    )
                    if tenant and tenant.observe(rows, message.served * len(rows.rows) / len(message.packed)):
                        effects.changed.add(rows.model)
            case BuiltNote():
                if tenant := self._tenant(message.model, whole, effects, create=False):
                    effects.changed.add(message.model)
                    tenant.admit(message)
            case FactsNote():
                if tenant := self._tenant("", whole, effects):
                    effects.changed.add("")
                    tenant.tell(message.facts, message.time)
            case ImportNote():
                self._obey(
                    message.model,
                    {"event": "import", "request": message.request},
                    whole,
                    effects,
                    message.data,
                )
            case ControlNote(event={"event": "rollback" | "resume"}):
                effects.steering = message
            case ControlNote():
                self._obey(message.model, message.event, whole, effects)
            case _:
                require(False, f"a {type(message).__name__} does not belong on this topic")

    def _learn(self, block: LabelledBlock, whole: Whole, effects: Effects) -> None:
        for outcomes in outcomes_of(block, self.deployment.regression):
            key, count = outcomes.rows.model, len(outcomes.errors)
            if tenant := self._tenant(key, whole, effects):
                effects.changed.add(key)
                learned = tenant.learn(outcomes, block.source, whole.time)
                if block.source != "corrected":
                    effects.counts += Counter(learned=learned, labels_of_rare_classes=count - learned)
            elif key not in self.tenants:
                effects.counts["labels_without_a_model"] += count

    def _obey(self, key: str, event: Event, whole: Whole, effects: Effects, data: bytes = b"") -> None:
        kind, tenant = (
            event["event"],
            self._tenant(key, whole, effects, create=event["event"] in ("import", "challenge")),
        )
        if kind in ("drift", "warning"):
            action = tenant and tenant.react(event)
            if tenant and kind == "drift":
                echoed: Event = {name: event[name] for name in ECHOED if event.get(name) is not None}
                effects.answers.append((key, {"event": "adapted", **echoed, "action": action}))
            return
        try:
            if tenant is None:
                raise no_such_model(self.deployment, key)
            self._command(tenant, event, whole.offset, data)
            effects.answers.append((key, reply(event)))
        except (SidewayError, TypeError) as error:
            effects.events.append((key, reply(event, str(error))))

    def _command(self, tenant: Tenant, event: Event, offset: int, data: bytes) -> None:
        if event["event"] == "promote":
            tenant.promote()
        elif event["event"] == "import":
            self.deployment.check_model(model := Model.loads(data))
            tenant.replace(model, offset + 1)
        elif event.get("learner"):
            self.deployment.check_model(
                model := self.deployment.new_model(event["learner"], event.get("options"))
            )
            tenant.challenge(model, offset + 1)
        else:
            tenant.challenge(None, 0)

    def load(self, reader: Reader, checkpoint: Checkpoint) -> Tenant:
        whole = reader.whole_at(self.deployment.topics.checkpoints, self.partition, checkpoint.offset)
        require(whole is not None and whole.first_offset == checkpoint.offset, "a checkpoint is missing")
        tenant = decode(whole.data if whole else b"", Tenant)
        self.tenants[tenant.key] = tenant
        return tenant

    def replay(self, reader: Reader, since: int, until: int | None) -> Iterator[tuple[Whole, Effects]]:
        for whole in reader.wholes(self.deployment.topics.inbox, self.partition, since, until):
            yield whole, self.apply(whole)


def no_such_model(deployment: Deployment, key: str) -> SidewayError:
    if key:
        return SidewayError(f"there is no model {key!r}")
    field = deployment.settings.model_by
    return SidewayError(
        f"each {field!r} has its own model: name one with --model" if field else "there is no version yet"
    )


def rebuild(deployment: Deployment, reader: Reader, key: VersionKey, checkpoints: list[Checkpoint]) -> Tenant:
    """The whole tenant as it was when a version was published."""
    curator = Curator(deployment, deployment.inbox_of(key.model), only=key.model)
    base = next((checkpoint for checkpoint in checkpoints if checkpoint.number == key.checkpoint), None)
    trimmed = (
        key.since < key.until and key.since < reader.bounds(deployment.topics.inbox, curator.partition)[0]
    )
    if trimmed or (key.checkpoint and base is None):
        raise SidewayError(
            f"version {key.number} is too old to rebuild; `sideway status` lists the checkpoints"
        )
    if base:
        curator.load(reader, base)
    for _ in curator.replay(reader, key.since, key.until):
        pass
    return curator.tenants[key.model]


def reply(command: Event, refusal: str = "") -> Event:
    answer: dict[str, Any] = {"event": "refused" if refusal else "done", "command": command["event"]}
    if "request" in command:
        answer["request"] = command["request"]
    return answer | {"reason": refusal} if refusal else answer
