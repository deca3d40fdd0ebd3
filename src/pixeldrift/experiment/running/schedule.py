"""Where a participant stands in the study, by their own calendar."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pixeldrift.experiment.database.store import Row, Store
from pixeldrift.experiment.design.settings import Days, Settings
from pixeldrift.experiment.protocol import TRAINING, Place
from pixeldrift.experiment.running.practice import Practised, practised

INVITED, READY, WAITING, LAPSED, FINISHED = "invited", "ready", "waiting", "lapsed", "finished"


class Standing(NamedTuple):
    """A participant's progress at one moment.

    Attributes:
        last: The last trial after the practice that was answered, with its `time_zone`.
        place: Of the next trial, if there is one.
        opens: When the next sitting may start, if the last one is complete.
        missed: Whole days since the last trial on which the person could have come.
        practice: How far it has come, if the next trial belongs to it.
    """

    stage: str
    last: Row | None
    place: Place | None
    opens: float | None = None
    missed: int = 0
    practice: Practised | None = None

    @property
    def done(self) -> int:
        return int(self.last["trial"]) if self.last else 0


def study_date(moment: float, zone: str, days: Days) -> date:
    """The participant's date, which changes at the study's `start_hour` and not at midnight."""
    return (datetime.fromtimestamp(moment, ZoneInfo(zone)) - timedelta(hours=days.start_hour)).date()


def next_sitting(ended: float, zone: str, days: Days) -> float:
    tomorrow = datetime.combine(study_date(ended, zone, days) + timedelta(days=1), time(), ZoneInfo(zone))
    morning = (tomorrow + timedelta(hours=days.start_hour)).timestamp()
    return max(ended + 3600 * days.shortest_gap_hours, morning if days.one_sitting_a_day else ended)


def standing(store: Store, settings: Settings, person: Row, now: float) -> Standing:
    """Everything follows from the last answered trial, so there is no other state to lose."""
    last = store.row(
        "SELECT trials.*, time_zone FROM trials JOIN visits USING (participant, visit) "
        "WHERE participant = ? AND response IS NOT NULL AND trial > 0 ORDER BY trial DESC",
        person["id"],
    )
    if last is None:
        stage, practice = INVITED if person["consented"] is None else READY, practised(store, settings.practice, person)
        return Standing(stage, None, settings.protocol.place(0), practice=None if practice.over else practice)
    if last["trial"] == settings.protocol.trials:
        return Standing(FINISHED, last, None)
    place, zone, days = settings.protocol.place(last["trial"]), last["time_zone"], settings.days
    due, opens = study_date(last["sent"], zone, days) + timedelta(days=1), None
    if place.day > last["day"]:
        opens = next_sitting(last["sent"], zone, days)
        if now < opens:
            return Standing(WAITING, last, place, opens)
        due = max(due, study_date(opens, zone, days))
    missed = max(0, (study_date(now, zone, days) - due).days)
    return Standing(LAPSED if missed > settings.recruitment.most_missed_days else READY, last, place, opens, missed)


def earnings(store: Store, settings: Settings, person: Row) -> Row:
    """The correct responses that earn a bonus, and that bonus."""
    query = "SELECT count(*) FROM trials WHERE participant = ? AND phase = ? AND correct"
    count = store.value(query, person["id"], TRAINING)
    return {"bonus_count": count, "bonus": round(count * settings.bonus.per_correct, 2)}
