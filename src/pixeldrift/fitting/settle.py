"""Fits the posterior alone, on all trials at once, with the evidence held fixed.

Each round sets the covariance from the trials' scores, and then moves the mean towards the mode by L-BFGS
in coordinates in which that covariance is round. The result is a Laplace approximation. Threshold, start
range, t0 and drift trade off along a long curved ridge: stochastic gradients barely move along it, and a
variational Gaussian shrinks to fit inside the curve, which makes its intervals several times too narrow.
"""

from dataclasses import dataclass
from typing import final

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import OptimizeResult, minimize
from threadpoolctl import ThreadpoolController
from torch import Tensor

from pixeldrift.fitting.model import Model
from pixeldrift.fitting.posterior import widened
from pixeldrift.fitting.tensors import TrialTensors

_THREADS = ThreadpoolController()
_MOST_ROUNDS = 30
_ITERATIONS = 12


@final
@dataclass(frozen=True)
class Settling:
    """The log posterior per trial after each round, up to a constant, and whether it stopped rising."""

    log_posterior: list[float]
    converged: bool


@final
@dataclass(frozen=True)
class _Part:
    """Trials as (groups, width), with one person to a group. Padding has a weight of zero."""

    trials: TrialTensors
    evidence: Tensor | None
    weight: Tensor

    def scores(self, model: Model, mean: Tensor) -> tuple[Tensor, Tensor]:
        """The weighted log-likelihood, and each trial's own gradient (groups, width, C)."""
        values = mean[self.trials.person].requires_grad_()
        distribution = model.coefficients.distribution(values, self.evidence, self.trials)
        log_lik = distribution.log_density(self.trials.rt, self.trials.response)
        return (log_lik.detach() * self.weight).sum(), torch.autograd.grad(log_lik.sum(), values)[0]


def _parts(trials: TrialTensors, evidence: Tensor | None, weight: Tensor) -> list[_Part]:
    person, device = trials.person.cpu().numpy(), trials.person.device
    own = [rows for rows in np.split(person.argsort(kind="stable"), np.bincount(person).cumsum()) if len(rows)]
    width = int(np.clip(np.median([len(rows) for rows in own]) / 8, 8, 256))
    places = np.concatenate([np.pad(rows, (0, -len(rows) % width), "edge") for rows in own])
    live = np.diff(places, prepend=-1) != 0
    groups = (12_000 if device.type == "cpu" else 400_000) // width  # a CPU's part fits in its cache
    pieces = (torch.tensor(values, device=device).view(-1, width).split(groups) for values in (places, live))
    return [
        _Part(trials[rows], None if evidence is None else evidence[rows], weight[rows] * real)
        for rows, real in zip(*pieces, strict=True)
    ]


def _inverse_root(precision: Tensor) -> Tensor:
    root: Tensor = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(precision)))
    return root


def _factors(model: Model, parts: list[_Part], mean: Tensor, factor: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each person's Cholesky factor given the population, their movement per SD of its mean, and that mean's factor."""
    information = torch.zeros_like(factor)
    for part in parts:
        score = part.scores(model, mean)[1]
        information.index_add_(0, part.trials.person[:, 0], score.mT @ (score * part.weight[..., None]))
    prior = model.coefficients.prior_curvature()
    if len(mean) == 1:
        return _inverse_root(information + prior), torch.zeros_like(factor), torch.zeros_like(prior)
    for _ in range(5):  # the population's covariance and the people's depend on each other
        pooling = torch.linalg.inv(model.coefficients.population(mean, factor))
        factor = _inverse_root(information + pooling)
    follow = factor @ factor.mT @ pooling
    root = _inverse_root(prior + (information @ follow).sum(0))
    return factor, follow @ root, root


def _tolerance(mean: Tensor) -> float:
    """The search ends when a round gains fewer nats than this: a twentieth of an SD alone, a seventh in a group."""
    return 0.001 + 0.01 * (len(mean) - 1)


def _search(
    model: Model, parts: list[_Part], mean: Tensor, factor: Tensor, shared: Tensor
) -> tuple[float, float, Tensor]:
    """Some iterations from `mean`. Returns the log posterior at the start and at the best mean, and that mean."""
    seen: list[tuple[float, Tensor]] = []

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        moves = mean.new_tensor(flat).view(-1, mean.shape[1])  # the population's, and then each person's
        centre = (mean + shared @ moves[0] + (factor @ moves[1:, :, None])[..., 0]).requires_grad_()
        # In a group, the people's own uncertainty keeps the population's covariance from collapsing.
        total = model.coefficients.expected_log_prior(centre, factor * (len(mean) > 1))
        (slope,) = torch.autograd.grad(total, centre)
        for part in parts:
            log_lik, score = part.scores(model, centre.detach())
            total = total.detach() + log_lik
            slope = slope.index_add(0, part.trials.person[:, 0], (part.weight[:, None] @ score)[:, 0])
        slopes = torch.cat([(slope[:, None] @ shared).sum(0), (slope[:, None] @ factor)[:, 0]])
        finite = bool((total + slopes.sum()).isfinite())  # if a trial step overshot, the line search comes back
        seen.append((float(total) if finite else -1e30, centre.detach()))
        return -seen[-1][0], -slopes.nan_to_num(0, 0, 0).cpu().numpy().ravel()

    def stop_when_flat(intermediate_result: OptimizeResult) -> None:
        if 0 <= seen[-1][0] - seen[-2][0] < _tolerance(mean) / 20:
            raise StopIteration

    with _THREADS.limit(limits=1, user_api="blas"):  # SciPy's idle threads would spin on the cores that PyTorch needs
        minimize(
            loss,
            np.zeros(mean.numel() + mean.shape[1]),
            jac=True,
            method="L-BFGS-B",
            callback=stop_when_flat,
            options={"maxiter": _ITERATIONS, "ftol": 0.0, "gtol": 0.005},
        )
    return (seen[0][0], *max(seen, key=lambda entry: entry[0]))


def settle(model: Model, trials: TrialTensors, evidence: Tensor | None, weight: Tensor | None = None) -> Settling:
    """Fit the model's posterior to the trials, each of which counts `weight` times."""
    mean, factor = model.posterior.mean.detach().clone(), model.posterior.factor().detach()
    weight = torch.ones_like(trials.rt) if weight is None else weight
    parts = _parts(trials, evidence, weight)
    scores: list[float] = []
    converged = False
    while not converged and len(scores) < _MOST_ROUNDS:
        factor, shared, root = _factors(model, parts, mean, factor)
        before, after, mean = _search(model, parts, mean, factor, shared)
        converged = bool(scores) and after - before < _tolerance(mean)
        scores.append(after / float(weight.sum()))
    if len(mean) > 1:
        # Each person's pull on the population's mean, as in a sandwich estimator. It needs no guess to be right.
        pulls = torch.linalg.solve(model.coefficients.population(mean, factor), (mean - mean.mean(0)).T)
        model.posterior.population = (root @ root.T @ pulls * (len(mean) / (len(mean) - 1)) ** 0.5).cpu()
    # The search treats the population's mean as known. Its uncertainty belongs in each person's intervals.
    model.posterior.assign(mean, widened(factor, shared))
    return Settling(scores, converged)
