"""What a fit's report and verdict say about time within a trial."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from pixeldrift.analysis.kernels import ALIGNMENTS, fluctuations, kernel
from pixeldrift.analysis.verdict import Check
from pixeldrift.decision.base import COURSE, FRAME
from pixeldrift.decision.dynamic.model import DynamicDiffusion
from pixeldrift.decision.lca.model import LeakyCompeting
from pixeldrift.io.calls import Options
from pixeldrift.model.prediction import Prediction
from pixeldrift.model.spec import POPULATION, Spec
from pixeldrift.stimuli.movies import Movies
from pixeldrift.trials.options import column_for
from pixeldrift.trials.trials import Trials

_SHORTEST_T0, _CLEARLY = 0.1, 0.15  # seconds: for the estimate, and for its interval's upper end
_REFLEXES = 0.3  # a median RT below which the responses may be saccades, which need less time
_UNTESTED = 0.05  # of trials
_TIMES, _MOST_TRIALS, _MOST_COLUMNS = 200, 3000, 4
_SIMULATED_TRIALS = 40_000


def check_t0(spec: Spec, parameters: pd.DataFrame, frame: pd.DataFrame) -> Check | None:
    """Speaks up if t0 is too short for seeing and moving. The model is then using it to make up for something else."""
    rows, kept = parameters[parameters["parameter"] == "t0"], frame[frame["reason"] == ""]
    if rows.empty or "t0" in spec.fixed or not kept["rt"].median() > _REFLEXES:
        return None
    row = rows[rows["participant"] == POPULATION].iloc[0] if len(rows) > 1 else rows.iloc[0]
    if row["estimate"] >= _SHORTEST_T0 or row["upper"] >= _CLEARLY:
        return None
    retry: Options = {"prior": ["t0=normal(0.3, 0.03)"]}
    if len(spec.labels) == 2 and "st0" not in spec.model.coordinates:
        retry = {"decision": "ddm-full" if "z" in spec.model.coordinates else "ddm"}
    text = (
        f"No: it is {1000 * row['estimate']:.0f} ms, but seeing and responding take over {1000 * _SHORTEST_T0:.0f}. "
        "Do not read it as that time."
    )
    return Check("t0 is plausible", "caution", text, retry=retry)


def check_approximation(prediction: Prediction) -> Check | None:
    """Speaks up if a density that is only an approximation was used beyond the range in which it is a good one."""
    if not isinstance(model := prediction.spec.model, LeakyCompeting):
        return None
    distribution = prediction.distribution()
    if (share := float(model.untested(distribution.drift, distribution.parameters).double().mean())) <= _UNTESTED:
        return None
    text = (
        f"Perhaps not: {share:.0%} of trials have parameters, or a number of responses, beyond those that the "
        "approximate density of lca was made for. Its estimates may be off."
    )
    return Check("The density is close", "caution", text, retry={"decision": "rdm"})


def mean_course(
    prediction: Prediction, conditions: pd.Series, rt: pd.Series
) -> tuple[pd.Series, pd.DataFrame, str] | None:
    """By decision time, the mean bound and each condition's mean path without noise, and what the paths are towards.

    None unless the model is a diffusion in which something changes within a trial.
    """
    spec, model = prediction.spec, prediction.spec.model
    if not isinstance(model, DynamicDiffusion) or not (
        spec.samples or spec.recurrent or spec.leak or spec.bound != "flat" or model.pulsed
    ):
        return None
    own = prediction.at(np.unique(np.linspace(0, len(prediction.rows) - 1, _MOST_TRIALS).astype(np.int64)))
    distribution = own.distribution()
    parameters, process = distribution.parameters, model.process(distribution.drift, distribution.parameters)
    time = torch.linspace(0, max(0.1, rt.quantile(0.98) - float(parameters["t0"].mean())), _TIMES, dtype=torch.float64)
    step, middle = float(time[1]), time + time[1] / 2
    drift = process.drift(middle)[0].expand(-1, _TIMES)
    if COURSE in parameters:
        frames = (middle / parameters[FRAME][0]).long().clamp_max(parameters[COURSE].shape[1] - 1)
        drift = drift + parameters[COURSE][:, frames]
    path = [process["a"][:, 0] * (process["z"][:, 0] - 0.5)]
    for now in drift.T[:-1]:
        path.append(path[-1] + step * (now - (process["leak"][:, 0] * path[-1] if "leak" in process else 0)))
    # On offer, the upper bound is the later of the two responses.
    match, later = own.trials.match, own.trials.offered.cumsum(1) > 1
    scored = bool((match.amax(1) == 1).any())
    sign = 2 * (match * later).sum(1) - 1 if scored else torch.ones_like(path[0])
    paths = pd.DataFrame((torch.stack(path, 1) * sign[:, None]).numpy(), columns=time.numpy())
    bound = pd.Series(process.bounds(time)[0].expand_as(drift).mean(0).numpy(), time.numpy())
    means = paths.groupby(conditions.reindex(own.rows).array, observed=True).mean().T
    return (
        bound,
        means,
        "the target" if scored else f"'{spec.labels[1]}'" if len(spec.labels) == 2 else "the later response",
    )


def both_kernels(prediction: Prediction, trials: Trials) -> dict[tuple[str, str], tuple[pd.DataFrame, pd.DataFrame]]:
    """For each column of samples and each alignment, the kernel of these trials and that of their simulations."""
    spec, frame = prediction.spec, trials.frame.iloc[prediction.rows].reset_index(drop=True)
    if not spec.samples or spec.withheld:
        return {}
    length, samples = float(prediction.trials.samples[0, 1, 0]), prediction.trials.samples[..., 1:].numpy()
    if trials.samples:
        names, counts = spec.samples[:_MOST_COLUMNS], trials.samples.counts
    else:  # a movie's columns share out one evidence over time
        assert isinstance(trials.stimuli, Movies)
        names, counts, samples = ["Evidence in the frames"], trials.stimuli.lengths, samples.sum(2, keepdims=True)
    outcomes = {column_for(trials.columns, trials.options, role) for role in ("rt", "response", "correct")}
    given = {
        name: trials.columns.labels(str(name))[prediction.rows] for name in trials.columns.table if name not in outcomes
    }
    conditions = pd.DataFrame(dict(enumerate([frame["target"].to_numpy(), *given.values()])))
    values = fluctuations(samples, counts[prediction.rows].clip(1, samples.shape[1]), conditions)
    second = np.array(spec.labels, dtype=object)[(prediction.trials.offered.cumsum(1) < 2).sum(1).numpy()]
    places = np.arange(len(frame))
    tables = frame.assign(row=places), replace(prediction, rows=places).replay(frame, _SIMULATED_TRIALS)
    answered = [own[own["response"] != ""] for own in tables]
    real, drawn = (own.assign(second=own["response"] == second[own["row"]]) for own in answered)
    seconds = float(real["rt"].quantile(0.75))
    return {
        (name, alignment): (
            kernel(values[..., place], length, real, alignment, seconds),
            kernel(values[..., place], length, drawn, alignment, seconds),
        )
        for place, name in enumerate(names)
        for alignment in ALIGNMENTS
    }
