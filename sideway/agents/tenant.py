"""One model with all that the curator knows of it: a function of the inbox alone, so a replay restores it."""

from typing import Any

import numpy as np

from sideway.agents.one_class import OneClassGuard
from sideway.agents.outcomes import Outcomes
from sideway.agents.scoreboard import Scoreboard
from sideway.errors import SidewayError
from sideway.models.features.labels import target_values
from sideway.models.learner import REGRESSION, Event
from sideway.models.model import Model
from sideway.models.storage import Stored, require
from sideway.topics.internal import BuiltNote, JobNote, Unpacked

ONE_CLASS = (
    "the latest {run} labels are all {label!r}, so no model is published from them; "
    "a feed that reports only that class needs --unlabelled-as, and is learned as the waits end"
)
ANNOUNCED_RUN = 20
COMPARED_AT_ONCE = 512


class Contender(Stored):
    def __init__(self, model: Model, lineage: int) -> None:
        self.model = model
        self.lineage = lineage  # members that were built for another are not admitted
        self.job_out = False


class Tenant(Stored):
    def __init__(self, key: str, model: Model, offset: int) -> None:
        self.key = key
        self.champion = Contender(model, offset)
        self.challenger: Contender | None = None
        self.offset = offset  # inbox messages before it have been applied
        self.learned = 0
        self.guard = OneClassGuard()
        self.scoreboard = Scoreboard()
        self.alert = ""

    def check(self) -> None:
        require(all(isinstance(own.model, Model) for own in self.contenders), "it holds no model")

    @property
    def model(self) -> Model:
        return self.champion.model

    @property
    def contenders(self) -> list[Contender]:
        return [self.champion, self.challenger] if self.challenger else [self.champion]

    @property
    def publishable(self) -> bool:
        """A model that knows one class, or is being taught only one, would answer it for everything."""
        model = self.model
        return model.trained and (
            model.task == REGRESSION or (len(model.classes) > 1 and not self.guard.suspect)
        )

    def learn(self, outcomes: Outcomes, source: str, now: float) -> int:
        """Returns how many rows the champion learned."""
        rows, regression = outcomes.rows, self.model.task == REGRESSION
        if source == "joined":
            self.scoreboard.add(outcomes, regression, now)
            if not regression:
                self.guard.labelled(outcomes.keys, rows.times)
        if self.challenger:
            self._compare(outcomes)
            self.challenger.model.learn(rows.cells, outcomes.labels, None, rows.times)
        self.tell([], now)
        # Examples were never served; without notes the learner tests itself on each before it learns it.
        notes = None if source == "examples" else rows.notes(self.model.schema.class_keys.names)
        learned = self.model.learn(rows.cells, outcomes.labels, notes, rows.times)
        self.learned += learned
        return learned

    def _compare(self, outcomes: Outcomes) -> None:
        """Both answer as the labels arrive, before either learns them, so neither has a head start."""
        first = slice(0, COMPARED_AT_ONCE)
        for name, contender in zip(("champion", "challenger"), self.contenders, strict=True):
            model = contender.model
            if model.trained:
                answers = model.answer(outcomes.rows.cells.take(first))
                if model.task == REGRESSION:
                    losses = np.abs(answers[:, 0] - target_values(outcomes.labels)[first])
                else:
                    losses = (
                        np.array(model.schema.class_keys.names, object)[answers.argmax(axis=1)]
                        != outcomes.keys[first]
                    )
                self.scoreboard.add_recent(name, losses)

    def observe(self, rows: Unpacked, served: float) -> bool:
        """Says whether the model changed."""
        self.guard.served(rows.times, rows.predicted(), served)
        observers = [
            own.model for own in self.contenders if own.model.learner.learns_unlabelled and own.model.trained
        ]
        for model in observers:
            model.learner.observe(model.matrix(rows.cells))
        return bool(observers)

    def tell(self, facts: list[Any], now: float) -> None:
        for contender in self.contenders:
            if tell := getattr(contender.model.learner, "tell", None):
                tell(facts, now)

    def admit(self, note: BuiltNote) -> None:
        for contender in self.contenders:
            if contender.lineage == note.lineage and contender.job_out:
                contender.job_out = False
                if note.work is not None:
                    contender.model.learner.admit(note.work)

    def plan(self) -> list[JobNote]:
        jobs = []
        for contender in self.contenders:
            if not contender.job_out and (job := contender.model.learner.plan()) is not None:
                contender.job_out = True
                jobs.append(JobNote(self.key, contender.lineage, job))
        return jobs

    def react(self, event: Event) -> str:
        actions = [
            own.model.learner.react(event) if own.model.trained else "nothing yet" for own in self.contenders
        ]
        return actions[0]

    def announcements(self) -> list[Event]:
        events = self.model.learner.announcements()
        for event in events:
            if "class" in event:
                event["class"] = self.model.classes[event["class"]]
        lone = self.model.task != REGRESSION and len(self.model.classes) == 1
        run = self.learned if lone else self.guard.run if self.guard.suspect else 0
        was, self.alert = self.alert, ""
        if run >= ANNOUNCED_RUN:
            self.alert = ONE_CLASS.format(
                run=run, label=self.model.classes[0] if lone else self.guard.run_class
            )
        if self.alert and not was:
            events.append({"event": "warning", "signal": "labels", "reason": self.alert})
        return events

    def replace(self, model: Model, lineage: int) -> None:
        model.learner.hosted = True
        self.champion, self.guard = Contender(model, lineage), OneClassGuard()

    def challenge(self, model: Model | None, lineage: int) -> None:
        self.challenger = Contender(model, lineage) if model else None
        for name in ("champion", "challenger"):
            self.scoreboard.recent.pop(name, None)

    def promote(self) -> None:
        if self.challenger is None or not self.challenger.model.trained:
            raise SidewayError(
                "there is no trained challenger to promote: run `sideway challenge LEARNER` first"
            )
        self.champion = self.challenger
        self.challenge(None, 0)

    def forget_jobs(self, lineage: int) -> None:
        """After going back in time: the jobs that were out then will never be answered."""
        for place, contender in enumerate(self.contenders):
            contender.lineage, contender.job_out = lineage if place == 0 else -lineage, False

    def summary(self) -> dict[str, Any]:
        model = self.model
        return self.scoreboard.summary(model.task == REGRESSION) | {
            "learner": model.name,
            "challenger": self.challenger and self.challenger.model.name,
            "learned": self.learned,
            "classes": model.classes,
            "columns": model.schema.width,
            "members": model.learner.members()[:200] if model.trained else [],
            "alert": self.alert,
        }
