"""A Faust application whose agents are fed whole batches by confluent-kafka."""

import asyncio
import ctypes
import gc
import logging
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import faust

from sideway.agents.curate import Curate
from sideway.agents.deployment import Deployment
from sideway.agents.detect import Detect
from sideway.agents.feed import Feed
from sideway.agents.join import Join
from sideway.agents.measures import Measures
from sideway.agents.predict import Predict
from sideway.agents.relay import Relay
from sideway.agents.route import Route
from sideway.agents.shard import Shard
from sideway.agents.train import Train
from sideway.agents.warming import warm_up
from sideway.topics.outbox import Batch, Outbox
from sideway.topics.stage import Stage
from sideway.topics.transport import Transport

log = logging.getLogger("sideway")

STOP_SECONDS = 20.0
M_ARENA_MAX = -8


@dataclass
class Delivery:
    """A batch on a Faust channel. Leaving its `with` block commits it; after an exception it comes again."""

    batch: Batch
    outbox: Outbox
    done: Future[None]

    @property
    def messages(self) -> list[Any]:
        return self.batch.messages

    def __enter__(self) -> "Delivery":
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        self.done.set_result(None) if error is None else self.done.set_exception(error)
        return isinstance(error, Exception)  # the transport reports it, and the agent lives on


class _App(faust.App):
    class BootStrategy(faust.app.BootStrategy):
        # Faust's own Kafka path commits records that it never processed.
        enable_kafka = False


def _share_one_heap() -> None:
    """glibc gives each thread a heap of its own, and their leftovers add up to a fifth of a worker."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)


class Worker:
    def __init__(self, deployment: Deployment) -> None:
        _share_one_heap()
        self.deployment = deployment
        self.measures = Measures()
        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        self.scratch = tempfile.TemporaryDirectory(prefix="sideway-")
        self.app: Any = _App(deployment.name, datadir=self.scratch.name, web_enabled=False, loop=self.loop)
        self.transports: list[Transport] = []
        self.feed = Feed(deployment) if "predict" in deployment.settings.roles else None
        self.threads: dict[str, threading.Thread] = {}
        self.stop_requested = asyncio.Event()
        self.fatal: BaseException | None = None
        for stage in self._stages():
            self._add_agent(stage)

    def _stages(self) -> list[Stage]:
        deployment, stages = self.deployment, list[Stage]()
        if self.feed is not None:
            stages.append(Predict(deployment, self.feed, self.measures))
            if deployment.settings.shards > 1:
                stages.append(Shard(deployment, self.feed, self.measures))
        by_role: dict[str, list[Callable[[Deployment], Stage]]] = {
            "join": [Route, Join],
            "train": [Train],
            "curate": [Relay, Curate],
            "detect": [Detect],
        }
        return stages + [
            make(deployment) for role in set(deployment.settings.roles) for make in by_role.get(role, [])
        ]

    def _add_agent(self, stage: Stage) -> None:
        # Kernels release the GIL, so a thread for each agent keeps training out of prediction's way.
        pool = ThreadPoolExecutor(1, stage.name)

        async def agent(deliveries: Any) -> None:
            async for delivery in deliveries:
                with delivery:
                    await self.loop.run_in_executor(pool, stage.process, delivery.batch, delivery.outbox)

        self.app.agent(self._connect(stage), name=stage.name)(agent)

    def channel(self, name: str, *topics: str) -> Any:
        """A Faust channel of `Delivery`s from these topics, for an agent of your own."""
        stage = Stage()
        stage.name, stage.inputs = name, list(topics)
        return self._connect(stage)

    def _connect(self, stage: Stage) -> Any:
        channel = self.app.channel()

        def deliver(batch: Batch, outbox: Outbox) -> None:
            delivery = Delivery(batch, outbox, Future())
            asyncio.run_coroutine_threadsafe(channel.put(delivery), self.loop)
            delivery.done.result()
            delivery.batch = Batch([])  # Faust keeps the last value of a stream

        deployment = self.deployment
        copies_rejects = not deployment.rules.excludes_fields
        self.transports.append(
            Transport(deployment.cluster, deployment.topics, stage, deliver, copies_rejects)
        )
        return channel

    def _runners(self) -> dict[str, Any]:
        runners: dict[str, Any] = {transport.stage.name: transport for transport in self.transports}
        return runners | ({"versions": self.feed} if self.feed else {})

    def troubles(self) -> dict[str, str]:
        """Empty when the worker is healthy."""
        found = {name: runner.trouble() for name, runner in self._runners().items()}
        found |= {name: "it has stopped" for name, thread in self.threads.items() if not thread.is_alive()}
        return {name: trouble for name, trouble in found.items() if trouble}

    def waiting_for(self) -> list[str]:
        """Empty when the worker is ready."""
        return [name for name, runner in self._runners().items() if not runner.ready]

    def run(self) -> None:
        """Until SIGTERM or SIGINT."""
        self.loop.run_until_complete(self._serve())
        if self.fatal is not None:
            raise self.fatal

    async def _serve(self) -> None:
        with self.scratch:  # Faust makes folders as it starts, and never uses them
            await self.app.start()
        self.app.flow_control.resume()
        await asyncio.to_thread(warm_up, self.deployment)
        for number in (signal.SIGTERM, signal.SIGINT):
            self.loop.add_signal_handler(number, self.stop_requested.set)
        # A batch's thousands of objects would keep setting off the cycle collector.
        gc.freeze()
        gc.set_threshold(200_000, 20, 20)
        sys.setswitchinterval(0.001)
        for name, runner in self._runners().items():
            self.threads[name] = threading.Thread(target=self._guard, args=[runner], name=name, daemon=True)
            self.threads[name].start()
        announcing = asyncio.create_task(self._announce_ready())
        await self.stop_requested.wait()
        announcing.cancel()
        log.info("stopping")
        for runner in self._runners().values():
            runner.stopping.set()
        deadline = self.loop.time() + STOP_SECONDS
        for thread in self.threads.values():
            await asyncio.to_thread(thread.join, max(0.0, deadline - self.loop.time()))
        await self.app.stop()

    async def _announce_ready(self) -> None:
        while self.waiting_for():
            await asyncio.sleep(0.05)
        log.info(
            "ready",
            extra={"details": {"name": self.deployment.name, "roles": self.deployment.settings.roles}},
        )

    def _guard(self, runner: Any) -> None:
        try:
            runner.run()
        except BaseException as error:
            self.fatal = error
            self.loop.call_soon_threadsafe(self.stop_requested.set)
