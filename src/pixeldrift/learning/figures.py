"""Figures of the readout model: its simulations, and its fits to people."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pixeldrift.experiment.protocol import POST, PRE
from pixeldrift.learning.population import DIFFICULTIES
from pixeldrift.learning.readings import BIASED
from pixeldrift.learning.rules import LEARNERS, NO_LEARNING, RULES
from pixeldrift.report.style import DATA, FAINT, MARKERS, PALETTE, panels, short, styled

COLOURS = {PRE: "#8c8c8c", NO_LEARNING: DATA, **dict(zip(LEARNERS, [PALETTE[i] for i in (0, 2, 4, 1, 3)], strict=True))}
_MEASURES = {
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
        every, itertools.product(choices, _MEASURES.items()), strict=True
    ):
        cells = own.set_index(["phase", "rule"]).sort_index(kind="stable")
        series = {PRE: cells.loc[PRE, rules[0]], **{rule: cells.loc[POST, rule] for rule in rules}}
        for place, (name, table) in enumerate(series.items()):
            across = np.arange(len(DIFFICULTIES)) + width * (place - len(rules) / 2)
            errors = {"yerr": table[f"{measure}_sem"], "error_kw": {"linewidth": 0.8}}
            axes.bar(across, table[measure], width, color=COLOURS[name], label=name, **errors)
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
    figure.supylabel(_MEASURES["hit_difference"], size=9)
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(DIFFICULTIES))
    return figure


@styled()
def probability_figure(fits: pd.DataFrame) -> Figure:
    """Each person's probabilities of the rules, as one stacked bar."""
    people = list(fits["participant"].unique())
    shares = fits["probability"].to_numpy().reshape(len(people), len(RULES))
    figure, (axes,) = panels(1, height=1.3 + 0.2 * len(people))
    figure.set_figwidth(8)
    for place, rule in enumerate(RULES):
        axes.barh(
            range(len(people)), shares[:, place], left=shares[:, :place].sum(axis=1), color=COLOURS[rule], label=rule
        )
    axes.set_yticks(range(len(people)), [short(person, 36) for person in people])
    axes.set(xlim=(0, 1), ylim=(len(people) - 0.5, -0.5), xlabel="Probability")
    figure.legend(loc="outside lower center", ncols=len(RULES))
    return figure


@styled()
def choices_figure(stretches: pd.DataFrame, verdicts: pd.DataFrame, positive: str) -> Figure:
    """Each person's choices over trials, with the predictions of their most probable rule and of no learning."""
    figure, row = panels(len(verdicts), columns=2 if len(verdicts) == 4 else 3)
    for axes, person, rule in zip(row, verdicts["participant"], verdicts["rule"], strict=True):
        for sign, own in stretches[stretches["participant"] == person].groupby("sign"):
            axes.plot(own["trial"], own["observed"], "^" if sign == 1 else "v", color=DATA, markersize=3.5)
            axes.plot(own["trial"], own[NO_LEARNING], "--", color=COLOURS[PRE], linewidth=1)
            axes.plot(own["trial"], own[rule], color=COLOURS[rule], linewidth=1.3)
        axes.set(title=f"{short(person)}: {rule}", xlabel="Trial", ylim=(-0.03, 1.03))
    figure.supylabel(f"Proportion '{short(positive)}'", size=9)
    return figure
