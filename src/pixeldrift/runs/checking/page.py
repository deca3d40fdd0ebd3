"""The report of one fit, as a self-contained page."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from pixeldrift.analysis.behaviour import congruency
from pixeldrift.model.coding import decisions
from pixeldrift.model.describing import Model
from pixeldrift.model.sampled import weight_of
from pixeldrift.model.spec import POPULATION
from pixeldrift.report import behaviour, dynamics, evaluation, model
from pixeldrift.report.style import TEMPLATES, data_url, embed
from pixeldrift.runs.checking.by_image import which_images
from pixeldrift.runs.checking.conditions import choose_conditions
from pixeldrift.runs.checking.dynamics import both_kernels, mean_course
from pixeldrift.runs.fitter import Fit
from pixeldrift.stimuli.images import Stills
from pixeldrift.stimuli.movies import Movies
from pixeldrift.trials.choices import marked_simulated
from pixeldrift.trials.options import column_for
from pixeldrift.trials.splits import SPLITS

_MOST_PEOPLE_DRAWN = 180
_SIMULATED_TRIALS = 60_000
_SAMPLE_STIMULI, _SAMPLE_FRAMES = 12, 30


def fit_page(fit: Fit, record: dict[str, Any]) -> str:
    """The verdict first, then data against model. `record` is the run's run.json."""
    comparison = fit.comparison
    condition, conditions = choose_conditions(fit)
    data, simulated = (
        table.assign(condition=conditions.loc[table["row"]].array) for table in (comparison.data, comparison.simulated)
    )
    flagged = {person for check in fit.verdict.checks for person in check.people}
    people = list(fit.model.spec.windows)
    timed = fit.model.spec.timed
    data, simulated = (decisions(table, fit.model.spec) for table in (data, simulated))
    figures = {"conditions": behaviour.condition_summaries(data, simulated)}
    by_image = ""
    if comparison.by_image and comparison.by_image.agreements:
        images = which_images(fit.trials, comparison.split)
        figures["by_image"], by_image = evaluation.against_predictions(comparison.by_image, images)
    if history := fit.encoded.training.history:
        figures["training"] = model.training_curve(history, kept_best=fit.encoded.training.leakage is not None)
    if timed:
        figures["distributions"] = behaviour.rt_distributions(data, simulated)
        figures |= _within_trials(fit, conditions)
    if len(people) > 1:
        drawn = data["participant"].isin(sorted(people, key=lambda person: person not in flagged)[:_MOST_PEOPLE_DRAWN])
        figures["parameters"] = model.parameter_intervals(fit.summary.parameters, flagged)
        if timed or (data["target"] != "").any():
            figures["people"] = behaviour.people_summaries(data, simulated, flagged)
        if timed:
            figures["people_distributions"] = behaviour.people_distributions(data[drawn], simulated, flagged)
    canvas, stimuli = fit.model.spec.canvas, fit.trials.stimuli
    movies = stimuli.description if canvas and isinstance(stimuli, Movies) else ""
    group = fit.summary.parameters["participant"] == POPULATION
    return TEMPLATES.get_template("fit.html").render(
        record=record,
        verdict=fit.verdict,
        description=fit.trials.describe(),
        split=comparison.split,
        compared=len(comparison.data),
        timed=timed,
        scored=bool((data["target"] != "").any()),
        condition=condition,
        by_image=by_image,
        people=people,
        most_people=_MOST_PEOPLE_DRAWN,
        figures={name: embed(figure) for name, figure in figures.items()},
        parameters=fit.summary.parameters[~group].to_dict("records"),
        population=fit.summary.parameters[group].to_dict("records"),
        coefficients=fit.summary.coefficients.to_dict("records"),
        model=str(Model(fit.model.spec)),
        meanings=model.MEANINGS,
        samples=_samples(fit),
        new_images=fit.trials.share_of_new_images(comparison.split) if canvas and not movies else None,
        held_out_column=fit.trials.options.held_out_column,
        movies=movies,
        simulated=marked_simulated(fit.trials.columns),
    )


def _within_trials(fit: Fit, conditions: pd.Series) -> dict[str, Figure]:
    """Delta plots and kernels need more trials than the test split has, so they use all modelled ones."""
    trials, figures = fit.trials, {}
    modelled = replace(fit.encoded.held_out, draws=fit.model.posterior).within(trials.rows(*SPLITS))
    data = trials.frame.iloc[modelled.rows]
    if course := mean_course(modelled.within(fit.comparison.prediction.rows), conditions, data["rt"]):
        figures["course"] = dynamics.time_course(*course)
    if frames := fit.model.spec.frames:
        rows = fit.summary.parameters.drop_duplicates("parameter", keep="last").set_index("parameter")  # the group's
        figures["weights"] = dynamics.frame_weights(frames.knots, rows.loc[[*map(weight_of, frames.names)]])
    if kernels := both_kernels(modelled, trials):
        figures["kernels"] = dynamics.kernels(kernels)
    if (congruency(data) == "incongruent").any() and (
        delta := dynamics.delta_plots(data, modelled.replay(trials.frame, _SIMULATED_TRIALS))
    ):
        figures["delta"] = delta
    return figures


def _samples(fit: Fit) -> list[tuple[str, str]]:
    """A few of the stimuli as the encoder sees them, each with a caption."""
    trials, canvas = fit.trials, fit.model.spec.canvas
    if trials.stimuli is None or canvas is None:
        return []
    column, samples = column_for(trials.columns, trials.options, "image"), []
    indices = np.unique(np.linspace(0, len(trials.stimuli) - 1, _SAMPLE_STIMULI).astype(np.int64))
    for row in trials.stimuli.first_rows[indices]:
        buffer, own = io.BytesIO(), trials.stimuli.part(np.array([row]))
        if isinstance(own, Movies):
            frames = next(own.play(own.clips()[0][:1], canvas)).frames[:_SAMPLE_FRAMES].astype(np.float32)
            first, *rest = map(
                Image.fromarray, (255 * (frames - frames.min()) / max(np.ptp(frames), 1)).astype(np.uint8)
            )
            first.save(buffer, "png", save_all=True, append_images=rest, duration=100)
        elif isinstance(own, Stills):
            Image.fromarray(own.draw(own.first_rows, canvas)[0]).save(buffer, "png")
        target = trials.frame["target"].iloc[row]
        caption = (
            trials.columns.table[column].iloc[row] if column else f"row {row + 1}" + (target and f", target {target}")
        )
        samples.append((data_url(buffer.getvalue(), "image/png"), str(caption)))
    return samples
