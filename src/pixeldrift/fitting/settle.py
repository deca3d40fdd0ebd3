"""Fits the posterior alone, on all trials at once, with the evidence held fixed.

This is variational Gauss-Newton. Each round sets the covariance from the trials' scores under the
current posterior, and then maximises the ELBO over the mean by L-BFGS, in coordinates in which the
posterior is round. That follows the ridge between threshold, start range and drift, along which
stochastic gradients barely move. The draws are fixed, so the search is deterministic. They must not be
used to optimise the covariance too: it has enough freedom to fit them, and then grows without reason.
"""

from dataclasses import dataclass
from typing import final

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import OptimizeResult, minimize
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]
from torch import Tensor

from pixeldrift.fitting.model import Model
from pixeldrift.fitting.posterior import draw
from pixeldrift.fitting.tensors import TrialTensors

_THREADS = ThreadpoolController()
_MOST_ROUNDS = 25
_ITERATIONS = 10
_FEWEST_DRAWS = 500  # pairs per person; a person with few trials draws several for each


@final
@dataclass(frozen=True)
class Settling:
    """The ELBO per trial after each round, and whether it stopped rising."""

    elbo: list[float]
    converged: bool


@final
@dataclass(frozen=True)
class _Part:
    """Trials as (groups, width), with one person to a group. Padding has a weight of zero."""

    trials: TrialTensors
    evidence: Tensor | None
    weight: Tensor
    noise: Tensor

    def log_lik(self, model: Model, values: Tensor) -> Tensor:
        distribution = model.coefficients.distribution(values, self.evidence, self.trials)
        return distribution.log_density(self.trials.rt, self.trials.response)


def _parts(trials: TrialTensors, evidence: Tensor | None, weight: Tensor, size: int, seed: int) -> list[_Part]:
    person, device = trials.person.cpu().numpy(), trials.person.device
    own = [rows for rows in np.split(person.argsort(kind="stable"), np.bincount(person).cumsum()) if len(rows)]
    typical = np.median([len(rows) for rows in own])
    width, pairs = int(np.clip(typical / 8, 8, 256)), int(np.clip(_FEWEST_DRAWS / typical, 1, 8))
    places = np.concatenate([np.pad(rows, (0, -len(rows) % width), "edge") for rows in own])
    live = np.diff(places, prepend=-1) != 0
    random = torch.Generator().manual_seed(seed)
    groups = max(1, (6000 if device.type == "cpu" else 200_000) // (width * pairs))  # a CPU's part fits its cache
    parts = []
    for rows, real in zip(
        *(torch.tensor(a, device=device).view(-1, width).split(groups) for a in (places, live)), strict=True
    ):
        noise = torch.randn(pairs, *rows.shape, size, generator=random, dtype=torch.float64).to(device)
        parts.append(_Part(trials[rows], None if evidence is None else evidence[rows], weight[rows] * real, noise))
    return parts


def _information(model: Model, parts: list[_Part], mean: Tensor, factor: Tensor) -> Tensor:
    """Each person's sum of the outer products of their trials' scores, averaged over the draws."""
    information = torch.zeros_like(factor)
    for part in parts:
        person = part.trials.person[:, 0]
        values = draw(mean, factor, person, part.noise).requires_grad_()
        (score,) = torch.autograd.grad((part.log_lik(model, values) * part.weight.sqrt()).sum(), values)
        information.index_add_(0, person, (score.mT @ score).mean(0))
    return information


def _inverse_root(precision: Tensor) -> Tensor:
    root: Tensor = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(precision)))
    return root


def _factors(model: Model, information: Tensor, mean: Tensor, factor: Tensor) -> tuple[Tensor, Tensor]:
    """Each person's Cholesky factor given the population, and their movement per SD of the population's mean."""
    prior = model.coefficients.prior_curvature()
    if len(mean) == 1:
        return _inverse_root(information + prior), torch.zeros_like(factor)
    for _ in range(5):  # the population's covariance and the people's depend on each other
        pooling = torch.linalg.inv(model.coefficients.population(mean, factor))
        factor = _inverse_root(information + pooling)
    follow = factor @ factor.mT @ pooling
    return factor, follow @ _inverse_root(prior + (information @ follow).sum(0))


def _tolerance(mean: Tensor) -> float:
    """The search ends when a round gains fewer nats than this: a tenth of an SD for one person, a fifth in a group."""
    return 0.005 + 0.02 * (len(mean) - 1)


def _search(
    model: Model, parts: list[_Part], mean: Tensor, factor: Tensor, shared: Tensor
) -> tuple[float, float, Tensor]:
    """Some iterations from `mean`. Returns the ELBO at the start and at the best mean, and that mean."""
    steps = [draw(torch.zeros_like(mean), factor, part.trials.person[:, 0], part.noise) for part in parts]
    seen: list[tuple[float, Tensor]] = []

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        moves = mean.new_tensor(flat).view(-1, mean.shape[1])  # the population's, and then each person's
        centre = (mean + shared @ moves[0] + (factor @ moves[1:, :, None])[..., 0]).requires_grad_()
        elbo = model.coefficients.negative_divergence(centre, factor)
        (slope,) = torch.autograd.grad(elbo, centre)
        for part, step in zip(parts, steps, strict=True):
            term = (part.log_lik(model, centre[part.trials.person[:, :1]] + step).mean(0) * part.weight).sum()
            elbo, slope = elbo.detach() + term.detach(), slope + torch.autograd.grad(term, centre)[0]
        slopes = torch.cat([(slope[:, None] @ shared).sum(0), (slope[:, None] @ factor)[:, 0]])
        finite = bool((elbo + slopes.sum()).isfinite())  # if a trial step overshot, the line search comes back
        seen.append((float(elbo) if finite else -1e30, centre.detach()))
        return -seen[-1][0], -slopes.nan_to_num(0, 0, 0).cpu().numpy().ravel()

    def stop_when_flat(intermediate_result: OptimizeResult) -> None:
        if 0 <= seen[-1][0] - seen[-2][0] < _tolerance(mean) / 20:
            raise StopIteration

    start = np.zeros(mean.numel() + mean.shape[1])
    with _THREADS.limit(limits=1, user_api="blas"):  # SciPy's idle threads would spin on the cores that PyTorch needs
        minimize(
            loss,
            start,
            jac=True,
            method="L-BFGS-B",
            callback=stop_when_flat,
            options={"maxiter": _ITERATIONS, "ftol": 0.0, "gtol": 0.01},
        )
    return (seen[0][0], *max(seen, key=lambda entry: entry[0]))


def settle(
    model: Model, trials: TrialTensors, evidence: Tensor | None, seed: int, weight: Tensor | None = None
) -> Settling:
    """Fit the model's posterior to the trials, each of which counts `weight` times."""
    mean, factor = model.posterior.mean.detach().clone(), model.posterior.factor().detach()
    weight = torch.ones_like(trials.rt) if weight is None else weight
    parts = _parts(trials, evidence, weight, mean.shape[1], seed)
    information = torch.zeros_like(factor)
    elbos: list[float] = []
    calm = 0  # how many rounds in a row have gained little
    for number in range(_MOST_ROUNDS):
        # Scores from far away overstate the precision, and would stall the search if they were remembered.
        # Those from nearby are averaged, which damps swings.
        fresh = _information(model, parts, mean, factor * bool(number))
        information = information.lerp(fresh, 0.5 if calm > 1 else 1.0)
        factor, shared = _factors(model, information, mean, factor)
        before, after, mean = _search(model, parts, mean, factor, shared)
        elbos.append(after / float(weight.sum()))
        calm = calm + 1 if after - before < 0.5 * len(mean) else 0
        if converged := calm > 1 and after - before < _tolerance(mean):
            break
    # The ELBO treats the population's mean as known. Its uncertainty belongs in each person's intervals.
    model.posterior.assign(mean, torch.linalg.cholesky(factor @ factor.mT + shared @ shared.mT))
    return Settling(elbos, converged)
