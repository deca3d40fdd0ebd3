"""Panels on behaviour, from the tables of `analyze`. Each list holds those that the tables support."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pixeldrift.analysis.summary import MEAN_RTS, Tables, by_person, modulated, where
from pixeldrift.report.behaviour import SUMMARIES, against_data
from pixeldrift.report.lettered import Panel, label_levels, legend, over_levels, series_style, with_intervals
from pixeldrift.report.style import DATA, FAINT, MODEL, short

_SOURCES: dict[str, dict[str, Any]] = {
    "data": {"color": DATA, "marker": "o", "label": "Data"},
    "model": {"color": MODEL, "marker": "s", "label": "Model"},
}
_MEASURES = {
    "t0": ("Non-decision time (ms)", 1000),
    "caution": ("Caution (units of evidence)", 1),
    "target_drift": ("Target drift ({})", 1),
    "distractor_drift": ("Distractor drift ({})", 1),
}


def _timed(tables: Tables) -> bool:
    return "rt_distributions" in tables


def _drift_unit(tables: Tables) -> str:
    return "evidence per s" if _timed(tables) else "log odds"


def _features(tables: Tables) -> list[str]:
    return list(tables["feature_effects"]["feature"].unique()) if "feature_effects" in tables else []


def _distribution(tables: Tables, person: str, axis: Axes) -> None:
    data, model = (where(tables["rt_distributions"], participant=person, source=source) for source in _SOURCES)
    bars = axis.fill_between(1000 * data["rt"], data["density"], step="mid", color=FAINT, linewidth=0)
    axis.legend(
        [bars, *axis.plot(1000 * model["rt"], model["density"], color=MODEL)], ["Data", "Model"], fontsize="small"
    )
    axis.set(xlabel="RT (ms)", ylabel="Density (1/s)", title=short(person), ylim=(0, None))


def _feature(tables: Tables, person: str, feature: str, axis: Axes) -> None:
    own, measure = (
        where(tables["feature_effects"], participant=person, feature=feature),
        "mean_rt" if _timed(tables) else "accuracy",
    )
    title, scale = SUMMARIES[measure]
    for source, style in _SOURCES.items():
        over_levels(axis, list(own["level"].unique()), where(own, source=source), "level", measure, scale, **style)
    r = where(tables["feature_tests"], participant=person, feature=feature)["r"].iloc[0]
    axis.set(xlabel=short(feature), ylabel=title, title=short(person, 18) + (f", r = {r:.2f}" if r == r else ""))


def _agreement(tables: Tables, measure: str, axis: Axes) -> None:
    title, scale = SUMMARIES[measure]
    data, model = (scale * by_person(tables["behaviour"], measure, source=source) for source in _SOURCES)
    included = by_person(tables["people"], "included")[data.index]
    if len(data) == 1:
        reach = 1.96 * scale * tables["standard_errors"][measure].iloc[0]
        axis.errorbar([0], data, reach, fmt="o", color=DATA)
        axis.plot([1], model, "s", color=MODEL)
        label_levels(axis, ["Data", "Model"])
        axis.set_ylabel(title)
        return
    against_data(axis, data, model, list(data.index[~included]), title.replace(" congruency", ""))
    found = where(tables["agreement"], measure=measure) if "agreement" in tables else pd.DataFrame()
    for row in found.to_dict("records"):
        ends = np.array([data[included].min(), data[included].max()])
        axis.plot(
            ends, model[included].mean() + row["slope"] * (ends - data[included].mean()), color=MODEL, linewidth=1
        )
        axis.text(
            0.04,
            0.97,
            f"r = {row['r']:.3f}\nslope {row['slope']:.2f}",
            transform=axis.transAxes,
            va="top",
            size="small",
        )


def _drifts(tables: Tables, axis: Axes) -> None:
    means = tables["drift_means"]
    roles = [role for role in ("target", "distractor", "other") if role in set(means["accumulator"])]
    conditions = means.groupby("congruency")
    for place, (name, own) in enumerate(conditions):
        shift = 0.2 * (place - (len(conditions) - 1) / 2)
        over_levels(axis, roles, own, "accumulator", "drift", 1, shift, linestyle="", label=name, **series_style(place))
    if len(conditions) > 1:
        legend(axis)
    axis.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    axis.set(xlabel="Accumulator", ylabel=f"Mean drift ({_drift_unit(tables)})")


def _covariate(tables: Tables, covariate: pd.Series, measures: Sequence[str], axis: Axes) -> None:
    title, scale = _MEASURES.get(measures[0], ("Mean RT (ms)", 1000))
    styles = list(_SOURCES.values())[-len(measures) :]
    grouped, included = isinstance(covariate.dtype, pd.CategoricalDtype), by_person(tables["people"], "included")
    for place, (measure, style) in enumerate(zip(measures, styles, strict=True)):
        values = scale * by_person(tables["person_measures"], "value", measure=measure)
        values = values[included[values.index] & covariate.reindex(values.index).notna()]
        if grouped:
            shift, groups = 0.16 * (place - (len(measures) - 1) / 2), covariate.cat.remove_unused_categories()
            means = where(tables["covariate_means"], covariate=covariate.name, measure=measure)
            axis.scatter(groups.cat.codes[values.index] + shift, values, 6, style["color"], alpha=0.35, linewidths=0)
            over_levels(axis, list(groups.cat.categories), means, "group", "value", scale, shift, **style)
        else:
            axis.plot(covariate[values.index], values, linestyle="", markersize=3.5, alpha=0.8, **style)
    if len(measures) > 1:
        legend(axis)
    elif "covariate_tests" in tables:
        for p in where(tables["covariate_tests"], covariate=covariate.name, measure=measures[0])["p_adjusted"]:
            axis.set_title(f"adjusted p = {p:.2g}")
    axis.set(xlabel=short(covariate.name), ylabel=title.format(_drift_unit(tables)))


def _cumulative(tables: Tables, axis: Axes) -> None:
    for place, (name, own) in enumerate(modulated(tables).groupby("feature", sort=False)):
        style = {"color": series_style(place)["color"], "linestyle": ["-", "--", ":"][place % 3]}
        axis.ecdf(own["r"], label=f"{short(name, 12)}, n = {len(own)}", **style)
    legend(axis)
    axis.set(xlabel="r of model and data across levels", ylabel="Share of people", xlim=(-1, 1.02))


def overview(tables: Tables, covariates: pd.DataFrame, person: str) -> list[Panel]:
    parts: list[Panel] = (
        [(partial(_distribution, tables, person), "One person's RT distribution.")] if _timed(tables) else []
    )
    several = len(tables["people"]) > 1
    how = "Each point is a person; grey is equality, blue the best fit, and orange someone who is left out."
    for measure in tables["behaviour"].dropna(axis=1, how="all").columns.intersection(list(SUMMARIES)):
        caption = f"{SUMMARIES[measure][0].partition(' (')[0]}."
        if len(parts) == _timed(tables):
            caption += f" {how}" if several else " Bars are 95% intervals from the sampling of trials."
        parts.append((partial(_agreement, tables, measure), caption))
    if "drift_means" in tables:
        parts.append((partial(_drifts, tables), "Mean drifts."))
    for name in covariates.columns[: int(_timed(tables))]:
        parts.append((partial(_covariate, tables, covariates[name], MEAN_RTS), f"Mean RT by {name}."))
    parts += [(partial(_feature, tables, person, name), f"One person, by {name}.") for name in _features(tables)[:2]]
    if modulated(tables)["participant"].nunique() > 2:
        parts.append(
            (partial(_cumulative, tables), "How well the model follows those whose RT a feature moves (p < 0.05).")
        )
    return parts


def examples(tables: Tables, people: Sequence[str]) -> list[Panel]:
    """One row for each person: their RT distribution, and their mean RT by up to three features."""
    parts: list[Panel] = []
    for person in people:
        first = not parts
        if _timed(tables):
            parts.append((partial(_distribution, tables, person), "RT distributions." * first))
        parts += [
            (partial(_feature, tables, person, name), f"By {name}: data in grey, and model in blue." * first)
            for name in _features(tables)[:3]
        ]
    return parts


def parameters_by_covariate(tables: Tables, covariates: pd.DataFrame) -> list[Panel]:
    measures = [measure for measure in _MEASURES if measure in set(tables["person_measures"]["measure"])]
    return [
        (
            partial(_covariate, tables, covariates[name], [measure]),
            f"{_MEASURES[measure][0].partition(' (')[0]} by {name}.",
        )
        for name in covariates.columns
        for measure in measures
    ]


def centred_features(tables: Tables) -> list[Panel]:
    def draw(name: str, axis: Axes) -> None:
        own = where(tables["feature_means"], feature=name)
        for shift, (source, style) in zip([-0.06, 0.06], _SOURCES.items(), strict=True):
            over_levels(
                axis, list(own["level"].unique()), where(own, source=source), "level", "rt", 1000, shift, **style
            )
        legend(axis, above=True)
        axis.set(xlabel=short(name), ylabel="RT less the person's mean (ms)")

    return [(partial(draw, name), f"RT by {name}.") for name in _features(tables) if _timed(tables)]


def distributional(tables: Tables) -> list[Panel]:
    def delta(axis: Axes) -> None:
        for source, style in _SOURCES.items():
            own = where(tables["delta_plot_means"], source=source)
            with_intervals(axis, 1000 * own["rt"], own, "rt_effect", 1000, **style)
        legend(axis, above=True)
        axis.set(xlabel="RT decile (ms)", ylabel="RT congruency effect (ms)")

    def accuracy(condition: str, axis: Axes) -> None:
        means = tables["conditional_accuracy_means"]
        for source, style in _SOURCES.items():
            own = where(means, source=source, congruency=condition)
            with_intervals(axis, 1000 * own["rt"], own, "accuracy", 100, **style)
        legend(axis)
        axis.set(xlabel="RT quintile (ms)", ylabel="Accuracy (%)", title=condition.capitalize() * (len(conditions) > 1))
        axis.set_ylim(100 * means[["accuracy", "lower"]].min().min() - 1, 100.5)

    conditions = sorted(set(tables.get("conditional_accuracy_means", {"congruency": []})["congruency"]))
    parts: list[Panel] = [(delta, "Delta plot of correct responses.")] if "delta_plot_means" in tables else []
    return parts + [(partial(accuracy, name), "Conditional accuracy." * (name == conditions[0])) for name in conditions]
