"""The trials table as understood: standard columns, exclusions with their reasons, and splits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pixeldrift.errors import counted, listing
from pixeldrift.io.calls import Options
from pixeldrift.io.columns import Columns, Labels, Mask, column_key
from pixeldrift.trials.coding import Coded, code
from pixeldrift.trials.exports import recognise
from pixeldrift.trials.offers import describe_offers, with_offers
from pixeldrift.trials.options import ReadOptions, column_for
from pixeldrift.trials.responses import stray_keys
from pixeldrift.trials.samples import Samples
from pixeldrift.trials.splits import SPLITS, assign_splits, assign_whole, unit_names
from pixeldrift.trials.stimuli import Stimuli
from pixeldrift.trials.times import in_seconds, recorded_times, sign_is_the_choice
from pixeldrift.trials.windows import NO_WINDOW, ResponseTimes, Windows


@final
@dataclass(frozen=True, repr=False, eq=False)
class Trials:
    """A trials table and its stimuli, ready to fit. `pixeldrift.read_trials` makes one.

    Attributes:
        frame: One row per input row, with `participant`, `rt` (seconds), `response`, `target`, `flanker`
            (labels; empty where missing), `split`, `reason` (why a row is excluded), `shown` (whether
            the row describes a stimulus, which can be predicted even if its response is excluded),
            `omitted` (whether it had no response by the deadline) and `unit` (see `held_out_units`). With the
            option of that name, `offered` has the labels that each trial allowed.
        labels: The response labels, in the order of the drifts. A go/no-go table has one, and on its no-go trials
            `target` is another label, or empty.
        windows: Each participant's window of modelled RTs, in seconds. In a table with no RTs it is `NO_WINDOW`.
        read_with: The arguments of `read_trials`, for the command that a report gives.
    """

    columns: Columns
    options: ReadOptions
    frame: pd.DataFrame
    labels: tuple[str, ...]
    windows: Windows
    stimuli: Stimuli | None
    samples: Samples | None = None
    read_with: Options = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        people = counted(len(self.windows), "person", "people")
        return f"<Trials from {self.columns.name}: {counted(len(self), 'row')}, {people}, responses {self.labels}>"

    def rows(self, *splits: str) -> NDArray[np.int64]:
        """Positions of the rows in the given splits."""
        return np.flatnonzero(self.frame["split"].isin(splits))

    def part(self, rows: NDArray[np.int64]) -> "Trials":
        """Some rows as a table of their own, with the labels, splits and windows that they have here."""
        columns = Columns(self.columns.name, self.columns.table.iloc[rows].reset_index(drop=True))
        frame = self.frame.iloc[rows].reset_index(drop=True)
        windows = {person: self.windows[person] for person in frame["participant"].unique() if person in self.windows}
        shown = self.stimuli and self.stimuli.part(rows), self.samples and self.samples.part(rows)
        return Trials(columns, self.options, frame, self.labels, windows, *shown)

    def people(self) -> dict[str, NDArray[np.int64]]:
        """The rows of each person who has an RT window."""
        rows = self.frame.groupby("participant").indices
        return {person: np.asarray(rows[person]) for person in self.windows if person in rows}

    def decision_times(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """Roughly, before any fit: each RT, or else the window's end, less most of that person's fastest RTs."""
        own = self.frame.iloc[rows]
        rt = own["rt"].fillna(own["participant"].map({person: high for person, (_, high) in self.windows.items()}))
        t0 = 0.7 * rt.groupby(own["participant"]).transform("quantile", 0.05)
        return np.asarray(np.maximum(rt - t0, 0.2 * t0), float)

    def held_out_units(self) -> NDArray[np.int64] | None:
        """For each row, the number of the image or group that is held out as a whole. None if single trials are."""
        return self.frame["unit"].to_numpy(np.int64) if self.options.holds_out_images else None

    def share_of_new_images(self, split: str) -> float:
        """The share of a split's trials whose image no training trial shows."""
        rows = self.rows(split)
        if self.stimuli is None or not len(rows):
            return 0.0
        return 1 - float(np.isin(self.stimuli.index[rows], self.stimuli.index[self.rows("train")]).mean())

    def exclusions(self) -> dict[str, int]:
        """How many rows are excluded, by reason."""
        reasons = self.frame["reason"]
        return {str(reason): int(count) for reason, count in reasons[reasons != ""].value_counts().items()}

    def describe(self) -> str:
        """Two or three sentences on what is modelled and what is left out."""
        kept = self.frame[self.frame["reason"] == ""]
        people = counted(kept["participant"].nunique(), "person", "people")
        text = f"{len(kept):,} of {counted(len(self), 'trial')} are modelled, from {people}."
        text += f" The responses are {listing(self.labels, 8)}." if self.labels else ""
        text += f" {describe_offers(self.options, self.frame)}" if self.options.offered else ""
        if set(self.windows.values()) - {NO_WINDOW}:
            lows, highs = zip(*self.windows.values(), strict=True)
            low, high = (" to ".join(dict.fromkeys([f"{min(ends):.4g}", f"{max(ends):.4g}"])) for ends in (lows, highs))
            shared = len(set(self.windows.values())) == 1
            text += (
                f" The RT window is {low} to {high} s."
                if shared
                else f" RT windows start at {low} s and end at {high} s."
            )
        if self.options.deadline:
            text += f" Censored, with no response by the deadline: {int(kept['omitted'].sum()):,}."
        text += f" {self.samples.describe()}" if self.samples else ""
        if lost := sorted(set(self.frame["participant"][self.frame["shown"]]) - set(kept["participant"])):
            text += f" No trial is left of {listing(lost)}."
        excluded = "; ".join(f"{reason}: {count:,}" for reason, count in self.exclusions().items())
        return f"{text} Excluded: {excluded}." if excluded else text


def understand(columns: Columns, options: ReadOptions, labels: Sequence[str] = ()) -> tuple[pd.DataFrame, ReadOptions]:
    """The columns of `Trials.frame`, before any row is excluded for its RT, and the options with what was inferred.

    `labels` are a run's.
    """
    coded, count = code(columns, options, timed=True, known=labels), len(columns.table)
    people, responses, targets, answered = coded.people, coded.responses, coded.targets, coded.answered
    reason, selected = coded.unselected, coded.unselected == ""
    rt_column = column_for(columns, options, "rt")
    rt = columns.numbers(rt_column, selected, first=True) if rt_column else np.full(count, np.nan)
    if rt_column and not options.correct:
        columns.require(options.response or "response", "Name the column of choices with --response, or use --correct.")
    if rt_column:
        rt = _unsigned(columns, rt_column, rt, coded) if (rt[answered] < 0).any() else rt
        rt = in_seconds(columns, rt_column, rt, people, answered, options.rt_unit)

    omitted = np.zeros(count, dtype=bool)
    if options.deadline and rt_column:
        omitted = selected & (people != "") & (~answered | (rt > options.deadline))
        responses, rt = np.where(omitted, "", responses), np.where(omitted, np.nan, rt)
    shown = selected & (people != "")
    unit, drawn = draw_splits(columns, options, people, shown)
    split = _splits(columns, drawn, answered | omitted)
    has_responses = bool(options.correct or column_for(columns, options, "response"))  # a design has none
    stray = stray_keys(responses, targets, answered & ~omitted)
    for excluded, why in [
        (~answered & has_responses & ~omitted, "omission"),
        ((responses == "") & has_responses & ~omitted, "key not in the response map"),
        (stray & (not options.offered), "stray key"),
        (np.isnan(rt) & bool(rt_column) & ~omitted, "no RT"),
        (split == "excluded", "marked as excluded"),
    ]:
        reason[excluded & (reason == "")] = why
    standard = {"participant": people, "response": responses, "target": targets, "flanker": coded.flankers}
    frame = pd.DataFrame({**standard, "split": split, "reason": reason}, dtype=object)
    frame = frame.assign(rt=rt, shown=shown, omitted=omitted, unit=unit)
    if options.offered:
        frame, options = with_offers(columns, options, frame, stray, labels)
    return frame.assign(split=frame["split"].where(frame["reason"] == "", "excluded")), options


def _unsigned(columns: Columns, column: str, rt: NDArray[np.float64], coded: Coded) -> NDArray[np.float64]:
    """RTs without a sign that marks the choice. In an export, a negative RT is a press before the stimulus."""
    times = recorded_times(columns, column)
    if sign_is_the_choice(times, coded.responses, coded.targets, coded.answered):
        return np.where(times.measured, np.abs(rt), rt)
    if not recognise(columns) and column_key(column) != column_key("response_time"):  # BIDS' name, in its beh files too
        used = coded.answered & (columns.labels("split") != "excluded" if columns.find("split") else True)
        fix = (
            "The sign marks neither one response nor the errors. If these are timeouts, empty their responses. If "
            f'they are presses before the stimulus, leave them out with --where "{column}>0".'
        )
        columns.refuse(column, used & (rt < 0), "is negative", fix)
    return rt


def draw_splits(columns: Columns, options: ReadOptions, people: Labels, shown: Mask) -> tuple[NDArray[np.intp], Labels]:
    """The number of each row's held-out unit, and the split that it has unless the table gives one."""
    if not options.holds_out_images:
        return np.arange(len(people)), assign_splits(people)
    names = unit_names(columns, options, shown)
    return pd.factorize(names)[0], assign_whole(names)


def _splits(columns: Columns, drawn: Labels, rows: Mask) -> Labels:
    column = columns.find("split")
    if column is None:
        return drawn
    given: Labels = pd.Series(columns.labels(column), dtype=object).str.lower().to_numpy(object)
    unknown = rows & ~np.isin(given, [*SPLITS, "excluded"])
    columns.refuse(column, unknown, "is not train, validation, test or excluded", "Correct it, or rename the column.")
    if not (given[rows] == "validation").any():  # training needs some trials to tell it when to stop
        return np.where((given == "train") & (drawn == "validation"), drawn, given)
    return given


def response_times(frame: pd.DataFrame) -> ResponseTimes:
    """Each participant's RTs on the rows that are not excluded."""
    kept = frame[(frame["reason"] == "") & frame["rt"].notna()]
    return {str(person): rt.to_numpy() for person, rt in kept.groupby("participant", sort=False)["rt"]}


def exclude_by_rt(frame: pd.DataFrame, windows: Windows, max_trials: int | None) -> pd.DataFrame:
    """Exclude RTs outside each person's window, and then each person's trials after the first `max_trials`."""
    reason = frame["reason"].to_numpy(object, copy=True)
    rt = frame["rt"].to_numpy()
    late = np.zeros(len(frame), dtype=bool)
    for person, places in frame.groupby("participant").indices.items():
        if person in windows:
            low, high = (0, np.inf) if windows[str(person)] == NO_WINDOW else windows[str(person)]
            usable = reason[places] == ""
            fast, slow = usable & (rt[places] < low), usable & (rt[places] > high)
            reason[places[fast]], reason[places[slow]] = "RT below the window", "RT above the window"
            usable &= ~fast & ~slow
            late[places] = np.cumsum(usable) - usable >= (max_trials or np.inf)
    if max_trials:
        reason[late & (reason == "")] = f"after the first {max_trials:,} trials"
    split = frame["split"].where(reason == "", "excluded")
    return frame.assign(reason=pd.Series(reason, dtype=object), split=split, shown=frame["shown"] & ~late)
