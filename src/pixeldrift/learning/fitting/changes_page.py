"""The page and the figures on what training changed."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from pixeldrift.learning.fitting.accounts import MARGIN, NOTHING, SEVERAL
from pixeldrift.model.spec import POPULATION
from pixeldrift.report.comparison import differences
from pixeldrift.report.results import Results
from pixeldrift.report.style import FAINT, MODEL, panels, short, styled
from pixeldrift.trials.signed import SignedTrials

_MOST_PEOPLE = 4  # who get rows of their own


def add_accounts(
    results: Results,
    verdicts: pd.DataFrame,
    together: Mapping[str, object],
    overall: pd.DataFrame,
    each: pd.DataFrame,
    accounts: Mapping[str, tuple[str, ...]],
    about: str,
) -> None:
    counts = verdicts["changed"].where(verdicts["clear"], "cannot tell").value_counts()
    answers = (f"{name} ({count} of {len(verdicts)})" if len(verdicts) > 1 else name for name, count in counts.items())
    summary = f"What changed: {', '.join(map(str, answers))}."
    if len(verdicts) > 1:
        summary += f" In the group as a whole: {together['changed'] if together['clear'] else 'cannot tell'}."
    if together["changed"] == NOTHING and together["clear"]:
        summary += " That means that these trials show no change, and not that there was none."
    results.summary = f"{results.summary} {summary}".strip()
    results.add_text(f"{summary} {about}")
    if "t0" not in accounts:
        results.add_notice("Without RTs, a change in t0 cannot be seen, and one in caution counts as one in the gain.")
    results.add_table(
        "changes",
        verdicts,
        f"The account that predicts each person best, after a charge of {MARGIN:g} nats a parameter. "
        "It is clear if its lead is at least 1 nat.",
    )
    terms = overall["run"].map(lambda name: " ".join(accounts[name]))
    results.add_table(
        "accounts",
        overall.assign(vary=terms).rename(columns={"run": "account"}),
        "The mean log-likelihood of a trial when it is left out of the fit, before any charge. "
        f"Under '{NOTHING}' nothing changes, and under '{SEVERAL}' everything may.",
    )
    results.add_figure("accounts", differences(overall, each), "Differences from the best, with 2 SE. Dots are people.")
    results.add_table("accounts_by_person", each.rename(columns={"run": "account"}))


def add_courses(
    results: Results, by_trial: pd.DataFrame, by_period: pd.DataFrame, converged: bool, signed: SignedTrials
) -> None:
    results.add_heading("Time courses")
    if not converged:
        results.add_notice("The sampler did not converge for the time courses, so their intervals are rough.")
    evidence = "Drift" if "t0" in set(by_trial["parameter"]) else "Log odds"
    labels = {
        "sensitivity": f"{evidence} per unit of {short(signed.level, 14)}"
        if signed.level
        else f"{evidence} to the target",
        "criterion": f"{evidence} to '{short(signed.positive, 12)}'",
        "caution": "Caution",
        "t0": "t0 (s)",
    }
    caption = "All of these change at once. Bands are 90% credible intervals."
    if by_period["participant"].nunique() > 1:
        caption += " Blue is the population's median, and grey lines are people."
    results.add_figure("course", course_figure(by_trial, labels), caption)
    results.add_table("time_courses", by_trial)
    results.add_table("course", by_period)


@styled()
def course_figure(table: pd.DataFrame, labels: Mapping[str, str]) -> Figure:
    """A column for each parameter. A group has a row, and so has each person if they are few."""
    names, people = list(table["parameter"].unique()), list(table["participant"].unique())
    shown = people[-1:] + people[:-1] * (len(people) <= _MOST_PEOPLE + 1)
    figure, every = panels(len(names) * len(shown), columns=len(names), height=2.6 if len(shown) == 1 else 2)
    for place, axes in enumerate(every):
        name, person = names[place % len(names)], shown[place // len(names)]
        courses = table[table["parameter"] == name].groupby("participant", sort=False)
        for _, own in courses if person == POPULATION else ():
            axes.plot(own["trial"], own["estimate"], color=FAINT, linewidth=0.6, zorder=0)
        own = courses.get_group(person)
        axes.fill_between(own["trial"], own["lower"], own["upper"], color=MODEL, alpha=0.25, linewidth=0)
        axes.plot(own["trial"], own["estimate"], color=MODEL, linewidth=1.3)
        axes.set(title=f"{short(person, 14)}: {name}" if len(shown) > 1 else name, ylabel=labels[name])
    figure.supxlabel("Trial", size=9)
    return figure
