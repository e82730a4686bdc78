"""Commands to a running deployment, and models into and out of it."""

import time
import uuid
from collections.abc import Callable
from typing import Any

import orjson

from sideway.agents.curator import no_such_model, rebuild
from sideway.agents.deployment import Deployment
from sideway.agents.shelf import VersionKey, read_manifests
from sideway.errors import SidewayError, unknown
from sideway.models import storage
from sideway.models.learner import Event
from sideway.models.model import Model
from sideway.topics import chunks
from sideway.topics.hanging import end_hanging
from sideway.topics.internal import ImportNote

ANSWER_SECONDS = 60.0


def command(deployment: Deployment, event: str, model: str = "", **details: Any) -> Event:
    """Returns the curator's answer."""
    message = {"event": event, **details} | ({"model": model} if model else {})
    control = deployment.topics.control
    return _answered(
        deployment, lambda name: deployment.cluster.send(control, [orjson.dumps(message | {"request": name})])
    )


def import_model(deployment: Deployment, model: Model, key: str = "") -> Event:
    deployment.check_model(model)
    if not model.trained:
        raise SidewayError("the model has learned nothing")
    for rule in ("text", "categorical"):
        for name in set(getattr(model.rules, rule)) - set(getattr(deployment.rules, rule)):
            if rule == "text" or name not in model.array_names:
                raise SidewayError(
                    f"the model reads {name!r} as {rule}: start the workers with --{rule} {name}"
                )

    def send(request: str) -> None:
        parts = chunks.split(storage.dumps(ImportNote(key, request, storage.dumps(model, compress=True))))
        inbox, transactional_id = deployment.topics.inbox, deployment.topics.group("import")
        end_hanging(deployment.cluster, [transactional_id], deployment.topics)
        deployment.cluster.send(inbox, parts, None, deployment.inbox_of(key), transactional_id)

    return _answered(deployment, send)


def export_model(deployment: Deployment, key: str = "") -> tuple[int, Model]:
    """The version that is served, with its training memory. No worker needs to run."""
    with deployment.reader() as reader:
        manifests = {
            name: own for name, own in read_manifests(reader, deployment.topics).items() if own.version
        }
        if key not in manifests:
            raise unknown("model", key, manifests) if key and manifests else no_such_model(deployment, key)
        manifest = manifests[key]
        whole = reader.whole_at(deployment.topics.versions, deployment.inbox_of(key), manifest.offset)
        if whole is None:
            raise SidewayError(f"version {manifest.version} is missing from {deployment.topics.versions}")
        version = VersionKey.of(whole.key)
        # An idle model's version outlives the inbox that it was built from, but by then it has a checkpoint.
        if exact := next((own for own in manifest.checkpoints if own.version == version.number), None):
            version = version._replace(checkpoint=exact.number, since=0, until=0)
        try:
            model = rebuild(deployment, reader, version, manifest.checkpoints).model
        except SidewayError:
            if not manifest.pinned:
                raise
            raise SidewayError(
                f"the pinned version {version.number} is too old to export: resume first"
            ) from None
    model.learner.hosted = False
    return version.number, model


def _answered(deployment: Deployment, send: Callable[[str], None]) -> Event:
    request, control = uuid.uuid4().hex, deployment.topics.control
    with deployment.reader() as reader:
        offset = reader.bounds(control, 0)[1]
        send(request)
        deadline = time.monotonic() + ANSWER_SECONDS
        while time.monotonic() < deadline:
            for message in reader.messages(control, 0, offset):
                offset = message.offset() + 1
                if request.encode() in (message.value() or b""):
                    answer: Event = orjson.loads(message.value())
                    if answer["event"] == "refused":
                        raise SidewayError(answer["reason"])
                    if answer["event"] == "done":
                        return answer
            time.sleep(0.02)
    raise SidewayError("no curator has answered; the command stays queued until one runs and has caught up")
