"""Figures of predicted against observed behaviour, by image or by condition."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pixeldrift.analysis.evaluation import Evaluation, is_below_chance
from pixeldrift.report.lettered import label_levels, legend, series_style
from pixeldrift.report.style import DATA, FAINT, FLAGGED, MODEL, PALETTE, new_figure, short, styled

_MOST_LEVELS = 24  # along an axis
_MOST_VECTOR_POINTS = 5000
_MOST_SHARES = 6  # each in a panel of its own


class _Panel(NamedTuple):
    measure: str
    columns: Sequence[str]
    name: str
    unit: str
    scale: float


def _panels(table: pd.DataFrame, apart: bool) -> Iterator[_Panel]:
    """The shares of several responses have one panel, unless they are set `apart`. Of two, one says it all."""
    shares = [name.removeprefix("predicted_") for name in table.columns if name.startswith("predicted_share_")]
    if "predicted_accuracy" in table:
        yield _Panel("accuracy", ["accuracy"], "accuracy", "%", 100)
    elif len(shares) > 2 and not apart:
        yield _Panel("share", shares, "share of each response", "%", 100)
    else:
        for share in shares[1:] if len(shares) == 2 else shares:
            yield _Panel("share", [share], f"share of '{short(share.removeprefix('share_'), 16)}'", "%", 100)
    if "predicted_mean_rt" in table:
        yield _Panel("mean_rt", ["mean_rt"], "mean RT", "ms", 1000)


def _axes(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = new_figure(width * columns, height * rows)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


@styled()
def against_predictions(evaluation: Evaluation, things: str) -> tuple[Figure, str]:
    """One point for each of the `things`, such as "test images", and the figure's caption."""
    table, low = evaluation.table, is_below_chance(evaluation.table).to_numpy()
    panels = list(_panels(table, apart=False))
    figure, axes = _axes(len(panels), 3.5, 3.7)
    for axis, panel in zip(axes, panels, strict=True):
        x, y = (
            panel.scale * table[[form.format(own) for own in panel.columns]].to_numpy(float)
            for form in ("predicted_{}", "{}")
        )
        size, alpha = (
            np.interp(np.log10(x.size), [1.3, 3.5], [30, 5]),
            np.interp(np.log10(x.size), [1.3, 3.5], [0.85, 0.3]),
        )
        look = {
            "s": size,
            "alpha": alpha,
            "linewidths": 0,
            "clip_on": False,
            "rasterized": x.size > _MOST_VECTOR_POINTS,
        }
        axis.scatter(x[~low], y[~low], color=MODEL, **look)
        axis.scatter(x[low], y[low], color=FLAGGED, marker="D", **look | {"s": 0.75 * size})
        first, last = (
            (0, 100) if panel.unit == "%" and np.nanmin([x, y]) < 40 else (np.nanmin([x, y]), np.nanmax([x, y]))
        )
        margin = 0.04 * (last - first) or 1
        ends = first - margin, last + margin
        axis.plot(ends, ends, color=FAINT, linewidth=1, zorder=0)
        axis.set(xlim=ends, ylim=ends)
        axis.set(xlabel=f"Predicted {panel.name} ({panel.unit})", ylabel=f"Observed {panel.name} ({panel.unit})")
        for side in (axis.xaxis, axis.yaxis):
            side.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        if found := evaluation.agreements.get(panel.measure):
            axis.set_title(f"r = {found.r:.2f}", loc="left", weight="bold", size="large")
            axis.set_title(f"noise ceiling {found.ceiling:.2f}", loc="right", color=DATA, size="medium")
        if panel.measure == "accuracy" and low.any():
            axis.axhline(100 * table["chance"][low].mean(), color=FAINT, linewidth=0.8, linestyle=":", zorder=0)
    key = " Orange diamonds: people are below chance (dotted)." * bool(low.any())
    figure.supxlabel(
        f"{len(table):,} {things}." + ("\n" * (len(axes) == 1 and bool(key)) + key), size="small", color=DATA
    )
    each = "one response to " * (len(panels[0].columns) > 1)
    caption = (
        f"Each point is {each}one of {len(table):,} {things}, with a median of {table['trials'].median():g} trials. "
        "The grey line is equality. r leaves out differences between people, and the noise ceiling is the r to "
        "expect of a perfect model, given the noise in so many trials."
    )
    return figure, caption


@styled()
def by_condition(evaluation: Evaluation, columns: int) -> tuple[Figure, str]:
    """Over the levels of the last of the table's first `columns`, with a line for each level of the others."""
    table = evaluation.table
    *others, across = table.columns[:columns]
    series = list(table.groupby(others, observed=True)) if others else [((), table)]
    levels, panels = table[across].drop_duplicates().sort_values().tolist(), list(_panels(table, apart=True))
    if len(levels) > _MOST_LEVELS or len(series) > len(PALETTE) or len(panels) > _MOST_SHARES + 1:
        return against_predictions(evaluation, "conditions")
    figure, axes = _axes(len(panels), 3.55 if len(levels) <= 8 else 4.6, 3.3)
    for axis, panel in zip(axes, panels, strict=True):
        (name,) = panel.columns
        for place, (key, own) in enumerate(series):
            x = np.array([levels.index(level) for level in own[across]]) + 0.07 * (place - (len(series) - 1) / 2)
            y, error, model = (panel.scale * own[column] for column in (name, f"{name}_se", f"predicted_{name}"))
            look = series_style(place) if others else {"color": DATA, "marker": "o"}
            colour = look["color"] if others else MODEL
            axis.plot(
                x, model, color=colour, marker="_", markersize=9, linewidth=1.3, label=None if others else "Model"
            )
            axis.plot(x, y, linestyle="", markersize=3, label=", ".join(map(str, key)) or "People", **look)
            axis.vlines(x, y - error, y + error, colors=look["color"], linewidth=1)
        label_levels(axis, levels)
        axis.set(xlabel=short(across, 40), ylabel=f"{panel.name[0].upper()}{panel.name[1:]} ({panel.unit})")
    legend(axes[0])
    return figure, "Points are people's means, with 1 SE over trials. Lines are the model's, for the same trials."
