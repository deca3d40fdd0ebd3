"""The diffusion and racing diffusion models against mpmath, PyDDM, SciPy and known moments."""

import mpmath
import numpy as np
import pyddm
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pixeldrift.decision import MODELS

DDM, RDM = MODELS["ddm"], MODELS["rdm"]


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def diffusion(a, z, v, sv, t0=0.0):
    return tensor([-v, v]), {"a": tensor([a]), "z": tensor([z]), "t0": tensor([t0]), "sv": tensor([sv])}


def modes(t, a):
    return range(1, int(a * mpmath.sqrt(mpmath.mp.dps / t)) + 3)


def series(t, a, z, v):
    """Feller's density at the lower boundary, summed until the terms vanish."""
    pi = mpmath.pi
    total = mpmath.fsum(k * mpmath.exp(-((k * pi / a) ** 2) * t / 2) * mpmath.sin(k * pi * z) for k in modes(t, a))
    return pi / a**2 * mpmath.exp(-v * a * z - v**2 * t / 2) * total


def survival_series(t, a, z, v):
    def leaving(z, v):
        rates = ((k, (v**2 + (k * mpmath.pi / a) ** 2) / 2) for k in modes(t, a))
        return mpmath.exp(-v * a * z) * mpmath.fsum(
            k * mpmath.sinpi(k * z) * mpmath.exp(-rate * t) / rate for k, rate in rates
        )

    return mpmath.pi / a**2 * (leaving(z, v) + leaving(1 - z, -v))


@given(st.floats(-5, 2.5), st.floats(0.4, 3), st.floats(0.02, 0.98), st.floats(-12, 12))
def test_density_and_survival_are_those_of_a_high_precision_series(log_t, a, z, v):
    t = np.exp(log_t)
    with mpmath.workdps(60 + int(a**2 / t / 4)):
        exact = [mpmath.mpf(value) for value in (t, a, z, v)]
        lower, upper = series(*exact), series(*exact[:2], 1 - exact[2], -exact[3])
        expected, lasting = (
            [float(mpmath.log(value)) for value in (lower, upper)],
            float(mpmath.log(survival_series(*exact))),
        )
    assert DDM.log_densities(tensor(t), *diffusion(a, z, v, 0)).tolist() == pytest.approx(
        expected, rel=1e-10, abs=1e-10
    )
    assert DDM.log_survival(tensor(t), *diffusion(a, z, v, 0)).item() == pytest.approx(lasting, rel=1e-7, abs=1e-7)


@settings(max_examples=40)
@given(st.floats(-4, 1.5), st.floats(0.6, 2.5), st.floats(0.1, 0.9), st.floats(-5, 5), st.floats(0.05, 3))
def test_drift_variability_is_an_average_over_drifts(log_t, a, z, v, sv):
    t, nodes = tensor(np.exp(log_t)), np.linspace(-16, 16, 4001)
    weights, drifts = (
        tensor(stats.norm.logpdf(nodes) + np.log(nodes[1] - nodes[0])),
        tensor(np.outer(v + sv * nodes, [-1, 1])),
    )
    fixed, varied = diffusion(a, z, v, 0)[1], diffusion(a, z, v, sv)
    densities = (DDM.log_densities(t, drifts, fixed) + weights[:, None]).logsumexp(0)
    assert DDM.log_densities(t, *varied).tolist() == pytest.approx(densities.tolist(), abs=1e-8)
    survival = (DDM.log_survival(t.expand(len(nodes)), drifts, fixed) + weights).logsumexp(0)
    assert DDM.log_survival(t, *varied).item() == pytest.approx(survival.item(), abs=1e-6)


@pytest.mark.parametrize(("a", "z", "v", "t0"), [(1.6, 0.5, 1.2, 0.3), (2.0, 0.3, -0.4, 0.2), (1.0, 0.65, 3.0, 0.0)])
def test_density_is_pyddms_under_the_documented_conversion(a, z, v, t0):
    theirs = pyddm.gddm(
        drift=v,
        noise=1,
        bound=a / 2,
        starting_position=2 * z - 1,
        nondecision=t0,
        mixture_coef=0,
        dx=0.001,
        dt=0.001,
        T_dur=3,
    )
    solution = theirs.solve()
    ours = DDM.log_densities(tensor(theirs.t_domain()), *diffusion(a, z, v, 0, t0)).exp().numpy()
    np.testing.assert_allclose(ours, np.column_stack([solution.pdf("error"), solution.pdf("correct")]), atol=2e-3)


@pytest.mark.parametrize(("drift", "b"), [(2.0, 1.5), (0.3, 0.8), (12.0, 0.4)])
def test_a_racer_is_an_inverse_gaussian(drift, b):
    times, theirs = np.array([0.02, 0.1, 0.5, 2.0]), stats.invgauss(1 / (drift * b), scale=b**2)
    own = tensor(times), tensor(drift), {"b": tensor(b)}
    assert RDM.log_finishing(*own).numpy() == pytest.approx(theirs.logpdf(times))
    assert RDM.log_unfinished(*own).numpy() == pytest.approx(theirs.logsf(times), rel=1e-6)


def test_a_racer_that_drifts_away_may_never_finish():
    drift, parameters = tensor([[-0.6, 0.0]] * 100_000), {"b": tensor([0.8]), "t0": tensor([0.0])}
    times = RDM.finishing_times(drift, parameters, torch.Generator().manual_seed(0))
    assert times.isfinite().double().mean(0).tolist() == pytest.approx([np.exp(-2 * 0.6 * 0.8), 1], abs=0.005)
    assert (times < 1).double().mean(0).tolist() == pytest.approx(
        (1 - RDM.log_unfinished(tensor(1.0), drift[0], parameters).exp()).tolist(), abs=0.005
    )


@pytest.mark.parametrize("point", [(1.2, 0.3, 0.8, 1.0), (1.0, 0.97, -2.0, 0.0), (1.5, 0.5, 0.0, 0.0)])
def test_the_sampler_gives_the_known_choice_rates_and_mean_times(point):
    a, z, v, sv = point
    drift, parameters = diffusion(*point)
    rt, response = DDM.sample(drift.expand(200_000, 2), parameters, torch.Generator().manual_seed(0))
    drifts = v + 1e-6 + sv * stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    upper = np.expm1(-2 * drifts * a * z) / np.expm1(-2 * drifts * a)
    assert response.double().mean().item() == pytest.approx(upper.mean(), abs=0.004)
    assert rt.mean().item() == pytest.approx((a * (upper - z) / drifts).mean(), rel=0.02)
