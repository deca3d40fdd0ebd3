import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge

from pixeldrift.training.frozen import ridge
from pixeldrift.training.frozen.logit import fit_logit
from pixeldrift.training.frozen.ridge import Averages, Kernel


def study(random, images=40, trials=240, signal=1.0):
    """Two groups of features, of which the first matters, and trials that show the images unequally often."""
    features = torch.tensor(random.normal(3, 1, (images, 30)), dtype=torch.float32)
    image = torch.tensor(np.r_[np.arange(images), random.integers(images // 2, size=trials - images)])
    return features, image, signal * features[image, :2].double() + torch.tensor(random.normal(size=(trials, 2)))


@pytest.mark.parametrize("group", [None, 1, 4])
def test_weights_and_left_out_predictions_are_those_of_refitting_with_scikit_learn(group, monkeypatch):
    features, image, values = study(np.random.default_rng(0))
    shares, unexplained = torch.tensor([0.7] * 5 + [0.3] * 25), 0.1 * bool(group)
    monkeypatch.setattr(ridge, "_STRENGTHS", torch.tensor([2.0], dtype=torch.float64))
    scaled = (features - features.mean(0)) * ridge.feature_scales(features, [5, 25])
    own = scaled * shares @ scaled.T
    monkeypatch.setattr(Kernel, "_weigh_groups", lambda *_: (shares, own, unexplained))
    units, averages = group and torch.arange(40) // group, Averages.of(image, values)
    found = Kernel(features, [5, 25], units).fit(averages)

    gram = (own + 1).double().numpy()
    mean, variance = values.mean(0), float((averages.values[image] - values.mean(0)).square().mean())

    def theirs(kept):
        counts = image[kept].bincount(minlength=40)
        means = torch.zeros(40, 2).double().index_add(0, image[kept], values[kept] - mean) / counts[:, None]
        noise = averages.noise() / variance / counts + unexplained + ridge._LEAST_NOISE
        seen = counts.numpy() > 0
        fitted = KernelRidge(1 / 2.0, kernel="precomputed").fit(
            gram[seen][:, seen], means[seen], 1 / noise[seen].numpy()
        )
        return fitted.predict(gram[:, seen])

    assert (features.double() @ found.weights + found.offset).numpy() == pytest.approx(theirs(image >= 0), abs=2e-3)
    for trial in [0, 30, 39, 100, 239]:
        kept = torch.arange(240) != trial if units is None else units[image] != units[image[trial]]
        assert found.left_out[trial].numpy() == pytest.approx(theirs(kept)[image[trial]], abs=2e-3)


def test_the_noise_of_a_mean_is_the_variance_within_images():
    _, image, values = study(np.random.default_rng(1))
    within = (values - Averages.of(image, values).values[image]).square().sum() / 2 / (240 - 40)
    assert Averages.of(image, values).noise() == pytest.approx(float(within))


@pytest.mark.parametrize("landmarks", [1200, 100])
def test_the_group_that_matters_gets_the_weight(landmarks, monkeypatch):
    monkeypatch.setattr(ridge, "_MOST_LANDMARKS", landmarks)
    features, image, values = study(np.random.default_rng(2), 300, 300)
    weights = Kernel(features, [2, 28], torch.arange(300)).fit(Averages.of(image, values)).weights
    assert weights[:2].numpy() == pytest.approx(np.eye(2), abs=0.2)
    assert weights[2:].abs().max() < 0.05


def test_a_grid_is_read_where_it_matters():
    random = np.random.default_rng(5)
    features, template = torch.tensor(random.normal(size=(500, 16, 16)), dtype=torch.float32), torch.zeros(16, 16)
    template[2:6, 9:13] = 0.25
    values = (features * template).sum((1, 2)).double()[:, None] + torch.tensor(random.normal(size=(500, 1)))
    averages, every = Averages.of(torch.arange(500), values), torch.arange(500)
    evenly, locally = (
        np.corrcoef(Kernel(features.flatten(1), [256], every, local).fit(averages).weights[:, 0], template.flatten())[
            0, 1
        ]
        for local in ([], [0])
    )
    assert locally > evenly + 0.1


@pytest.mark.parametrize("by_image", [False, True])
def test_noise_seldom_gets_any_weight(by_image):
    """Images that are held out may also differ in ways that no feature explains."""
    random, found = np.random.default_rng(3), []
    for _ in range(30):
        features, image, values = study(random, 100, 600, signal=0)
        values += by_image * torch.tensor(random.normal(size=(100, 2)))[image]
        kernel = Kernel(features, [1] * 5 + [25], torch.arange(100) if by_image else None, local=[5])
        found.append(kernel.fit(Averages.of(image, values)) is not None)
    assert np.mean(found) <= 0.1


def test_a_logit_finds_its_weights_among_the_responses_on_offer():
    random = np.random.default_rng(4)
    columns, offered = random.normal(size=(6000, 3, 2)), np.arange(3) != random.integers(6, size=(6000, 1))
    utility = columns @ [1.5, 0.7] + [0.5, 0, -0.5] + random.gumbel(size=(6000, 3)) - 99 * ~offered
    arguments = [torch.tensor(own * 1.0) for own in (columns, np.eye(3)[utility.argmax(1)], offered)]
    found = fit_logit(*arguments)
    assert [*found.weights, *found.constants] == pytest.approx([1.5, 0.7, 0.5, 0, -0.5], abs=0.08)
    assert fit_logit(-arguments[0], *arguments[1:]).weights.tolist() == [0, 0]
