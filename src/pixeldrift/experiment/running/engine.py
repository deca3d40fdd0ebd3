"""Runs the protocol. Each step is one transaction, and can be repeated safely if its reply is lost."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random, SystemRandom
from typing import final
from urllib.parse import quote

import numpy as np

from pixeldrift.experiment.database.store import Row, Store
from pixeldrift.experiment.design.settings import RATE_TOLERANCE, Settings
from pixeldrift.experiment.protocol import TRAINING, Place
from pixeldrift.experiment.running.enrolment import return_code
from pixeldrift.experiment.running.messages import BARRED, NOT_NOW, UNKNOWN_LINK, Refusal, Report, Setup
from pixeldrift.experiment.running.places import assignment, require_room
from pixeldrift.experiment.running.practice import PRACTICE, practised
from pixeldrift.experiment.running.schedule import READY, Standing, earnings, standing
from pixeldrift.experiment.running.scoring import score
from pixeldrift.experiment.staircase import Stair
from pixeldrift.stimuli.dots import DIRECTIONS, DotField, count_signal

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

    def person(self, token: str) -> Row:
        person = self.store.row("SELECT * FROM participants WHERE token = ?", token)
        if person is None:
            raise Refusal(UNKNOWN_LINK, self.settings.say("bad_link"))
        return person

    def state(self, token: str) -> Row:
        """What the page needs between runs of trials."""
        person, settings, now = self.person(token), self.settings, self.clock()
        where = standing(self.store, settings, person, now)
        return {
            "stage": where.stage,
            "place": where.place._asdict() if where.place else None,
            "practising": where.practice is not None,
            "examples": settings.practice.examples and not where.done,
            "days": settings.protocol.days,
            "wait_s": max(0, where.opens - now) if where.opens else 0,
            "code": self._code(where.place.day - 1 if where.place else settings.protocol.days),
            "return_code": return_code(token) if person["external_id"] else None,
            "earnings": earnings(self.store, settings, person),
            "responses": settings.trial.responses,
            "settings": settings.model_dump(include={"text", "practice", "days", "trial", "bonus", "dots", "display"}),
        }

    def consent(self, token: str) -> None:
        with self.store.transaction():
            person, now = self.person(token), self.clock()
            require_room(self.store, self.settings, person, now)
            agreed = {"consented": now, "claimed": now, "consent": self.settings.text.consent}
            self.store.update("participants", agreed, id=person["id"], consented=None)

    def examples(self, token: str, refresh_hz: float) -> list[tuple[DotField, Row]]:
        """A movie for each key. Every group sees the same ones, which are those of the longest condition."""
        settings = self.settings
        self._ready(self.person(token))
        longest = max(settings.conditions, key=lambda condition: condition.duration_ms)
        dots = settings.field(longest.name, self._update_hz(refresh_hz))
        movie = {"coherence": settings.practice.coherence, "dot_seed": 0}
        return [(dots, movie | {"target": response}) for response in settings.trial.responses]

    def begin(self, token: str, setup: Setup) -> Row:
        """Start a visit, which takes over from any other window. The first one gives the person a condition."""
        settings, protocol, now = self.settings, self.settings.protocol, self.clock()
        self._update_hz(setup.refresh_hz)
        with self.store.transaction():
            person = self.person(token)
            self._ready(person)
            require_room(self.store, settings, person, now)
            visit = 1 + self.store.value("SELECT count(*) FROM visits WHERE participant = ?", person["id"])
            if visit > MOST_PAUSES + 2 * len(protocol.test_coherences) + protocol.days * protocol.blocks_per_day:
                raise Refusal(BARRED, settings.say("paused_too_often"))
            if pending := self._pending(person):  # it may have been seen
                self._change(pending, {"interruption": "reload"})
            resumed = {"resumed_after": setup.resumed_after or self._broken_off(person)}
            self.store.insert("visits", {"participant": person["id"], "visit": visit} | setup.model_dump() | resumed)
            assigned = {} if person["condition"] else assignment(self.store, settings, now, self.random)
            self.store.update("participants", {"open_visit": visit, "claimed": now} | assigned, id=person["id"])
        return {"visit": visit}

    def trial(self, token: str, visit: int) -> Row:
        """The next trial's stored row, with the person's `condition`. It holds the answer, which is never sent."""
        with self.store.transaction():
            person = self.person(token)
            if person["open_visit"] != visit:
                raise Refusal(NOT_NOW, self.settings.say("other_window"))
            return (self._pending(person) or self._draw(person)) | {"condition": person["condition"]}

    def answer(self, token: str, report: Report) -> Row:
        """Store and score a trial. Only its first report counts, and every later one gets the same reply."""
        with self.store.transaction():
            person = self.person(token)
            query = "SELECT * FROM trials WHERE participant = ? AND attempt = ?"
            trial = self.store.row(query, person["id"], report.attempt)
            if trial is None:
                raise Refusal(NOT_NOW, self.settings.say("other_window"))
            if _is_pending(trial):
                dots = self.settings.field(person["condition"], trial["update_hz"])
                elapsed_ms = 1000 * (self.clock() - trial["sent"])
                self._change(trial, score(report, trial["target"], dots, self.settings.trial, elapsed_ms))
            if report.after_reload:
                self._change(trial, {"feedback": False})
            more = not trial["interruption"] and not self._ends_block(person, trial)
            if not more:
                self.store.update("participants", {"open_visit": None}, id=person["id"], open_visit=trial["visit"])
        has_feedback = trial["feedback"] and trial["response"]
        return {
            "correct": bool(trial["correct"]) if has_feedback else None,
            "interruption": trial["interruption"],
            "more": more,
        }

    def _code(self, day: int) -> Row | None:
        """The completion code that this many whole days have earned."""
        rules = self.settings.recruitment
        codes = dict(zip(range(self.settings.protocol.days, 0, -1), reversed(rules.completion_codes), strict=False))
        if day not in codes:
            return None
        url = rules.completion_url.replace("{code}", quote(codes[day], safe=""))
        return {"day": day, "text": codes[day], "url": url, "redirect_after_s": rules.redirect_after_s if url else 0}

    def _update_hz(self, refresh_hz: float) -> float:
        """The rate of the movies for a display, which is refused if it is too slow."""
        lowest = self.settings.display.lowest_refresh_hz
        if refresh_hz < RATE_TOLERANCE * lowest:
            raise Refusal(BARRED, self.settings.say("slow_screen", rate=f"{refresh_hz:.0f}", needed=f"{lowest:g}"))
        return self.settings.update_hz(refresh_hz)

    def _broken_off(self, person: Row) -> str | None:
        """Why the last visit ended before its block did. A page that has been reloaded cannot say."""
        if person["open_visit"]:
            return "reload"
        latest = self._latest(person)
        return latest["interruption"] if latest else None

    def _ends_block(self, person: Row, trial: Row) -> bool:
        if trial["phase"] == PRACTICE:
            return practised(self.store, self.settings.practice, person).over
        place = self.settings.protocol.place(trial["trial"] - 1)
        return place.done + 1 == place.length

    def _ready(self, person: Row) -> tuple[Standing, Place]:
        where = standing(self.store, self.settings, person, self.clock())
        if where.stage != READY or where.place is None:
            raise Refusal(NOT_NOW, self.settings.say("not_open"))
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
        settings, latest = self.settings, self._latest(person)
        planned = self._plan(person)
        query = "SELECT refresh_hz FROM visits WHERE participant = ? AND visit = ?"
        rate = settings.update_hz(self.store.value(query, person["id"], person["open_visit"]))
        dots, seed = settings.field(person["condition"], rate), self.random.getrandbits(31)
        trial = {
            "participant": person["id"],
            "attempt": latest["attempt"] + 1 if latest else 1,
            "visit": person["open_visit"],
            "sent": self.clock(),
            **planned,
            "target": self.random.choice(DIRECTIONS[settings.trial.task]),
            "dot_seed": seed,
            "signal_dots": int(count_signal(dots, [planned["coherence"]], [seed])[0]),
            "update_hz": rate,
        }
        self.store.insert("trials", trial)
        return trial

    def _plan(self, person: Row) -> Row:
        """The columns of the next trial that chance has no part in."""
        where, place = self._ready(person)
        if where.practice:
            easy = {"coherence": self.settings.practice.coherence, "streak": where.practice.streak, "feedback": 1}
            return {"phase": PRACTICE, "day": 1, "block": 0, "trial": 0} | easy
        coherence, streak = self._level(person, where, place)
        return {
            "phase": place.phase,
            "day": place.day,
            "block": place.block,
            "trial": where.done + 1,
            "coherence": coherence,
            "streak": streak,
            "feedback": int(place.phase in self.settings.trial.feedback_in),
        }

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
