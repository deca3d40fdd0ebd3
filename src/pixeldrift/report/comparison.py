"""The page and the figure of `compare`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pixeldrift.errors import listing
from pixeldrift.report.results import Results
from pixeldrift.report.style import DATA, FAINT, MODEL, short, styled


def fill_page(results: Results, overall: pd.DataFrame, each: pd.DataFrame, timed: bool, failed: Sequence[str]) -> None:
    best, second = overall.iloc[0], overall.iloc[1]
    error = max(second["se"], second.get("se_people", 0))
    lead = f"{-second['difference']:.4f} nats a test trial (SE {error:.4f})"
    if -second["difference"] > 2 * error:
        results.summary = f"'{best['run']}' predicts best. It leads '{second['run']}' by {lead}."
    else:
        results.summary = f"No run is clearly best: '{best['run']}' leads '{second['run']}' by only {lead}."
    results.add_text(results.summary)
    if failed:
        results.add_notice(f"The fit of {listing(failed)} failed its checks, so it may not do its model justice.")
    results.add_table(
        "comparison",
        overall,
        f"A test trial's mean log {'density per second' if timed else 'probability'}, and its difference from the best",
    )
    results.add_text(
        "se is over trials, and is about these people. With several, se_people is over people, and is about others "
        "like them; the sentence above uses the larger. best_for counts the people whom a run predicts best."
    )
    results.add_figure(
        "comparison", differences(overall, each), "Differences from the best run, with 2 SE. Dots are people."
    )
    results.add_table("by_person", each, "The same for each person")


@styled()
def differences(overall: pd.DataFrame, each: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7.5, 1 + 0.55 * len(overall)), layout="constrained")
    axis, places = figure.add_subplot(), {name: place for place, name in enumerate(overall["run"])}
    others = each[each["run"] != overall["run"].iloc[0]]
    if "se_people" in overall:
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(others))
        axis.scatter(others["difference"], others["run"].map(places) + jitter, 8, MODEL, alpha=0.5, linewidths=0)
    axis.errorbar(
        overall["difference"],
        list(places.values()),
        xerr=2 * overall.filter(like="se").max(axis=1),
        fmt="D",
        color=DATA,
    )
    axis.axvline(0, color=FAINT, zorder=0)
    axis.set_yticks(list(places.values()), [short(name, 36) for name in places])
    axis.set(xlabel="Test log-likelihood less the best run's (nats per trial)", ylim=(len(places) - 0.5, -0.5))
    return figure
