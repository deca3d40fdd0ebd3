"""Maximises many small likelihoods at once, by damped Fisher scoring within bounds.

SciPy's optimisers take one problem at a time, and a profile interval for each of a study's curves needs thousands.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Places = NDArray[np.intp]

Score = tuple[Floats, Floats, Floats]
"""Log-likelihoods (problems,), gradients (problems, parameters) and information (problems, parameters, parameters)."""


def binomial_score(yes: Floats, no: Floats, p: Floats, q: Floats, slopes: Floats) -> Score:
    """The score of counts of `yes` and `no`, shape (problems, cells), whose probabilities are `p` and `q` = 1 - p.

    `slopes` holds the derivatives of p, shape (problems, parameters, cells).
    """
    p, q = np.maximum(p, 1e-12), np.maximum(q, 1e-12)
    gradient = (slopes @ (yes / p - no / q)[:, :, None])[:, :, 0]
    information = (slopes * ((yes + no) / (p * q))[:, None]) @ slopes.transpose(0, 2, 1)
    return (yes * np.log(p) + no * np.log(q)).sum(axis=1), gradient, information


def maximise(
    score: Callable[[Floats, Places], Score],
    start: Floats,
    lower: Floats,
    upper: Floats,
    stride: Floats,
    steps: int = 100,
    tolerance: float = 1e-6,
    hopeless: Callable[[Floats, int], NDArray[np.bool_]] | None = None,
) -> tuple[Floats, Score]:
    """The best parameters, shape (problems, parameters), and their score.

    Args:
        score: Takes the parameters of the unfinished problems, and which problems those are.
        start, lower, upper: Shape (problems, parameters). Equal bounds fix a parameter.
        stride: The longest step of each parameter, shape (parameters,).
        tolerance: A problem is finished when a step promises fewer nats than this.
        hopeless: Given all log-likelihoods and the step's number, says which problems to give up.
    """
    best = np.clip(start, lower, upper)
    live = np.arange(len(best))
    log_lik, gradient, information = score(best, live)
    damping = np.full(len(best), 1e-2)
    for number in range(steps):
        here, slope, curvature = best[live], gradient[live], information[live]
        free = ~(((here <= lower[live]) & (slope <= 0)) | ((here >= upper[live]) & (slope >= 0)))
        slope = slope * free
        # Damping in strides as well as by curvature keeps a flat direction from taking up the whole step.
        ridge = damping[live, None] * (1e-2 * np.einsum("ijj->ij", curvature) + stride**-2.0)
        system = curvature * (free[:, :, None] & free[:, None]) + ridge[:, :, None] * np.eye(len(stride))
        step = np.linalg.solve(system, slope[:, :, None])[:, :, 0]
        going = (step * slope).sum(axis=1) > tolerance
        if hopeless:
            going &= ~hopeless(log_lik, number)[live]
        live, step = live[going], step[going]
        if not len(live):
            break
        step /= np.maximum(1, np.abs(step / stride).max(axis=1, keepdims=True))
        tried = np.clip(best[live] + step, lower[live], upper[live])
        found = score(tried, live)
        gain = found[0] - log_lik[live]
        promised = (step * gradient[live]).sum(axis=1) / 2
        damping[live] *= np.where(gain > promised / 2, 0.2, np.where(gain > 0, 3, 10))
        damping[live] = np.maximum(damping[live], np.where(gain > 0, 1e-6, 0.1))
        for kept, new in zip((best, log_lik, gradient, information), (tried, *found), strict=True):
            kept[live[gain > 0]] = new[gain > 0]
    return best, (log_lik, gradient, information)
