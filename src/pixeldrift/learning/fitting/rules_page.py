"""The page and the figures on the learning rules."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from pixeldrift.experiment.protocol import PRE
from pixeldrift.learning.figures import COLOURS
from pixeldrift.learning.fitting.verdicts import CANNOT_TELL, NO_RULE, SURE
from pixeldrift.learning.rules import NO_LEARNING, RULES
from pixeldrift.report.results import Results
from pixeldrift.report.style import DATA, FAINT, MODEL, new_figure, panels, short, styled

_MOST_BARS, _MOST_PANELS = 120, 12
_PREDICTED = {"bias": "Eq. 2: bias towards {}", "hit_difference": "Δ: lead of the hit rate for {}"}


def add_group(results: Results, rules: pd.DataFrame, verdicts: pd.DataFrame, rates: pd.DataFrame, sure: bool) -> None:
    """`sure` says whether the intervals of the `rates` can be trusted."""
    best, learns = (
        rules.iloc[int(rules["probability"].argmax())],
        rules["probability"][rules["rule"] != NO_LEARNING].sum(),
    )
    leader = f"{best['rule']}, with a probability of {best['probability']:.2f}"
    if 2 * (verdicts["verdict"] == NO_RULE).sum() > len(verdicts):
        answer = f"{NO_RULE}. The nearest is {best['rule']}"
    elif best["probability"] < SURE:
        answer = f"{CANNOT_TELL}. The likeliest is {leader}, and that of any learning is {learns:.2f}"
    else:
        answer = leader
    results.summary = ("The group's" if len(verdicts) > 1 else "The") + f" learning rule: {answer}."
    results.add_heading("Which learning rule")
    results.add_text(results.summary)
    results.add_text(
        "What learns: " + "; ".join(f"under '{name}', {rule.learns}" for name, rule in RULES.items()) + "."
    )
    results.add_table(
        "rules",
        rules.assign(best_for=rules["rule"].map(verdicts["rule"].value_counts()).fillna(0).astype(int)),
        "The probability that everyone follows each rule. A rule that is far behind has no log evidence. best_for "
        "counts the people for whom it is the most probable when they are fitted alone.",
    )
    if not sure:
        results.add_notice("These trials say too little about the learning rates, so their intervals are rough.")
    caption = f"Learning rates under '{rates['rule'].iloc[0]}', the likeliest rule that learns, with 90% intervals."
    if len(verdicts) > 1:
        results.add_figure("rates", rates_figure(rates), f"{caption} Crosses are the estimates before pooling.")
    results.add_table("rates", rates, caption * (len(verdicts) == 1))


def add_second_test(results: Results, table: pd.DataFrame, positive: str) -> None:
    results.add_heading("The second test, predicted")
    results.add_figure(
        "second_test",
        second_test_figure(table, positive),
        "Each rule was fitted to the trials before the second test, and then run through it. Grey bars are the data, "
        "as means over people. Dots are the predictions, with 90% intervals for the chance in the test's own choices.",
    )
    results.add_table("second_test", table)


def add_people(
    results: Results, positive: str, verdicts: pd.DataFrame, fits: pd.DataFrame, choices: pd.DataFrame
) -> None:
    results.add_heading("Each person alone")
    meanings = {
        CANNOT_TELL: f"no rule reaches a probability of {SURE}",
        NO_RULE: "even the best rule misses their choices, so its probability means little",
    }
    for name, meaning in meanings.items():
        if number := (verdicts["verdict"] == name).sum():
            results.add_notice(f"For {number} of {len(verdicts)}, the verdict is '{name}': {meaning}.")
    caption = "The most probable of these rules. p_learning is the probability of any rule but 'none'."
    results.add_table("verdicts", verdicts, caption)

    def first(most: int) -> str:
        return f" The first {most} people are shown." if len(verdicts) > most else ""

    figure = probability_figure(fits.head(_MOST_BARS * len(RULES)))
    results.add_figure("rules", figure, f"The probability of each rule.{first(_MOST_BARS)}")
    results.add_figure(
        "choices",
        choices_figure(choices, verdicts.head(_MOST_PANELS), positive),
        "Choices at positive levels (▲) and at the others (▼). The solid line is the most probable rule, and the "
        f"dashed line is no learning.{first(_MOST_PANELS)}",
    )
    results.add_table("fits", fits, "Each rule's fit. The weights and the criterion are those before the first trial.")
    results.add_table("choices", choices)


@styled()
def rates_figure(rates: pd.DataFrame) -> Figure:
    """People in the order of their rates, over the group's median, which is the last row."""
    people, group = rates.iloc[:-1].sort_values("estimate"), rates.iloc[-1]
    figure = new_figure(8, 3)
    axes = figure.add_subplot()
    places = np.arange(1, len(people) + 1)
    axes.axhspan(group["lower"], group["upper"], color=FAINT, alpha=0.6, linewidth=0, label="The group's median")
    axes.vlines(places, people["lower"], people["upper"], color=MODEL, linewidth=1)
    axes.plot(places, people["estimate"], "o", color=MODEL, markersize=3.5)
    axes.plot(places, people["alone"], "x", color=DATA, markersize=3.5)
    axes.set(yscale="log", ylabel="Learning rate", xlabel="People, in the order of their rates", xticks=[])
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
    axes.legend()
    return figure


@styled()
def second_test_figure(table: pd.DataFrame, positive: str) -> Figure:
    figure, row = panels(len(_PREDICTED), height=3.2)
    for axes, (measure, label) in zip(row, _PREDICTED.items(), strict=True):
        for place, (rule, own) in enumerate(table[table["measure"] == measure].groupby("rule", sort=False)):
            across = np.arange(len(own)) + 0.12 * (place - (len(RULES) - 1) / 2)
            axes.vlines(across, own["lower"], own["upper"], color=COLOURS[str(rule)], linewidth=1.2)
            axes.plot(across, own["predicted"], "o", color=COLOURS[str(rule)], markersize=4, label=rule)
        axes.bar(range(len(own)), own["observed"], 0.8, color=FAINT, label="data", zorder=0)
        axes.axhline(0, color=DATA, linewidth=0.6)
        axes.set_xticks(range(len(own)), [short(group, 14) for group in own["group"]], rotation=90 * (len(own) > 5))
        axes.set_ylabel(label.format(short(positive, 12)))
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=1 + len(RULES))
    return figure


@styled()
def probability_figure(fits: pd.DataFrame) -> Figure:
    """Each person's probabilities of the rules, as one stacked bar."""
    people = list(fits["participant"].unique())
    shares = fits["probability"].to_numpy().reshape(len(people), len(RULES))
    figure = new_figure(8, 1.3 + 0.2 * len(people))
    axes = figure.add_subplot()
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
