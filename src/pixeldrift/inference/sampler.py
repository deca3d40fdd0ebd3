"""Draws from the posterior: warms up, samples until its checks pass or its patience ends, and says which it was."""

import math
from dataclasses import asdict, dataclass
from typing import final

import numpy as np
import torch
from torch import Tensor

from pixeldrift.inference.chains import Chains
from pixeldrift.inference.checkpoint import Checkpoint
from pixeldrift.inference.coordinates import Point
from pixeldrift.inference.diagnostics import effective_draws, leave_one_out, r_hat
from pixeldrift.inference.posterior import Likelihood, Prior, pointwise
from pixeldrift.progress import Progress

MOST_ERROR = 1.0
"""The largest SD, in nats over the draws, by which the coreset's log-likelihood may miss that of all trials."""

_FIRST_CHECK, _LAST_CHECK = 60, 200  # draws on which the coreset is checked
_MOST_REPAIRS = 3  # of the coreset. The last gives the people whom it misses all their trials
# The moves are tuned again if R-hat is so far above what would be accepted, with so few effective draws or much work.
_MOST_RETUNINGS, _APART, _FEW_DRAWS = 3, 0.1, 25
_DOUBT = 5  # the factor by which an early guess at the work that is needed may be too high
_STRETCH = 20  # sweeps, after which the chains can be saved


@final
@dataclass(frozen=True)
class Effort:
    """How hard to work. Effective draws and R-hat are the worst among the group's fixed effects and SDs.

    Attributes:
        warm_up: The sweeps in each round of warm-up. Between rounds the coordinates and the coreset are made anew.
        aim, r_hat: Sampling ends with this many effective draws, and an R-hat below this.
        usual, least, loose_r_hat: After `usual` gradients of the likelihood, these two are enough.
        most: It gives up after this many, or once those two seem far out of reach.
        exact: Whether to sample on every trial, and not on a coreset.
        kept: The most draws to keep.
    """

    warm_up: tuple[int, ...]
    aim: int
    r_hat: float
    usual: int
    least: int
    loose_r_hat: float
    most: int
    exact: bool
    kept: int


EFFORTS = {
    "auto": Effort((8, 8, 10, 12), 400, 1.05, 1200, 100, 1.1, 10_000, exact=False, kept=2000),
    "mcmc": Effort((20, 30, 60, 60), 1000, 1.01, 40_000, 400, 1.01, 200_000, exact=True, kept=4000),
}


@final
@dataclass(frozen=True)
class Diagnostics:
    """`effective_draws` and `r_hat` are those of the worst parameter, and `coreset_error` is as for `MOST_ERROR`."""

    chains: int
    sweeps: int
    trials_used: int
    effective_draws: float
    r_hat: float
    coreset_error: float
    mixed: bool

    @property
    def converged(self) -> bool:
        """Whether the chains agree, and the trials that they ran on stand for all."""
        return self.mixed and self.coreset_error <= MOST_ERROR


@final
@dataclass(frozen=True)
class Sample:
    """Draws of the model's parameters, chain by chain, and each trial's leave-one-out log-likelihood and Pareto k."""

    draws: Point
    diagnostics: Diagnostics
    left_out: Tensor
    pareto_k: Tensor


@final
@dataclass
class _Count:
    """How far a run has come. `stage` counts every round of warm-up and every stretch of sampling."""

    stage: int = 0
    round: int = 0  # the next one of warm-up
    gradients: int = 0  # of the likelihood, for the draws so far
    wanted: int = 0  # sweeps until the draws are next judged
    repairs: int = 0
    retunings: int = 0
    trusted: bool = False  # whether the coreset has passed a check with ease, and so needs only the last


def sample(
    prior: Prior,
    likelihood: Likelihood,
    start: Point,
    effort: Effort,
    seed: int,
    checkpoint: Checkpoint,
    progress: Progress,
) -> Sample:
    """Sample from near `start`, which is the mode of all or most of the trials."""
    if saved := checkpoint.load():
        progress.say("Resuming the sampler.")
        count, chains = _Count(**saved.notes), Chains.restore(prior, likelihood, saved.tensors)
    else:
        count, most = _Count(), 4 if effort.exact else 16 if prior.people == 1 else 12
        chains = Chains.near(prior, likelihood, start, most, _generator(seed, 0))
    run = _Run(chains, count, effort, seed, checkpoint, progress)
    while True:
        run.warm_up()
        run.draw()
        if found := run.review():
            return found


def _generator(seed: int, stage: int) -> torch.Generator:
    return torch.Generator().manual_seed(int(np.random.default_rng([seed, stage]).integers(2**62)))


@final
@dataclass(frozen=True)
class _Run:
    """Each stage has a seed of its own, so a resumed run draws what an unbroken one would."""

    chains: Chains
    count: _Count
    effort: Effort
    seed: int
    checkpoint: Checkpoint
    progress: Progress

    @property
    def _tolerance(self) -> float:
        """Of the coreset, in nats a person, whose errors add up as independent ones do."""
        return min(0.1, 0.3 / math.sqrt(self.chains.prior.people))

    def _next_stage(self) -> torch.Generator:
        self.count.stage += 1
        return _generator(self.seed, self.count.stage)

    def _save(self) -> None:
        if self.checkpoint.due():
            self.checkpoint.save(asdict(self.count), **self.chains.tensors())

    def warm_up(self) -> None:
        """Take the rounds that are left, if any."""
        effort, chains, count = self.effort, self.chains, self.count
        if not (rounds := effort.warm_up[count.round :]):
            return
        with self.progress.task("Warming up the sampler", sum(rounds)) as advance:
            for sweeps in rounds:
                generator, count.round = self._next_stage(), count.round + 1
                left = len(effort.warm_up) - count.round
                seen, gradients = chains.run(
                    sweeps, generator, advance, adapt=True, short=left > 1, explore=count.round == 1
                )
                # The last round only finds the step sizes.
                draws = chains.rescale(seen, anchor=True) if left else chains.coordinates.leave(seen.point)
                if left == 2:
                    chains.find_modes(generator)
                if effort.exact and count.round > 1:
                    chains.weights = chains.likelihood.weight
                elif not left or count.round == 1:
                    chains.choose_trials(draws, 0.4, None if left else self._tolerance, generator)
                elif left == 2 and chains.modes:
                    chains.choose_trials(draws, 0.4, None, generator, chains.modes.people)
                # However long they are, a few sweeps could not be judged.
                count.wanted = min(effort.aim // len(chains), effort.usual // min(gradients, 36))
                self._save()

    def draw(self) -> None:
        """Take the sweeps that are wanted, in stretches."""
        count, chains = self.count, self.chains
        so_far = f", after {self._judge()[0]:.0f} effective draws" if chains.sweeps > 3 else ""
        with self.progress.task(f"Sampling{so_far}", count.wanted) as advance:
            while count.wanted:
                sweeps, first = min(count.wanted, _STRETCH), not chains.sweeps
                seen, gradients = chains.run(sweeps, self._next_stage(), advance)
                chains.keep(seen)
                if first and not count.retunings and 2 * sweeps >= _STRETCH:  # these draws say more than warm-up did
                    chains.rescale(seen, anchor=False)
                count.gradients, count.wanted = count.gradients + sweeps * gradients, count.wanted - sweeps
                self._save()

    def review(self) -> Sample | None:
        """The result, or else None, after planning more sweeps, a repair of the coreset or new tuning."""
        effort, chains, count, (effective, disagreement) = self.effort, self.chains, self.count, self._judge()
        count.wanted = self._further(effective, disagreement)
        slow = effective < _FEW_DRAWS or count.gradients > 2 * effort.usual
        if count.wanted and slow and disagreement > effort.loose_r_hat + _APART and count.retunings < _MOST_RETUNINGS:
            chains.retune(self._next_stage())
            count.retunings, count.trusted = count.retunings + 1, False
            if count.retunings == 1:  # the chains were most likely still on their way, so these draws were warm-up
                count.round, count.repairs, count.gradients = len(effort.warm_up) - 1, 0, 0
                chains.forget()
                return None
        if count.wanted and (effort.exact or count.trusted):
            return None
        errors, left_out, pareto_k = self._compare(_FIRST_CHECK if count.wanted else _LAST_CHECK, not count.wanted)
        error, mixed = float(errors.sum(1).std()), effective >= effort.least and disagreement <= effort.loose_r_hat
        count.trusted = error < MOST_ERROR / 2
        early = count.wanted and chains.sweeps * len(chains) <= effort.aim  # when even a near miss is worth a repair
        if error > MOST_ERROR * (0.8 if early else 1) and (count.wanted or mixed) and count.repairs < _MOST_REPAIRS:
            self._repair(errors)
        if count.wanted:
            return None
        used = int(chains.weights.count_nonzero())
        diagnostics = Diagnostics(len(chains), chains.sweeps, used, effective, disagreement, error, mixed)
        return Sample(chains.thinned(effort.kept), diagnostics, left_out, pareto_k)

    def _judge(self) -> tuple[float, float]:
        """The fewest effective draws and the largest R-hat. Correlations are left out: most follow their prior."""
        watched = self.chains.draws.group[..., : sum(self.chains.prior.sizes[:2])].permute(2, 0, 1).numpy()
        return float(effective_draws(watched).min()), float(np.nan_to_num(r_hat(watched), nan=np.inf).max())

    def _further(self, effective: float, disagreement: float) -> int:
        """How many more sweeps to take, with so many effective draws and that R-hat."""
        effort, spent = self.effort, self.count.gradients

        def needed(draws: int, limit: float) -> float:
            """The factor on the work so far. R-hat's excess over 1 falls in proportion to it."""
            return max(draws / max(effective, 1), (disagreement - 1) / (limit - 1))

        if needed(effort.aim, effort.r_hat) <= 1:
            return 0
        factor = min(1.1 * needed(effort.aim, effort.r_hat), effort.usual / spent)
        if factor < 1.05:
            factor = needed(effort.least, effort.loose_r_hat)
            if factor <= 1 or spent >= effort.most or factor * spent > _DOUBT * effort.most:
                return 0
            factor = min(1.2 * factor, effort.most / spent)
        return math.ceil(self.chains.sweeps * (min(factor, 2) - 1))

    def _compare(self, draws: int, score: bool) -> tuple[Tensor, Tensor, Tensor]:
        """The coreset's error (draws, people) against all trials, and with `score` their leave-one-out scores and k."""
        likelihood, coefficients = self.chains.likelihood, self.chains.prior.coefficients(*self.chains.thinned(draws))
        errors, (left_out, pareto_k) = (
            coefficients.new_zeros(coefficients.shape[:2]),
            coefficients.new_zeros(2, len(likelihood.weight)),
        )
        for rows, log_lik in pointwise(likelihood, coefficients):
            errors.index_add_(1, likelihood.person[rows], log_lik * (self.chains.weights - likelihood.weight)[rows])
            if score:
                left_out[rows], pareto_k[rows] = map(torch.tensor, leave_one_out(log_lik.numpy()))
        return errors, left_out, pareto_k

    def _repair(self, errors: Tensor) -> None:
        """Choose more trials for the people who account for most of the coreset's error, and drop the draws so far."""
        count, chains, (sizes, order) = self.count, self.chains, errors.var(0).sort()
        missed, count.repairs, count.gradients = order[sizes.cumsum(0) > (MOST_ERROR / 3) ** 2], count.repairs + 1, 0
        self.progress.say("Some people's chosen trials did not stand for the rest. Sampling again with more.")
        count.wanted = min(chains.sweeps, self.effort.aim // len(chains))
        if count.repairs < _MOST_REPAIRS:
            chains.choose_trials(
                chains.thinned(self.effort.kept), 0.4, self._tolerance / 3**count.repairs, self._next_stage(), missed
            )
        else:
            chains.weights = torch.where(
                torch.isin(self.chains.likelihood.person, missed), self.chains.likelihood.weight, chains.weights
            )
        chains.forget()
