"""`evaluate`: predicted against observed accuracy and mean RT, by image or by condition."""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from pixeldrift.analysis.evaluation import Evaluation, evaluate_by
from pixeldrift.errors import InputError, checks_keywords
from pixeldrift.io.calls import Call
from pixeldrift.io.columns import Columns
from pixeldrift.io.tables import typed
from pixeldrift.model.settings import check_choice
from pixeldrift.reading.read import Place
from pixeldrift.report.evaluation import against_predictions, by_condition
from pixeldrift.report.fits import add_fits
from pixeldrift.report.results import Results, check_folder
from pixeldrift.runs.checking.by_image import image_keys, why_unjudged
from pixeldrift.runs.cohort import Cohort
from pixeldrift.runs.loading import opened
from pixeldrift.runs.run import Run
from pixeldrift.trials.choices import marked_simulated
from pixeldrift.trials.factors import MOST_LEVELS, parse_factor, read_factor
from pixeldrift.trials.options import as_tuple
from pixeldrift.trials.splits import SPLITS


@checks_keywords
def evaluate(
    run: Run | Cohort | Place, out: Place | None = None, *, by: str | Sequence[str] = (), split: str = "test"
) -> Results:
    """Set a fit's predicted accuracy and mean RT against people's, by image and by any column, with noise ceilings.

    The tables are `by_image`, `by_<column>` for each of `by`, and `agreement`, which has the correlations. Without
    targets, each response's share stands in for accuracy. It uses the run's stored predictions, and needs no images.

    Args:
        run: A run, a cohort, or the folder of either.
        out: The folder to write the tables, their figures and a page to.
        by: Columns of conditions. "A:B" crosses two, and "A=0.1,0.5" bins numbers at those cuts.
        split: The trials to use: "test", "validation", "train" or "all". Only test trials are held out.
    """
    call = Call.of("evaluate", evaluate, locals())
    check_choice("split", split, [*SPLITS, "all"])
    if out is not None:
        check_folder(Path(out), "evaluate")
    fit = opened(run)
    trials, predicted = fit._stored()
    rows = trials.frame[predicted["split"].isin(SPLITS if split == "all" else [split])]
    if rows.empty:
        raise InputError(f"The run has no {split} trials. Pass --split all.")
    images = image_keys(replace(trials, stimuli=None if fit._source is None else fit._source.stimuli))
    if images is None and not by:
        raise InputError(f"{trials.columns.name}: has no column of images. Name a column of conditions with --by.")
    simulated = "The run fitted a simulated player." if fit.record.get("simulated_from") else ""
    results = Results(call, "Predicted and observed behaviour", simulated or marked_simulated(trials.columns))
    results.add_text(
        f"This sets a fit's predictions against people's behaviour, on {'all' if split == 'all' else f'the {split}'} "
        "trials. Its mean RTs include errors, unlike those on a fit's own page.",
        "about",
    )
    results.add_methods(
        "We correlated predicted with observed means, after taking out each person's own mean. Intervals are 95% "
        "bootstrap intervals, and the noise ceiling is the square root of the observed means' reliability."
    )
    add_fits(results, {"": fit.record})
    if fit._spec.canvas and isinstance(fit, Run) and not fit._spec.moving:
        results.add_step(
            "See which pixels drive the model:", Call("explain", {"run": call.options["run"]}), "explained"
        )
    else:
        results.add_step(
            "See whether its parameters recover:", Call("recover", {"run": call.options["run"]}), "recovery"
        )
    if split != "test":
        results.add_notice("The fit has seen these trials, so this flatters the model.")
    if fit._spec.timed and "mean_rt" not in predicted:
        results.add_notice("This run stored no mean RTs. Fit it again for those.")
    whole, found, sentences = trials.options.holds_out_images, [], []
    wanted = [("image", images)] * (images is not None)
    wanted += [(own, _conditions(trials.columns, own)) for own in dict.fromkeys(as_tuple(by)) if own != "image"]
    for title, keys in wanted:
        assert keys is not None
        if keys.loc[rows.index].dropna().empty:
            raise InputError(f"{trials.columns.name}: '{title}' is empty on all of these trials.")
        evaluation = evaluate_by(keys, rows, predicted, fit._spec, rows["unit"] if whole else None)
        things = "conditions" if keys is not images else "held-out images" if whole and split == "test" else "images"
        sentences.append(_add(results, title, evaluation, len(keys.columns), things))
        found += [{"by": title, "measure": name, **asdict(own)} for name, own in evaluation.agreements.items()]
    agreement = pd.DataFrame(found, columns=["by", "measure", "count", "r", "lower", "upper", "ceiling"])
    results.add_table("agreement", agreement, "Correlations, with 95% bootstrap intervals" * bool(found))
    results.summary = " ".join(filter(None, sentences))
    if out is not None:
        results.save(out)
    return results


def _conditions(columns: Columns, option: str) -> pd.DataFrame:
    """A column may have many labels, as that of each image's source does."""
    keys = {}
    for part in [option] if columns.find(option) else option.split(":"):
        column, cuts = parse_factor(part)
        labels = pd.Series(columns.labels(column), dtype=object)
        many = not cuts and labels.nunique() > MOST_LEVELS and columns.parse(column)[1].mean() > 0.5
        keys[columns.require(column)] = labels.mask(labels == "") if many else read_factor(columns, part)
    return pd.DataFrame(keys)


def _add(results: Results, title: str, evaluation: Evaluation, columns: int, things: str) -> str:
    """Add one evaluation's part of the page. Returns what it found in words."""
    name = "by_" + re.sub(r"\W+", "_", title.casefold()).strip("_")[:60]
    while name in results.tables:
        name += "_"
    text = f"By {title}: {evaluation.describe(things)}" if evaluation.agreements else ""
    results.add_heading(f"By {title}")
    if things == "conditions":
        figure = by_condition(evaluation, columns)
    else:
        figure = against_predictions(evaluation, things)
        text = text or f"Agreement by image cannot be judged: {why_unjudged(evaluation, 'images')}"
    if text:
        (results.add_text if evaluation.agreements else results.add_notice)(text)
    results.add_figure(name, *figure)
    table = evaluation.table.astype(dict.fromkeys(evaluation.table.columns[:columns], str))
    results.add_table(name, typed(table), "Means, with RTs in seconds" * (things == "conditions"))
    return text
