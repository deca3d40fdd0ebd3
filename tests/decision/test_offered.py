"""A model of four responses, of which a trial offers two, is the model of those two. Mean RTs match simulation."""

import numpy as np
import pytest
import torch

from pixeldrift.decision import MODELS
from pixeldrift.decision.base import OFFERED, TimedModel
from pixeldrift.decision.observed import OMITTED, Censored, Untimed, Windowed

every = pytest.mark.parametrize("name", [name for name, model in MODELS.items() if not model.cost[1]])  # closed forms
deadlines = pytest.mark.parametrize("deadline", [False, True])
PAIRS = torch.tensor([[0, 1], [1, 3], [0, 3], [2, 3]])


def both(name, deadline, level=1.5, repeats=1):
    """Four trials with four responses and a pair on offer, and the same trials with that pair alone."""
    model, random = MODELS[name], np.random.default_rng(0)
    evidence = torch.tensor(random.normal(level, 1, (4, 4))).repeat(repeats, 1).requires_grad_(repeats == 1)
    start = torch.tensor(random.normal(0, 0.4, (4, 4, len(model.starts)))).repeat(repeats, 1, 1)
    pairs, coordinates = PAIRS.repeat(repeats, 1), torch.tensor(model.start(np.linspace(0.35, 0.95, 50))).double()
    offered = torch.zeros_like(evidence).scatter(1, pairs, 1)
    lapse, low, high, omission = torch.tensor([0.1, 0.2, 1.2, 0.03]).double()

    def observed(drift, parameters):
        if not isinstance(model, TimedModel):
            return Untimed(model, drift, parameters, lapse)
        parts = model, drift, parameters, lapse, low, high
        return Censored(*parts, omission) if deadline else Windowed(*parts)

    parameters = model.constrain(coordinates, model.starts_among(start, offered)) | {OFFERED: offered}
    alone = model.constrain(coordinates, start.take_along_dim(pairs[..., None], 1))
    four = observed(model.drifts_among(evidence, offered), parameters)
    return evidence, four, observed(model.drifts(evidence.gather(1, pairs)), alone)


@every
@deadlines
def test_densities_and_gradients_are_those_of_two_responses(name, deadline):
    evidence, four, two = both(name, deadline)
    rt = torch.linspace(0.2, 1.2, 9).double()[:, None]
    cases = [(PAIRS[:, side], torch.full((4,), side)) for side in (0, 1)]
    cases += [(torch.full((4,), OMITTED),) * 2] * isinstance(four, Censored)
    for response, same in cases:
        ours, theirs = four.log_density(rt, response), two.log_density(rt, same)
        torch.testing.assert_close(ours, theirs)
        slopes = [torch.autograd.grad(own.sum(), evidence, retain_graph=True)[0] for own in (ours, theirs)]
        torch.testing.assert_close(*slopes)
    assert (four.log_density(rt, torch.tensor([2, 0, 1, 0])) == -torch.inf).all()
    for ours, theirs in zip(four.outcomes(), two.outcomes(), strict=True):
        torch.testing.assert_close(ours.gather(1, PAIRS), theirs, atol=1e-4, rtol=0, equal_nan=True)
    assert (four.choice_probabilities().scatter(1, PAIRS, 0) == 0).all()


@every
@pytest.mark.parametrize(("deadline", "level"), [(False, 1.5), (True, 1.5), (False, -2.0)])
def test_simulated_shares_and_mean_rts_are_the_predicted_ones(name, deadline, level):
    repeats = 1000
    chances, times = (own.detach().numpy() for own in both(name, deadline, level)[1].outcomes())
    drawn = both(name, deadline, level, repeats)[1].sample(torch.Generator().manual_seed(0))
    rt, response = (own.view(repeats, 4).numpy() for own in drawn)
    given = response[..., None] == np.arange(4)
    assert (abs(given.mean(0) - chances) <= 4 * np.sqrt(chances * (1 - chances) / repeats)).all()
    if isinstance(MODELS[name], TimedModel):
        error = np.nanstd(rt, 0) / np.sqrt(given.sum((0, 2)))
        assert (abs(np.nanmean(rt, 0) - (chances * times).sum(1) / chances.sum(1)) < 4 * error).all()
