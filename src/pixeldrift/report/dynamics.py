"""Figures of what changes within a trial: delta plots, the bounds and the evidence, and psychophysical kernels."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pixeldrift.analysis.behaviour import congruency
from pixeldrift.analysis.effects import delta_plot
from pixeldrift.analysis.kernels import ALIGNMENTS
from pixeldrift.report.lettered import with_intervals
from pixeldrift.report.style import DATA, FAINT, MODEL, PALETTE, new_figure, panels, short, styled


def delta_plots_by_person(trials: pd.DataFrame) -> pd.DataFrame:
    """`rt` and `rt_effect` by quantile, for each person who has enough trials."""
    people = trials.assign(congruency=congruency(trials)).groupby("participant", sort=False)
    plots = {person: plot for person, own in people if len(plot := delta_plot(own))}
    return pd.concat(plots, names=["participant"]).reset_index(level=0) if plots else pd.DataFrame()


@styled()
def delta_plots(data: pd.DataFrame, model: pd.DataFrame) -> Figure | None:
    """The congruency effect at each decile of the correct RTs, averaged over people. None if there is none to show."""
    if not len(real := delta_plots_by_person(data)):
        return None
    drawn = delta_plots_by_person(model[model["participant"].isin(real["participant"])])
    figure, (axis,) = panels(1, height=3.2)
    points, line = (own.groupby("quantile")[["rt", "rt_effect"]] for own in (real, drawn))
    errors = 1000 * points.sem()["rt_effect"].fillna(0)
    axis.axhline(0, color=FAINT)
    axis.plot(line.mean()["rt"], 1000 * line.mean()["rt_effect"], color=MODEL, label="Model")
    axis.errorbar(
        points.mean()["rt"], 1000 * points.mean()["rt_effect"], errors, fmt="o", color=DATA, markersize=3, label="Data"
    )
    axis.set(xlabel="RT (s)", ylabel="Congruency effect on RT (ms)", title="Delta plot")
    axis.legend()
    return figure


@styled()
def time_course(bounds: pd.Series, evidence: pd.DataFrame, towards: str) -> Figure:
    """The upper bound, and a mean path for each column of `evidence`. Both are indexed by the decision time."""
    axis = (figure := new_figure(7, 3.4)).add_subplot()
    axis.axhline(0, color=FAINT)
    for sign in (1, -1):
        axis.plot(bounds.index, sign * bounds, color=DATA, linewidth=2)
    for place, (_, path) in enumerate(evidence.items()):
        inside = np.append(True, (path.abs() < bounds).cummin().to_numpy()[:-1])
        style = {"color": PALETTE[place % len(PALETTE)], "linestyle": "-" if place < len(PALETTE) else "--"}
        axis.plot(path.index[inside], path[inside], **style)  # type: ignore[arg-type]
    axis.set(xlabel="Decision time (s)", ylabel=f"Evidence for {short(towards)}", title="Bounds and mean evidence")
    axis.legend(axis.lines[1:2] + axis.lines[3:], ["Bounds", *(short(name, 20) for name in evidence)], loc=(1.02, 0))
    return figure


@styled()
def frame_weights(knots: Sequence[float], weights: pd.DataFrame) -> Figure:
    """`estimate`, `lower` and `upper` at each knot. A further row is the weight after the movie."""
    figure, (axis,) = panels(1, height=3.2)
    during, after = weights.iloc[: len(knots)], weights.iloc[len(knots) :]
    axis.axhline(0, color=FAINT)
    axis.fill_between(knots, during["lower"], during["upper"], color=MODEL, alpha=0.2, linewidth=0)
    axis.plot(knots, during["estimate"], "o-", color=MODEL, markersize=3)
    if len(after):
        with_intervals(axis, [1.2 * knots[-1]], after, "estimate", color=DATA, marker="s", label="After the movie")
        axis.legend()
    axis.set(xlabel="Time in the movie (s)", ylabel="Drift for each unit of evidence", title="Weight of the frames")
    return figure


@styled()
def kernels(tables: Mapping[tuple[str, str], tuple[pd.DataFrame, pd.DataFrame]]) -> Figure:
    """For each column of samples and each alignment, the data's kernel and the model's."""
    names = list(dict.fromkeys(name for name, _ in tables))
    figure, axes = panels(2 * len(names), len(names) if len(names) > 1 else 2)
    for axis, (alignment, name) in zip(axes, [(own, name) for own in ALIGNMENTS for name in names], strict=True):
        real, drawn = tables[name, alignment]
        axis.axhline(0, color=FAINT)
        axis.plot(drawn["time"], drawn["difference"], color=MODEL, label="Model")
        axis.errorbar(real["time"], real["difference"], real["se"], fmt="o", color=DATA, markersize=3, label="Data")
        axis.set(title=short(name), xlabel=f"Time from the {alignment} (s)")
        axis.sharey(axes[0])
    axes[0].autoscale()
    axes[0].set_ylabel("Difference between choices")
    axes[0].legend()
    return figure
