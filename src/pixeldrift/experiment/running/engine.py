"""Runs the protocol. Each step is one transaction, and can be repeated safely if its reply is lost."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random, SystemRandom
from typing import final

import numpy as np

from pixeldrift.experiment.database.store import Row, Store
from pixeldrift.experiment.design.settings import RATE_TOLERANCE, Settings
from pixeldrift.experiment.protocol import TRAINING, Place
from pixeldrift.experiment.running.enrolment import assignment, identify
from pixeldrift.experiment.running.messages import INVALID, NOT_NOW, Refusal, Report, Setup
from pixeldrift.experiment.running.schedule import READY, Standing, earnings, standing
from pixeldrift.experiment.running.scoring import score
from pixeldrift.experiment.staircase import Stair
from pixeldrift.stimuli.dots import DIRECTIONS, count_signal

MOST_PAUSES = 2000
"""Visits beyond one for each block. An interruption needs a new visit, so this bounds what one link can store."""


@final
@dataclass(frozen=True)
class Engine:
    """Every method takes a personal token, and touches only that person's rows.

    Attributes:
        clock: Gives seconds since 1970.
    """

    store: Store
    settings: Settings
    clock: Callable[[], float] = time.time
    random: Random = field(default_factory=SystemRandom)

    def state(self, token: str) -> Row:
        """What the page needs between runs of trials."""
        person, settings, now = identify(self.store, token), self.settings, self.clock()
        where, codes = standing(self.store, settings, person, now), settings.recruitment.completion_codes
        days_done = where.place.day - 1 if where.place else settings.protocol.days
        earned = dict(zip(range(settings.protocol.days, 0, -1), reversed(codes), strict=False))
        return {
            "stage": where.stage,
            "place": where.place._asdict() if where.place else None,
            "days": settings.protocol.days,
            "wait_s": max(0, where.opens - now) if where.opens else 0,
            "code": {"day": days_done, "text": earned[days_done]} if days_done in earned else None,
            "earnings": earnings(self.store, settings, person),
            "responses": settings.trial.responses,
            "settings": settings.model_dump(include={"text", "days", "trial", "bonus", "dots", "display"}),
        }

    def consent(self, token: str) -> None:
        with self.store.transaction():
            person = identify(self.store, token)
            agreed = {"consented": self.clock(), "consent": self.settings.text.consent}
            assigned = assignment(self.store, self.settings, self.random)
            self.store.update("participants", agreed | assigned, id=person["id"], consented=None)

    def begin(self, token: str, setup: Setup) -> Row:
        """Start a visit, which takes over from any other window. A trial left unanswered may have been seen."""
        lowest, protocol = self.settings.display.lowest_refresh_hz, self.settings.protocol
        if setup.refresh_hz < RATE_TOLERANCE * lowest:
            raise Refusal(
                INVALID,
                f"This screen draws {setup.refresh_hz:.0f} frames a second, and the study needs {lowest:g}. "
                "Close other programs, plug in the power, and try again.",
            )
        with self.store.transaction():
            person = identify(self.store, token)
            self._ready(person)
            visit = 1 + self.store.value("SELECT count(*) FROM visits WHERE participant = ?", person["id"])
            if visit > MOST_PAUSES + 2 * len(protocol.test_coherences) + protocol.days * protocol.blocks_per_day:
                raise Refusal(INVALID, "The study has been paused too often. Please contact the researcher.")
            if pending := self._pending(person):
                self._change(pending, {"interruption": "reload"})
            self.store.insert("visits", {"participant": person["id"], "visit": visit, **setup.model_dump()})
            self.store.update("participants", {"open_visit": visit}, id=person["id"])
        return {"visit": visit}

    def trial(self, token: str, visit: int) -> Row:
        """The next trial's stored row, with the person's `condition`. It holds the answer, which is never sent."""
        with self.store.transaction():
            person = identify(self.store, token)
            if person["open_visit"] != visit:
                raise Refusal(NOT_NOW, "The study went on in another window.")
            return (self._pending(person) or self._draw(person)) | {"condition": person["condition"]}

    def answer(self, token: str, report: Report) -> Row:
        """Store and score a trial. Only its first report counts, and every later one gets the same reply."""
        with self.store.transaction():
            person = identify(self.store, token)
            query = "SELECT * FROM trials WHERE participant = ? AND attempt = ?"
            trial = self.store.row(query, person["id"], report.attempt)
            if trial is None:
                raise Refusal(NOT_NOW, "That trial was never sent.")
            if _is_pending(trial):
                dots = self.settings.field(person["condition"], trial["update_hz"])
                self._change(trial, score(report, trial["target"], dots, self.settings.trial))
            if report.after_reload:
                self._change(trial, {"feedback": False})
            place = self.settings.protocol.place(trial["trial"] - 1)
            more = not trial["interruption"] and place.done + 1 < place.length
            if not more:
                self.store.update("participants", {"open_visit": None}, id=person["id"], open_visit=trial["visit"])
        has_feedback = trial["feedback"] and trial["response"]
        return {
            "correct": bool(trial["correct"]) if has_feedback else None,
            "interruption": trial["interruption"],
            "more": more,
        }

    def _ready(self, person: Row) -> tuple[Standing, Place]:
        where = standing(self.store, self.settings, person, self.clock())
        if where.stage != READY or where.place is None:
            raise Refusal(NOT_NOW, "No sitting is open now.")
        return where, where.place

    def _latest(self, person: Row) -> Row | None:
        return self.store.row("SELECT * FROM trials WHERE participant = ? ORDER BY attempt DESC", person["id"])

    def _pending(self, person: Row) -> Row | None:
        trial = self._latest(person)
        return trial if trial and _is_pending(trial) else None

    def _change(self, trial: Row, changes: Row) -> None:
        self.store.update("trials", changes, participant=trial["participant"], attempt=trial["attempt"])
        trial.update(changes)

    def _draw(self, person: Row) -> Row:
        (where, place), settings, latest = self._ready(person), self.settings, self._latest(person)
        coherence, streak = self._level(person, where, place)
        query = "SELECT refresh_hz FROM visits WHERE participant = ? AND visit = ?"
        rate = settings.update_hz(self.store.value(query, person["id"], person["open_visit"]))
        seed = self.random.getrandbits(31)
        trial = {
            "participant": person["id"],
            "attempt": latest["attempt"] + 1 if latest else 1,
            "visit": person["open_visit"],
            "sent": self.clock(),
            "phase": place.phase,
            "day": place.day,
            "block": place.block,
            "trial": where.done + 1,
            "coherence": coherence,
            "streak": streak,
            "target": self.random.choice(DIRECTIONS[settings.trial.task]),
            "feedback": int(place.phase in settings.trial.feedback_in),
            "dot_seed": seed,
            "signal_dots": int(count_signal(settings.field(person["condition"], rate), [coherence], [seed])[0]),
            "update_hz": rate,
        }
        self.store.insert("trials", trial)
        return trial

    def _level(self, person: Row, where: Standing, place: Place) -> tuple[float, int]:
        """The next trial's coherence, and the staircase's run of correct responses."""
        if place.phase != TRAINING:
            return json.loads(person["test_orders"])[place.phase][place.block - 1], 0
        staircase, last = self.settings.protocol.staircase, where.last
        stair = staircase.begin()
        if last and place.done:
            stair = staircase.after(Stair(np.array(last["coherence"]), np.array(last["streak"])), last["correct"])
        return float(stair.level), int(stair.streak)


def _is_pending(trial: Row) -> bool:
    return trial["response"] is None and trial["interruption"] is None
