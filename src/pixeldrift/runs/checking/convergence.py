"""The check on whether training and sampling ran their course."""

import math

import pandas as pd

from pixeldrift.analysis.verdict import Check
from pixeldrift.errors import listing
from pixeldrift.inference.sampler import MOST_ERROR, Diagnostics
from pixeldrift.training.behaviour import NOTABLE
from pixeldrift.training.encoded import Training

_NAME = "Converged"
_EXACT = {"inference": "mcmc"}


def check_convergence(training: Training, sampler: Diagnostics, coefficients: pd.DataFrame, seed: int) -> Check:
    """`coefficients` is the table of coefficients.csv."""
    history, trained = training.history, ""
    if history:
        scores, best = history.validation, history.epoch[history.best()]
        if not math.isfinite(history.train[-1]):
            return Check(_NAME, "failed", f"No: training broke down by epoch {history.last}.", retry={"seed": seed + 1})
        if not training.leakage and (lost := scores[history.best()] - scores[-1]) > NOTABLE:
            text = f"It overfitted: validation was {lost:.2f} nats per trial better at epoch {best}."
            return Check(_NAME, "caution", text, retry={"epochs": max(1, round(best))})
        if len(scores) < 2 or scores[-1] - max(scores[:-1]) > NOTABLE:
            text = f"Not quite: validation was still improving at epoch {best}."
            return Check(_NAME, "caution", text, retry={"epochs": 2 * math.ceil(history.last)})
        retried = f", in the best of {training.tries} tries" if training.tries > 1 else ""
        trained = f" Validation levelled off, and was best at epoch {best} of {history.last}{retried}."
    figures = f"{sampler.effective_draws:,.0f} effective draws and an R-hat of {sampler.r_hat:.2f}"
    if sampler.converged:
        return Check(_NAME, "ok", f"Yes: the sampler's worst parameter has {figures}.{trained}")
    if sampler.mixed:
        text = (
            f"Not quite: the trials that were sampled on miss the likelihood of all by "
            f"{sampler.coreset_error:.1f} nats, where {MOST_ERROR} is allowed."
        )
        return Check(_NAME, "caution", text, retry=_EXACT)
    worst = coefficients[~coefficients["term"].str.startswith("cor(")].nsmallest(3, "ess_bulk")
    text = (
        f"No: the sampler's worst parameter has only {figures}, so do not rely on the intervals of "
        f"{listing(worst['parameter'] + ':' + worst['term'])}. coefficients.csv has these figures for the others. "
        "Chains often disagree where a model suits some people badly. Another --decision, or a parameter held with "
        "--fix, may then help more than a longer run."
    )
    return Check(_NAME, "caution", text, retry=_EXACT)
