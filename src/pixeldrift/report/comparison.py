"""The page and the figure of `compare`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pixeldrift.report.results import Results
from pixeldrift.report.style import DATA, FAINT, MODEL, new_figure, short, styled

Ranking = tuple[pd.DataFrame, pd.DataFrame]
"""The overall table and that by person."""


def fill_page(results: Results, tested: Ranking, left_out: Ranking | None, timed: bool) -> None:
    """`left_out` ranks the runs by leave-one-out scores, where those are valid. It then decides the summary."""
    overall, each = left_out or tested
    best, second, error = overall.iloc[0], overall.iloc[1], _largest_error(overall).iloc[1]
    lead = f"{-second['difference']:.4f} nats a {'left-out' if left_out else 'test'} trial (SE {error:.4f})"
    if -second["difference"] > 2 * error:
        results.summary = f"'{best['run']}' predicts best. It leads '{second['run']}' by {lead}."
    else:
        results.summary = f"No run is clearly best: '{best['run']}' leads '{second['run']}' by only {lead}."
    results.add_text(results.summary)
    results.add_text("This ranks fits by how well they predict trials that they have not seen.", "about")
    how = f"by leave-one-out cross-validation ({results.cite('loo')})" if left_out else "on held-out test trials"
    results.add_methods(
        f"We compared the models' mean log-likelihoods {how}. A model was called best if it led the next by twice the "
        "largest standard error, over trials, people or images."
    )
    score = f"mean log {'density per second' if timed else 'probability'}, and its difference from the best"
    if left_out:
        results.add_table("leave_one_out", overall, f"Every modelled trial, predicted from all the others: the {score}")
    results.add_table("comparison", tested[0], f"The test trials{' alone' * bool(left_out)}: the {score}")
    results.add_text(
        "se is over trials, and is about these people and images. se_people is about other people like them, se_images "
        "about other images (or other groups, where a column was held out), and se_both about both at once, where "
        "there are enough of each. The sentence above uses the largest. "
        "best_for counts the people whom a run predicts best."
    )
    results.add_figure(
        "comparison", differences(overall, each), "Differences from the best run, with 2 SE. Dots are people."
    )
    results.add_table("by_person", tested[1], "The test trials of each person")
    if left_out:
        results.add_table("leave_one_out_by_person", each)


def _largest_error(overall: pd.DataFrame) -> pd.Series:
    return overall.filter(regex="^se").max(axis=1)


@styled()
def differences(overall: pd.DataFrame, each: pd.DataFrame) -> Figure:
    figure = new_figure(7.5, 1 + 0.55 * len(overall))
    axis, places = figure.add_subplot(), {name: place for place, name in enumerate(overall["run"])}
    others = each[each["run"] != overall["run"].iloc[0]]
    if "se_people" in overall:
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(others))
        axis.scatter(others["difference"], others["run"].map(places) + jitter, 8, MODEL, alpha=0.5, linewidths=0)
    axis.errorbar(
        overall["difference"],
        list(places.values()),
        xerr=2 * _largest_error(overall),
        fmt="D",
        color=DATA,
    )
    axis.axvline(0, color=FAINT, zorder=0)
    axis.set_yticks(list(places.values()), [short(name, 36) for name in places])
    axis.set(xlabel="Held-out log-likelihood less the best run's (nats per trial)", ylim=(len(places) - 0.5, -0.5))
    return figure
