"""Diffusions whose drift has a course of its own on each trial, against the forward equation and simulated paths."""

import numpy as np
import pytest
import torch
from diffusions import densities, given_values, tensor
from forward_equation import first_passage_in_frames
from scipy import integrate, stats

from pixeldrift.decision import decision_model
from pixeldrift.decision.base import COURSE, FRAME
from pixeldrift.decision.observed import OMITTED, Censored, Windowed

PHASES = np.array([0.001, 0.02, 0.2, 0.9])
KINDS = [("ddm-simple", "flat", False), ("ddm", "linear", False), ("ddm-full", "exponential", True)]


def with_course(model, course, frame, **changes):
    return given_values(model, **changes) | {COURSE: tensor(np.array([course])), FRAME: tensor([[frame]])}


@pytest.mark.parametrize(
    ("frame", "frames", "v", "sd", "leak"),
    [(1 / 60, 24, 1, 2, 0), (0.107, 8, 1, 1.3, 0), (1 / 60, 12, 12, 5, 0), (1 / 60, 24, 1, 2, 2)],
)
def test_densities_are_those_of_the_forward_equation_even_just_after_a_jump(frame, frames, v, sd, leak):
    model, course = (
        decision_model("ddm-simple", leak=bool(leak), sampled=True),
        np.random.default_rng(0).normal(0, sd, frames),
    )
    truth = first_passage_in_frames(v + course, frame, PHASES, 2.0, 0.45, leak)[:, 1:].reshape(2, -1)
    rt = 0.3 + frame * (np.arange(1, frames)[:, None] + PHASES).ravel()
    found, seen = densities(model, rt, v, with_course(model, course, frame, a=2.0, leak=leak)), truth > 1e-3
    assert abs(np.log(found[seen] / truth[seen])).max() < 0.002


@pytest.mark.parametrize("kind", [*KINDS, ("dmc", "flat", False)])
def test_a_constant_course_is_a_drift(kind):
    model, rt = decision_model(*kind, sampled=True), np.linspace(0.36, 1.2, 12)
    found = densities(model, rt, 0.5, with_course(model, [1.0] * 20, 0.1))
    np.testing.assert_allclose(found, densities(model, rt, 1.5, given_values(model)), 5e-3)


@pytest.mark.parametrize("sd", [1.5, 4])
def test_a_varying_t0_averages_the_density(sd):
    course, rt = np.random.default_rng(0).normal(0, sd, 10), np.array([0.35, 0.5, 0.8])
    model, without = (decision_model("ddm-full", zeros=["sv", "sz", *more], sampled=True) for more in ([], ["st0"]))
    parameters, fine = with_course(model, course, 0.1, st0=0.07), np.linspace(0.3, 1.2, 3601)
    truth = densities(without, fine, 1.0, parameters) @ stats.norm.pdf(rt, fine[:, None], 0.07) / 4000
    np.testing.assert_allclose(densities(model, rt, 1.0, parameters), truth, 4e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_density_integrates_to_one_and_simulated_paths_follow_it(kind):
    model, course = decision_model(*kind, sampled=True), np.random.default_rng(1).normal(0, 2, 10)
    parts = model, tensor([[-1.0, 1.0]]), with_course(model, course, 0.1), tensor(0.02), tensor(0.36), tensor(0.9)
    one, grid = Censored(*parts, tensor(0.03)), torch.linspace(0.36, 0.9, 361, dtype=torch.float64)
    density = one.log_density(grid, torch.arange(2)[:, None]).exp().numpy()
    mass = integrate.cumulative_simpson(density, x=grid.numpy(), initial=0)
    missed = one.log_density(grid[-1:], torch.tensor([OMITTED])).exp().item()
    assert mass[:, -1].sum() + missed == pytest.approx(1, abs=3e-4)
    np.testing.assert_allclose(one.choice_probabilities()[0], mass[:, -1], atol=3e-4)

    many = Windowed(*parts[:3], tensor(0.02 / (1 - missed) * 0.97), *parts[4:]).select(torch.zeros(20_000).long())
    rt, response = (part.numpy() for part in many.sample(torch.Generator().manual_seed(1)))
    position = np.choose(response, [np.interp(rt, grid, mass[0]), mass[0, -1] + np.interp(rt, grid, mass[1])])
    assert stats.kstest(position / mass[:, -1].sum(), "uniform").pvalue > 0.001


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_are_those_of_the_density_and_owe_nothing_to_later_evidence(kind):
    model = decision_model(*kind, sampled=True)

    def log_density(coordinates, course):
        parameters = model.constrain(coordinates) | {COURSE: course, FRAME: tensor([0.05])}
        window = tensor(0.01), tensor(0.35), tensor(1.0)
        distribution = Windowed(model, tensor([[-1.0, 1.0]] * 3), parameters, *window, open_ended=True)
        return distribution.log_density(tensor([0.41, 0.52, 0.63]), torch.tensor([0, 1, 0]))

    coordinates = (tensor(model.start(np.linspace(0.35, 0.95, 50))) + 0.1).requires_grad_()
    course = tensor(np.random.default_rng(0).normal(0, 1, (3, 21))).requires_grad_()
    assert torch.autograd.gradcheck(log_density, (coordinates, course), atol=1e-4, fast_mode=True)
    slopes = torch.autograd.grad(log_density(coordinates, course).sum(), course)[0]
    assert slopes[:, 0].abs().min() > 1e-3
    assert not slopes[:, 13:].any()


@pytest.mark.parametrize("withheld", [False, True])
def test_following_only_omitted_trials_to_the_deadline_changes_nothing(withheld):
    model, course = decision_model("ddm-simple", sampled=True), np.random.default_rng(0).normal(0, 2, (3, 10))
    parameters = given_values(model, 3) | {COURSE: tensor(course), FRAME: tensor([[0.1]] * 3)}
    parts = model, tensor([[-1.0, 1.0]] * 3), parameters, *tensor([[0.02] * 3, [0.36] * 3, [0.9] * 3, [0.03] * 3])
    trials = tensor([0.9, 0.5, 0.9]), torch.tensor([OMITTED, 1, OMITTED]), torch.tensor([2, 0, 1])
    torch.testing.assert_close(
        *(Censored(*parts, withheld, open_ended=own).log_density(*trials) for own in (True, False))
    )
