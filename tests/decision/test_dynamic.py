"""The diffusions that have no closed form, against an integral equation, closed forms and simulated paths."""

import numpy as np
import pytest
import torch
from diffusions import densities, given_values, tensor
from hypothesis import given, settings
from hypothesis import strategies as st
from integral_equation import first_passage, functions_of
from scipy import integrate, stats

from pixeldrift.decision import MODELS, decision_model
from pixeldrift.decision.base import OFFERED, PULSE
from pixeldrift.decision.dynamic import smooth
from pixeldrift.decision.observed import OMITTED, Censored, Windowed

KINDS = {
    "collapse and leak": ("ddm-simple", "exponential", True),
    "linear with sv": ("ddm", "linear"),
    "leak with sv": ("ddm", "flat", True),
    "full": ("ddm-full",),
    "conflict": ("dmc",),
}
every = pytest.mark.parametrize("kind", KINDS)


@pytest.mark.parametrize(
    ("bound", "values", "end"),
    [
        ("exponential", {"v": 0.0, "a": 4.54, "z": 0.5, "collapse": 2.125, "leak": 0.253}, 1.2),
        ("exponential", {"v": 15.0, "a": 3.0, "z": 0.5, "collapse": 1.0, "leak": 1.0}, 0.3),
        ("linear", {"v": 1.0, "a": 2.5, "z": 0.4, "collapse": 0.6}, 1.4),
        ("flat", {"v": 1.0, "a": 1.4, "z": 0.6, "leak": -1.0}, 1.2),
        ("flat", {"v": 1.0, "a": 2.0, "z": 0.5, "leak": 3.0}, 2.0),
        ("flat", {"v": 2.5, "a": 1.5, "z": 0.5, "amp": 0.3, "tau": 0.05}, 0.6),
    ],
)
def test_densities_are_those_of_an_integral_equation(bound, values, end):
    model = decision_model("dmc" if "amp" in values else "ddm-simple", bound, "leak" in values, ["sz", "st0"])
    time, truth = first_passage(*functions_of(bound, {"peak": -values.get("amp", 0), **values}), end, steps=400)
    found = densities(model, time + 0.3, values["v"], given_values(model, **values))
    seen = truth > 1e-3
    errors = abs(np.log(found[seen] / truth[seen]))
    assert errors.max() < 0.01
    assert np.quantile(errors, 0.99, weights=truth[seen], method="inverted_cdf") < 0.001


@pytest.mark.parametrize("name", ["ddm", "ddm-simple"])
def test_bounds_that_hardly_collapse_give_the_closed_form(name):
    model, rt = decision_model(name, "exponential"), np.linspace(0.32, 8, 200)
    parameters = given_values(model, collapse=1e-9)
    closed = {"sv": tensor([[0.0]])} | parameters
    seen = rt < 4  # beyond the last step the density is taken to fall exponentially
    np.testing.assert_allclose(
        densities(model, rt[seen], 1.5, parameters), densities(MODELS[name], rt[seen], 1.5, closed), 1e-3
    )
    arguments = tensor(rt)[:, None], tensor([[-1.5, 1.5]])
    found, truth = model.log_survival(*arguments, parameters), MODELS[name].log_survival(*arguments, closed)
    np.testing.assert_allclose(found.exp(), truth.exp(), atol=1e-5)


def test_the_full_model_is_the_closed_form_averaged_over_starts_and_t0():
    rt, offsets = np.linspace(0.25, 1.5, 26), (np.arange(40) + 0.5) / 20 - 1
    errors = np.linspace(-5, 5, 201)
    parameters = {"z": tensor(0.45 + 0.4 * 0.45 * offsets)[:, None], "t0": tensor(0.3 + 0.04 * errors)[:, None, None]}
    parameters |= {"a": tensor([1.4]), "sv": tensor([0.8])}
    each = MODELS["ddm"].log_densities(tensor(rt)[:, None, None], tensor([-2.0, 2.0]), parameters).exp().mean(2)
    truth = np.average(each.numpy(), 1, stats.norm.pdf(errors)).T
    model = MODELS["ddm-full"]
    np.testing.assert_allclose(densities(model, rt, 2.0, given_values(model)), truth, 2e-3)


@pytest.mark.parametrize(("z", "sz"), [(0.5, 0.8), (0.5, 0.98), (0.9, 0.5)])
def test_starts_close_to_a_bound_give_the_closed_form_from_the_first_instant(z, sz):
    """A spike here would draw a fit to explain every RT by t0 alone."""
    rt, starts = 0.3 + np.geomspace(1e-5, 0.7, 60), z + sz * (1 - z) * ((np.arange(2000) + 0.5) / 1000 - 1)
    parameters = {"z": tensor(starts)[:, None], "t0": tensor([0.3]), "a": tensor([1.4]), "sv": tensor([0.0])}
    truth = MODELS["ddm"].log_densities(tensor(rt)[:, None], tensor([-2.0, 2.0]), parameters).exp().mean(1).T
    model = decision_model("dmc", zeros=["st0"])
    np.testing.assert_allclose(densities(model, rt, 2.0, given_values(model, z=z, sz=sz, amp=0)), truth, 0.08, 1e-3)


@pytest.mark.parametrize("kind", [("ddm", "linear"), ("ddm", "flat", True), ("ddm-full", "exponential", True)])
def test_sv_is_an_average_over_drifts(kind):
    model, without = decision_model(*kind), decision_model(*[*kind, False][:3], ["sv"])
    rt, (offsets, weights) = np.linspace(0.36, 1.2, 20), np.polynomial.hermite_e.hermegauss(12)
    each = [densities(without, rt, 1 + 0.8 * offset, given_values(model)) for offset in offsets]
    np.testing.assert_allclose(densities(model, rt, 1.0, given_values(model)), np.average(each, 0, weights), 2e-3)


def observed(model, drift, parameters, deadline):
    parts = model, drift, parameters, tensor(0.02), tensor(0.36), tensor(0.9 if deadline else 2.0)
    return Censored(*parts, tensor(0.03)) if deadline else Windowed(*parts)


@every
@pytest.mark.parametrize("deadline", [False, True])
def test_the_density_integrates_to_one_and_the_sampler_follows_it(kind, deadline):
    model = decision_model(*KINDS[kind])
    one = observed(model, tensor([[-1.5, 1.5]]), given_values(model), deadline)
    grid = torch.linspace(one.low, one.high, 801, dtype=torch.float64)
    density = one.log_density(grid, torch.arange(2)[:, None]).exp().numpy()
    mass = integrate.cumulative_simpson(density, x=grid.numpy(), initial=0)
    missed = one.log_density(grid[-1:], torch.tensor([OMITTED])).exp().item() if deadline else 0
    assert mass[:, -1].sum() + missed == pytest.approx(1, abs=2e-5)
    np.testing.assert_allclose(one.choice_probabilities()[0], mass[:, -1], atol=1e-4)

    many = one.select(torch.zeros(10_000, dtype=torch.long))
    rt, response = (part.numpy() for part in many.sample(torch.Generator().manual_seed(1)))
    places = [np.interp(rt, grid, mass[0]), mass[0, -1] + np.interp(rt, grid, mass[1])]
    position = np.choose(response, [*places, 1 - missed * np.random.default_rng(0).random(len(rt))], mode="wrap")
    assert stats.kstest(position, "uniform").pvalue > 0.001


def log_density(model, coordinates, drift):
    parameters = model.constrain(coordinates) | ({PULSE: tensor([1.0, 0.0])} if model.pulsed else {})
    distribution = observed(model, torch.stack([-drift, drift]), parameters, True)
    return distribution.log_density(tensor([0.4, 0.7, 0.89, 0.9]), torch.tensor([0, 1, 0, OMITTED]))


@every
def test_gradients_are_those_of_the_density(kind):
    model = decision_model(*KINDS[kind])
    inputs = (tensor(model.start(np.linspace(0.35, 0.95, 50))) + 0.1).requires_grad_(), tensor(1.5).requires_grad_()
    assert torch.autograd.gradcheck(lambda *own: log_density(model, *own), inputs, atol=1e-5, fast_mode=True)


@every
@settings(max_examples=15)
@given(st.lists(st.floats(-25, 8), min_size=8, max_size=8), st.floats(-300, 300))
def test_absurd_parameters_stay_finite(kind, coordinates, drift):
    model = decision_model(*KINDS[kind])
    inputs = tensor(coordinates[: len(model.coordinates)]).requires_grad_(), tensor(drift).requires_grad_()
    value = log_density(model, *inputs)
    assert all(part.isfinite().all() for part in (value, *torch.autograd.grad(value.sum(), inputs)))


def test_equal_trials_share_a_solution_and_keep_their_own_gradients(monkeypatch):
    model, random = decision_model("ddm-simple", "exponential", True), np.random.default_rng(0)
    v, rt = tensor(random.choice([0.0, 1.0, 3.0], 60)).requires_grad_(), tensor(random.uniform(0.4, 1.5, 60))

    def slopes():
        density = model.log_density(rt, torch.ones(60).long(), torch.stack([-v, v], 1), given_values(model, 60))
        return torch.stack([density.detach(), torch.autograd.grad(density.sum(), v)[0]])

    plain = slopes()
    monkeypatch.setattr(smooth, "_PART", 7)  # so that the parts are worked out again for the gradient
    torch.testing.assert_close(slopes(), plain)
    monkeypatch.setattr(smooth, "_MANY", 10)
    torch.testing.assert_close(slopes(), plain, atol=1e-5, rtol=1e-5)


def test_two_responses_on_offer_are_a_model_of_those_two():
    model, rt = MODELS["dmc"], np.linspace(0.3, 1, 8)
    among = given_values(model) | {OFFERED: tensor([[0.0, 1, 0, 1]]), PULSE: tensor([[0.0, 1, 0, 0]])}
    found = model.log_densities(tensor(rt)[:, None], tensor([[9.0, -2, 9, 2]]), among)[:, 0].exp().T
    np.testing.assert_allclose(found[[1, 3]], densities(model, rt, 2.0, given_values(model)))
    assert not found[[0, 2]].any()
