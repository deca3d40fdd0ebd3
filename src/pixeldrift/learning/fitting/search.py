"""Finds where each person's likelihood under each rule has its mass, which is where the pooled model expands it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pixeldrift.learning.fitting.replay import AT_ZERO, CASE, LOG_RATE, LOG_SCALE, LOGIT_LAPSE, Cases, Replay
from pixeldrift.learning.rules import NO_LEARNING, RULES
from pixeldrift.psychometrics.scoring import Floats, Places, Score, maximise

PRIOR_MEAN = np.array([np.log(3), 0, 0, np.log(0.3), np.log(0.01), special.logit(0.015)])
PRIOR_SD = np.array([1.4, 0.5, 6, 1, 2, 1.2])
"""Of the normal priors on a lone person's parameters, or on a group's means."""

_LOWER = np.array([-8, -4, -50, np.log(0.01), np.log(1e-7), -9])
_UPPER = np.array([6, 4, 50, np.log(3), 0, special.logit(0.3)])
_STRIDE = np.array([0.7, 0.7, 2, 0.5, 1, 1])
_SCALES, _RATES = np.log([0.06, 0.13, 0.28, 0.6]), np.log([1e-4, 2e-3, 0.02])
_FIRST_TRIALS, _GROWTH = 1000, 5  # with feedback, that are searched first; and the factor by which they then grow
_FAR = 20  # nats behind a person's best rule, where another's exact fit no longer matters


class Expansion(NamedTuple):
    """Some cases' parameters, with the log-likelihood there, its gradient and the Fisher information."""

    cases: Cases
    parameters: Floats
    log_lik: Floats
    gradient: Floats
    information: Floats

    def of(self, chosen: NDArray[np.bool_] | Places) -> "Expansion":
        return Expansion(*(own[chosen] for own in self))  # type: ignore[arg-type]

    def log_evidence(self) -> Floats:
        """Of each case alone, by Laplace's approximation. A parameter that a rule does not use costs nothing."""
        precision = self.information * np.outer(PRIOR_SD, PRIOR_SD) + np.eye(len(PRIOR_SD))
        return np.asarray(self.log_lik + _log_prior(self.parameters) - np.linalg.slogdet(precision)[1] / 2)


def _log_prior(parameters: Floats) -> Floats:
    return np.asarray(-(((parameters - PRIOR_MEAN) / PRIOR_SD) ** 2).sum(-1) / 2)


def expand(
    replay: Replay,
    cases: Cases,
    start: Floats,
    prior: tuple[Floats, Floats] | None = None,
    held: tuple[int, ...] = (),
    hopeless: Callable[[Floats, int], NDArray[np.bool_]] | None = None,
    tolerance: float = 0.03,
) -> Expansion:
    """At each case's mode, under a normal `prior` with this mean and precision, or else under the usual one."""
    mean, precision = prior or (PRIOR_MEAN, np.diag(PRIOR_SD**-2))

    def with_prior(score: Score, parameters: Floats, sign: int) -> Score:
        pull = sign * (mean - parameters) @ precision
        return score[0] - (pull * (mean - parameters)).sum(1) / 2, score[1] + pull, score[2] + sign * precision

    lower, upper = (np.where(np.isin(range(len(mean)), held), start, edge) for edge in (_LOWER, _UPPER))
    found, score = maximise(
        lambda parameters, rows: with_prior(replay.score(parameters, cases[rows]), parameters, 1),
        *(start, lower, upper, _STRIDE, 25, tolerance, hopeless),
    )
    return Expansion(cases, found, *with_prior(score, found, -1))


def search(replay: Replay, trials: Places, earlier: Expansion | None = None) -> Expansion:
    """Every rule on the first so many `trials` of each person alone, perhaps from an `earlier` search of fewer.

    A person may start by adding the pools or by subtracting them, unless the rule itself says which. Cases are in
    the order of the rules, then of those signs, and then of the people.
    """
    signs = {"criterion-sum": [1], "criterion-diff": [-1, 1] if replay.first_taught.any() else [-1]}
    kinds = [(rule, sign) for rule in RULES for sign in signs.get(rule, [1, -1])]
    same_rule = np.array([[one == other for one, _ in kinds] for other, _ in kinds])

    def hopeless(heights: Floats, step: int) -> NDArray[np.bool_]:
        heights, slack = heights.reshape(len(kinds), -1), 400 / 2**step
        own_best = np.where(same_rule[..., None], heights, -np.inf).max(1)
        return np.ravel((heights < own_best - 4 - slack) | (heights < heights.max(0) - _FAR - slack) & (step > 1))

    found, reach = earlier, trials.max() if earlier else _FIRST_TRIALS
    while found is None or (found.cases["trials"].reshape(-1, len(trials)) < trials).any():
        enough = np.where(trials < replay.first_taught + 2 * reach, trials, replay.first_taught + reach)
        cases = _cases(kinds, enough)
        start = found.parameters if found else _starts(replay, cases, enough)
        found = expand(replay, cases, start, hopeless=hopeless, tolerance=0.03 if (enough == trials).all() else 0.5)
        reach *= _GROWTH
    return found


def _cases(kinds: list[tuple[str, int]], trials: Places) -> Cases:
    return np.array([(*kind, *own) for kind in kinds for own in enumerate(trials)], dtype=CASE)


def _starts(replay: Replay, cases: Cases, trials: Places) -> Floats:
    """The best of a grid of rates and scales, at the readouts that fit the first trials."""
    # A quick learner shows the starting readout only briefly, and a slow one for long. A first test shows it well.
    early = []
    for least in [0] if replay.first_taught.min() > 200 else [0, 500]:
        lengths = np.minimum(np.maximum(replay.first_taught + 10, least), trials)
        fixed = _cases([(NO_LEARNING, sign) for _ in _SCALES for sign in (1, -1)], lengths)
        start = np.tile(PRIOR_MEAN, (len(fixed), 1))
        start[:, LOG_SCALE], start[:, AT_ZERO] = _SCALES.repeat(2 * len(trials)), 0
        early.append(expand(replay, fixed, start, held=(LOG_SCALE, LOGIT_LAPSE), tolerance=0.5).parameters)
    readouts = np.vstack(early).reshape(-1, 2, len(trials), len(PRIOR_MEAN))
    grid = np.tile(readouts[:, (cases["sign"] < 0) * 1, cases["person"]], (len(_RATES), 1, 1))
    grid[..., LOG_RATE] = _RATES.repeat(len(readouts))[:, None]
    return np.asarray(grid[(replay.log_lik(grid, cases) + _log_prior(grid)).argmax(0), range(len(cases))])
