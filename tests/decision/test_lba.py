"""The LBA against mpmath, published values, numerical integration and its own sampler."""

import mpmath
import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from pixeldrift.decision import MODELS
from pixeldrift.decision.observed import Observed

both = pytest.mark.parametrize("name", list(MODELS))


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def parameters(b, A, t0):
    return {"b": torch.as_tensor(b, dtype=torch.float64), "A": tensor(A), "t0": tensor(t0)}


def textbook(truncated, t, b, A, *drifts):
    """The first response's log density, by Brown and Heathcote's formulas as they are printed."""
    total, cdf, pdf = 0, mpmath.ncdf, mpmath.npdf
    for place, v in enumerate(drifts):
        z1, z2 = (b - A) / t - v, b / t - v
        mass = cdf(v) if truncated else 1
        if place == 0:
            total += mpmath.log((v * (cdf(-z1) - cdf(-z2)) + pdf(z1) - pdf(z2)) / A / mass)
        else:
            unfinished = (z2 * cdf(z2) + pdf(z2) - z1 * cdf(z1) - pdf(z1)) * t / A
            total += mpmath.log((unfinished - (1 - mass)) / mass)
    return total


def assert_matches_mpmath(name, point, value_tolerance=1e-8, slope_tolerance=1e-5):
    x = tensor(point).requires_grad_()
    value = MODELS[name].log_density(x[0], torch.tensor(0), x[3:], {"b": x[1], "A": x[2], "t0": tensor(0.0)})
    (gradient,) = torch.autograd.grad(value, x)
    with mpmath.workdps(120 + int(max(abs(v) for v in point[3:]) ** 2 / 4)):
        exact, step = [mpmath.mpf(entry) for entry in point], mpmath.mpf(10) ** -30
        expected = textbook(name != "lba", *exact)
        moved = [[entry + step * (i == j) for j, entry in enumerate(exact)] for i in range(len(exact))]
        slopes = [float((textbook(name != "lba", *other) - expected) / step) for other in moved]
    assert value.item() == pytest.approx(float(expected), rel=value_tolerance, abs=value_tolerance)
    scale = np.array([*point[:3], *[1] * len(point[3:])])  # times and distances are fitted as logarithms
    np.testing.assert_allclose(gradient.numpy() * scale, slopes * scale, rtol=slope_tolerance, atol=slope_tolerance)


@pytest.mark.parametrize(("name", "expected"), [("lba", 0.000223221), ("lba-truncated", 0.0001778724)])
def test_published_values(name, expected):
    density = MODELS[name].log_density(tensor(100.0), torch.tensor(0), tensor([3.0, 1.0]), parameters(100, 10, 0))
    assert density.exp().item() == pytest.approx(expected, rel=1e-5)


@both
@pytest.mark.parametrize(
    "point",
    [
        (0.4, 1.5, 0.5, 3.0, -0.5, 0.7),
        (0.02, 1.5, 0.5, 3.0, 1.0),  # far too fast
        (0.0005, 1.5, 0.5, 3.0, 1.0),  # a log density of minus two million
        (0.026, 1.5, 0.5, 2.4, 2.6),  # either side of the change to the series
        (500.0, 1.5, 0.5, 3.0, 1.0),  # far too slow
        (2.0, 1.5, 0.5, 1.0, 25.0),  # the other accumulator should have won long ago
        (2.0, 1.5, 0.5, 45.0, 0.0),
        (0.5, 1.5, 0.5, -19.0, -8.0),
        (0.5, 1.5, 0.0001, 2.0, 1.0),  # almost no start range
        (0.01, 1.5, 1.4999, 2.0, 1.0),  # the start range almost reaches the threshold
        (0.5, 1.25, 0.5, 2.0, 2.0),  # the interval of rates is centred on the drift
    ],
)
def test_values_and_gradients_in_the_tails(name, point):
    assert_matches_mpmath(name, point)


@both
@given(st.floats(-5, 3), st.floats(-2, 1.5), st.floats(-4, 1), st.lists(st.floats(-9, 9), min_size=2, max_size=4))
def test_values_and_gradients_anywhere(name, log_t, log_gap, log_start, drifts):
    assert_matches_mpmath(name, (np.exp(log_t), np.exp(log_gap) + np.exp(log_start), np.exp(log_start), *drifts))


@both
@given(st.lists(st.floats(-25, 8), min_size=3, max_size=3), st.lists(st.floats(-300, 300), min_size=2, max_size=4))
def test_absurd_parameters_stay_finite(name, coordinates, drifts):
    x, drift = tensor(coordinates).requires_grad_(), tensor([drifts] * 3).requires_grad_()
    observed = Observed(MODELS[name], drift, MODELS[name].constrain(x), *tensor([0.01, 0.1, 2.0]))
    value = observed.log_density(tensor([0.1, 0.5, 2.0]), torch.tensor([0, 1, 0]))
    assert all(part.isfinite().all() for part in (value, *torch.autograd.grad(value.sum(), (x, drift))))


@both
@settings(max_examples=400)
@given(st.lists(st.floats(-40, 4), min_size=3, max_size=3), st.lists(st.floats(-60, 60), min_size=2, max_size=2))
@example([-16, -16, 1], [3, -1])  # t0 beyond the window
@example([2.5, 0, 0], [0, 0])  # almost every response comes after the window
@example([-32, -31, -1], [-16, -16])
@example([-40, -40, -5], [0, 0])  # every response comes before the window
def test_absurd_parameters_gain_no_likelihood_from_rounding(name, coordinates, drifts):
    parameters = MODELS[name].constrain(tensor(coordinates))
    observed = Observed(MODELS[name], tensor([drifts] * 50), parameters, *tensor([0.01, 1.0, 2.0]))
    density = observed.log_density(torch.linspace(1, 2, 50, dtype=torch.float64), torch.tensor(0)).exp()
    assert density.median() < 2.1  # or else half of this one-second window would hold all of the mass


CASES = {
    "typical": ([3.0, 0.7, -0.6], (1.5, 0.5, 0.3), 0.02, 0.1, 2.0),
    "narrow window": ([2.0, 1.5], (1.5, 0.5, 0.2), 0.0, 0.55, 0.9),
    "negative drifts": ([-3.0, -3.5], (1.0, 0.5, 0.2), 0.1, 0.1, 3.0),  # the sampler has to invert
    "fast": ([9.0, 7.5], (1.0, 0.9, 0.2), 0.0, 0.0, 10.0),
}


def observed_case(name, case, trials=1):
    drift, values, *rest = CASES[case]
    return Observed(MODELS[name], tensor([drift] * trials), parameters(*values), *tensor(rest))


def cumulative(observed):
    """A fine grid of RTs, and each response's probability up to each of them."""
    grid = torch.linspace(float(observed.low), float(observed.high), 100_001, dtype=torch.float64)
    responses = torch.arange(observed.drift.shape[1])[:, None]
    density = observed.log_density(grid, responses).exp().numpy()
    return grid.numpy(), integrate.cumulative_simpson(density, x=grid.numpy(), initial=0)


@both
@pytest.mark.parametrize("case", CASES)
def test_density_integrates_to_the_choice_probabilities_and_so_to_one(name, case):
    observed = observed_case(name, case)
    probabilities = cumulative(observed)[1][:, -1]
    assert probabilities.sum() == pytest.approx(1, abs=1e-7)
    np.testing.assert_allclose(observed.choice_probabilities()[0], probabilities, atol=1e-4)


@both
@pytest.mark.parametrize("case", CASES)
def test_sampler_follows_the_density(name, case):
    grid, mass = cumulative(observed_case(name, case))
    rt, response = observed_case(name, case, 40_000).sample(torch.Generator().manual_seed(1))
    assert grid[0] <= rt.min() <= rt.max() <= grid[-1]
    # Laying the responses' distributions end to end maps a correct sample to a uniform one.
    before = np.append(0, mass[:, -1].cumsum())
    position = np.choose(response.numpy(), [before[k] + np.interp(rt, grid, mass[k]) for k in range(len(mass))])
    assert stats.kstest(position, "uniform").pvalue > 0.001


def test_trials_with_only_negative_rates_never_end():
    drift = tensor([[-0.5, 0.3]] * 100_000)
    rt, _ = MODELS["lba"].sample(drift, parameters(1, 0.5, 0.2), torch.Generator().manual_seed(0))
    never = stats.norm.cdf(0.5) * stats.norm.cdf(-0.3)
    assert rt.isinf().double().mean().item() == pytest.approx(never, abs=0.005)
    assert MODELS["lba"].log_survival(tensor(1e5), drift[0], parameters(1, 0.5, 0.2)).exp() == pytest.approx(
        never, 1e-4
    )


def test_lapses_carry_responses_before_t0():
    density = observed_case("lba", "typical").log_density(tensor([0.15]), torch.tensor([2])).exp()
    assert density.item() == pytest.approx(0.02 / (1.9 * 3))


def test_prior_is_normal_on_the_natural_scale():
    lba = MODELS["lba"]

    def natural(x):
        return torch.stack(list(lba.constrain(x).values()))

    def by_change_of_variables(x):
        return -natural(x).square().sum() / 2 + torch.autograd.functional.jacobian(natural, x).det().abs().log()

    for point in tensor([[-0.35, -0.35, -0.9], [0.5, -2.0, -1.5]]):
        assert lba.log_prior(point, 1.0).item() == pytest.approx(by_change_of_variables(point).item())
