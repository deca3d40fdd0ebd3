"""Figures of the readout model's simulations."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pixeldrift.experiment.protocol import POST, PRE
from pixeldrift.learning.population import DIFFICULTIES
from pixeldrift.learning.readings import BIASED
from pixeldrift.learning.rules import LEARNERS, NO_LEARNING
from pixeldrift.report.style import DATA, FAINT, MARKERS, PALETTE, panels, styled

COLOURS = {PRE: "#8c8c8c", NO_LEARNING: DATA, **dict(zip(LEARNERS, [PALETTE[i] for i in (0, 2, 4, 1, 3)], strict=True))}
AXIS_LABELS = {
    "bias": "Eq. 2: bias towards expansion",
    "hit_difference": "Δ: expansion less contraction hit rate",
    "accuracy": "Proportion correct",
}


@styled()
def simulation_figure(summary: pd.DataFrame, rules: Sequence[str]) -> Figure:
    """One population's bias and accuracy before training and after it under each rule, like Figures 4 to 6.

    Each way to choose has a row. The grey band around zero is what counts as no bias.
    """
    choices = summary.groupby("choice", sort=False)
    figure, every = panels(3 * choices.ngroups, columns=3, height=3.1)
    width = 0.8 / (1 + len(rules))
    for axes, ((choice, own), (measure, label)) in zip(
        every, itertools.product(choices, AXIS_LABELS.items()), strict=True
    ):
        cells = own.groupby(["phase", "rule"])
        series = {PRE: cells.get_group((PRE, rules[0])), **{rule: cells.get_group((POST, rule)) for rule in rules}}
        for place, (name, table) in enumerate(series.items()):
            across = np.arange(len(DIFFICULTIES)) + width * (place - len(rules) / 2)
            means, errors = table[measure], table[f"{measure}_sem"]
            axes.bar(across, means, width, yerr=errors, color=COLOURS[name], label=name, error_kw={"linewidth": 0.8})
        axes.axhline(0.5 if measure == "accuracy" else 0, color=DATA, linewidth=0.6)
        axes.set_xticks(range(len(DIFFICULTIES)), DIFFICULTIES)
        axes.set(ylabel=label, title=f"Choices by {choice}")
        if measure in BIASED:
            axes.axhspan(-BIASED[measure], BIASED[measure], color=FAINT, alpha=0.5, linewidth=0, zorder=0)
        axes.set_ylim(
            (0.4, 1) if measure == "accuracy" else (min(-0.5, axes.get_ylim()[0]), max(0.5, axes.get_ylim()[1]))
        )
    figure.legend(*every[0].get_legend_handles_labels(), loc="outside lower center", ncols=1 + len(rules))
    return figure


@styled()
def sensitivity_figure(table: pd.DataFrame) -> Figure:
    """The difference in hit rates after training against each free constant, for one rule."""
    constants = table.groupby("constant", sort=False)
    figure, row = panels(constants.ngroups, height=2.3)
    for axes, (constant, own) in zip(row, constants, strict=True):
        for place in np.flatnonzero(own["human_pattern"]):
            axes.axvspan(place - 0.5, place + 0.5, color="#e8f1f8", linewidth=0)
        for difficulty, colour, marker in zip(DIFFICULTIES, PALETTE, MARKERS, strict=False):
            axes.plot(
                own[difficulty].to_numpy(), f"{marker}-", color=colour, markersize=3.5, linewidth=1, label=difficulty
            )
        axes.axhline(0, color=FAINT, linewidth=0.8, zorder=1)
        axes.set_xticks(range(len(own)), [f"{value:g}" for value in own["value"]], size=8)
        axes.set(xlabel=str(constant), ylim=(-1, 1), xlim=(-0.5, len(own) - 0.5), yticks=[-1, 0, 1])
    figure.supylabel(AXIS_LABELS["hit_difference"], size=9)
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(DIFFICULTIES))
    return figure
