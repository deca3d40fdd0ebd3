"""What a linear readout can tell from a population: decoding and tolerance."""

import math
from dataclasses import dataclass
from typing import Any, final

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pixeldrift.analysis.layers.activity import Activity, Codes, as_activity, as_classes
from pixeldrift.analysis.layers.svm import fit_svm
from pixeldrift.errors import InputError, checks_keywords

FEWEST_STIMULI = 10  # of each of two classes
_TEST_SHARE = 0.33


@final
@dataclass(frozen=True)
class Decoding:
    """A decoder's score on trials that it was not trained on.

    Attributes:
        chance: The accuracy of always naming the commonest class of the training trials.
        vectors: The weights on standardised units: one row for each of `classes`, or one row for two classes.
    """

    accuracy: float
    chance: float
    classes: NDArray[Any]
    vectors: Activity


@final
@dataclass(frozen=True)
class Tolerance:
    """Mean accuracy outside the context that a decoder was trained in, and that of naming its commonest class."""

    accuracy: float
    chance: float


def held_out(stimuli: Codes, seed: int) -> NDArray[np.bool_]:
    """The trials that show a random third of the stimuli."""
    count = int(stimuli.max()) + 1
    return np.isin(stimuli, np.random.default_rng(seed).permutation(count)[: math.ceil(_TEST_SHARE * count)])


def _stimuli(values: Activity, stimuli: ArrayLike | None) -> Codes:
    keys = [row.tobytes() for row in values] if stimuli is None else stimuli
    if (names := np.asarray(keys, dtype=object)).shape != (len(values),):
        raise InputError(f"There are {len(values):,} trials, but the stimuli have the shape {names.shape}.")
    return pd.factorize(names, use_na_sentinel=False)[0]


def _supported(codes: Codes, stimuli: Codes, fewest: int) -> bool:
    return bool((np.bincount(np.unique(np.column_stack([codes, stimuli]), axis=0)[:, 0]) >= fewest).sum() >= 2)


def _score(values: Activity, codes: Codes, train: NDArray[np.bool_], test: NDArray[np.bool_]) -> Decoding:
    known = values[train]
    centre, scale = known.mean(0), np.where(np.ptp(known, axis=0) > 0, known.std(0), 1.0)
    present, own, counts = np.unique(codes[train], return_inverse=True, return_counts=True)
    vectors, offsets = fit_svm((known - centre) / scale, own)
    scores = (values[test] - centre) / scale @ vectors.T + offsets
    named = present[scores.argmax(1) if len(present) > 2 else (scores[:, 0] > 0).astype(int)]
    accuracy, chance = (float(np.mean(codes[test] == guess)) for guess in (named, present[counts.argmax()]))
    return Decoding(accuracy, chance, present, vectors)


@checks_keywords
def decode(activations: ArrayLike, labels: ArrayLike, *, stimuli: ArrayLike | None = None, seed: int = 0) -> Decoding:
    """Train a linear SVM to name the labels on two thirds of the stimuli, and score it on the rest.

    Args:
        activations: (trials, units). Units are standardised on the training trials.
        labels: Each trial's class.
        stimuli: Which stimulus each trial showed. All trials of one stay on one side of the split.
            By default, trials with identical activations count as one stimulus.
        seed: Chooses the split.

    Raises:
        InputError: If there are too few distinct stimuli to hold any out.
    """
    values = as_activity(activations)
    (codes, classes), shown = as_classes(labels, len(values)), _stimuli(values, stimuli)
    test = held_out(shown, seed)
    if not _supported(codes, shown, FEWEST_STIMULI) or len(set(codes[~test])) < 2:
        raise InputError(
            f"Decoding needs {FEWEST_STIMULI} distinct stimuli in each of two classes, and there are "
            f"{shown.max() + 1:,} in all. With fewer, a decoder is tested on what it was trained on, or on nothing."
        )
    found = _score(values, codes, ~test, test)
    return Decoding(found.accuracy, found.chance, classes[found.classes], found.vectors)


@checks_keywords
def tolerance(
    activations: ArrayLike, labels: ArrayLike, context: ArrayLike, *, stimuli: ArrayLike | None = None
) -> Tolerance:
    """Train a decoder of the labels within each value of `context`, and score it in all of the others.

    Only classes that occurred in training are scored, and no stimulus that did. The other arguments are
    those of `decode`.
    """
    values = as_activity(activations)
    codes, shown = as_classes(labels, len(values))[0], _stimuli(values, stimuli)
    contexts = as_classes(context, len(values), "contexts")[0]
    scores = []
    for train in np.equal.outer(np.unique(contexts), contexts):
        test = np.isin(codes, codes[train]) & ~np.isin(shown, shown[train])
        if test.any() and _supported(codes[train], shown[train], FEWEST_STIMULI // 2):
            scores.append(_score(values, codes, train, test))
    if not scores:
        raise InputError(
            f"Tolerance needs a context that has {FEWEST_STIMULI // 2} distinct stimuli in each of two classes, "
            "and other stimuli of those classes outside it."
        )
    return Tolerance(*np.mean([(score.accuracy, score.chance) for score in scores], axis=0).tolist())
