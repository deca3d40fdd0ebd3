"""The sampler against quadrature, its coordinates against their Jacobian, and its coreset against all trials."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import special, stats
from studies import flanker_trials

import pixeldrift as pxd
from pixeldrift.inference import chains, sampler
from pixeldrift.inference.coordinates import Coordinates, Point
from pixeldrift.inference.coreset import choose_coreset
from pixeldrift.model.building import build_spec
from pixeldrift.model.likelihood import Likelihood
from pixeldrift.model.settings import Settings
from pixeldrift.model.tensors import tensors_of
from pixeldrift.training.encoded import Problem


def posterior_of(table, **settings):
    trials = pxd.read_trials(table)
    spec = build_spec(trials, Settings("none", **settings))
    problem, tensors = Problem(spec), tensors_of(trials, spec)[trials.rows("train", "validation", "test")]
    return problem.hierarchy, Likelihood.of(problem.regression, tensors, None), problem.mode(tensors, None).point


def scattered(coordinates, mode, count, spread):
    generator = torch.Generator().manual_seed(0)
    noise = (spread * torch.randn(count, *own.shape[1:], generator=generator, dtype=own.dtype) for own in mode)
    return Point(*(own + step for own, step in zip(coordinates.enter(mode), noise, strict=True)))


@pytest.mark.parametrize("inference", ["auto", "mcmc"])
def test_a_random_intercept_model_has_the_posterior_that_quadrature_gives(inference, full_effort, monkeypatch):
    monkeypatch.setitem(
        sampler.EFFORTS, "mcmc", replace(sampler.EFFORTS["mcmc"], warm_up=(8, 8, 10), aim=500, r_hat=1.03)
    )
    counts, seconds = np.array([4, 10, 30, 30, 60, 15, 8, 40]), np.array([4, 6, 25, 14, 51, 12, 3, 33])  # unbalanced
    responses = np.concatenate([np.arange(count) < second for count, second in zip(counts, seconds, strict=True)])
    table = pd.DataFrame({"participant": np.repeat(list("abcdefgh"), counts), "response": responses * 1})
    priors = {"drift": "student_t(4, 0, 2)", "sd(drift)": "halfnormal(1)"}
    run = pxd.fit(
        table, encoder="none", decision="choice", fix={"lapse": 0}, prior=priors, inference=inference, quiet=True
    )

    mean, sd = np.meshgrid(np.linspace(-2, 4, 121), np.linspace(0.01, 4, 200))
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    chance = special.expit(mean[..., None] + sd[..., None] * nodes)
    mass = stats.t.pdf(mean, 4, 0, 2) * stats.norm.pdf(sd)
    for count, second in zip(counts, seconds, strict=True):
        mass *= stats.binom.pmf(second, count, chance) @ weights
    for name, grid in {"drift:Intercept": mean, "drift:sd(Intercept)": sd}.items():
        centre = np.average(grid, weights=mass)
        spread = np.average((grid - centre) ** 2, weights=mass) ** 0.5
        assert run.draws[name].mean() == pytest.approx(centre, abs=0.15 * spread)
        assert run.draws[name].std() == pytest.approx(spread, rel=0.12)
    assert run.verdict.checks[0].status == "ok"


@pytest.mark.parametrize("formula", [(), ("t0 ~ flanker + (0 | participant)", "A ~ 0 + flanker")])
def test_the_density_in_the_samplers_coordinates_is_the_models_with_its_jacobian(formula):
    prior, likelihood, mode = posterior_of(flanker_trials(trials=60), formula=formula)
    coordinates = Coordinates.around(prior, likelihood, mode, prior.positive)
    points, size = scattered(coordinates, mode, 3, 0.3), mode.group.shape[1]
    own = coordinates.leave(points)
    torch.testing.assert_close(coordinates.enter(own), points)

    def leave(flat):
        found = coordinates.leave(Point(flat[None, :size], flat[size:].view_as(mode.people)))
        return torch.cat([found.group[0], found.people.flatten()])

    flat = torch.cat([points.group, points.people.flatten(1)], 1)
    jacobians = torch.stack([torch.autograd.functional.jacobian(leave, row) for row in flat])
    plain = prior.log_prior(own.group) + prior.log_prior_of_people(own.people, prior.covariance_root(own.group)).sum(1)
    coefficients = prior.coefficients(*own)
    plain += likelihood.log_lik(coefficients).sum(1) - prior.strain(coefficients).square().sum(1) / 2
    difference = coordinates.density([likelihood], points).total - plain - jacobians.slogdet()[1]
    assert difference.std() < 1e-7
    normal = -points.people.square().sum((1, 2)) / 2 - jacobians[:, size:, size:].slogdet()[1]
    torch.testing.assert_close(coordinates.log_normal(*own).sum(1), normal)


def test_a_coreset_is_small_and_follows_all_trials_on_other_draws():
    table = flanker_trials(trials=2000).assign(x=np.random.default_rng(0).normal(size=6000))
    prior, likelihood, mode = posterior_of(table, vary=["drift=x"])
    noise = torch.randn(400, 3, len(prior.spec.coefficients), generator=torch.Generator().manual_seed(0)).double()
    coefficients = prior.coefficients(*mode) + 0.02 * noise
    weights = choose_coreset(likelihood, coefficients[:200], 0.05)
    assert weights.min() == 0
    assert weights.count_nonzero() < 300
    errors = likelihood.log_lik(coefficients[200:]) * (weights - 1)
    assert all(errors[:, likelihood.person == person].sum(1).std() < 0.1 for person in range(3))


def test_a_coreset_that_misses_is_noticed_and_replaced(monkeypatch):
    monkeypatch.setattr(
        chains, "choose_coreset", lambda own, *_: 20 * (torch.arange(len(own.weight)) % 20 == 0).double()
    )
    run = pxd.fit(flanker_trials({"a": 0.3}, 400), encoder="none", quiet=True)
    found = run.record["diagnostics"]["sampler"]
    assert (found["trials_used"], found["coreset_error"]) == ((run.trials["split"] != "excluded").sum(), 0)


def test_chains_that_have_not_mixed_are_a_caution_that_names_parameters(monkeypatch):
    monkeypatch.setitem(sampler.EFFORTS, "auto", replace(sampler.EFFORTS["auto"], least=10_000))
    check = pxd.fit(flanker_trials({"a": 0.3}, 200), encoder="none", quiet=True).verdict.checks[0]
    assert check.status == "caution"
    assert ":Intercept" in check.text


def test_a_hundred_simulated_people_give_back_the_groups_start_range_and_t0(full_effort):
    run = pxd.fit(
        Path(__file__).parents[1] / "fixtures" / "wrong-results" / "group100.csv.gz", encoder="none", quiet=True
    )
    for name, truth in {"A": 0.6, "t0": 0.25}.items():
        assert abs(run.draws[name].mean() - truth) < 2 * run.draws[name].std() < 0.4 * truth


def test_only_a_threshold_close_to_the_start_range_is_strained():
    prior, likelihood, mode = posterior_of(flanker_trials(trials=60))
    coefficients = prior.coefficients(*mode)[0]
    coefficients[:, :2] = torch.tensor([[1.0, 0.5], [0.2, 1.0], [0.1, 1.0]]).log()  # b - A, and A
    np.testing.assert_allclose(prior.strain(coefficients), [0, 0, np.log(2) / 0.3], atol=1e-6)

    # A bias of 0.02 parts the thresholds by about 2% of b, whatever b - A is.
    coefficients[:, [own.predictor for own in prior.spec.coefficients].index("bias")] = 0.02
    regression = likelihood.regression
    predictors = regression.predictors(coefficients.T[:, None], likelihood.entries[:, :1])
    b = regression.parameters_of(predictors, None)["b"][0]
    np.testing.assert_allclose(b[:, 0] - b[:, 1], [0.03, 0.024, 0.022], rtol=1e-4)


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({}, True),
        ({"prior": {"t0": "normal(0.3, 0.1)"}}, True),
        ({"prior": {"b": "halfnormal(3)"}}, False),
        ({"fix": {"b": 1.0}}, False),
        ({"encoder": "compact", "recipe": "paper"}, False),
        ({"decision": "ddm"}, False),
    ],
)
def test_only_the_default_prior_keeps_the_threshold_from_the_start_range(settings, kept):
    spec = build_spec(pxd.read_trials(flanker_trials(trials=60)), Settings(**{"encoder": "none"} | settings))
    assert spec.keeps_gap == kept
