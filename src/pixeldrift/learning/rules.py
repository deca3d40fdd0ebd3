"""The readout and its learning rules. They take any population's responses, shape (trials, neurons, observers)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pixeldrift.errors import InputError, listing
from pixeldrift.learning.population import Reals


@final
@dataclass(frozen=True)
class Readout:
    """The log odds of the positive response are the sum over pools of gain * sum(weight * response), plus a criterion.

    Attributes:
        weights: Shape (neurons, observers).
        gains: The positive pool's and the negative pool's, shape (2, observers).
        criterion: Shape (observers,).
        positive: Which neurons are in the positive pool, shape (neurons,).
    """

    weights: Reals
    gains: Reals
    criterion: Reals
    positive: NDArray[np.bool_]

    @staticmethod
    def naive(positive: NDArray[np.bool_], observers: int) -> "Readout":
        """Before any learning: weights and gains of 1, and a criterion of 0."""
        ones = np.ones((len(positive), observers), np.float32)
        return Readout(ones, ones[:2], 0 * ones[0], positive)

    @property
    def neuron_gains(self) -> Reals:
        return self.gains.take((~self.positive).astype(int), axis=0)

    def logits(self, responses: Reals) -> Reals:
        """Shape (trials, observers)."""
        return _weighted(responses, self.weights * self.neuron_gains) + self.criterion


def _weighted(responses: Reals, weights: Reals) -> Reals:
    return np.asarray(np.einsum("tno,no->to", responses, weights))


@final
@dataclass(frozen=True)
class Rule:
    """What learns. The log odds are linear in it, so a rule is a set of features and where their steps go.

    Attributes:
        features: The derivatives of the log odds by what learns, shape (trials, parameters, observers).
        changed: The readout after a change of shape (parameters, observers) in what learns.
        contains: The rules that change only a part of what this one changes.
        opposes: Whether the negative pool's weights are made negative when training starts.
    """

    learns: str
    features: Callable[[Readout, Reals], Reals]
    changed: Callable[[Readout, Reals], Readout]
    contains: tuple[str, ...] = ()
    opposes: bool = False

    def prepare(self, readout: Readout) -> Readout:
        """The readout with which training starts."""
        opposed = np.where(readout.positive[:, None], readout.weights, -np.abs(readout.weights))
        return replace(readout, weights=opposed) if self.opposes else readout

    def train(self, readout: Readout, responses: Reals, targets: ArrayLike, rate: ArrayLike) -> tuple[Reals, Readout]:
        """The log odds on each trial, before its feedback, and the readout after the last trial.

        `targets` is true where the positive response is correct. It and `rate` broadcast to (trials, observers), and a
        rate of 0 is a trial without feedback.
        """
        logits, change = descend(readout.logits(responses), self.features(readout, responses), targets, rate)
        return logits, self.changed(readout, change)


def descend(
    logits: Reals, features: Reals, targets: ArrayLike, rate: ArrayLike, earlier: Reals | float = 0.0
) -> tuple[Reals, Reals]:
    """One gradient step a trial on the cross-entropy. `logits` are those without learning, and are overwritten.

    Returns them with learning, and the total change in what learns, which starts at `earlier`.
    """
    # The error t - y is (sign - tanh(logit / 2)) / 2, and NumPy's tanh is several times as fast as SciPy's expit.
    signs, steps = 2 * np.asarray(targets, logits.dtype) - 1, np.asarray(rate, logits.dtype) / 2
    change, half = np.full(features.shape[1:], earlier, logits.dtype), np.array(0.5, logits.dtype)
    if len(change):
        for logit, feature, sign, step in zip(
            logits, features, *np.broadcast_arrays(signs, steps, logits)[:2], strict=True
        ):
            logit += change[0] * feature[0] if len(change) == 1 else np.einsum("po,po->o", change, feature)
            change += feature * (step * (sign - np.tanh(logit * half)))
    return logits, change


def _constant(readout: Readout, responses: Reals) -> Reals:
    return np.ones_like(responses[:, :1])


def _neurons(readout: Readout, responses: Reals) -> Reals:
    return np.concatenate([responses * readout.neuron_gains, _constant(readout, responses)], axis=1)


def _pools(readout: Readout, responses: Reals) -> Reals:
    pools = (readout.positive, ~readout.positive)
    return np.stack([_weighted(responses, readout.weights * pool[:, None]) for pool in pools], axis=1)


def _total(readout: Readout, responses: Reals) -> Reals:
    return _weighted(responses, readout.weights)[:, None]


def _move_criterion(readout: Readout, change: Reals) -> Readout:
    return replace(readout, criterion=readout.criterion + change[-1])


def _move_weights(readout: Readout, change: Reals) -> Readout:
    return replace(_move_criterion(readout, change), weights=readout.weights + change[:-1])


def _move_gains(readout: Readout, change: Reals) -> Readout:
    return replace(readout, gains=readout.gains + change)


NO_LEARNING = "none"
RULES = {
    NO_LEARNING: Rule("nothing", lambda readout, responses: responses[:, :0], lambda readout, change: readout),
    "criterion-sum": Rule("the criterion, on the sum of the pools", _constant, _move_criterion),
    "criterion-diff": Rule("the criterion, on the difference of the pools", _constant, _move_criterion, opposes=True),
    "optimal": Rule("every weight and the criterion", _neurons, _move_weights, ("criterion-sum", "criterion-diff")),
    "gain": Rule("each pool's gain", _pools, _move_gains, ("shared-gain",)),
    "shared-gain": Rule("one gain for both pools", _total, _move_gains),
}
LEARNERS = tuple(name for name in RULES if name != NO_LEARNING)


def check_rules(option: str, names: tuple[str, ...]) -> None:
    if unknown := [name for name in names if name not in RULES]:
        raise InputError(f"{option} {listing(unknown)} is not one of {listing(RULES, 6)}.")
