"""Fits psychometric functions to a table of trials or counts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from pixeldrift.errors import InputError, checks_keywords, counted
from pixeldrift.io.calls import Call
from pixeldrift.io.tables import beside
from pixeldrift.progress import Progress
from pixeldrift.psychometrics.counts import Counts
from pixeldrift.psychometrics.figures import MOST_PANELS, arrange, curve_figures, fitted, threshold_figure
from pixeldrift.psychometrics.fitting import DRAWN, Model, fit_groups
from pixeldrift.psychometrics.proportions import Proportions, read_proportions
from pixeldrift.reading.read import Place, Table, load_table
from pixeldrift.report.results import Results, check_folder
from pixeldrift.trials.choices import ChoiceReading, read_choices
from pixeldrift.trials.options import as_tuple

MOST_CURVES = 20_000


@checks_keywords
def psychometric(
    trials: Table,
    level: str | None = None,
    *,
    out: Place | None = None,
    by: str | Sequence[str] = (),
    total: str | None = None,
    function: str | None = None,
    alternatives: int | None = None,
    yes_no: bool = False,
    positive: str | None = None,
    at: float = 0.82,
    lapse: float | None = None,
    guess: float | None = None,
    interval: float = 0.9,
    quiet: bool = False,
    **reading: Unpack[ChoiceReading],
) -> Results:
    """Fit psychometric functions by maximum likelihood. The result's tables are `thresholds` and `points`.

    Args:
        trials: Files or a DataFrame with `correct`, or `response` and `target`, or only `response` for yes/no.
        level: The column of stimulus levels. Thresholds are in its units.
        out: A folder to save the results in.
        by: Columns whose values each get a curve.
        total: The column of trial numbers, where a row holds counts. `correct` then names the column of successes.
        function: "weibull", "logistic" or "gaussian". By default Weibull, or logistic if a level is negative.
        alternatives: How many responses there were to choose from. By default the number of targets, or 2.
        yes_no: Fit the share of one response, with a free lower asymptote, instead of accuracy.
        positive: That response.
        at: The proportion that defines the threshold.
        lapse, guess: Fix one minus the upper asymptote, or the lower asymptote, instead of fitting it.
        interval: The coverage of the intervals.
        encoding, response, participant, target, correct, where, response_map: As for `read_trials`.
    """
    call = Call.of("psychometric", psychometric, locals())
    if out is not None:
        check_folder(Path(out), "psychometric")
    choices = read_choices(load_table(trials, None, reading.get("encoding"))[0], reading)
    data = read_proportions(choices, level, total, alternatives, yes_no, positive)
    if function is None:
        function = "weibull" if data.level.min() >= 0 else "logistic"
    chance = 1 / data.alternatives if data.alternatives else None
    model = Model(function.lower(), chance if guess is None else guess, lapse, at, interval)
    name, keys = choices.columns.name, data.choices.keys(as_tuple(by))
    if model.function == "weibull" and data.level.min() < 0:
        raise InputError(
            f"{name}: '{data.level_name}' is negative in {counted(int((data.level < 0).sum()), 'row')}, and a Weibull "
            "function needs levels of 0 and above. If they are logarithms, undo that, or use --function logistic."
        )
    count = len(keys.drop_duplicates()) if keys.shape[1] else 1
    if count > MOST_CURVES:
        raise InputError(f"{name}: --by makes {count:,} curves, and the limit is {MOST_CURVES:,}. Check its columns.")
    with Progress(quiet).task("Fitting", count) as advance:
        groups, fits, counts = fit_groups(keys, data.level, data.yes, data.total, model, advance)
    results = _results(call, data, model, groups, fits, counts)
    people = pd.Series(data.choices.people[data.choices.rows])
    if len(pd.concat([keys, people], axis=1).drop_duplicates()) > count:
        results.add_notice(
            f"Several people are pooled in a curve. For one each, add --by {choices.column('participant')}."
        )
    if out is not None:
        results.save(out)
    return results


def status_notices(results: Results, fits: pd.DataFrame, what: str = "curves") -> None:
    for status, number in fits["status"][fits["status"] != "ok"].value_counts().items():
        results.add_notice(f"{number:,} of {len(fits):,} {what}: {status}.")


def _results(
    call: Call, data: Proportions, model: Model, groups: pd.DataFrame, fits: pd.DataFrame, counts: list[Counts]
) -> Results:
    results = Results(call, "Psychometric functions", data.choices.simulated())
    design = f"{data.alternatives} alternatives" if data.alternatives else "a yes/no design"
    about = (
        f"{data.choices.describe()} {model.function.capitalize()} fits for {design}. The threshold is the "
        f"{data.level_name} at which the {data.outcome[0].lower()}{data.outcome[1:]} is {model.at:g}, "
        f"with a {100 * model.interval:g}% interval."
    )
    results.add_text(about, "about")
    counted_rows = {"rows": len(data.choices.columns.table), "rows_used": len(data.choices.people[data.choices.rows])}
    settings = {"alternatives": data.alternatives, "at": model.at, "interval": model.interval}
    results.add_table("settings", pd.DataFrame([counted_rows | settings]))
    other = "logistic" if model.function != "logistic" else "gaussian"
    results.add_step("See how much the thresholds owe to the function:", call.changed({"function": other}), other)
    results.add_methods(f"{about} The function allows for guesses and lapses ({results.cite('psychometric')}).")
    status_notices(results, fits)
    if fits["status"].str.contains("guess rate").any():
        results.add_notice(
            "If the outcome is a response and not its accuracy, pass --yes-no. Else check --alternatives."
        )
    results.add_table(
        "thresholds",
        beside(groups, fits.drop(columns=DRAWN)),
        "Thresholds. A small p_fit means that the function does not describe the data.",
    )
    level, yes, total = (np.concatenate([getattr(own, part) for own in counts]) for part in ("level", "yes", "total"))
    curve = np.concatenate(
        [fitted(fit, model, own.level) for (_, fit), own in zip(fits.iterrows(), counts, strict=True)]
    )
    points = {
        "level": level,
        "count": yes.astype(int),
        "total": total.astype(int),
        "proportion": yes / total,
        "fitted": curve,
    }
    repeated = groups.loc[groups.index.repeat([len(own.level) for own in counts])].reset_index(drop=True)
    results.add_table("points", beside(repeated, pd.DataFrame(points)))

    if fits["threshold"].count() > 1:
        figure = threshold_figure(groups, fits, data.level_name)
        results.add_figure("thresholds", figure, "Thresholds and their intervals.")
    for page, figure in enumerate(curve_figures(groups, fits, counts, model, (data.level_name, data.outcome)), 1):
        caption = "Data with 1 SE, and fitted curves. A bar is the threshold's interval. Rare levels share a point."
        results.add_figure("curves" if page == 1 else f"curves-{page}", figure, caption)
    if arrange(groups)["panel"].nunique() > MOST_PANELS:
        results.add_notice(f"Only the first {MOST_PANELS} panels are drawn. Choose others with --where.")
    return results
