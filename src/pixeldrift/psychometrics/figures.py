"""Figures of psychometric curves and their thresholds."""

from collections.abc import Iterator, Sequence
from typing import Any, final

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator

from pixeldrift.psychometrics.counts import Counts
from pixeldrift.psychometrics.fitting import DRAWN, Model
from pixeldrift.psychometrics.scoring import Floats
from pixeldrift.psychometrics.sigmoids import SIGMOIDS
from pixeldrift.report.style import FAINT, MARKERS, PALETTE, new_figure, short, styled

MOST_PANELS = 120
_PAGE, _ACROSS, _MOST_OVERLAID = 30, 6, 4


def fitted(fit: pd.Series, model: Model, level: Floats) -> Floats:
    """The curve of one row of fits at each level. It is NaN where no curve was identified."""
    if pd.isna(fit["drawn_slope"]):
        return np.full(len(level), np.nan)
    return SIGMOIDS[model.function].probability(level, *fit[[*DRAWN, "lapse", "guess"]])


def arrange(keys: pd.DataFrame) -> pd.DataFrame:
    """Each curve's `panel` and `series`. The last grouping column is overlaid if it has few values."""
    texts = keys.astype(object).where(keys.notna(), "").map(str)
    overlaid = keys.shape[1] > 0 and texts.iloc[:, -1].nunique() <= _MOST_OVERLAID
    outer = texts.iloc[:, :-1] if overlaid else texts
    return pd.DataFrame(
        {
            "panel": [", ".join(row) for row in outer.to_numpy()],
            "series": f"{keys.columns[-1]} " + texts.iloc[:, -1] if overlaid else "",
        }
    )


@final
class LevelAxis:
    """A horizontal axis of levels. A logarithmic one shows zero at a gap to the left of the lowest other level.

    It is drawn on a linear axis, since Matplotlib's logarithmic ticks take longer than all the fitting.
    """

    def __init__(self, axes: Axes, levels: Floats, logarithmic: bool) -> None:
        self.logarithmic = logarithmic and bool((levels > 0).any())
        shown = levels[levels > 0] if self.logarithmic else levels
        low, high = shown.min(), shown.max()
        self.zero = low / max(2, (high / low) ** 0.2) if self.logarithmic else 0
        self.grid = (np.geomspace if self.logarithmic else np.linspace)(low, high, 80)
        ticks = np.asarray(MaxNLocator(3).tick_values(low, high))
        if self.logarithmic and high / low >= 5:
            steps = (1,) if high / low >= 100 else (1, 3) if high / low >= 10 else (1, 2, 5)
            ticks = np.asarray(LogLocator(subs=steps, numticks=6).tick_values(low, high))
        ticks = ticks[(ticks >= low - 0.2 * abs(low)) & (ticks <= high + 0.2 * abs(high))]
        ticks = np.append(ticks, 0) if self.logarithmic and (levels == 0).any() else ticks
        axes.set_xticks(self(ticks), [f"{tick:g}" for tick in ticks])

    def __call__(self, level: Floats) -> Floats:
        return np.log(np.where(level == 0, self.zero, level)) if self.logarithmic else level


def _legend(figure: Figure, series: Sequence[str], loc: Any) -> None:
    if any(series):
        handles = [Line2D([], [], color=colour, marker=marker) for colour, marker in zip(PALETTE, MARKERS, strict=True)]
        figure.legend(handles[: len(series)], [short(name, 22) for name in series], ncols=len(series), loc=loc)


@styled()
def _page(
    places: pd.DataFrame,
    series: list[str],
    fits: pd.DataFrame,
    counts: list[Counts],
    model: Model,
    labels: tuple[str, str],
) -> Figure:
    groups = places.groupby("panel", sort=False)
    across = min(groups.ngroups, _ACROSS if groups.ngroups > 12 else 4 if groups.ngroups > 9 else 3)
    down = -(-groups.ngroups // across)
    width, height = min(10, 2 + 3.2 * across), 0.7 + down * (1.5 if across > 4 else 2.4)
    figure = new_figure(width, height, laid_out=False)
    # Fixed margins, because a layout engine would measure every label of every panel.
    margins = {"left": 0.65 / width, "right": 0.99, "bottom": 0.55 / height, "top": 1 - 0.55 / height}
    grid = figure.add_gridspec(down, across, hspace=0.5 if across > 4 else 0.3, wspace=0.12, **margins)
    floor = max(0, (model.guess or 0) - 0.15)
    floor = min(
        floor,
        *(np.min(own.yes / own.total) for own in (counts[row].pooled(counts[row].cells()) for row in places.index)),
    )
    for place, (title, own) in enumerate(groups):
        axes = figure.add_subplot(grid[place])
        levels = np.concatenate([counts[row].level for row in own.index])
        along = LevelAxis(axes, levels, SIGMOIDS[model.function].logarithmic)
        axes.plot(along(along.grid[[0, -1]]), [model.at] * 2, color=FAINT, linewidth=0.8, zorder=0)
        for row, name in zip(own.index, own["series"], strict=True):
            fit, points, style = fits.iloc[row], counts[row].pooled(counts[row].cells()), series.index(name)
            colour, size = PALETTE[style], 2 if across > 4 else 3
            share, at = points.yes / points.total, along(points.level)
            error = np.sqrt(share * (1 - share) / points.total)
            axes.vlines(at, share - error, share + error, color=colour, linewidth=0.6)
            axes.plot(at, share, MARKERS[style], color=colour, markersize=size)
            axes.plot(along(along.grid), fitted(fit, model, along.grid), color=colour, linewidth=1.1)
            ends = along(fit[["lower", "upper"]].to_numpy(float))
            axes.plot(ends, [model.at] * 2, color=colour, linewidth=3.5, alpha=0.5, solid_capstyle="butt")
            if pd.isna(fit["threshold"]):
                axes.text(
                    1,
                    0.03 + 0.11 * style,
                    "not identified",
                    color=colour,
                    size="small",
                    ha="right",
                    transform=axes.transAxes,
                )
        axes.set_title(short(title, 22 if across > 4 else 40), y=1, pad=3, size="medium")
        axes.set_yticks([] if place % across else np.arange(0, 1.1, 0.25))
        axes.set_ylim(floor - 0.03, 1.03)
        for axis in (axes.xaxis, axes.yaxis):  # or each draw measures the ticks, to place a label that is empty
            axis.set_label_coords(0, 0)
    figure.supxlabel(short(labels[0], 60), y=0.08 / height, size="medium")
    figure.supylabel(short(labels[1], 40), x=0.05 / width, size="medium")
    _legend(figure, series, loc="upper left")
    return figure


def curve_figures(
    keys: pd.DataFrame, fits: pd.DataFrame, counts: list[Counts], model: Model, labels: tuple[str, str]
) -> Iterator[Figure]:
    """Pages of data and fitted curves, for the first `MOST_PANELS` panels. `labels` name the axes."""
    places = arrange(keys)
    number, series = pd.factorize(places["panel"])[0], list(places["series"].unique())
    for _, page in places[number < MOST_PANELS].groupby(number[number < MOST_PANELS] // _PAGE):
        yield _page(page, series, fits, counts, model, labels)


@styled()
def threshold_figure(keys: pd.DataFrame, fits: pd.DataFrame, level: str) -> Figure:
    """Every threshold with its interval, side by side."""
    places = arrange(keys)
    number, titles = pd.factorize(places["panel"])
    axes = (figure := new_figure(min(10, 4.6 + 0.1 * len(fits)), 3)).add_subplot()
    series = list(places["series"].unique())
    for style, name in enumerate(series):
        rows = (places["series"] == name).to_numpy()
        across = number[rows] + 0.6 * (style - (len(series) - 1) / 2) / len(series)
        axes.vlines(across, fits["lower"][rows], fits["upper"][rows], color=PALETTE[style], linewidth=1)
        axes.plot(across, fits["threshold"][rows], MARKERS[style], color=PALETTE[style], markersize=3)
    named = range(0, len(titles), -(-len(titles) // 60))
    axes.set_xticks(named, [short(titles[place], 20) for place in named], rotation=90 if len(titles) > 6 else 0)
    axes.set(xlim=(-0.6, len(titles) - 0.4), ylabel=f"Threshold ({short(level)})")
    axes.set_xlabel(short(", ".join(map(str, keys.columns[: -1 if any(series) else None])), 40))
    _legend(figure, series, loc="outside lower center")
    return figure
