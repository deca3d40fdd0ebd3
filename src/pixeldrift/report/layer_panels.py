"""Panels on representations, from the tables of `analyze`. Each list holds those that the tables support."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pixeldrift.analysis.group import mean_over_people
from pixeldrift.analysis.layers.units import KINDS
from pixeldrift.analysis.summary import ALPHA, Tables, by_person, where
from pixeldrift.report.lettered import Panel, legend, over_levels, series_style, with_intervals
from pixeldrift.report.style import DATA, FAINT, MODEL, new_figure, short, styled

_AXES = {
    "active units": ("Active units", 1),
    "decoding": ("Decoding accuracy (%)", 100),
    "tolerance": ("Tolerance (% correct in new contexts)", 100),
    "information": ("Mutual information (share of entropy)", 1),
    "dimensionality": ("Participation ratio (dimensions)", 1),
    "selectivity": ("Active units (%)", 100),
    "alignment": ("Subspace alignment (mean cosine)", 1),
}
_EFFECTS = {"accuracy_effect": "accuracy effect", "rt_effect": "RT effect"}
_ROLES = ("target", "distractor")


def _layers(tables: Tables) -> list[str]:
    return list(tables["representation_means"]["layer"].unique())


def _by_layer(tables: Tables, measure: str, features: Sequence[str], networks: Sequence[str], axis: Axes) -> None:
    """Each feature keeps one colour in every panel. The control is dashed and hollow, and chance is dotted."""
    means, layers, (title, scale) = tables["representation_means"], _layers(tables), _AXES[measure]
    order = list(KINDS if measure == "selectivity" else where(means, measure="decoding")["feature"].unique())
    for feature in features:
        style = series_style(order.index(feature) if len(features) > 1 else 0)
        for network in networks:
            own = where(means, measure=measure, feature=feature, network=network)
            label = short(feature, 13) if len(features) > 1 and network == networks[0] else network
            if network == "control":
                style = {
                    **(style if len(features) > 1 else series_style(1)),
                    "linestyle": "--",
                    "markerfacecolor": "white",
                }
            over_levels(axis, layers, own, "layer", "value", scale, 0.1 * (network == "control"), **style, label=label)
        if len(networks) == 1:
            chance = where(means, measure=measure, feature=feature, network="fitted").set_index("layer")["chance"]
            axis.plot(scale * chance.reindex(layers).to_numpy(), ":", color=style["color"], linewidth=0.9)
    if len(features) * len(networks) > 1:
        legend(axis, above=True)
    axis.set(
        xlabel="Layer",
        ylabel=title,
        ylim=(0, 103 if measure in ("decoding", "tolerance") else 1.05 * axis.get_ylim()[1]),
    )


def _panels(tables: Tables, networks: Sequence[str], *wanted: tuple[str, Sequence[str], str]) -> list[Panel]:
    means, parts = tables.get("representation_means", pd.DataFrame(columns=["measure", "feature", "network"])), []
    for measure, features, caption in wanted:
        present = set(where(means, measure=measure, network=networks[-1])["feature"])
        if shown := [feature for feature in features if feature in present]:
            parts.append((partial(_by_layer, tables, measure, shown, networks), caption))
    return list(parts)


def _irrelevant(tables: Tables) -> list[str]:
    means = tables.get("representation_means", pd.DataFrame(columns=["measure", "feature"]))
    return [feature for feature in where(means, measure="decoding")["feature"].unique() if feature != "target"]


def target_code(tables: Tables) -> list[Panel]:
    return _panels(
        tables,
        ["fitted"],
        ("active units", [""], "Units that respond to any image."),
        ("decoding", ["target"], "Decoding of the target. Dotted lines are chance."),
        ("information", ["target"], "A unit's information about the target, on average."),
        ("dimensionality", ["target"], "Dimensionality within targets."),
        ("selectivity", KINDS[:3], "Units that the target modulates."),
    )


def irrelevant_code(tables: Tables) -> list[Panel]:
    features = _irrelevant(tables)
    return _panels(
        tables,
        ["fitted"],
        ("tolerance", features, "Tolerance of the target's code to each feature. Dotted lines are chance."),
        ("decoding", features, "Decoding of each feature."),
        ("information", features, "A unit's information about each feature, on average."),
    )


def _over_time(means: pd.DataFrame, label: str, scale: float, axis: Axes) -> None:
    features = sorted(means["feature"].unique(), key=lambda name: name != "target")
    for place, feature in enumerate(features, 2 * (features[0] not in _ROLES)):
        own = where(means, feature=feature).sort_values("step")
        with_intervals(axis, own["time"], own, "value", scale, **series_style(place), label=feature)
    axis.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    axis.set(xlabel="Decision time (s)", ylabel=label)
    legend(axis, above=True)


def time_course(tables: Tables) -> list[Panel]:
    """A recurrent encoder's evidence and units, step by step."""
    means = tables.get("time_course_means", pd.DataFrame(columns=["measure"]))
    return [
        (partial(_over_time, own, label, scale), caption)
        for measure, label, scale, caption in [
            ("drift", "Drift (towards the target)", 1, "The drift at each of the encoder's steps."),
            ("contribution", "Contribution to the drift", 1, "What each feature adds to it, towards its own response."),
            ("information", "Variance explained (%)", 100, "How much of the units' variance each alone explains."),
        ]
        if len(own := where(means, measure=measure))
    ]


def _correlation(tables: Tables, measure: str, effect: str, axis: Axes) -> None:
    own, layers = where(tables["representation_correlations"], measure=measure, effect=effect), _layers(tables)
    over_levels(axis, layers, own, "layer", "r", linestyle="", **series_style(0))
    for layer in own["layer"][own["p_adjusted"] < ALPHA]:
        axis.text(layers.index(layer), 1.0, "*", ha="center", size=12)
    axis.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    title = "Alignment" if measure == "alignment" else f"Distractor {measure}"
    axis.set(xlabel="Layer", ylabel=f"r with the {_EFFECTS[effect]}", title=title, ylim=(-1, 1.2))


def correlations(tables: Tables, measures: Sequence[str], effects: Sequence[str]) -> list[Panel]:
    found = tables.get("representation_correlations", pd.DataFrame(columns=["measure", "effect"]))
    pairs = [
        (name, effect) for effect in effects for name in measures if len(where(found, measure=name, effect=effect))
    ]
    return [
        (
            partial(_correlation, tables, measure, effect),
            f"Correlation across people of {measure} with the model's {_EFFECTS[effect]}."
            + " A star marks an adjusted p below 0.05." * (place == 0),
        )
        for place, (measure, effect) in enumerate(pairs)
    ]


def _alignment_scatter(tables: Tables, layer: str, axis: Axes) -> None:
    x = by_person(tables["representations"], "value", network="fitted", measure="alignment", layer=layer)
    y = 100 * by_person(tables["behaviour"], "accuracy_effect", source="model")
    points = pd.DataFrame({"x": x, "y": y}).loc[by_person(tables["people"], "fit", included=True).index].dropna()
    axis.scatter(points["x"], points["y"], 14, MODEL, linewidths=0)
    found = where(tables["representation_correlations"], measure="alignment", effect="accuracy_effect", layer=layer)
    for row in found.to_dict("records"):
        ends = np.array([points["x"].min(), points["x"].max()])
        axis.plot(ends, points["y"].mean() + 100 * row["slope"] * (ends - points["x"].mean()), color=DATA, linewidth=1)
        axis.set_title(f"{short(layer)}, r = {row['r']:.2f}")
    axis.set(xlabel=_AXES["alignment"][0], ylabel="Accuracy effect (points)")


def alignment(tables: Tables) -> list[Panel]:
    caption = "Alignment of the target's and the distractor's subspaces. The dotted line is that of random ones."
    parts = _panels(tables, ["fitted"], ("alignment", ["distractor"], caption))
    if across := correlations(tables, ["alignment"], ["accuracy_effect"]):
        last = _layers(tables)[-4:]
        across += [
            (partial(_alignment_scatter, tables, name), "The last layers, by person." * (name == last[0]))
            for name in last
        ]
    return parts + across


def _control_effect(tables: Tables, axis: Axes) -> None:
    fitted = where(tables["behaviour"], source="model").assign(network="fitted")
    both = pd.concat([fitted, tables["control"].assign(network="control")])
    both = both[~both["participant"].isin(where(tables["people"], included=False)["participant"])]
    means = mean_over_people(both, ["network"], "accuracy_effect")
    for place, network in enumerate(["fitted", "control"]):
        values = 100 * where(both, network=network)["accuracy_effect"]
        axis.scatter(
            np.full(len(values), place + 0.12),
            values,
            6 * (len(values) > 1),
            series_style(place)["color"],
            alpha=0.4,
            linewidths=0,
        )
        over_levels(
            axis,
            ["fitted", "control"],
            where(means, network=network),
            "network",
            "accuracy_effect",
            100,
            **series_style(place),
        )
    axis.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    axis.set(xlabel="Network", ylabel="Accuracy congruency effect (points)")


def against_control(tables: Tables) -> list[Panel]:
    conflict = "control" in tables and tables["control"]["accuracy_effect"].notna().any()
    parts: list[Panel] = [(partial(_control_effect, tables), "Accuracy congruency effect.")] if conflict else []
    return parts + _panels(
        tables,
        ["fitted", "control"],
        ("alignment", ["distractor"], "Alignment of target and distractor."),
        ("dimensionality", ["target"], "Dimensionality within targets."),
        ("information", _ROLES, "A unit's information, on average."),
        ("decoding", _ROLES, "Decoding."),
        ("selectivity", KINDS[:3], "Units that the target modulates."),
    )


def features_against_control(tables: Tables) -> list[Panel]:
    features = [feature for feature in _irrelevant(tables) if feature not in _ROLES]
    return _panels(
        tables,
        ["fitted", "control"],
        ("information", features, "A unit's information about each feature, on average."),
        ("decoding", features, "Decoding of each feature."),
    )


@styled()
def selective_units(cells: pd.DataFrame) -> Figure:
    """A heat map for each layer of the table `selective_units`, with units and stimuli in order of target."""
    layers, targets = cells.groupby("layer", sort=False), cells.drop_duplicates("stimulus")["target"]
    columns = min(len(layers), 3 if len(layers) < 7 else 4)
    rows = -(-len(layers) // columns)
    figure = new_figure(min(10, 3 * columns + 1.2), 2.7 * rows + 0.2)
    counts, order = targets.value_counts(sort=False), {name: place for place, name in enumerate(targets.unique())}
    for place, (layer, own) in enumerate(layers, 1):
        axis = figure.add_subplot(rows, columns, place)
        units = own.assign(order=own["preferred"].map(order).fillna(len(order)))
        grid = units.pivot(index=["order", "unit"], columns="stimulus", values="activity")
        image = axis.imshow(grid, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
        axis.set_xticks(counts.cumsum() - counts / 2 - 0.5, [short(name, 8) for name in counts.index])
        axis.set_xticks(counts.cumsum().iloc[:-1] - 0.5, minor=True)
        axis.grid(which="minor", color=DATA, linewidth=0.5)
        axis.tick_params(axis="x", which="both", length=0)
        axis.set(title=short(layer), xlabel="Stimuli, by target", ylabel=f"Selective (+) units: {len(grid)}", yticks=[])
    figure.colorbar(image, ax=figure.axes, shrink=0.8 / rows, label="Activity (share of largest)")
    return figure
