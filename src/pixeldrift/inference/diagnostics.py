"""The checks on draws, from ArviZ. It takes a second to import, so each function does that when it is called."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

Floats = NDArray[np.float64]

MOST_PARETO_K = 0.7
_SHORTEST_TAIL = 5  # draws, to which ArviZ can fit a Pareto distribution
_STEADY = 0.3  # a trial whose log-likelihood has a smaller SD over the draws has weights that need no smoothing


def effective_draws(draws: Floats, method: str = "bulk") -> Floats:
    """How many independent draws are worth as much as those of each quantity (quantities, chains, draws)."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        return np.asarray(array_stats.ess(draws, method=method, prob=0.05 if method == "tail" else None))


def r_hat(draws: Floats) -> Floats:
    """The rank-normalised split R-hat of each quantity (quantities, chains, draws). Near 1, the chains agree."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        return np.asarray(array_stats.rhat(draws))


def leave_one_out(log_lik: Floats) -> tuple[Floats, Floats]:
    """Each trial's log density under the posterior of all other trials, and its Pareto k, from (draws, trials)."""
    from arviz_stats.base import array_stats

    weights, pareto_k, uneven = -log_lik, np.zeros(log_lik.shape[1]), log_lik.std(0) > _STEADY
    # With a fixed lapse rate, a trial faster than t0 has one density in all such draws. ArviZ refuses so flat a tail.
    tail = int(min(len(log_lik) / 5, 3 * len(log_lik) ** 0.5))
    uneven &= ((log_lik == log_lik.min(0)).sum(0) < tail) & (tail >= _SHORTEST_TAIL)
    if uneven.any():
        with warnings.catch_warnings(action="ignore"):  # of a large k, which the caller reports
            smoothed, pareto_k[uneven] = array_stats.psislw(log_lik[:, uneven].T)
        weights[:, uneven] = smoothed.T
    return logsumexp(weights + log_lik, axis=0) - logsumexp(weights, axis=0), np.nan_to_num(pareto_k)
