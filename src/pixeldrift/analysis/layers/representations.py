"""Every measure of a representation, layer by layer, on the stimuli that can support it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pixeldrift.analysis.layers.activity import Activity
from pixeldrift.analysis.layers.decoding import FEWEST_STIMULI, decode, tolerance
from pixeldrift.analysis.layers.geometry import mean_cosine, participation_ratio, random_alignment
from pixeldrift.analysis.layers.units import KINDS, mutual_information, selectivity
from pixeldrift.errors import InputError, counted

MOST_STIMULI = 5000
_HEAT_MAP_STIMULI = 100

Layers = Mapping[str, NDArray[Any]]
_Row = tuple[str, str, float, float]  # measure, feature, value, chance


@final
@dataclass(frozen=True)
class Selection:
    """One trial for each chosen image, with the features that can be analysed, and what was left out."""

    labels: pd.DataFrame
    rule: str
    notices: list[str]


def choose_stimuli(labels: pd.DataFrame, image: pd.Series, seed: int) -> Selection:
    """Choose distinct images on which the target cannot be read from the distractor.

    `labels` has a categorical `target`, perhaps a `distractor`, and the other features. `image` says
    which image each trial showed.
    """
    labels = labels[labels["target"].notna()]
    mixed = labels.groupby(image).nunique().max() > 1
    if mixed["target"]:
        raise InputError("One image has different targets on different trials, so no encoder could represent them.")
    notices = [
        f"'{name}' is not a property of the image, so no layer is asked about it." for name in mixed.index[mixed]
    ]
    distinct = labels.loc[~image[labels.index].duplicated(), ~mixed].sample(frac=1, random_state=seed)
    chosen, rule = distinct, "distinct images"
    if "distractor" in distinct:
        target, distractor = distinct["target"].astype(object), distinct["distractor"].astype(object)
        incongruent = distractor.isin(target.unique()) & (distractor != target)
        cells = pd.crosstab(target, distractor)
        if target.nunique() > 2 and incongruent.any():
            chosen, rule = distinct[incongruent], "distinct incongruent images"
        elif cells.size and cells.to_numpy().min() > 0:
            chosen = distinct[distinct.groupby([target, distractor]).cumcount() < cells.to_numpy().min()]
            rule = "distinct images, in equal numbers for each target and distractor"
        else:
            chosen = distinct.drop(columns="distractor")
            notices.append("Some targets never occur with some distractors, so no layer is asked about the distractor.")
    chosen = chosen.head(MOST_STIMULI).sort_index()
    if (chosen["target"].value_counts() >= FEWEST_STIMULI).sum() < 2:
        raise InputError(
            f"The held-out trials show {counted(len(distinct), 'distinct image')}, of which {len(chosen):,} can be "
            f"used, but the measures need {FEWEST_STIMULI} for each of two targets. A decoder would be tested on the "
            "very images that it was trained on."
        )
    usable = [
        name
        for name in chosen
        if chosen[name].notna().all() and (chosen[name].value_counts() >= FEWEST_STIMULI).sum() > 1
    ]
    notices += [
        f"'{name}' is missing for some images, or lacks two levels with {FEWEST_STIMULI} images each, so no layer is "
        "asked about it."
        for name in chosen
        if name not in usable
    ]
    return Selection(chosen[usable], rule, notices)


def measure_layers(layers: Layers, labels: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`layer, measure, feature, value, chance`, and the `selectivity` of each unit that is ever above zero.

    The rows of each layer are distinct stimuli, which `labels` describes. A measure that a layer cannot
    support has no value.
    """
    rows: list[tuple[object, ...]] = []
    units = []
    for layer, activations in layers.items():
        active = np.flatnonzero(activations.max(0) > 0)
        values = activations[:, active].astype(np.float64)
        rows.append((layer, "active units", "", len(active), np.nan))
        if np.ptp(values, axis=0).any():
            kinds = selectivity(values, labels["target"])
            rows += [(layer, *row) for row in _measures(values, labels, seed)]
            rows += [(layer, "selectivity", kind, np.mean(kinds["kind"] == kind), np.nan) for kind in KINDS]
            units.append(kinds.assign(layer=layer, unit=active)[["layer", "unit", *kinds.columns]])
    if not units:
        raise InputError("No unit of the encoder responds to these images.")
    table = pd.DataFrame(rows, columns=["layer", "measure", "feature", "value", "chance"])
    return table, pd.concat(units, ignore_index=True)


def _measures(values: Activity, labels: pd.DataFrame, seed: int) -> Iterator[_Row]:
    stimuli, target, vectors = np.arange(len(values)), labels["target"], {}
    shuffled = np.random.default_rng(seed).permutation(stimuli)
    for name in labels.columns:
        feature = labels[name].to_numpy(object)
        found = decode(values, feature, stimuli=stimuli, seed=seed)
        vectors[name] = found.vectors
        yield "decoding", name, found.accuracy, found.chance
        information, by_chance = (mutual_information(values, order).mean() for order in (feature, feature[shuffled]))
        yield "information", name, information, by_chance
        if name != "target":
            try:
                across = tolerance(values, target, feature, stimuli=stimuli)
            except InputError:
                yield "tolerance", name, np.nan, np.nan
            else:
                yield "tolerance", name, across.accuracy, across.chance
    try:
        yield "dimensionality", "target", participation_ratio(values, target), np.nan
    except InputError:
        yield "dimensionality", "target", np.nan, np.nan
    if "distractor" in vectors:
        first, second = vectors["target"], vectors["distractor"]
        chance = random_alignment(len(first), len(second), values.shape[1])
        yield "alignment", "distractor", mean_cosine(first, second), chance


def heat_map(layers: Layers, target: pd.Series, units: pd.DataFrame, seed: int) -> pd.DataFrame:
    """`layer, unit, preferred, stimulus, target, activity` of the selective (+) units, for some of the stimuli.

    Each unit's activity is centred, and divided by its largest size.
    """
    chosen = target.reset_index(drop=True).sample(min(_HEAT_MAP_STIMULI, len(target)), random_state=seed).sort_values()
    tables = []
    for layer, own in units[units["kind"] == KINDS[0]].groupby("layer", sort=False):
        values = layers[str(layer)][:, own["unit"]].astype(np.float64)
        values = (values - values.mean(0))[chosen.index]
        cells = own[["layer", "unit", "preferred"]].merge(
            pd.DataFrame({"stimulus": np.arange(len(chosen)), "target": chosen.to_numpy(object)}), how="cross"
        )
        tables.append(cells.assign(activity=(values / np.abs(values).max(0).clip(min=1e-30)).T.ravel().round(4)))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
