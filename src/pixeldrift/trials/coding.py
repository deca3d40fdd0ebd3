"""Who did each trial, and its response, target and distractor as labels. Every analysis starts here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import final

import numpy as np
import pandas as pd

from pixeldrift.io.columns import Columns, Labels, Mask
from pixeldrift.io.spelling import one_spelling
from pixeldrift.trials.congruency import distractors
from pixeldrift.trials.exports import recognise
from pixeldrift.trials.options import ReadOptions, column_for
from pixeldrift.trials.responses import NO_RESPONSE, apply_response_map, rebuild_responses
from pixeldrift.trials.selection import exclusions
from pixeldrift.trials.times import Times, at_the_time_limit, never_timed, recorded_times

UNNAMED = "all"
"""The participant of a table that has no participant column."""


@final
@dataclass(frozen=True, eq=False)
class Coded:
    """Arrays have an entry for every row, which is empty where the table has none.

    Attributes:
        unselected: Which --where condition a row fails.
        answered: Whether a row is selected and has a response, even one that the response map does not have.
    """

    people: Labels
    responses: Labels
    targets: Labels
    flankers: Labels
    unselected: Labels
    answered: Mask


def code(columns: Columns, options: ReadOptions, timed: bool, known: Sequence[str] = ()) -> Coded:
    """`known` are a run's responses, whose spelling is fixed.

    For a `timed` analysis, responses follow from `options.correct`, and to withhold one is no response.
    """
    unselected = exclusions(columns, options.where)
    selected = unselected == ""

    def labels(role: str, absent: str = "") -> Labels:
        column = column_for(columns, options, role)
        if column is None:
            return np.full(len(selected), absent, dtype=object)
        return columns.labels(column, first=role == "response")

    people, keys, targets, flankers = labels("participant", UNNAMED), *map(labels, ("response", "target", "distractor"))
    rt_column, response = column_for(columns, options, "rt"), column_for(columns, options, "response")
    times = recorded_times(columns, rt_column) if rt_column else None
    if times and response and (spaces := columns.table[response].isin([" "]).to_numpy()).any():
        keys[spaces & times.measured] = "space"  # jsPsych's name for that key is otherwise an empty cell
        if (keys == "space").any() and (target := column_for(columns, options, "target")):
            targets[columns.table[target].isin([" "]).to_numpy()] = "space"
    timeouts = _timeouts(columns, keys, targets, selected, times, timed, known)
    if timed and options.correct:
        targets = one_spelling(people, selected, known, targets, targets, targets)[0]
        keys = responses = rebuild_responses(columns, options.correct, targets, selected)
        keys[timeouts | ~times.measured if times else timeouts] = ""  # a timeout is usually scored as wrong
    else:
        keys[timeouts] = ""
        responses = keys
        if options.response_map and response:
            responses = apply_response_map(columns, keys, people, selected & (keys != ""), options.response_map)
    answered = selected & (keys != "")
    if participant := column_for(columns, options, "participant"):
        columns.refuse(participant, answered & (people == ""), "is empty", "Fill it in for every trial.")
    targets, responses, flankers = one_spelling(people, selected, known, targets, responses, flankers)
    flankers = distractors(columns, options, flankers, targets, known or responses[answered].tolist(), selected)
    return Coded(people, responses, targets, flankers, unselected, answered)


def _timeouts(
    columns: Columns, keys: Labels, targets: Labels, rows: Mask, times: Times | None, timed: bool, known: Sequence[str]
) -> Mask:
    """Rows whose response, or whose RT, is the software's way to say that there was none."""
    export, wanted, pressed = recognise(columns), set(targets) - {""}, pd.Series(keys, dtype=object)
    codes = set(export.no_response if export else ())
    if times is None:
        return pressed.isin(codes | (NO_RESPONSE - wanted)).to_numpy()
    if wanted or export:
        # In go/no-go, PsychoPy and OpenSesame write None as the target too. For choices alone, that is an answer.
        codes |= NO_RESPONSE if timed and export else NO_RESPONSE - wanted
    silent = never_timed(times, keys, rows) | at_the_time_limit(times, keys, rows)
    if timed or len(set(keys[rows]) - silent - {""}) > 1:
        codes |= silent
    marks = pressed.isin({"-1", *NO_RESPONSE}).to_numpy()
    return pressed.isin(codes - set(known)).to_numpy() | (marks & ~times.measured) | times.omitted
