"""The page and the figure of `recover`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pixeldrift.analysis.recovery import MISLEADS, NEAR_ZERO, POORLY, RECOVERS, ROUGHLY
from pixeldrift.errors import listing
from pixeldrift.report.page.document import Block
from pixeldrift.report.results import Results
from pixeldrift.report.style import FAINT, FLAGGED, MODEL, panels, short, styled

_MOST_PANELS = 16
_VERDICTS = {
    RECOVERS: "These recover",
    ROUGHLY: "These recover only roughly",
    POORLY: "These recover poorly, so do not compare people on them",
    NEAR_ZERO: "These are too near zero for their error to be judged",
    MISLEADS: "The intervals of these miss the truth too often, so do not rely on them",
}


def fill_page(results: Results, summary: pd.DataFrame, estimates: pd.DataFrame, interval: float) -> None:
    covered = (summary["coverage"] * summary["fits"]).sum() / summary["fits"].sum()
    results.summary = (
        f"The {100 * interval:g}% intervals held the truth in {covered:.0%} of {summary['fits'].sum():,} cases."
    )
    results.add_text(results.summary)
    names = summary.groupby("verdict")["parameter"].agg(list)
    results.add(
        Block(
            "list", content=[f"{text}: {listing(names[own], 20)}." for own, text in _VERDICTS.items() if own in names]
        )
    )
    results.add_table(
        "coverage", pd.DataFrame({"interval": [interval], "coverage": covered, "cases": summary["fits"].sum()})
    )
    results.add_methods(
        "We simulated new responses to the same trials from one draw of the posterior, and fitted them as we had the "
        "data. A parameter was said to recover if its estimates and the truth correlated at 0.8 across people, "
        "and roughly from 0.5. With fewer than five people, the limits were errors of 10% and 25% of the truth."
    )
    if failed := (estimates["fit"] == "failed").mean():
        results.add_notice(
            f"{failed:.0%} of the estimates come from refits that failed their checks. They are counted."
        )
    results.add_text(
        "The truth is one draw from the fit's posterior, so this shows what these trials can tell if the model is "
        "right, and not whether it is.",
        "about",
    )
    caption = "Estimates with their intervals. Orange ones miss the truth, which is the grey line."
    more = f" The first {_MOST_PANELS} parameters are shown." * (len(summary) > _MOST_PANELS)
    results.add_figure("recovery", truth_and_estimates(estimates), caption + more)
    results.add_table("recovery", summary, "Each parameter. r is across people, and needs five")
    results.add_table("estimates", estimates)


@styled()
def truth_and_estimates(estimates: pd.DataFrame) -> Figure:
    """Against the truth for several people, and against the repeat for one."""
    groups = [(str(name), own) for name, own in estimates.groupby("parameter", sort=False)][:_MOST_PANELS]
    figure, axes = panels(len(groups))
    for axis, (name, own) in zip(axes, groups, strict=True):
        covers, alone = own["truth"].between(own["lower"], own["upper"]), own["participant"].nunique() == 1
        x, colours = own["repeat" if alone else "truth"], np.where(covers, MODEL, FLAGGED).tolist()
        axis.vlines(x, own["lower"], own["upper"], colors=colours, alpha=0.4, linewidth=1)
        axis.scatter(x, own["estimate"], 9, colours)
        axis.axline((x.iloc[0], own["truth"].iloc[0]), slope=0 if alone else 1, color=FAINT, zorder=0)
        axis.set_title(f"{short(name, 22)}\n{covers.mean():.0%} covered", fontsize="medium")
        axis.set(xlabel="Repeat" if alone else "Truth", ylabel="Estimate")
        if alone:
            axis.locator_params("x", integer=True)
    return figure
