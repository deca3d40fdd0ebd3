"""Times every representation analysis of one model against plain scikit-learn and SciPy loops, and compares results.

python benchmarks/representations.py RUN

RUN is a fit to 25,000 Lost in Migration trials with --encoder paper, whose test set has about 2,500 incongruent
trials. Both sides start from the same activations and use the same split.
"""

import sys
import time
import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA

import pixeldrift as pxd
from pixeldrift.analysis.layers.decoding import held_out
from pixeldrift.analysis.layers.representations import measure_layers
from pixeldrift.io.columns import Columns
from pixeldrift.stimuli.lim import display_features

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from plain_measures import plain_information, plain_kind, plain_svm

SECONDS = Counter()


@contextmanager
def timed(name):
    started = time.process_time()
    yield
    SECONDS[name] += time.process_time() - started


def plain_layer(values, labels):
    """Each measure by (measure, feature), and each unit's kind."""
    found, vectors, target = {}, {}, labels["target"]
    test = held_out(np.arange(len(values)), seed=0)
    for name, feature in labels.items():
        with timed("decoding, alignment"):
            decoder = plain_svm(values[~test], feature[~test])
            found["decoding", name], vectors[name] = decoder.score(values[test], feature[test]), decoder[-1].coef_
        with timed("information"):
            found["information", name] = np.mean([plain_information(unit, feature) for unit in values.T])
        if name != "target":
            with timed("tolerance"):
                scores = []
                for train in (feature == context for context in np.unique(feature)):
                    others = ~train & np.isin(target, target[train])
                    scores.append(plain_svm(values[train], target[train]).score(values[others], target[others]))
                found["tolerance", name] = np.mean(scores)
    with timed("decoding, alignment"):
        found["alignment", "distractor"] = np.cos(subspace_angles(vectors["target"].T, vectors["distractor"].T)).mean()
    with timed("dimensionality"):
        variances = PCA().fit(values - pd.DataFrame(values).groupby(target).transform("mean")).explained_variance_
        found["dimensionality", "target"] = variances.sum() ** 2 / np.square(variances).sum()
    with timed("selectivity"):
        return found, [plain_kind(unit, target) for unit in values.T]


if __name__ == "__main__":
    activations = pxd.load(sys.argv[1]).activations()
    table = activations.trials.reset_index(drop=True)
    roles = table[["target_direction", "flanker_direction"]].set_axis(["target", "distractor"], axis=1)
    rows = np.flatnonzero(roles["target"] != roles["distractor"])[:2500]
    labels = roles.astype("category").join(display_features(Columns("", table))).iloc[rows]
    layers = {name: values[rows] for name, values in activations.layers.items()}

    started = time.process_time()
    ours, units = measure_layers(layers, labels, seed=0)
    seconds = time.process_time() - started
    print(f"{len(rows):,} trials, {len(layers)} layers, {len(units):,} active units. pixeldrift: {seconds:.1f} CPU s")

    warnings.simplefilter("ignore")  # LinearSVC often stops at its limit of iterations
    ours, codes = (
        ours.set_index(["layer", "measure", "feature"])["value"],
        {name: labels[name].cat.codes.to_numpy() for name in labels},
    )
    gaps, kinds = [], []
    for layer, values in layers.items():
        found, own = plain_layer(values[:, values.max(0) > 0].astype(float), codes)
        gaps += [(layer, *key, abs(value - ours[layer, *key])) for key, value in found.items()]
        kinds += own
    total = sum(SECONDS.values())
    print(
        f"Plain loops: {total:.1f} CPU s, {total / seconds:.1f} times as long.",
        {k: round(v, 1) for k, v in SECONDS.items()},
    )
    print(f"Without their Tukey tests: {(total - SECONDS['selectivity']) / seconds:.1f} times as long.")
    print(f"Units of another kind: {(units['kind'] != kinds).sum()}. Differences:")
    print(
        pd.DataFrame(gaps, columns=["layer", "measure", "feature", "gap"])
        .groupby("measure")["gap"]
        .agg(["mean", "max"])
    )
