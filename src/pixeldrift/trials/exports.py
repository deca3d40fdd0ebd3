"""What experiment software calls its columns, and which of its rows are trials."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import final

from pixeldrift.io.columns import Columns, column_key


@final
@dataclass(frozen=True)
class Export:
    """One program's layout.

    Attributes:
        marks: Columns, or patterns of them, that together identify it.
        roles: Each role's usual columns, best first. `*` stands for the component that took the response.
        scores: The usual columns in which the program says whether a response was correct.
        scores_alone: Whether it records that instead of the correct response.
        kind: The column that tells fixations, instructions and responses apart, if each has a row.
        trial_kinds: How the kinds of rows that hold a response or a timeout begin, if the program fixes that.
        named_kinds: Whether the kinds are the experimenter's names for screens, so that trials share one.
        only_on_trials: Columns, or patterns of them, that are empty on other rows.
        void: A column, and its value on a trial that was skipped or broken off, which is no omission.
        practice: A column that is 1 on practice trials. They are left out unless a `--where` has that word.
        no_response: What it writes for the response when there was none, besides `None` and `timeout`.
    """

    name: str
    marks: tuple[str, ...]
    roles: Mapping[str, tuple[str, ...]]
    milliseconds: bool = True
    scores: tuple[str, ...] = ()
    scores_alone: bool = False
    kind: str | None = None
    trial_kinds: tuple[str, ...] = ()
    named_kinds: bool = False
    only_on_trials: tuple[str, ...] = ()
    void: tuple[str, str] | None = None
    practice: str | None = None
    no_response: tuple[str, ...] = ()


_GORILLA = {
    "rt": ("Reaction Time",),
    "participant": ("Participant Private ID",),
    "target": ("ANSWER", "Spreadsheet: ANSWER"),
}
_BIDS = {"rt": ("response_time",), "image": ("stim_file",), "participant": ("participant_id",)}
EXPORTS = (
    Export(
        "PsychoPy", ("*.keys", "*.thisN"), {"response": ("*.keys",), "rt": ("*.rt",), "target": ("corrAns",)},
        milliseconds=False, scores=("*.corr",), only_on_trials=("*.thisN",),
    ),
    Export(
        "pixeldrift", ("dot_seed", "attempt", "interruption"), {},
        milliseconds=False, void=("interrupted", "1"), practice="practice",
    ),
    Export(
        "jsPsych", ("trial_type", "trial_index", "time_elapsed"),
        {
            "response": ("key_press", "button_pressed"), "image": ("stimulus",), "target": ("correct_response",),
            "participant": ("subject", "subject_id", "participant_id", "PROLIFIC_PID", "run_id"),
        },
        scores=("correct",), kind="trial_type",
    ),
    Export(
        "OpenSesame", ("subject_nr", "response_time"),
        {
            "rt": ("response_time_*", "response_time"), "participant": ("subject_nr",),
            "target": ("correct_response_*", "correct_response"),
        },
        scores=("correct_*", "correct"),
    ),
    Export(
        "Gorilla", ("Participant Private ID", "Zone Type"), _GORILLA,
        scores=("Correct",), kind="Zone Type", trial_kinds=("response", "timelimit"),
    ),
    Export(
        "Gorilla", ("Participant Private ID", "Response Type"), _GORILLA,
        scores=("Correct",), kind="Response Type", trial_kinds=("response", "timedout"),
    ),
    Export(
        "E-Prime", ("Subject", "Session", "*.RESP"),
        {"response": ("*.RESP",), "rt": ("*.RT",), "target": ("*.CRESP",), "participant": ("Subject",)},
        scores=("*.ACC",), only_on_trials=("*.RT",),
    ),
    Export(
        "Inquisit", ("blockcode", "trialcode", "latency"),
        {"rt": ("latency",), "participant": ("subject", "subjectid")},
        scores=("correct",), scores_alone=True, no_response=("0",),
    ),
    Export(
        "lab.js", ("sender", "sender_type", "ended_on"), {"rt": ("duration",), "target": ("correctResponse",)},
        scores=("correct",), kind="sender", named_kinds=True, void=("ended_on", "skipped"),
    ),
    Export("BIDS", ("onset", "duration"), _BIDS, milliseconds=False),
    Export("BIDS", ("stim_file", "response_time"), _BIDS, milliseconds=False),  # a beh file has no onsets
)  # fmt: skip


def recognise(columns: Columns) -> Export | None:
    return next((export for export in EXPORTS if all(matching(columns, mark) for mark in export.marks)), None)


def matching(columns: Columns, pattern: str) -> list[str]:
    """The columns with a name, or for `*.keys`, with that ending."""
    if pattern.startswith("*"):
        return [name for name in columns.table.columns if name.casefold().endswith(pattern[1:].casefold())]
    return [name for name in columns.table.columns if column_key(name) == column_key(pattern)]
