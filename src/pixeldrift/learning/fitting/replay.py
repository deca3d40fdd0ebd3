"""Runs the learning rules through people's own stimuli and feedback, and scores their choices."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pixeldrift.learning.population import Reals, Tuning
from pixeldrift.learning.rules import RULES, Readout, descend
from pixeldrift.psychometrics.scoring import Floats, Score, binomial_score

# The effect is that of the positive pool on the starting log odds between zero and a typical level, and the ratio is
# the size of the negative pool's weight over the positive pool's. Unlike a weight and a criterion, the effect and the
# log odds at zero hardly change with the scale, which keeps the log-likelihood nearly quadratic.
PARAMETERS = ("log_effect", "log_ratio", "at_zero", "log_scale", "log_rate", "logit_lapse")
LOG_EFFECT, LOG_RATIO, AT_ZERO, LOG_SCALE, LOG_RATE, LOGIT_LAPSE = range(len(PARAMETERS))

CASE = np.dtype([("rule", "U20"), ("sign", float), ("person", np.intp), ("trials", np.intp)])
"""A rule, the sign of the negative pool's weights before any feedback, a person, and how many of their trials count."""

Cases = NDArray[np.void]

_NUDGE = 5e-3  # of a finite difference, in single precision
_SIDE_BY_SIDE, _AT_ONCE = 1200, 80_000  # readouts, and those times trials: few enough for the processor's cache


@final
@dataclass(frozen=True)
class History:
    """One person's trials, in order. Each array has shape (trials,).

    Attributes:
        level: Signed, on any scale.
        choice: True for the positive response.
        side: 1 where the positive response was correct, -1 where the other was, and 0 where neither.
        taught: Whether the person was told which was correct.
    """

    level: Floats
    choice: NDArray[np.bool_]
    side: Floats
    taught: NDArray[np.bool_]


def typical_level(level: Floats) -> float:
    """The upper quartile of the levels' sizes."""
    return float(np.quantile(np.abs(level[level != 0]), 0.75))


@final
class Replay:
    """Methods take `Cases` (cases), and parameters (cases, 6). Many run side by side, since the loop is the cost."""

    def __init__(self, histories: Sequence[History], tuning: Tuning) -> None:
        self.population = tuning.typical()
        self.lengths = np.array([len(own.level) for own in histories])
        self.first_taught = np.array([own.taught.argmax() for own in histories])
        self.typical_levels = np.array([typical_level(own.level) for own in histories])
        table = np.zeros((4, self.lengths.max(), len(histories)), np.float32)
        for person, (own, typical) in enumerate(zip(histories, self.typical_levels, strict=True)):
            table[:, : len(own.level), person] = own.level / typical, own.choice, own.side > 0, own.taught
        self._level, self._choice, self._target, self._taught = table

    def readout(self, parameters: Floats, signs: Floats) -> Readout:
        """Before the first trial."""
        population, scale = self.population, np.exp(parameters[:, LOG_SCALE])
        at_zero, at_typical = population.respond(np.outer([0, 1], scale)) * population.size
        weight = np.exp(parameters[:, LOG_EFFECT]) / (at_typical - at_zero)[population.positive].sum(0).clip(1e-6)
        weights = np.where(population.positive[:, None], weight, signs * weight * np.exp(parameters[:, LOG_RATIO]))
        criterion = parameters[:, AT_ZERO] - (weights * at_zero).sum(0)
        weights, gains = (weights * population.size).astype(np.float32), np.ones((2, len(scale)), np.float32)
        return Readout(weights, gains, criterion.astype(np.float32), population.positive)

    def probability(self, parameters: Floats, cases: Cases) -> Floats:
        """Of the positive response on each trial, shape (cases, trials). It means nothing past a case's trials."""
        found = np.zeros((len(cases), cases["trials"].max()))
        for rows, trials, logits in self._run(parameters[None], cases):
            found[rows, trials] = _with_lapses(logits[:, 0], parameters[rows])[0].T
        return found

    def log_lik(self, variants: Floats, cases: Cases) -> Floats:
        """Shape (variants, cases), for parameters (variants, cases, 6)."""
        total = np.zeros(variants.shape[:2])
        for rows, trials, logits in self._run(variants, cases):
            yes, no = self._counts(cases[rows], trials)
            p = _with_lapses(logits * (yes - no)[:, None], variants[:, rows])[0]
            total[:, rows] += (np.log(p) * (yes + no)[:, None]).sum(0)
        return total

    def score(self, parameters: Floats, cases: Cases) -> Score:
        """Of the log-likelihood."""
        count, size = parameters.shape
        total = np.zeros(count), np.zeros((count, size)), np.zeros((count, size, size))
        for rows, trials, logits in self._run(parameters + _NUDGE * np.eye(size, k=-1)[:, None], cases):
            p, tendency, lapse = _with_lapses(logits[:, 0], parameters[rows])
            slopes = np.empty_like(logits)
            steepness = (1 - tendency**2) * ((0.5 - lapse) / 2 / _NUDGE)
            np.multiply(logits[:, 1:] - logits[:, :1], steepness[:, None], out=slopes[:, :LOGIT_LAPSE])
            slopes[:, LOGIT_LAPSE] = tendency * (lapse * (lapse - 1))
            arrays = (*self._counts(cases[rows], trials), p, 1 - p, slopes)
            for whole, part in zip(total, binomial_score(*map(_cases_first, arrays)), strict=True):
                whole[rows] += part
        return total

    def _counts(self, cases: Cases, trials: slice) -> tuple[Reals, Reals]:
        """Of each response (trials, cases), with none on the trials that do not count."""
        counted = np.arange(trials.start, trials.stop)[:, None] < cases["trials"]
        yes = self._choice[trials, cases["person"]] * counted
        return yes, counted - yes

    def _run(self, variants: Floats, cases: Cases) -> Iterator[tuple[slice, slice, Reals]]:
        """Some cases and some trials at a time, with the log odds (trials, variants, cases) before lapses."""
        batches = -(-variants[..., 0].size // _SIDE_BY_SIDE)
        for first, last in itertools.pairwise(np.linspace(0, len(cases), min(batches, len(cases)) + 1).astype(int)):
            for trials, logits in self._run_together(variants[:, first:last], cases[first:last]):
                yield slice(first, last), trials, logits

    def _run_together(self, variants: Floats, cases: Cases) -> Iterator[tuple[slice, Reals]]:
        people, count, end = cases["person"], len(variants), cases["trials"].max()
        scales, scale_of = np.unique(np.exp(variants[..., LOG_SCALE]).astype(np.float32), axis=0, return_inverse=True)
        rates, change = np.exp(variants[..., LOG_RATE]).astype(np.float32), np.zeros((), np.float32)
        edges = [0, *np.flatnonzero(cases["rule"][1:] != cases["rule"][:-1]) + 1, len(cases)]
        runs = [slice(*own) for own in itertools.pairwise(edges)]  # of cases with one rule
        readouts = [self.readout(np.vstack([*variants[:, run]]), np.tile(cases["sign"][run], count)) for run in runs]
        for start in range(0, end, step := max(8, _AT_ONCE // rates.size)):
            trials = slice(start, min(start + step, end))
            level, length = self._level[trials, people], trials.stop - start
            logits, features = np.empty((length, *rates.shape), np.float32), []
            for run, readout in zip(runs, readouts, strict=True):
                rule = RULES[cases["rule"][run.start]]
                responses = self.population.respond((level[:, None, run] * scales[:, run]).reshape(length, -1))
                responses = responses.reshape(*responses.shape[:2], len(scales), -1).take(scale_of.ravel(), axis=2)
                responses, prepared = responses.reshape(*responses.shape[:2], -1), rule.prepare(readout)
                own = prepared.logits(responses)
                untaught = np.arange(start, trials.stop)[:, None] < self.first_taught[people[run]]
                if rule.opposes and untaught.any():
                    own = np.where(np.tile(untaught, count), readout.logits(responses), own)
                logits[..., run] = own.reshape(length, count, -1)
                features.append(rule.features(prepared, responses))
            padded = np.zeros((length, max(own.shape[1] for own in features), *rates.shape), np.float32)
            for run, own in zip(runs, features, strict=True):
                padded[:, : own.shape[1], :, run] = own.reshape(*own.shape[:2], count, run.stop - run.start)
            steps = (self._taught[trials, people][:, None] * rates).reshape(length, -1)
            flat = logits.reshape(length, -1), padded.reshape(*padded.shape[:2], rates.size)
            change = descend(*flat, np.tile(self._target[trials, people], count), steps, change)[1]
            yield trials, logits


def _cases_first(values: Reals) -> NDArray[Any]:
    return values.T.copy()


def _with_lapses(logits: Reals, parameters: Floats) -> tuple[Reals, Reals, Reals]:
    """The probability; its tendency from -1 to 1 before lapses; and the lapse rate."""
    lapse, tendency = special.expit(parameters[..., LOGIT_LAPSE]).astype(np.float32), np.tanh(logits / 2)
    return 0.5 + (0.5 - lapse) * tendency, tendency, lapse
