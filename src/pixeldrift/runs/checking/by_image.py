"""Does a model predict which images people find hard, and which slow?"""

import numpy as np
import pandas as pd

from pixeldrift.analysis.evaluation import FEWEST_TO_CORRELATE, MEASURES, Evaluation
from pixeldrift.analysis.verdict import Check
from pixeldrift.io.calls import Options
from pixeldrift.trials.factors import natural_order
from pixeldrift.trials.options import column_for
from pixeldrift.trials.splits import picture_names
from pixeldrift.trials.trials import Trials


def image_keys(trials: Trials) -> pd.DataFrame | None:
    """The `image` of each row, if the table says. One that has no name is known by the first row that shows it."""
    if column_for(trials.columns, trials.options, "image"):
        names = picture_names(trials.columns, trials.options)
    elif trials.stimuli is not None:
        index = trials.stimuli.index
        names = np.where(index >= 0, trials.stimuli.first_rows[index].astype(str), "").astype(object)
    else:
        return None
    distinct = pd.unique(names[names != ""]).tolist()
    ordered = pd.Index([name for _, name in sorted(natural_order(distinct))])
    return pd.DataFrame({"image": pd.Categorical.from_codes(ordered.get_indexer(pd.Index(names)), ordered)})


def which_images(trials: Trials, split: str) -> str:
    """Whether a split's images were held out, or only its trials of them."""
    return "held-out images" if trials.options.holds_out_images else f"images ({split} trials only)"


def why_unjudged(evaluation: Evaluation, things: str) -> str:
    """Why an evaluation has no correlations."""
    counts = evaluation.table["trials"]
    if len(counts) < FEWEST_TO_CORRELATE:
        return f"a correlation needs {FEWEST_TO_CORRELATE} {things}, and these trials have {len(counts)}."
    if (counts > 1).sum() < FEWEST_TO_CORRELATE or counts[counts > 1].sum() < counts.sum() / 2:
        return (
            f"{(counts == 1).mean():.0%} of the {things} come only once in these trials, and one trial is mostly noise."
        )
    return f"people have too few trials each, or do the same on all {things}."


def check_by_image(evaluation: Evaluation, images: str, sees: bool, retry: Options) -> Check:
    """Only a model that `sees` the images is expected to tell them apart, and only as far as people's means do."""
    name = "Predicts each image"
    if not evaluation.agreements:
        return Check(name, "ok", f"Cannot be judged: {why_unjudged(evaluation, 'images')}", unclear=True)
    text = evaluation.describe(images)
    if short := [MEASURES[measure] for measure, own in evaluation.agreements.items() if own.falls_short]:
        missed = f"It misses most of how the images differ in {' and '.join(short)}."
        if sees:
            return Check(name, "caution", f"Poorly: {text} {missed}", retry=retry)
        return Check(name, "ok", f"Not expected of a model that sees no pixels: {text} {missed}", unclear=True)
    if all(own.ceiling <= 0.5 for own in evaluation.agreements.values()):
        return Check(
            name, "ok", f"Cannot be judged, as the images' means differ by little more than noise: {text}", unclear=True
        )
    if all(own.r >= own.ceiling / 2 and own.lower > 0 for own in evaluation.agreements.values() if own.ceiling > 0.5):
        return Check(name, "ok", f"Yes: {text}")
    return Check(name, "ok", f"Not clearly: {text}", unclear=True)
