"""Figures of the model itself: its parameters and its training."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pixeldrift.model.spec import POPULATION
from pixeldrift.report.style import DATA, FAINT, FLAGGED, MODEL, panels, short, styled
from pixeldrift.training.descent.loop import History

MEANINGS = {
    "b": "threshold",
    "A": "range of starting points",
    "a": "boundary separation",
    "z": "start, as a share of a",
    "sv": "SD of the drift",
    "sz": "range of starts, as a share",
    "st0": "SD of t0 (s)",
    "collapse": "of the bounds (1/s)",
    "leak": "of the evidence (1/s)",
    "inhibition": "by each other accumulator (1/s)",
    "amp": "the distractor's peak",
    "tau": "its time (s)",
    "omission": "share of trials ignored",
    "impulse": "chance of an impulse",
    "latency": "its median time (s)",
    "jitter": "its SD in log time",
    "t0": "non-decision time (s)",
    "lapse": "share of guesses",
}


@styled()
def parameter_intervals(parameters: pd.DataFrame, flagged: Collection[str], most: int = 12) -> Figure:
    """Each person's estimate and interval, in order of size, for the first `most` parameters."""
    people = parameters[(parameters["participant"] != POPULATION) & ~parameters["parameter"].str.contains(" - ")]
    groups = [(str(name), rows) for name, rows in people.groupby("parameter", sort=False)][:most]
    figure, axes = panels(len(groups), height=2.3)
    for axis, (name, rows) in zip(axes, groups, strict=True):
        rows = rows.sort_values("estimate")
        places, colours = (
            np.arange(len(rows)),
            [FLAGGED if person in flagged else MODEL for person in rows["participant"]],
        )
        axis.vlines(places, rows["lower"], rows["upper"], colors=colours, alpha=0.45, linewidth=1)
        axis.scatter(places, rows["estimate"], s=7, c=colours)
        axis.set_title(f"{name}: {MEANINGS[name]}" if name in MEANINGS else short(name, 40), fontsize=8.5)
        if len(rows) <= 6:
            axis.set_xticks(places, [short(person, 8) for person in rows["participant"]])
            axis.set_xlim(-0.5, len(rows) - 0.5)
        else:
            axis.set(xticks=[], xlabel="People, in order")
    return figure


@styled()
def training_curve(history: History, kept_best: bool) -> Figure:
    """The log-likelihood by epoch. The state that was kept is the best one, or else the last."""
    figure, axes = panels(2 if len(history.epoch) > 5 else 1, height=2.8)
    for axis, first in zip(axes, [0, len(history.epoch) // 2], strict=False):
        axis.plot(history.epoch[first:], history.train[first:], ".-", color=FAINT, label="Training")
        axis.plot(history.epoch[first:], history.validation[first:], ".-", color=MODEL, label="Validation")
        kept = history.best() if kept_best else len(history.epoch) - 1
        if kept >= first:
            axis.axvline(history.epoch[kept], color=DATA, linestyle=":", label="Kept")
        axis.set(xlabel="Epoch", ylabel="Log-likelihood per trial", title="Second half" if first else "All of training")
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[0].legend()
    return figure
