"""Figures of the model itself: its parameters and its training."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pixeldrift.model.spec import POPULATION
from pixeldrift.report.meanings import Quantity
from pixeldrift.report.style import DATA, FAINT, MODEL, new_figure, panels, short, styled
from pixeldrift.training.descent.loop import History

_MOST_PANELS, _MOST_ROWS = 12, 16


@styled()
def estimates(parameters: pd.DataFrame, effects: bool) -> Figure | None:
    """A panel for each parameter, with its values or else its `effects`. People are dots behind the population."""
    main = POPULATION if (parameters["participant"] == POPULATION).any() else parameters["participant"].iloc[0]
    own, people = parameters[parameters["participant"] == main], parameters[parameters["participant"] != main]
    families: dict[str, list[Quantity]] = {}
    for quantity in map(Quantity, own["parameter"]):
        if quantity.is_effect == effects and not quantity.name.startswith("b_"):
            families.setdefault(quantity.family, []).append(quantity)
    if not (shown := [members[:_MOST_ROWS] for members in families.values()][:_MOST_PANELS]):
        return None
    brief = [members for members in shown if len(members) <= 2 and not effects]  # which go side by side
    lines = [brief[first : first + 2] for first in range(0, len(brief), 2)]
    lines += [[members] for members in shown if members not in brief]
    heights = np.array([max(map(len, line)) for line in lines])
    figure, own = new_figure(7, 0.2 + 0.62 * len(lines) + 0.24 * heights.sum()), own.set_index("parameter")
    grid = figure.add_gridspec(len(lines), 2, height_ratios=heights + 0.3)
    places = [
        (grid[row, column] if members in brief else grid[row, :], members)
        for row, line in enumerate(lines)
        for column, members in enumerate(line)
    ]
    values, random = people.groupby("parameter")["estimate"], np.random.default_rng(0)
    for place, members in places:
        axis, rows = figure.add_subplot(place), own.loc[[quantity.name for quantity in members]]
        for line, name in enumerate(rows.index):
            if name in values.groups:
                dots = values.get_group(name)
                axis.plot(dots, line + random.uniform(-0.3, 0.3, len(dots)), ".", color=FAINT, markersize=3)
        axis.hlines(range(len(rows)), rows["lower"], rows["upper"], color=MODEL, linewidth=1.6, zorder=3)
        axis.plot(rows["estimate"], range(len(rows)), "D", color=MODEL, markersize=3.5, zorder=3)
        if effects:
            axis.axvline(0, color=DATA, linewidth=0.6)
        axis.set_yticks(range(len(rows)), [short(name, 20 if members in brief else 44) for name in rows.index])
        axis.set(ylim=(len(rows) - 0.5, -0.5), xlabel=("change in " * effects + members[0].noun).capitalize())
        axis.locator_params("x", nbins=4)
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
