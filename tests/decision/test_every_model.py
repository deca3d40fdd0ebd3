"""What every closed form in MODELS must pass. A new one needs no code here. test_dynamic.py has the solved models."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import pixeldrift as pxd
from pixeldrift import decision
from pixeldrift.decision.base import TimedModel
from pixeldrift.decision.dynamic.model import DynamicDiffusion
from pixeldrift.decision.observed import OMITTED, Censored, Untimed, Windowed

MODELS = {name: model for name, model in decision.MODELS.items() if not isinstance(model, DynamicDiffusion)}
TIMED = [name for name, model in MODELS.items() if isinstance(model, TimedModel)]
every, timed = (pytest.mark.parametrize("name", names) for names in (list(MODELS), TIMED))
exact = pytest.mark.parametrize("name", [name for name in MODELS if name != "lca"])  # see test_lca.py
RTS = np.linspace(0.35, 0.95, 50)  # from which each model takes plausible parameters

CASES = {  # evidence, whether the starts move, lapse, low, high, and the omission rate under a deadline
    "typical": ([3.0, 0.7, -0.6], False, 0.02, 0.1, 2.0, None),
    "moved starts": ([2.0, 1.0, 1.5], True, 0.0, 0.1, 3.0, None),
    "narrow window": ([2.0, 1.5], False, 0.0, 0.55, 0.9, None),
    "negative drifts": ([-3.0, -3.0], False, 0.1, 0.1, 3.0, None),  # a race's sampler has to invert
    "fast": ([9.0, 1.5], False, 0.0, 0.0, 10.0, None),
    "deadline": ([1.0, 0.2], True, 0.05, 0.4, 0.8, 0.03),
    "go/no-go": ([1.0, 1.5], True, 0.05, 0.1, 0.9, 0.03),
}


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def observed(name, coordinates, evidence, lapse, low, high, omission=None, start=None):
    model = MODELS[name]
    parts = model, model.drifts(evidence), model.constrain(coordinates, start), tensor(lapse)
    if name not in TIMED:
        return Untimed(*parts)
    window = tensor(low), tensor(high)
    return Windowed(*parts, *window) if omission is None else Censored(*parts, *window, tensor(omission))


def observed_case(name, case, trials=1):
    model, (evidence, moved, *rest) = MODELS[name], CASES[case]
    evidence = evidence[: model.most_choices]
    start = tensor(np.random.default_rng(0).normal(0, 0.6, (len(evidence), len(model.starts)))) if moved else None
    distribution = observed(name, tensor(model.start(RTS)), tensor([evidence] * trials), *rest, start=start)
    return replace(distribution, withheld=True) if case == "go/no-go" and name in TIMED else distribution


def cumulative(name, case):
    """A fine grid of RTs, each response's probability up to each of them, and that of an omission."""
    distribution, (low, high, omission) = observed_case(name, case), CASES[case][3:]
    grid = torch.linspace(low, high, 20_001, dtype=torch.float64)
    density = distribution.log_density(grid, torch.arange(distribution.drift.shape[1])[:, None]).exp().numpy()
    if name not in TIMED:
        return grid.numpy(), density * np.linspace(0, 1, len(grid)), 0
    density[0] *= case != "go/no-go"  # the first response is never seen
    missed = distribution.log_density(grid[-1:], torch.tensor([OMITTED])).exp().item() if omission else 0
    return grid.numpy(), integrate.cumulative_simpson(density, x=grid.numpy(), initial=0), missed


@every
@pytest.mark.parametrize("case", CASES)
def test_density_integrates_to_the_choice_probabilities_and_to_one(name, case):
    _, mass, missed = cumulative(name, case)
    assert mass[:, -1].sum() + missed == pytest.approx(1, abs=1e-6)
    np.testing.assert_allclose(observed_case(name, case).choice_probabilities()[0], mass[:, -1], atol=1e-4)


@exact
@pytest.mark.parametrize("case", CASES)
def test_sampler_follows_the_density(name, case):
    (grid, mass, missed), random = cumulative(name, case), np.random.default_rng(0)
    rt, response = (part.numpy() for part in observed_case(name, case, 40_000).sample(torch.Generator().manual_seed(1)))
    rt = rt if name in TIMED else random.uniform(grid[0], grid[-1], len(rt))
    assert grid[0] <= np.nanmin(rt) <= np.nanmax(rt) <= grid[-1]
    # Laying the responses' distributions end to end, and then the omissions, maps a correct sample to a uniform one.
    before = np.append(0, mass[:, -1].cumsum())
    places = [before[k] + np.interp(rt, grid, mass[k]) for k in range(len(mass))]
    position = np.choose(response, [*places, 1 - missed * random.random(len(rt))], mode="wrap")
    assert stats.kstest(position, "uniform").pvalue > 0.001


@timed
def test_gradients_are_those_of_the_density(name):
    model = MODELS[name]

    def log_density(coordinates, evidence, start):
        distribution = observed(name, coordinates, evidence, 0.01, 0.3, 2.0, 0.02, start)
        return distribution.log_density(tensor([0.4, 0.7, 1.9, 2.0]), torch.tensor([0, 1, 0, OMITTED]))

    inputs = (
        tensor(model.start(RTS)),
        tensor([[2.0, 0.5]] * 4),
        tensor([[0.3] * len(model.starts), [0.0] * len(model.starts)]),
    )
    assert torch.autograd.gradcheck(log_density, [part.requires_grad_() for part in inputs], atol=1e-6)


@every
@pytest.mark.parametrize("omission", [None, 0.01])
@given(st.lists(st.floats(-25, 8), min_size=8, max_size=8), st.lists(st.floats(-300, 300), min_size=2, max_size=4))
def test_absurd_parameters_stay_finite(name, omission, coordinates, evidence):
    model = MODELS[name]
    x = tensor(coordinates[: len(model.coordinates)]).requires_grad_()
    evidence = tensor([evidence[: model.most_choices]] * 3).requires_grad_()
    last = OMITTED if omission and name in TIMED else 0
    value = observed(name, x, evidence, 0.01, 0.1, 2.0, omission).log_density(
        tensor([0.1, 0.5, 2.0]), torch.tensor([0, 1, last])
    )
    slopes = torch.autograd.grad(value.sum(), (x, evidence), materialize_grads=True)
    assert all(part.isfinite().all() for part in (value, *slopes))


@timed
@settings(max_examples=200)
@given(st.lists(st.floats(-40, 4), min_size=4, max_size=8), st.lists(st.floats(-60, 60), min_size=2, max_size=2))
@example([-16, -16, 1, 0], [3, -1])  # t0 beyond the window
@example([2.5, 0, 0, 0], [0, 0])  # almost every response comes after the window
@example([-32, -31, -1, 0], [-16, -16])
@example([-40, -40, -5, 0], [0, 0])  # every response comes before the window
@example([0, 0, -5, -5], [12, 0])
def test_absurd_parameters_gain_no_likelihood_from_rounding(name, coordinates, evidence):
    distribution = observed(
        name, tensor((2 * coordinates)[: len(MODELS[name].coordinates)]), tensor([evidence] * 50), 0.01, 1.0, 2.0
    )
    density = distribution.log_density(torch.linspace(1, 2, 50, dtype=torch.float64), torch.tensor(0)).exp()
    assert density.median() < 2.1  # or else half of this one-second window would hold all of the mass


@timed
def test_lapses_carry_responses_before_t0(name):
    distribution = observed_case(name, "typical")
    density = distribution.log_density(tensor([0.15]), torch.tensor([1])).exp()
    assert density.item() == pytest.approx(0.02 / (1.9 * distribution.drift.shape[1]))


@exact
def test_parameters_are_recovered(name):
    model, random = MODELS[name], np.random.default_rng(0)
    table = pd.DataFrame({"target": random.choice(["a", "b"], 6000), "level": random.choice([0.0, 1.0, 2.0], 6000)})
    is_target = table[["target"]].to_numpy() == np.array(["a", "b"])
    evidence = tensor(np.where(is_target, 1.6 + 0.8 * table[["level"]].to_numpy(), 1.2))
    coordinates = tensor(model.start(RTS)) + 0.25
    rt, response = observed(name, coordinates, evidence, 0.005, 0.1, 4.0).sample(torch.Generator().manual_seed(0))
    table["response"] = np.array(["a", "b"])[response]
    options = {"encoder": "none", "decision": name, "vary": "drift=level", "quiet": True}
    run = (
        pxd.fit(table.assign(rt=rt.numpy()), rt_range=(0.1, 4), **options)
        if name in TIMED
        else pxd.fit(table, **options)
    )
    truth = {parameter: model.constrain(coordinates)[parameter].item() for parameter in model.coordinates}
    truth["drift[level]" if model.relative else "drift_match[level]"] = 0.8
    found = run.parameters.set_index("parameter").loc[list(truth)]
    reach = found["upper"] - found["lower"]  # 3.3 SD
    assert ((found["estimate"] - pd.Series(truth)).abs() < reach).all(), found
    assert reach.iloc[-1] < 0.25
    assert run.verdict.status == "ok"


def test_seeded_choices_do_not_depend_on_how_drifts_lie_in_memory():
    drift = torch.zeros(2, 50, dtype=torch.float64).T
    one, other = (
        MODELS["choice"].sample(own, {}, torch.Generator().manual_seed(0))[1] for own in (drift, drift.contiguous())
    )
    assert one.equal(other)
