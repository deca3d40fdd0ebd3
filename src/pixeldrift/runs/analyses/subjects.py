"""Gathers the runs of an analysis, and reads the columns that the user names in the same way for all of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import final

import numpy as np
import pandas as pd
from torch import nn

from pixeldrift.analysis.behaviour import congruency
from pixeldrift.errors import InputError, listing
from pixeldrift.io.columns import Columns
from pixeldrift.model.settings import Settings
from pixeldrift.reading.read import Images, Table, load_table
from pixeldrift.runs.cohort import Cohort
from pixeldrift.runs.loading import names_of
from pixeldrift.runs.predicting import FittedModel
from pixeldrift.runs.run import Run
from pixeldrift.stimuli import lim
from pixeldrift.training.control import Course
from pixeldrift.trials.coding import UNNAMED
from pixeldrift.trials.factors import categories, parse_factor, read_factor
from pixeldrift.trials.splits import SPLITS
from pixeldrift.trials.trials import Trials


@final
@dataclass(frozen=True)
class Subject:
    """One run, with all that a worker needs to analyse it.

    Attributes:
        name: The person's, or for an encoder that several share, the run's.
        trials: The modelled trials, as the model reads them.
        frame: Their `Trials.frame` with the analysis's own `participant`, `target`, `flanker` and `congruency`.
        relevant: Their categorical `target` and `distractor`, where they have them.
        features: Their other features, one categorical column for each.
        split: The trials that are analysed.
    """

    name: str
    model: FittedModel
    settings: Settings
    encoder: nn.Module | None
    course: Course
    split: str
    trials: Trials
    frame: pd.DataFrame
    relevant: pd.DataFrame
    features: pd.DataFrame

    @property
    def people(self) -> list[str]:
        return list(self.frame["participant"].unique())


def list_runs(fits: Sequence[Run | Cohort]) -> list[Run]:
    runs = [run for fit in fits for run in ([fit[person] for person in fit] if isinstance(fit, Cohort) else [fit])]
    for option in ("encoder", "decision"):
        if len(kinds := {run.record["settings"][option] for run in runs}) > 1:
            raise InputError(f"The runs differ in --{option} ({listing(sorted(kinds))}). Analyse each kind alone.")
    if len({run.record["data"]["sha256"] for run in runs if UNNAMED in run._spec.windows}) < sum(
        UNNAMED in run._spec.windows for run in runs
    ):
        raise InputError("Two runs are of the same trials, and would count as two people. Analyse each alone.")
    return runs


def read_subjects(
    runs: Sequence[Run], images: Images | None, target: str | None, distractor: str | None, features: Sequence[str]
) -> list[Subject]:
    tables = [(own := run._own_trials(images)).part(own.rows(*SPLITS)) for run in runs]
    named = names_of(runs)
    frames = [
        _frame(trials, name if len(runs) > 1 else UNNAMED, target, distractor)
        for trials, name in zip(tables, named, strict=True)
    ]
    seen = Counter(person for frame in frames for person in frame["participant"].unique())
    if twice := [person for person, count in seen.items() if count > 1]:
        raise InputError(f"{listing(twice)} are in more than one run, and would count twice. Analyse those runs apart.")

    relevant = {}
    for role, column, option in [("target", "target", target), ("distractor", "flanker", distractor)]:
        labels = np.concatenate([frame[column].to_numpy(object) for frame in frames])
        if option or len(set(labels) - {""}) > 1:
            relevant[role] = read_factor(_pooled(tables, [option]), option) if option else categories(labels)
    if features:
        columns = _pooled(tables, features)
        others = pd.DataFrame({parse_factor(option)[0]: read_factor(columns, option) for option in features})
    elif all(trials.options.task == "lim" for trials in tables):
        others = lim.display_features(_pooled(tables, lim.FEATURE_COLUMNS))
    else:
        others = pd.DataFrame()

    subjects, ends = [], np.cumsum([len(trials) for trials in tables])
    for run, name, trials, frame, end in zip(runs, named, tables, frames, ends, strict=True):
        rows, people = range(end - len(trials), end), frame["participant"].unique()
        subjects.append(
            Subject(
                people[0] if len(people) == 1 else f"{name} (shared)",
                run._model,
                run._settings,
                run._encoder,
                Course.of(run.record),
                run.record["diagnostics"]["split"],
                trials,
                frame,
                *(table.reindex(rows).reset_index(drop=True) for table in (pd.DataFrame(relevant), others)),
            )
        )
    return subjects


def _frame(trials: Trials, name: str, target: str | None, distractor: str | None) -> pd.DataFrame:
    """A named target decides what is correct only if its values are responses."""
    frame = trials.frame.assign(participant=trials.frame["participant"].replace(UNNAMED, name))
    if target and set(labels := trials.columns.labels(parse_factor(target)[0])) <= {"", *trials.labels}:
        frame["target"] = labels
    if distractor:
        frame["flanker"] = trials.columns.labels(parse_factor(distractor)[0])
    return frame.assign(congruency=congruency(frame))


def _pooled(tables: Sequence[Trials], options: Sequence[str]) -> Columns:
    names = [parse_factor(option)[0] for option in options]
    cells = {name: np.concatenate([trials.columns.labels(name) for trials in tables]) for name in names}
    return replace(tables[0].columns, table=pd.DataFrame(cells))


def read_covariates(
    subjects: Sequence[Subject], options: Sequence[str], source: Table | None, encoding: str | None
) -> pd.DataFrame:
    """By person: numbers for a numeric column with no cuts, and otherwise groups."""
    people = np.concatenate([subject.frame["participant"].to_numpy(object) for subject in subjects])
    tables = [subject.trials for subject in subjects]
    aged = not options and source is None
    if aged:
        present = all(trials.options.task == "lim" and trials.columns.find(lim.AGE_COLUMN) for trials in tables)
        options = [lim.AGE_COLUMN] if present and len(set(people)) > 1 else []
    if source is None:
        columns = _pooled(tables, options)
    else:
        columns, role = load_table(source, None, encoding)[0], tables[0].options.participant or "participant"
        key = columns.find(role) or columns.find("participant_id") or columns.require("participant")
        known, people = set(people), columns.labels(key)
        if not known & set(people):
            raise InputError(
                f"{columns.name}: '{key}' names none of the fitted people, who are {listing(sorted(known))}."
            )
        if not options:
            raise InputError(f"{columns.name}: name one or more of its columns with --covariate.")
        chosen = pd.Series(people).isin(known).to_numpy()
        columns, people = replace(columns, table=columns.table[chosen]), people[chosen]
    covariates = {}
    for option in options:
        name, cuts = parse_factor(option)
        cells = pd.DataFrame({"participant": people, name: columns.labels(name)})
        cells = cells[cells[name] != ""].drop_duplicates()
        if len(varying := cells["participant"][cells["participant"].duplicated()].unique()):
            raise InputError(
                f"{columns.name}: '{name}' varies within {listing(varying)}, but a covariate has one value for each "
                "person. For what varies by trial, use --feature."
            )
        own = replace(columns, table=cells)
        numbers, text = own.parse(name)
        if aged:
            values = categories(lim.age_groups(own.labels(name)))
        else:
            values = read_factor(own, option) if cuts or text.any() else pd.Series(numbers)
        covariates["age (years)" if aged else name] = values.set_axis(pd.Index(cells["participant"]))
    return pd.DataFrame(covariates)
