"""The researcher's tables: every trial, and who is where."""

from dataclasses import asdict, fields
from datetime import UTC, datetime

import pandas as pd

from pixeldrift.experiment.database.store import Row, Store
from pixeldrift.experiment.design.settings import Settings
from pixeldrift.experiment.running.enrolment import everyone, name_of
from pixeldrift.experiment.running.messages import Setup
from pixeldrift.experiment.running.places import holders
from pixeldrift.experiment.running.practice import PRACTICE, practised
from pixeldrift.experiment.running.schedule import WAITING, earnings, standing
from pixeldrift.stimuli.dots import DIRECTIONS, DotField

_WHEN = ("participant", "group", "phase", "day", "block", "trial", "attempt")
_STIMULUS = ("dot_seed", "signal_dots", *(field.name for field in fields(DotField)))
_ANSWER = ("response", "correct", "rt", "rt_offset", "early_presses", "early_response", "early_rt")
_FLAGS = ("practice", "interrupted", "interruption")
_QUALITY = ("shown_ms", "dropped_frames", "time_utc", "visit", *Setup.model_fields)

DESIGN = (*_WHEN, "coherence", "strength", "target", "feedback", *_STIMULUS)
"""The columns that are known before a trial is answered."""
COLUMNS = (*_WHEN, "coherence", "strength", "target", "feedback", *_ANSWER, *_STIMULUS, *_FLAGS, *_QUALITY)


def derived(trial: Row, settings: Settings, field: Row) -> Row:
    """The columns of `DESIGN` that are not stored as they are exported. `field` is the trial's `DotField`."""
    sign = 1 if trial["target"] == DIRECTIONS[settings.trial.task][1] else -1
    name = name_of(trial["participant"])
    return {"participant": name, "group": trial["condition"], "strength": sign * trial["coherence"], **field}


def trials_table(store: Store, frame_times: bool = False) -> pd.DataFrame:
    """A row for each trial that was sent, in order. It has no link, and no ID from a recruiting site."""
    settings, columns = store.settings(), [*COLUMNS, *["frame_times_ms"] * frame_times]
    query = (
        "SELECT * FROM trials JOIN visits USING (participant, visit) "
        "JOIN (SELECT id AS participant, condition FROM participants) USING (participant) "
        "WHERE participant = ? ORDER BY attempt"
    )
    tables = []
    for person in everyone(store).values():  # one at a time, because rows take more memory than a table
        trials = store.rows(query, person["id"])
        rates = {trial["update_hz"] for trial in trials}
        dots = {rate: asdict(settings.field(person["condition"], rate)) for rate in rates}
        for trial in trials:
            trial |= derived(trial, settings, dots[trial["update_hz"]])
            trial |= {"time_utc": _utc(trial["sent"]), "interrupted": int(trial["response"] is None)}
            trial["practice"] = int(trial["phase"] == PRACTICE)
            if trial["interrupted"]:
                trial |= {"feedback": 0, "interruption": trial["interruption"] or "unanswered"}
        if trials:
            tables.append(pd.DataFrame(trials, columns=columns, dtype=object))
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)
    counts = dict.fromkeys(["correct", "early_presses", "dropped_frames"], "Int64")
    return table.astype(counts | dict.fromkeys(["rt", "rt_offset", "early_rt", "shown_ms"], "float")).infer_objects()


def people_table(store: Store, now: float) -> pd.DataFrame:
    """A row for each link. The day and block are those of the person's next trial."""
    settings, rows = store.settings(), []
    placed = holders(store, settings, now)
    for name, person in everyone(store).items():
        where, practice = standing(store, settings, person, now), practised(store, settings.practice, person)
        query = "SELECT count(interruption) FROM trials WHERE participant = ?"
        rows.append(
            {
                "participant": name,
                "external_id": person["external_id"],
                "group": person["condition"],
                "stage": where.stage,
                **{part: getattr(where.place, part, None) for part in ("phase", "day", "block")},
                "trials": where.done,
                "interrupted": store.value(query, person["id"]),
                "missed_days": where.missed,
                **earnings(store, settings, person),
                "consented_utc": _utc(person["consented"]),
                "last_trial_utc": _utc(where.last["sent"] if where.last else None),
                "opens_utc": _utc(where.opens if where.stage == WAITING else None),
                "has_place": int(person["id"] in placed),
                "practice_trials": practice.trials,
                "practice_passed": int(practice.passed) if practice.trials and practice.over else None,
            }
        )
    return pd.DataFrame(rows).convert_dtypes()


def _utc(moment: float | None) -> str | None:
    return None if moment is None else datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M:%S")
