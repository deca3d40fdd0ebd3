"""The checks of a model against held-out trials, and the verdict that gathers all checks."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pixeldrift.analysis.behaviour import conditional_accuracy, congruency
from pixeldrift.analysis.evaluation import Evaluation, evaluate_by
from pixeldrift.analysis.verdict import Check, Verdict, graded, name_people
from pixeldrift.inference.sampler import Diagnostics
from pixeldrift.inference.scores import FEWEST_IMAGES, sampled_units, standard_error
from pixeldrift.model.coding import decisions
from pixeldrift.model.prediction import Prediction
from pixeldrift.runs.checking.baselines import Baseline
from pixeldrift.runs.checking.by_image import check_by_image, image_keys, which_images
from pixeldrift.runs.checking.convergence import check_convergence
from pixeldrift.runs.checking.data import check_chance, check_exclusions, check_images, check_omissions
from pixeldrift.runs.checking.dynamics import check_approximation, check_t0
from pixeldrift.runs.summary import Summary
from pixeldrift.training.encoded import Training
from pixeldrift.trials.accuracy import correctness
from pixeldrift.trials.splits import SPLITS
from pixeldrift.trials.trials import Trials

_SIMULATED_TRIALS = 100_000
_NEGLIGIBLE, _NOTABLY_WORSE = 0.001, 0.02  # nats per trial
_FEWEST_FOR_QUINTILES = 10  # trials a person


@final
@dataclass(frozen=True)
class Comparison:
    """The trials of one split, beside the model's simulations of them and its log-likelihoods.

    `units` labels what was sampled besides trials, by their rows: the images or groups that are held out whole, or
    else the images, if the whole table has so many that they are a sample.
    """

    split: str
    prediction: Prediction
    data: pd.DataFrame
    simulated: pd.DataFrame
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
        data, simulated = frame.iloc[rows].assign(row=rows), own.replay(frame, _SIMULATED_TRIALS)
        if not own.spec.timed:
            data["rt"] = np.nan
        units = sampled_units(trials.held_out_units(), prediction.images(), own.rows)
        return Comparison(split, own, data, simulated, own.log_lik(), baseline, units, trials)


def judge(
    trials: Trials,
    comparison: Comparison,
    training: Training,
    sampler: Diagnostics,
    summary: Summary,
    labels: Baseline | None,
    merged: int,
) -> Verdict:
    """`labels` is the model that is given the labels instead of the images, of which `merged` became identical."""
    spec, frame = comparison.prediction.spec, trials.frame
    seen = Check("Has test trials", "caution", "No: these checks use trials that the fit has seen.")
    checks = [
        check_convergence(training, sampler, summary.coefficients),
        *check_behaviour(comparison),
        comparison.by_image
        and check_by_image(comparison.by_image, which_images(trials, comparison.split), bool(spec.canvas)),
        labels and _check_labels(comparison, labels),
        None if spec.withheld else _check_fast_errors(comparison),
        check_t0(spec, summary.parameters, frame),
        check_approximation(comparison.prediction),
        check_omissions(frame) if spec.timed else None,
        None if spec.withheld else check_chance(frame, spec.labels),
        check_exclusions(frame, list(spec.windows)),
        check_images(merged),
        seen if comparison.split != "test" else None,
    ]
    return Verdict([check for check in checks if check])


def is_sound(comparison: Comparison) -> bool:
    """Whether an encoder has learned enough that training it again would not help."""
    failed = any(check.status == "failed" for check in check_behaviour(comparison))
    return not failed and _gain(comparison, comparison.baseline)[0] > 0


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
        return Check(name, "caution", f"No, and they predict less: {figures} against {other}.")
    return Check(name, "ok", f"Not detectably: {figures} against {other}.")


def _check_baseline(comparison: Comparison) -> Check:
    """Does the model beat itself without the thing under test? Finding no effect is a result, and not a failure."""
    gain, error, figures = _gain(comparison, comparison.baseline)
    name, other = "Beats the baseline", f"the same model without {comparison.baseline.without}"
    sees = comparison.prediction.spec.canvas is not None
    if gain > max(2 * error, _NEGLIGIBLE):
        return Check(name, "ok", f"Yes: {figures} over {other}.")
    if gain + 2 * error < -_NOTABLY_WORSE:
        return Check(name, "failed" if sees else "caution", f"No, and it predicts less: {figures} against {other}.")
    if sees:
        text = "Either the images do not matter to these choices, or the encoder needs more trials to find how."
        return Check(name, "caution", f"Not detectably: {figures} against {other}. {text}")
    text = "Their intervals are the sharper test, above all of a difference between groups of people."
    return Check(
        name,
        "ok",
        f"Not detectably: {figures} against {other}. {text * bool(comparison.prediction.spec.variables)}".strip(),
    )


def _check_match(
    name: str, comparison: Comparison, real: pd.Series, drawn: pd.Series, tolerance: float, unit: str
) -> Check:
    """A difference of means is a caution past `tolerance` and 3 SE, and a failure 2 SE past twice `tolerance`."""
    data = real.groupby(comparison.data["participant"], sort=False).agg(["mean", "count", "var"])
    model = drawn.groupby(comparison.simulated["participant"], sort=False).agg(["mean", "var"])
    variance = pd.concat([model["var"], data["var"]], axis=1).max(axis=1)
    # A limit of 3.5 SE keeps false alarms rare among a hundred people, whose own fits are uncertain too.
    limit = np.maximum(2 * tolerance, 3.5 * np.sqrt(variance / data["count"]))
    off = (model["mean"] - data["mean"]).abs() > limit
    people = [str(person) for person in off.index[off]]
    gap, error = abs(drawn.mean() - real.mean()), math.sqrt(variance.mean() / real.count())
    if comparison.units is not None:  # what the model misses about an image, it misses on all of that image's trials
        expected = drawn.groupby(comparison.simulated["row"]).mean()
        misses = (real.set_axis(comparison.data["row"]) - expected).dropna()
        error = float(np.fmax(error, standard_error(misses, comparison.units[misses.index]))) if len(misses) else error
    text = f"model {unit.format(drawn.mean())}, data {unit.format(real.mean())} on {comparison.split} trials"
    if len(data) >= 5 and data["mean"].std() > 0:
        text += f"; r = {data['mean'].corr(model['mean']):.2f} across people"
    if people and len(data) > 1:
        text += f". It is far off for {name_people(people)}"
    return graded(
        name,
        gap - 2 * error > 2 * tolerance or off.sum() > max(1, len(off) / 2),
        gap > max(tolerance, 3 * error),
        text,
        people,
        "Within sampling error" if gap > tolerance else "Yes",
    )


def _check_accuracy(comparison: Comparison) -> Check:
    """Without a target, "accuracy" is how often the response is the one with the highest drift."""
    data, simulated, name = comparison.data, comparison.simulated, "Accuracy matches"
    if (spec := comparison.prediction.spec).withheld:
        data, simulated = decisions(data, spec), decisions(simulated, spec)
    elif (data["target"] == "").all():
        favoured = comparison.prediction.distribution().offered_drift(-math.inf).argmax(1).numpy()
        target = pd.Series(np.array(comparison.prediction.spec.labels, dtype=object)[favoured], data["row"])
        data, simulated = (table.assign(target=table["row"].map(target)) for table in (data, simulated))
        name = "Share of favoured responses matches"
    real = correctness(data)
    return _check_match(
        name, comparison, real, correctness(simulated), 0.01 + 0.1 * min(0.3, 1 - real.mean()), "{:.1%}"
    )


def _check_shares(comparison: Comparison) -> Check:
    """The share of the response on which model and data differ most."""
    real, drawn = (
        table["response"].where(table["response"] != "") for table in (comparison.data, comparison.simulated)
    )
    gaps = real.value_counts(normalize=True).sub(drawn.value_counts(normalize=True), fill_value=0).abs().round(12)
    label = str(gaps.sort_index().idxmax())
    real, drawn = ((own == label).astype(float).where(own.notna()) for own in (real, drawn))
    check = _check_match("Response shares match", comparison, real, drawn, 0.03, "{:.1%}")
    return replace(check, text=check.text.replace(": model", f": for '{label}', model", 1))


def _check_rt(comparison: Comparison) -> Check:
    real, drawn = 1000 * comparison.data["rt"], 1000 * comparison.simulated["rt"]
    return _check_match("Mean RT matches", comparison, real, drawn, 0.035 * real.mean(), "{:.0f} ms")


def _check_omission_rate(comparison: Comparison) -> Check:
    real, drawn = ((table["response"] == "").astype(float) for table in (comparison.data, comparison.simulated))
    return _check_match("Omissions match", comparison, real, drawn, 0.01 + 0.1 * real.mean(), "{:.1%}")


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
    if by_person["lost"].max() > 0.2 and not comparison.prediction.spec.deadline:
        text += (
            f". Up to {by_person['lost'].max():.0%} of a person's mass is outside the window, so the estimates lean on "
            "trials that were never seen. If responses had a time limit, pass it as --deadline"
        )
    return graded("Drifts are positive", shares["negative"].mean() > 0.5, False, text, people)


def check_behaviour(comparison: Comparison) -> list[Check]:
    """A model that sees nothing has no baseline to beat. In a go/no-go task, omissions are the other response."""
    spec = comparison.prediction.spec
    wanted = [
        (_check_baseline, bool(comparison.baseline.without)),
        (_check_accuracy, not spec.withheld or (comparison.data["target"] != "").any()),
        (_check_shares, not spec.withheld),
        (_check_rt, spec.timed),
        (_check_omission_rate, spec.deadline),
        (_check_drifts, spec.timed),
    ]
    return [check(comparison) for check, applies in wanted if applies]


def _check_fast_errors(comparison: Comparison) -> Check | None:
    """Is the model as inaccurate as people are on their fastest fifth of conflict trials, or of all trials?"""
    spec, conflict = comparison.prediction.spec, (congruency(comparison.data) == "incongruent").any()
    data, simulated = (
        table[(congruency(table) == "incongruent" if conflict else table["target"] != "") & table["rt"].notna()]
        for table in (comparison.data, comparison.simulated)
    )
    if min(len(data), len(simulated)) < _FEWEST_FOR_QUINTILES * len(spec.windows):
        return None
    real, drawn = (conditional_accuracy(table)["accuracy"].iloc[0] for table in (data, simulated))
    middle = (real + drawn) / 2
    text = f"the fastest fifth of {'incongruent ' * bool(conflict)}trials is {real:.0%} correct in the data"
    text += f" and {drawn:.0%} in the model"
    if drawn - real <= max(0.05, 3 * math.sqrt(middle * (1 - middle) * 5 / len(data))):
        return Check("Fast errors are matched", "ok", f"None is clearly missed: {text}.")
    fix = ""
    if spec.readout and spec.readout.channels == 1 and not spec.frames:
        fix = " Let the image set the starts too, with --from-image drift,start."
    elif not spec.canvas and all(term[0] != "start" for term in spec.terms):
        fix = " Let the starts vary, with --vary start=COLUMN or, with an encoder, --from-image drift,start."
    elif spec.decision not in ("dual-route", "dmc"):
        fix = " --decision dual-route can make more of them."
    return Check("Fast errors are matched", "caution", f"No: {text}.{fix}")
