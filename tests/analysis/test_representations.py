"""Each measure against a constructed answer, and against scikit-learn or SciPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_measures import plain_information, plain_kind, plain_svm
from scipy import linalg, stats
from sklearn.decomposition import PCA

import pixeldrift as pxd
from pixeldrift.analysis.layers.decoding import held_out
from pixeldrift.analysis.layers.geometry import mean_cosine
from pixeldrift.analysis.layers.representations import choose_stimuli, heat_map, measure_layers
from pixeldrift.analysis.layers.svm import fit_svm


def coded(trials=600, units=30, classes=4, strength=0.4, seed=0):
    random = np.random.default_rng(seed)
    labels = np.arange(trials) % classes
    means = strength * random.normal(size=(classes, units))
    return np.maximum(0, means[labels] + random.normal(size=(trials, units)) + 0.3), labels


@pytest.mark.parametrize(("trials", "units", "classes"), [(600, 30, 4), (90, 200, 3), (300, 100, 2)])
def test_decoding_is_scikit_learns(trials, units, classes):
    values, labels = coded(trials, units, classes, strength=0.25)
    test = held_out(np.arange(trials), seed=0)
    theirs = plain_svm(values[~test], labels[~test], tol=1e-10, dual=False)
    ours = pxd.decode(values, labels)
    assert ours.vectors == pytest.approx(theirs[-1].coef_, abs=1e-5)
    assert ours.accuracy == theirs.score(values[test], labels[test])
    assert ours.chance + 0.1 < ours.accuracy < 1
    assert test.mean() == pytest.approx(0.33, abs=0.01)


@given(st.integers(0, 10_000), st.integers(6, 60), st.integers(1, 40), st.sampled_from([0.01, 1, 100]))
def test_the_svm_ends_where_its_gradient_is_zero(seed, trials, units, scale):
    values, labels = coded(trials, units, 3, strength=seed % 4, seed=seed)
    inputs = np.column_stack([scale * values, np.ones(trials)])
    weights = np.column_stack(fit_svm(scale * values, labels))
    signs = np.where(np.arange(3)[:, None] == labels, 1, -1)
    gradient = weights - 2 * (signs * np.maximum(0, 1 - signs * (weights @ inputs.T))) @ inputs
    assert np.abs(gradient).max() < 1e-6 * max(1, scale**2)


def test_repeated_stimuli_never_leak():
    """The labels are arbitrary, so only a decoder that had seen its test stimuli could beat chance."""
    random = np.random.default_rng(0)
    shown = np.arange(2000) % 200
    values, labels = random.normal(size=(200, 300))[shown], random.integers(2, size=200)[shown]
    assert pxd.decode(values, labels).accuracy < 0.65
    noisy = values + 0.01 * random.normal(size=values.shape)
    assert pxd.decode(noisy, labels, stimuli=shown).accuracy < 0.65
    assert pxd.decode(noisy, labels).accuracy == 1
    with pytest.raises(pxd.InputError, match="there are 4 in all"):
        pxd.decode(values[shown % 4], shown % 2)


def test_tolerance_tells_a_shared_code_from_a_code_for_each_context():
    random = np.random.default_rng(0)
    target, context = random.integers(4, size=(2, 3000))
    target, context = target[target != context], context[target != context]
    noise = 0.1 * random.normal(size=(len(target), 16))
    shared = pxd.tolerance(noise[:, :4] + np.eye(4)[target], target, context)
    assert shared.accuracy == 1  # and not 2/3: the class that a context lacks is not scored
    separate = pxd.tolerance(noise + np.eye(16)[4 * context + target], target, context)
    assert separate.accuracy == pytest.approx(1 / 3, abs=0.05)
    assert separate.chance == pytest.approx(1 / 3, abs=0.03)
    with pytest.raises(pxd.InputError, match="two classes"):
        pxd.tolerance(noise, target, target)


@pytest.mark.parametrize("degrees", [0, 30, 60, 90])
def test_alignment_recovers_a_set_angle(degrees):
    random, angle = np.random.default_rng(0), np.radians(degrees)
    first, second = random.integers(2, size=(2, 40_000))
    basis = linalg.hadamard(8)[:2] / 8**0.5
    turned = np.cos(angle) * basis[0] + np.sin(angle) * basis[1]
    values = 0.3 * (first[:, None] * basis[0] + second[:, None] * turned) + random.normal(size=(40_000, 8))
    assert pxd.subspace_alignment(values, first, second) == pytest.approx(np.cos(angle), abs=0.08)


def test_mean_cosine_is_that_of_the_principal_angles():
    random, angles = np.random.default_rng(0), np.radians([10, 35, 60, 85])
    axes = linalg.orth(random.normal(size=(20, 8))).T
    turned = np.cos(angles)[:, None] * axes[:4] + np.sin(angles)[:, None] * axes[4:]
    first, second = random.normal(size=(4, 4)) @ axes[:4], random.normal(size=(4, 4)) @ turned
    assert mean_cosine(first, second) == pytest.approx(np.cos(angles).mean())
    assert mean_cosine(first, second[:3]) == pytest.approx(np.cos(linalg.subspace_angles(first.T, second[:3].T)).mean())


def test_alignment_refuses_features_that_fix_each_other():
    values, labels = coded(classes=2)
    with pytest.raises(pxd.InputError, match="decoders coincide"):
        pxd.subspace_alignment(values, labels, 1 - labels)


@pytest.mark.parametrize("dimensions", [1, 5, 20])
def test_participation_ratio_counts_equal_dimensions_within_classes(dimensions):
    random, labels = np.random.default_rng(0), np.arange(64) // 32
    spread = (
        np.tile(linalg.hadamard(32)[:, 1 : dimensions + 1], (2, 1))
        @ linalg.orth(random.normal(size=(90, dimensions))).T
    )
    assert pxd.participation_ratio(spread + 50 * random.normal(size=(2, 90))[labels], labels) == pytest.approx(
        dimensions
    )


def test_participation_ratio_is_that_of_pca():
    values, _ = coded(strength=2)
    variances = PCA().fit(values).explained_variance_
    assert pxd.participation_ratio(values) == pytest.approx(variances.sum() ** 2 / (variances**2).sum())


def test_information_is_known_for_planted_units_and_is_scikit_learns():
    values, labels = coded()
    planted = np.column_stack([labels, labels % 2, np.arange(600) // 4 % 2, np.ones(600)])
    assert pxd.mutual_information(planted, np.array(list("abcd"))[labels]) == pytest.approx([1, 0.5, 0, 0], abs=1e-12)
    assert pxd.mutual_information(values, labels) == pytest.approx(
        [plain_information(unit, labels) for unit in values.T]
    )


def test_planted_units_get_their_kinds():
    labels = np.arange(2000) % 4
    means = np.array(
        [[0, 2, 0, 0], [0, 0, -2, 0], [1, 1, 0, 0], [0, 0, 0, 0], [3, 0, 0, -1], [1, 0, 0, -3], [2, 0, 0, -2]]
    )
    noise = stats.norm.ppf((np.arange(2000) // 4 + 0.5) / 500)  # the same in each class
    table = pxd.selectivity(
        np.column_stack([means.T[labels] + noise[:, None], np.zeros(2000)]), np.array(list("abcd"))[labels]
    )
    plus, minus = "selective (+)", "selective (-)"
    assert list(table["kind"]) == [plus, minus, "complex", "unmodulated", plus, minus, "complex", "unmodulated"]
    assert list(table["preferred"].fillna("")) == ["b", "c", "", "", "a", "d", "", ""]
    assert list(pxd.selectivity(np.eye(2)[labels % 2], labels % 2)["preferred"]) == [0, 1]


def test_selectivity_is_scipys():
    values, labels = coded(trials=500, units=14, classes=3)
    values, labels = values[labels + np.arange(500) > 200], labels[labels + np.arange(500) > 200]
    table = pxd.selectivity(values, labels)
    assert list(table["kind"]) == [plain_kind(unit, labels) for unit in values.T]
    assert table["kind"].nunique() >= 3
    assert table["p"].to_numpy() == pytest.approx(stats.f_oneway(*(values[labels == k] for k in range(3))).pvalue)


@given(st.integers(0, 1000))
def test_no_measure_depends_on_a_units_scale_or_the_names_of_the_classes(seed):
    values, labels = coded(80, 5, seed=seed, strength=1)
    moved, names = values * 2.0 ** np.arange(5) + 4, np.array(list("zyxw"))[labels]
    assert pxd.mutual_information(moved, names) == pytest.approx(pxd.mutual_information(values, labels))
    assert list(pxd.selectivity(moved, names)["kind"]) == list(pxd.selectivity(values, labels)["kind"])
    each = np.arange(80)
    assert pxd.decode(moved, names, stimuli=each).accuracy == pxd.decode(values, labels, stimuli=each).accuracy


@pytest.mark.parametrize(
    ("values", "labels", "message"),
    [
        (np.ones(8), [0, 1] * 4, r"must be \(trials, units\)"),
        (np.full((8, 2), np.nan), [0, 1] * 4, "NaN"),
        (np.eye(8), [0, 1] * 3, "There are 8 trials"),
        (np.eye(8), [0, 1, None, 1] * 2, "missing on 2 trials"),
        (np.eye(8), np.arange(8) / 3, "into bins"),
        (np.eye(8), [1] * 8, "2 or more"),
    ],
)
def test_bad_arrays_are_refused(values, labels, message):
    for measure in (pxd.decode, pxd.mutual_information, pxd.selectivity, pxd.participation_ratio):
        with pytest.raises(pxd.InputError, match=message):
            measure(values, labels)


def design(choices, trials=600, congruent=0.7):
    random = np.random.default_rng(0)
    target = random.integers(choices, size=trials)
    distractor = (target + (random.random(trials) > congruent) * random.integers(1, choices, trials)) % choices
    return pd.DataFrame({"target": target, "distractor": distractor}).astype(str).astype("category")


def test_stimuli_are_incongruent_for_four_choices_and_balanced_for_two():
    four = choose_stimuli(design(4), pd.Series(range(600)), seed=0).labels
    assert len(four) == (design(4)["target"] != design(4)["distractor"]).sum()
    assert (four["target"] != four["distractor"]).all()
    cells = choose_stimuli(design(2), pd.Series(range(600)), seed=0).labels.value_counts()
    assert list(cells) == [design(2).value_counts().min()] * 4
    confounded = choose_stimuli(design(2, congruent=0), pd.Series(range(600)), seed=0)
    assert list(confounded.labels) == ["target"]
    assert "never occur with" in confounded.notices[0]


def test_each_image_counts_once_and_only_its_own_properties_are_measured():
    labels = pd.concat([design(2, 200)] * 3, ignore_index=True).assign(block=pd.Categorical(np.arange(600) // 200))
    chosen = choose_stimuli(labels, pd.Series(np.arange(600) % 200), seed=0)
    assert chosen.labels.index.max() < 200
    assert "'block' is not a property of the image" in chosen.notices[0]


def test_silent_units_and_layers_are_dropped():
    values, labels = coded(strength=2)
    layers = {"live": np.column_stack([np.zeros(600), values]), "dead": np.zeros((600, 3))}
    target = pd.Series(pd.Categorical(labels))
    table, units = measure_layers(layers, target.to_frame("target"), seed=0)
    assert list(table.query("measure == 'active units'")["value"]) == [30, 0]
    assert list(units["unit"]) == list(range(1, 31))
    cells = heat_map(layers, target, units, seed=0)
    assert cells["activity"].abs().max() == 1
    assert (
        cells.query("preferred == target")["activity"].mean()
        > 0.2
        > 0
        > cells.query("preferred != target")["activity"].mean()
    )
