"""The checks of a model against held-out trials, and the verdict that gathers all checks."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pixeldrift.analysis.evaluation import Evaluation, evaluate_by
from pixeldrift.analysis.verdict import Check, Verdict, graded, name_people
from pixeldrift.inference.sampler import Diagnostics
from pixeldrift.inference.scores import FEWEST_IMAGES, sampled_units, standard_error
from pixeldrift.model.prediction import Prediction
from pixeldrift.runs.checking.baselines import Baseline
from pixeldrift.runs.checking.by_image import check_by_image, image_keys, which_images
from pixeldrift.runs.checking.convergence import check_convergence
from pixeldrift.runs.checking.data import check_chance, check_exclusions, check_images, check_omissions
from pixeldrift.runs.checking.dynamics import check_approximation, check_t0
from pixeldrift.runs.checking.predictive import (
    Predictive,
    check_congruency,
    check_distributions,
    check_fast_errors,
    check_means,
)
from pixeldrift.runs.checking.remedies import NO_ENCODER, another_model, with_deadline
from pixeldrift.runs.summary import Summary
from pixeldrift.training.encoded import Training
from pixeldrift.trials.splits import SPLITS
from pixeldrift.trials.trials import Trials

_NEGLIGIBLE, _NOTABLY_WORSE = 0.001, 0.02  # nats per trial


@final
@dataclass(frozen=True)
class Comparison:
    """The trials of one split, beside the model's log-likelihoods.

    `units` labels what was sampled besides trials, by their rows: the images or groups that are held out whole, or
    else the images, if the whole table has so many that they are a sample.
    """

    split: str
    prediction: Prediction
    data: pd.DataFrame
    log_lik: NDArray[np.float64]
    baseline: Baseline
    units: pd.Series | None
    trials: Trials

    @cached_property
    def by_image(self) -> Evaluation | None:
        """None unless the table has images, and so many that they are not just the conditions of a design."""
        keys, data = image_keys(self.trials), self.data.drop(columns="row")
        if (
            keys is None
            or keys["image"][self.prediction.rows].isna().all()
            or keys["image"][self.trials.rows(*SPLITS)].nunique() < FEWEST_IMAGES
        ):
            return None
        units = data["unit"] if self.trials.options.holds_out_images else None
        return evaluate_by(keys, data, self.prediction.columns(self.trials.frame), self.prediction.spec, units)

    @staticmethod
    def of(split: str, trials: Trials, prediction: Prediction, baseline: Baseline) -> "Comparison":
        frame = trials.frame
        rows = np.flatnonzero(frame["split"] == split)
        own = prediction.within(rows)
        data = frame.iloc[rows].assign(row=rows)
        if not own.spec.timed:
            data["rt"] = np.nan
        units = sampled_units(trials.held_out_units(), prediction.images(), own.rows)
        return Comparison(split, own, data, own.log_lik(), baseline, units, trials)


def judge(
    seed: int,
    comparison: Comparison,
    predictive: Predictive,
    training: Training,
    sampler: Diagnostics,
    summary: Summary,
    labels: Baseline | None,
    merged: int,
) -> Verdict:
    """`labels` is the model that is given the labels instead of the images, of which `merged` became identical."""
    spec, trials = comparison.prediction.spec, comparison.trials
    seen = Check(
        "Has test trials", "caution", "No: the fit has seen every trial. Mark some as 'test', or drop 'split'."
    )
    size = spec.canvas.size if spec.canvas else 0
    sharper = {"training": "fine-tuned"} if training.method == "frozen" else {"image_size": min(512, 2 * size)}
    images = which_images(trials, comparison.split)
    checks = [
        check_convergence(training, sampler, summary.coefficients, seed),
        *_check_essentials(comparison, predictive),
        check_distributions(predictive),
        check_congruency(predictive),
        check_fast_errors(predictive),
        comparison.by_image and check_by_image(comparison.by_image, images, bool(spec.canvas), sharper),
        labels and _check_labels(comparison, labels),
        check_t0(spec, summary.parameters, trials.frame),
        check_approximation(comparison.prediction),
        check_omissions(trials) if spec.timed else None,
        None if spec.withheld else check_chance(trials, spec.labels),
        check_exclusions(trials, list(spec.windows)),
        check_images(merged, size),
        seen if comparison.split != "test" else None,
    ]
    return Verdict([check for check in checks if check])


def is_sound(comparison: Comparison) -> bool:
    """Whether an encoder has learned enough that training it again would not help."""
    predictive = Predictive.of(comparison.trials, comparison.prediction, comparison.split, comparison.units)
    failed = any(check.status == "failed" for check in _check_essentials(comparison, predictive))
    return not failed and _gain(comparison, comparison.baseline)[0] > 0


def _check_essentials(comparison: Comparison, predictive: Predictive) -> list[Check]:
    """The checks that can fail. A model that sees nothing has no baseline to beat."""
    baseline = [_check_baseline(comparison)] if comparison.baseline.without else []
    drifts = [_check_drifts(comparison)] if comparison.prediction.spec.timed else []
    return [*baseline, *check_means(predictive), *drifts]


def _gain(comparison: Comparison, other: Baseline) -> tuple[float, float, str]:
    """The model's mean lead over another, its SE, and both in words. Many images are a sample."""
    difference = comparison.log_lik - other.prediction.within(comparison.prediction.rows).log_lik()
    samples = [] if comparison.units is None else [comparison.units]
    gain, error = float(difference.mean()), standard_error(difference, *samples)
    return gain, error, f"{gain:+.3f} nats per {comparison.split} trial (SE {error:.3f})"


def _check_labels(comparison: Comparison, labels: Baseline) -> Check:
    """Do the pixels predict anything beyond the table's labels? Only doing clearly worse than those is a caution."""
    gain, error, figures = _gain(comparison, labels)
    name, other = "Pixels add to the labels", "a model that is given the labels and sees no pixels"
    if gain > max(2 * error, _NEGLIGIBLE):
        return Check(name, "ok", f"Yes: {figures} over {other}.")
    if gain + 2 * error < -_NOTABLY_WORSE:
        return Check(name, "caution", f"No, and they predict less: {figures} against {other}.", retry=NO_ENCODER)
    return Check(name, "ok", f"Not detectably: {figures} against {other}.", unclear=True)


def _check_baseline(comparison: Comparison) -> Check:
    """Does the model beat itself without the thing under test? Finding no effect is a result, and not a failure."""
    gain, error, figures = _gain(comparison, comparison.baseline)
    name, other = "Beats the baseline", f"the same model without {comparison.baseline.without}"
    sees = comparison.prediction.spec.canvas is not None
    if gain > max(2 * error, _NEGLIGIBLE):
        return Check(name, "ok", f"Yes: {figures} over {other}.")
    if gain + 2 * error < -_NOTABLY_WORSE:
        text, retry = f"No, and it predicts less: {figures} against {other}.", {"formula": None, "vary": None}
        return Check(name, "failed" if sees else "caution", text, retry=NO_ENCODER if sees else retry)
    if sees:
        text = "Either the images do not matter to these choices, or the encoder needs more trials to find how."
        return Check(name, "caution", f"Not detectably: {figures} against {other}. {text}", retry=NO_ENCODER)
    text = "Their intervals are the sharper test, above all of a difference between groups of people."
    return Check(
        name,
        "ok",
        f"Not detectably: {figures} against {other}. {text * bool(comparison.prediction.spec.variables)}".strip(),
        unclear=True,
    )


def _check_drifts(comparison: Comparison) -> Check:
    """Are drifts mostly negative, or does the model lean on trials that it says would not be seen?"""
    distribution = comparison.prediction.distribution()
    trials = {
        "negative": (distribution.offered_drift(-math.inf).amax(1) < 0).double(),
        "lost": 1 - distribution.log_mass().exp(),
    }
    shares = pd.DataFrame({name: values.numpy() for name, values in trials.items()})
    by_person = shares.groupby(comparison.data["participant"].to_numpy(), sort=False).mean()
    people = [str(person) for person in by_person.index[(by_person["negative"] > 0.5) | (by_person["lost"] > 0.2)]]
    text = (
        f"all drifts are negative on {shares['negative'].mean():.1%} of trials, and the model puts "
        f"{shares['lost'].mean():.1%} of its mass on no response inside the RT window"
    )
    if people and len(by_person) > 1:
        text += f". One of these is large for the {'people' if people[1:] else 'participant'} {name_people(people)}"
    retry = another_model(comparison.prediction.spec)
    if by_person["lost"].max() > 0.2 and not comparison.prediction.spec.deadline:
        text += (
            f". Up to {by_person['lost'].max():.0%} of a person's mass is outside the window, so the estimates lean on "
            "trials that were never seen. If responses had a time limit, pass it as --deadline"
        )
        retry = with_deadline(comparison.trials)
    return graded("Drifts are positive", shares["negative"].mean() > 0.5, False, text, people, retry)
