"""Figures of data against model, from the tables of `pixeldrift.analysis.predictive`."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pixeldrift.analysis.predictive import ACCURACY_BY_RT, ALL, RT_QUANTILES
from pixeldrift.report.lettered import label_levels, series_style
from pixeldrift.report.style import DATA, FAINT, FLAGGED, MODEL, panels, short, styled

SUMMARIES = {
    "mean_rt": ("Mean correct RT (ms)", 1000),
    "accuracy": ("Accuracy (%)", 100),
    "rt_effect": ("RT congruency effect (ms)", 1000),
    "accuracy_effect": ("Accuracy congruency effect (points)", 100),
}
_BY_PERSON = SUMMARIES | {name: (f"RT quantile {name[3:]} (ms)", 1000) for name in ("rt_0.1", "rt_0.9")}
_MOST_NAMED, _MOST_CURVES, _MOST_SHARES = 20, 3, 4


@styled()
def rt_distributions(densities: pd.DataFrame) -> Figure:
    """One panel for each `condition`, with errors pointing down."""
    groups = densities.groupby("condition", sort=False)
    figure, axes = panels(groups.ngroups)
    for axis, (name, rows) in zip(axes, groups, strict=True):
        for outcome, own in rows.groupby("outcome"):
            sign = -1 if outcome == "error" else 1
            bars = axis.fill_between(own["rt"], sign * own["data"], step="mid", color=FAINT, linewidth=0)
            shown = bars, *axis.plot(own["rt"], sign * own["model"], color=MODEL)
        axis.axhline(0, color=DATA, linewidth=0.6)
        axis.set(title=short(name, 24), xlabel="RT (s)", ylabel="Density (1/s)")
        axis.sharey(axes[0])
    axes[0].autoscale()
    axes[0].yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    axes[0].legend(shown, ["Data", "Model"])
    return figure


def _compare(axis: Axes, x: np.ndarray, rows: pd.DataFrame, scale: float, **look: Any) -> None:
    """The data with 2 SE, over the model's mean and its 90% interval."""
    data, error, model, lower, upper = (scale * rows[name] for name in ("data", "data_se", "model", "lower", "upper"))
    colour = look.get("color", MODEL)
    if len(x) > 1:
        axis.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0)
    else:
        axis.vlines(x, lower, upper, color=colour, alpha=0.2, linewidth=12)
    axis.plot(x, model, color=colour, marker="_", markersize=12 * (len(x) == 1), label=None if look else "Model")
    look = look or {"color": DATA, "marker": "o", "label": "Data"}
    axis.errorbar(x, data, 2 * error, linestyle="", markersize=3, **look)


@styled()
def condition_summaries(overall: pd.DataFrame, scored: bool, split_by: str) -> Figure:
    """RT quantiles and accuracy by condition, and accuracy by RT. `overall` is indexed by condition and measure."""
    measures = list(overall.index.unique("measure"))
    conditions = [name for name in overall.index.unique("condition") if name != ALL] or [ALL]
    timed, places = RT_QUANTILES[0] in measures, np.arange(len(conditions))
    by_rt = scored and ACCURACY_BY_RT[0] in measures
    figure, axes = panels(1 + timed + by_rt, height=3.6)

    def rows(names: Sequence[str], wanted: Sequence[str]) -> pd.DataFrame:
        return overall.reindex(pd.MultiIndex.from_product([names, wanted]))

    for name in RT_QUANTILES if timed else ():
        _compare(axes[0], places, rows(conditions, [name]), 1)
        axes[0].set(ylabel="RT (s)", title="RT quantiles")
    shares = [name for name in measures if name.startswith("share_")]
    if scored or len(shares) == 2:
        _compare(axes[timed], places, rows(conditions, ["accuracy" if scored else shares[1]]), 100)
        axes[timed].set_ylabel("Accuracy (%)" if scored else f"Share of '{short(shares[1][6:], 14)}' (%)")
        axes[timed].legend()
    for place, name in enumerate(shares[:_MOST_SHARES] if not scored and len(shares) != 2 else ()):
        _compare(axes[timed], places, rows(conditions, [name]), 100, **series_style(place), label=short(name[6:], 14))
        axes[timed].set_ylabel("Share of the response (%)")
        axes[timed].legend()
    for axis in axes[: 1 + timed]:
        label_levels(axis, conditions)
        axis.set_xlabel(short(split_by.partition(",")[0], 24).capitalize() if conditions != [ALL] else "Condition")
    for place, name in enumerate((conditions if len(conditions) <= _MOST_CURVES else [ALL]) * by_rt):
        middles = rows([name], RT_QUANTILES[: len(ACCURACY_BY_RT)])["data"].to_numpy()
        _compare(
            axes[2], middles, rows([name], ACCURACY_BY_RT), 100, **series_style(place), label=short(name or "none", 18)
        )
        axes[2].set(xlabel="RT (s)", ylabel="Accuracy (%)", title="Accuracy in each fifth of the RTs")
        axes[2].legend()
    return figure


def against_data(axis: Axes, x: pd.Series, y: pd.Series, flagged: Collection[str], title: str) -> None:
    """One point per person, the model's value against the data's, over the line of equality."""
    y = y.reindex(x.index)
    for chosen, colour, marker in [(~x.index.isin(flagged), MODEL, "o"), (x.index.isin(flagged), FLAGGED, "D")]:
        axis.scatter(x[chosen], y[chosen], s=9, c=colour, marker=marker, alpha=0.8, linewidths=0, zorder=3)
    ends = (min(axis.get_xlim()[0], axis.get_ylim()[0]), max(axis.get_xlim()[1], axis.get_ylim()[1]))
    axis.plot(ends, ends, color=FAINT, zorder=0)
    places = (pd.DataFrame({"across": x, "up": y}).dropna() - ends[0]) / (ends[1] - ends[0])
    for person in [person for person in places.index if person in flagged or len(x) <= 4][:_MOST_NAMED]:
        (across, up), others = places.loc[person], places.drop(person)
        side = 1 if across < 0.5 else -1
        covered = ((others["up"] - up).abs() < 0.07) & (side * (others["across"] - across)).between(-0.45, 0.9)
        if 0.03 < up < 0.97 and not covered.any():  # a name is written only where there is room for it
            look: dict[str, Any] = {"ha": "left" if side > 0 else "right", "va": "center", "fontsize": "small"}
            axis.annotate(short(person, 12), (x[person], y[person]), (4 * side, 0), textcoords="offset points", **look)
    axis.set(title=title, xlabel="Data", ylabel="Model", xlim=ends, ylim=ends)


@styled()
def people_summaries(people: pd.DataFrame, flagged: Collection[str]) -> Figure | None:
    """One point per person for each summary, from their rows over all trials. None if there is no summary."""
    plots = [(name, people[people["measure"] == name].set_index("participant")) for name in _BY_PERSON]
    if not (plots := [(name, rows) for name, rows in plots if len(rows)]):
        return None
    figure, axes = panels(len(plots), 3 if len(plots) != 4 else 2, height=3.2)
    for axis, (name, rows) in zip(axes, plots, strict=True):
        title, scale = _BY_PERSON[name]
        x, y, error = (scale * rows[column] for column in ("data", "model", "data_se"))
        axis.hlines(y, x - error, x + error, color=FAINT, linewidth=0.6)
        against_data(axis, x, y, flagged, title)
    return figure
