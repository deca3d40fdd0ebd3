"""People whose posterior has two modes, against quadrature."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import pixeldrift as pxd
from pixeldrift.inference import checkpoint
from pixeldrift.inference.checkpoint import Checkpoint
from pixeldrift.inference.coordinates import Point
from pixeldrift.inference.sampler import EFFORTS, sample
from pixeldrift.model.building import build_spec
from pixeldrift.model.hierarchy import Hierarchy
from pixeldrift.model.settings import Settings
from pixeldrift.progress import Progress

VALUES = torch.tensor([-1.0, 0.0, 0.4, 0.8, 1.3, 2.0, -0.5, -0.2]).double()
FOLDED, TRIALS = 2, 30


@dataclass(frozen=True)
class Folded:
    """Unit normal observations of a person's value x or, if `folded`, of (x - 1)², which 2 - x explains as well."""

    person: torch.Tensor
    weight: torch.Tensor
    seen: torch.Tensor
    folded: torch.Tensor
    cost = 1.0

    def subset(self, rows, weight):
        return Folded(self.person[rows], weight, self.seen[rows], self.folded[rows])

    def copies(self, people):
        copy, rows = (people[:, None] == self.person).nonzero().T
        return replace(self.subset(rows, self.weight[rows]), person=copy)

    def log_lik(self, coefficients):
        return self.log_lik_by_trial(coefficients[:, self.person])

    def log_lik_by_trial(self, coefficients):
        value = coefficients[..., -1]
        return -(self.seen - torch.where(self.folded, (value - 1) ** 2, value)).square() / 2


@pytest.fixture
def posterior(full_effort):
    """The prior, the likelihood, and a start at which everyone is in their lower mode."""
    table = pd.DataFrame({"participant": np.repeat(list("abcdefgh"), 40), "response": [0, 1] * 160})
    priors = {"drift": "normal(0, 2)", "sd(drift)": "halfnormal(1)"}
    settings = Settings("none", "choice", fix={"lapse": 0}, prior=priors)
    person = torch.arange(len(VALUES)).repeat_interleave(TRIALS)
    folded, noise = person >= len(VALUES) - FOLDED, torch.tensor(np.random.default_rng(0).normal(size=len(person)))
    seen = torch.where(folded, (VALUES[person] - 1) ** 2, VALUES[person]) + noise
    prior = Hierarchy(build_spec(pxd.read_trials(table), settings))
    return prior, Folded(person, torch.ones_like(seen), seen, folded), Point(prior.centre[None], VALUES[None, :, None])


def test_each_mode_of_a_person_gets_the_share_that_quadrature_gives(posterior):
    prior, likelihood, _ = posterior
    found = sample(*posterior, EFFORTS["auto"], 0, Checkpoint(None), Progress(True))

    grid = np.linspace(-3, 5, 401)
    each = (
        likelihood.log_lik_by_trial(torch.tensor(grid)[:, None, None]).view(len(grid), -1, TRIALS).sum(2).exp().numpy()
    )
    mean, sd = np.meshgrid(np.linspace(-2, 3, 51), np.linspace(0.2, 4, 77))
    group = stats.norm.pdf(grid, mean[..., None], sd[..., None])
    mass = stats.norm.pdf(mean, 0, 2) * stats.norm.pdf(sd) * (group @ each).prod(2)
    upper = np.average((group * (grid > 1)) @ each / (group @ each), (0, 1), mass)[-FOLDED:]

    assert found.diagnostics.converged
    assert upper.min() > 0.2
    values = prior.coefficients(*found.draws)[:, -FOLDED:, -1]
    np.testing.assert_allclose((values > 1).double().mean(0), upper, atol=0.06)
    assert found.draws.group[:, 0].mean() == pytest.approx(np.average(mean, weights=mass), abs=0.06)


def test_a_resumed_sampler_jumps_as_an_unbroken_one_does(posterior, tmp_path, monkeypatch):
    effort = replace(EFFORTS["auto"], warm_up=(2, 2, 2), aim=60, usual=100, most=100)
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)

    class Interrupted(Checkpoint):
        def save(self, notes, **groups):
            super().save(notes, **groups)
            assert "modes" in groups
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sample(*posterior, effort, 0, Interrupted(tmp_path / "state"), Progress(True))
    resumed, whole = (
        sample(*posterior, effort, 0, Checkpoint(path), Progress(True)) for path in (tmp_path / "state", None)
    )
    torch.testing.assert_close(resumed.draws, whole.draws)


def test_someone_alone_visits_both_of_their_modes_as_quadrature_says(full_effort):
    table = pd.DataFrame({"response": [0, 1] * 20})
    settings = Settings("none", "choice", fix={"lapse": 0}, prior={"drift": "normal(0, 5)"})
    prior = Hierarchy(build_spec(pxd.read_trials(table), settings))
    seen = 0.5 + torch.tensor(np.random.default_rng(0).normal(size=300))
    likelihood = Folded(torch.zeros(300, dtype=torch.long), torch.ones_like(seen), seen, torch.ones(300, dtype=bool))
    start = Point(torch.tensor([[0.3]]).double(), torch.zeros(1, 1, 0).double())
    found = sample(prior, likelihood, start, EFFORTS["auto"], 0, Checkpoint(None), Progress(True))

    grid = torch.linspace(-1, 3, 2001).double()
    mass = (likelihood.log_lik_by_trial(grid[:, None, None]).sum(1) - (grid / 5).square() / 2).softmax(0)
    assert found.diagnostics.converged
    assert float((found.draws.group > 1).double().mean()) == pytest.approx(float(mass[grid > 1].sum()), abs=0.06)


def test_a_real_person_alone_is_found_at_their_better_mode(real_data, full_effort):
    """Newton's method from the usual start ends at a t0 of 0.19 s, which is 7 nats below the mode at 0.23 s."""
    options = {"encoder": "none", "decision": "ddm", "vary": "drift=cat(congruent)", "quiet": True}
    t0 = pxd.fit(real_data / "flanker" / "trials.csv", where="participant=sub-004", **options).draws["t0"]
    assert (t0 > 0.21).mean() > 0.95
