"""Bias, changes from before training to after it, and learning curves, from a table of trials."""

from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from pixeldrift.errors import InputError, checks_keywords, counted, listing
from pixeldrift.experiment.protocol import POST, PRE
from pixeldrift.io.calls import Call
from pixeldrift.io.columns import as_label
from pixeldrift.learning.study import changes as statistics
from pixeldrift.learning.study.figures import days_figure, level_figure, measures_figure, performance_figure
from pixeldrift.learning.study.measures import by_level, measure
from pixeldrift.progress import Progress
from pixeldrift.psychometrics.fitting import DRAWN, Model
from pixeldrift.psychometrics.thresholds import MOST_CURVES, status_notices
from pixeldrift.reading.read import Place, Table, load_table
from pixeldrift.report.results import Results, check_folder
from pixeldrift.report.style import short
from pixeldrift.trials.choices import ChoiceReading, Choices, read_choices
from pixeldrift.trials.coding import UNNAMED
from pixeldrift.trials.signed import SignedTrials, read_signed

_MOST_GROUPS = 24
_BARS = "Bars are group means with their standard errors, dots are people, and a star is a change with p < 0.05."

_OWN = dict.fromkeys(["at", "phase", "before"])  # the options that `learning fit` lacks


@checks_keywords
def learning_analyze(
    trials: Table,
    level: str | None = None,
    *,
    out: Place | None = None,
    group: str | None = None,
    phase: str | None = None,
    before: str | None = None,
    after: str | None = None,
    day: str | None = None,
    positive: str | None = None,
    at: float = 0.82,
    quiet: bool = False,
    **reading: Unpack[ChoiceReading],
) -> Results:
    """Measure bias and thresholds in a two-choice task, compare them before and after training, and follow the days.

    The tables are `people`, `bias_by_level` and `bias_tests`; with two phases also `changes` and, for several groups,
    `anova`; and with days, `days`.

    Args:
        trials: Files or a DataFrame, with `response`.
        level: The column of levels: signed, or unsigned beside `target`. By default `strength`, `level` or `coherence`.
        out: A folder to save the results in.
        group, phase, day: Those columns, if they have other names. Each is optional.
        before, after: The phases of the two tests, if they are not "pre" and "post". Other phases are training.
        positive: The response that a positive bias favours. By default the one that positive levels call for.
        at: The proportion correct that defines the threshold.
        encoding, response, participant, target, correct, where, response_map: As for `read_trials`.
    """
    call, model = Call.of("learning analyze", learning_analyze, locals()), Model(at=at)
    if out is not None:
        check_folder(Path(out), "learning analyze")
    signed = read_signed(read_choices(load_table(trials, None, reading.get("encoding"))[0], reading), level, positive)
    results = Results(call, "Bias and learning", signed.choices.simulated())
    results.add_text(signed.describe(), "about")
    results.add_methods(
        f"{signed.describe()} We measured bias as in the learning study ({results.cite('asymmetry')}), and took each "
        f"threshold at {at:g} correct from a psychometric function ({results.cite('psychometric')})."
    )
    results.add_step("Ask what changed, and by which rule:", Call("learning fit", call.options).changed(_OWN), "fit")
    with Progress(quiet).task("Fitting", None):
        add_study(results, signed, model, group, phase, (before, after), day)
    if out is not None:
        results.save(out)
    return results


def add_study(
    results: Results,
    signed: SignedTrials,
    model: Model,
    group: str | None = None,
    phase: str | None = None,
    tests: tuple[str | None, str | None] = (None, None),
    day: str | None = None,
) -> None:
    """Add the analyses that the table allows."""
    choices, columns = signed.choices, signed.choices.columns
    frame = signed.frame.assign(group=groups_of(choices, group), phase=_phases(results, choices, phase, tests))
    tested, training = frame[frame["phase"].notna()], frame[frame["phase"].isna()]
    if day := day or columns.find("day"):
        frame["day"] = columns.numbers(day, choices.rows)[choices.rows]
        training = (frame.loc[training.index] if len(training) else frame).dropna(subset="day")
        curves = training.groupby(["group", "participant", "day"], observed=True).ngroups
        if curves > MOST_CURVES:
            raise InputError(f"{columns.name}: '{day}' makes {curves:,} curves, and the limit is {MOST_CURVES:,}.")
    name, side = signed.level, short(signed.positive, 14)
    labels = {"bias": f"Bias towards {side}", "d_prime": "d'", "criterion": f"Criterion towards {side}"}
    _add_tests(results, tested.assign(group=tested["group"].cat.remove_unused_categories()), model, name, labels)
    if day and training["day"].nunique() > 1:
        days = measure(training, ["group", "participant", "day"], model)
        results.add_heading("Over days")
        status_notices(results, days, "daily curves")
        labels = {
            "threshold": "Threshold",
            "mean_level": f"Mean {short(name)}",
            "accuracy": "Proportion correct",
        } | labels
        results.add_figure("days", days_figure(days, labels, day), "Group means and their standard errors.")
        results.add_table("days", days.drop(columns=DRAWN))


def groups_of(choices: Choices, group: str | None) -> "pd.Categorical[str]":
    """Numbers are in rising order, and text is in the table's."""
    column = group or choices.columns.find("group")
    if not column:
        return pd.Categorical(np.full(choices.rows.sum(), UNNAMED))
    values = choices.keys([column]).iloc[:, 0]
    order = values.drop_duplicates().sort_values() if values.dtype.kind in "if" else values.drop_duplicates()
    if len(order) > _MOST_GROUPS:
        raise InputError(
            f"{choices.columns.name}: '{column}' makes {len(order):,} groups, and the limit is {_MOST_GROUPS}."
        )
    names = [as_label(value) or "(none)" for value in order]
    return pd.Categorical.from_codes(pd.Index(order).get_indexer(pd.Index(values)), pd.Index(names))


def _phases(
    results: Results, choices: Choices, phase: str | None, tests: tuple[str | None, str | None]
) -> "pd.Categorical[str]":
    """Each trial's test, or NaN for training. Where the table marks no tests, all trials are one."""
    columns, asked = choices.columns, any(option is not None for option in (phase, *tests))
    column = columns.require(phase or "phase", "Name it with --phase.") if asked else columns.find("phase")
    if column:
        labels = pd.Series(columns.labels(column)[choices.rows]).str.casefold()
        wanted = [as_label(usual if given is None else given) for given, usual in zip(tests, (PRE, POST), strict=True)]
        if wanted[0].casefold() == wanted[1].casefold():
            raise InputError(f"--before and --after are both '{wanted[0]}'. Name two phases.")
        found = [name for name in wanted if (labels == name.casefold()).any()]
        if missing := [name for name in wanted if name not in found]:
            held = listing(pd.unique(columns.labels(column)[choices.rows]))
            problem = f"'{column}' holds {held}, and not {listing(missing)}. Name two tests with --before and --after."
            if asked:
                raise InputError(f"{columns.name}: {problem}")
            results.add_notice(problem)
        if found:
            phases = pd.Categorical(labels.map({name.casefold(): name for name in found}), found)
            if len(rest := labels[phases.isna()]):
                results.add_text(f"In neither test: {counted(len(rest), 'trial')}, of {listing(rest.unique())}.")
            return phases
    return pd.Categorical(np.full(choices.rows.sum(), UNNAMED))


def _add_tests(results: Results, trials: pd.DataFrame, model: Model, level: str, labels: dict[str, str]) -> None:
    cell, phases = ["group", "participant", "phase"], list(trials["phase"].cat.categories)
    people, levels = measure(trials, cell, model), by_level(trials, cell)
    changes = statistics.before_and_after(people, phases) if len(phases) == 2 else None
    results.add_heading("Thresholds, bias and slopes")
    status_notices(results, people)
    if people[["threshold", "slope"]].isna().to_numpy().any():
        results.add_notice(
            "Means and tests leave out the thresholds and slopes that are not identified. Those are the extreme ones, "
            "so a change can be understated. Accuracy, d' and the criterion leave out no one."
        )
    figure = performance_figure(people, levels, measure(trials, ["group", "phase"], model), changes, model, level)
    results.add_figure(
        "figure2", figure, f"Mean accuracy with a Weibull fit to each group's trials, and thresholds. {_BARS}"
    )
    figure = measures_figure(people, changes, {"bias": labels["bias"], "slope": "Slope (Weibull β)"})
    results.add_figure("figure3", figure, f"The paper's measure of bias, and the slope. {_BARS}")
    results.add_figure(
        "detection",
        measures_figure(people, changes, {name: labels[name] for name in ("d_prime", "criterion")}),
        "The bias is the product of these two, so it grows with d' even if the criterion stays, and is zero at d' = 0.",
    )
    figure = level_figure(levels, level, labels["criterion"])
    results.add_figure("bias_by_level", figure, "The criterion at each level: group means and their standard errors.")
    if changes is not None:
        caption = (
            "Changes, with two-sided p values that are not corrected for their number. p_rank_sum ignores pairing."
        )
        results.add_table("changes", changes, caption)
        if people["group"].nunique() > 1:
            results.add_table(
                "anova", statistics.anova_of_changes(people, phases), "Whether the changes differ by group."
            )
    caption = (
        "Signed-rank tests against zero. p is two-sided; use a one-sided one only for a direction chosen in advance."
    )
    results.add_table("bias_tests", statistics.bias_tests(people), caption)
    results.add_table("people", people.drop(columns=DRAWN), "Each person's measures.")
    results.add_table("bias_by_level", levels)
