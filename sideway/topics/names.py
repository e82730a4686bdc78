"""A deployment's topics: their names, and how the missing ones are made."""

import re
from collections.abc import Mapping

from sideway.errors import SidewayError

PUBLIC = ("records", "labels", "examples", "predictions", "control", "rejects", "label_requests", "facts")
VALID_NAME = re.compile(r"[A-Za-z0-9._-]{1,200}")

# Partitions of the state topic.
BOOKMARKS, MANIFESTS, MONITORS = 0, 1, 2

# Kafka never expires internal data: agents delete what they are done with, so no outage can eat it.
TRIMMED = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"} | {
    "segment.bytes": str(64 << 20)
}
COMPACTED = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0.1", "segment.ms": "600000"}
WHOLE_CHUNKS = {"max.message.bytes": "1048588"}


class Topics:
    def __init__(self, name: str, renamed: Mapping[str, str] | None = None) -> None:
        def public(topic: str) -> str:
            return (renamed or {}).get(topic) or f"{name}.{topic.replace('_', '-')}"

        self.name = name
        self.records = public("records")
        self.labels = public("labels")
        self.examples = public("examples")
        self.predictions = public("predictions")
        self.control = public("control")
        self.rejects = public("rejects")
        self.label_requests = public("label_requests")
        self.facts = public("facts")
        self.served = f"{name}.internal.served"  # served records and labels, by the hash of their id
        self.waiting = f"{name}.internal.waiting"  # the changelog of the join's stores
        self.inbox = f"{name}.internal.inbox"
        self.jobs = f"{name}.internal.jobs"
        self.versions = f"{name}.internal.versions"
        self.checkpoints = f"{name}.internal.checkpoints"
        self.shards = f"{name}.internal.shards"
        self.state = f"{name}.internal.state"
        every = [topic for role, topic in vars(self).items() if role != "name"]
        for topic in [name, *every]:
            if not VALID_NAME.fullmatch(topic) or not topic.strip("."):
                raise SidewayError(f"{topic!r} cannot name a topic: use up to 170 letters, digits, . _ or -")
            if every.count(topic) > 1:
                raise SidewayError(f"the topic {topic!r} is named for two purposes")

    def is_output(self, topic: str) -> bool:
        """Whether a stage may write to it; a user's own agents count if their topics bear the name."""
        if topic in (self.records, self.labels, self.examples, self.facts):
            return False
        renamed = self.predictions, self.control, self.rejects, self.label_requests
        return topic in renamed or topic.startswith(f"{self.name}.")

    def group(self, stage: str) -> str:
        return f"{self.name}.{stage}"

    def state_spec(self) -> dict[str, tuple[int, dict[str, str]]]:
        # Small segments: the open one is never compacted, and status reads it all.
        return {self.state: (3, COMPACTED | WHOLE_CHUNKS | {"segment.bytes": str(4 << 20)})}

    def specs(self, partitions: int, curators: int) -> dict[str, tuple[int, dict[str, str]]]:
        """Partitions and configuration of the topics that every deployment has."""
        data = (self.records, self.labels, self.examples, self.predictions)
        return (
            {topic: (partitions, {}) for topic in data}
            | {topic: (1, {}) for topic in (self.control, self.rejects)}
            | dict.fromkeys((self.served, self.waiting, self.jobs), (partitions, TRIMMED | WHOLE_CHUNKS))
            | dict.fromkeys((self.inbox, self.versions), (curators, TRIMMED | WHOLE_CHUNKS))
            | {self.checkpoints: (curators, COMPACTED | WHOLE_CHUNKS | {"segment.bytes": str(64 << 20)})}
        )
