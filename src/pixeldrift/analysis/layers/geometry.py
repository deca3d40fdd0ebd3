"""The shape of a population's code: its dimensionality, and the angles between its subspaces."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import orth, svdvals

from pixeldrift.analysis.layers.activity import Activity, as_activity, as_classes, class_means
from pixeldrift.analysis.layers.decoding import decode
from pixeldrift.errors import InputError, checks_keywords


@checks_keywords
def participation_ratio(activations: ArrayLike, labels: ArrayLike | None = None) -> float:
    """The number of dimensions over which (trials, units) activations vary: (Σλ)² / Σλ² of their covariance.

    With `labels`, each class's own mean is subtracted first.
    """
    values = as_activity(activations)
    codes = np.zeros(len(values), np.intp) if labels is None else as_classes(labels, len(values))[0]
    centred = values - class_means(values, codes)[codes]
    if np.abs(centred).max() <= 1e-12 * np.abs(values).max():
        raise InputError("The activations do not vary within a class, so they have no dimensionality.")
    gram = centred.T @ centred if len(centred) >= centred.shape[1] else centred @ centred.T
    return float(gram.trace() ** 2 / np.square(gram).sum())


def mean_cosine(first: Activity, second: Activity) -> float:
    """The mean cosine of the principal angles between the spans of two sets of row vectors."""
    return float(svdvals(orth(first.T).T @ orth(second.T)).mean())


@cache
def random_alignment(first: int, second: int, units: int) -> float:
    """The `mean_cosine` of so many random vectors. It is higher in a narrower layer."""
    draws = np.random.default_rng(0).normal(size=(100, first + second, units))
    return float(np.mean([mean_cosine(vectors[:first], vectors[first:]) for vectors in draws]))


@checks_keywords
def subspace_alignment(
    activations: ArrayLike, labels: ArrayLike, others: ArrayLike, *, stimuli: ArrayLike | None = None, seed: int = 0
) -> float:
    """How parallel two features' decoding vectors are: 1 if they span one subspace, and 0 if it is orthogonal.

    `labels` and `others` are each trial's class on the two features. The other arguments are those of `decode`.
    """
    count = len(as_activity(activations))
    pairs = np.unique([as_classes(feature, count)[0] for feature in (labels, others)], axis=1)
    if pairs.shape[1] == pairs.max() + 1:
        raise InputError(
            "One feature fixes the other on these trials, so their decoders coincide. With two choices, use "
            "congruent and incongruent trials in equal numbers."
        )
    first, second = (decode(activations, feature, stimuli=stimuli, seed=seed) for feature in (labels, others))
    return mean_cosine(first.vectors, second.vectors)
