"""Each learning rule as a hierarchical model, in which everyone follows it with parameters of their own."""

from dataclasses import dataclass
from typing import final

import numpy as np
import pandas as pd
import torch
from scipy import special

from pixeldrift.inference.mode import Mode, find_mode
from pixeldrift.inference.posterior import log_lik_by_person
from pixeldrift.learning.fitting.quadratic import Quadratic
from pixeldrift.learning.fitting.replay import LOG_RATE, PARAMETERS, Replay
from pixeldrift.learning.fitting.search import PRIOR_MEAN, PRIOR_SD, Expansion, expand
from pixeldrift.learning.fitting.terms import INTERVAL, draw, people_and_group, point_at
from pixeldrift.learning.rules import NO_LEARNING, RULES
from pixeldrift.model.defaults import between_people
from pixeldrift.model.hierarchy import Hierarchy
from pixeldrift.model.spec import Coefficient, Spec
from pixeldrift.progress import Progress
from pixeldrift.psychometrics.scoring import Floats
from pixeldrift.runs.summary import estimates
from pixeldrift.trials.windows import NO_WINDOW

_BETWEEN = (0.5, 0.25, 1.5, 0.4, 0.5, 0.7)  # guesses at each parameter's SD between people
_MOST_ROUNDS, _SETTLED = 4, 0.02  # nats a person
_OUT_OF_REACH = 6  # nats a person behind the best rule, which pooling would not make up
_CHECKED = 24  # draws


@final
@dataclass(frozen=True)
class Pooled:
    """One rule at its mode. Each person's `likelihood` is the quadratic of their `expansion`."""

    expansion: Expansion
    hierarchy: Hierarchy
    likelihood: Quadratic
    mode: Mode
    log_evidence: float


def rule_probabilities(log_evidence: Floats) -> Floats:
    """From (..., rules).

    Beforehand, a rule is twice as probable as one that contains it, and no learning twice as probable as all of them.
    """
    shares = pd.Series({name: 1.0 if rule.contains else 2.0 for name, rule in RULES.items()})
    shares[NO_LEARNING] = 2 * shares.drop(NO_LEARNING).sum()
    return np.asarray(special.softmax(np.nan_to_num(log_evidence, nan=-np.inf) + np.log(shares.to_numpy()), axis=-1))


def _hierarchy(people: int) -> Hierarchy:
    coefficients = [
        Coefficient(
            name, "Intercept", name, prior=f"normal({mean}, {sd})", between=between_people(guess) * (people > 1)
        )
        for name, mean, sd, guess in zip(PARAMETERS, PRIOR_MEAN, PRIOR_SD, _BETWEEN, strict=True)
    ]
    windows = dict.fromkeys(map(str, range(people)), NO_WINDOW)
    return Hierarchy(Spec("none", "choice", ["0", "1"], windows, None, None, {}, coefficients, (), {}, {}))


def _with_best_sign(alone: Expansion, rule: str) -> tuple[Expansion, int]:
    """A rule's cases with the sign that suits the group, and how many signs there were."""
    own = alone.of(alone.cases["rule"] == rule)
    totals = pd.Series(own.log_evidence()).groupby(own.cases["sign"]).sum()
    return own.of(own.cases["sign"] == totals.idxmax()), len(totals)


def pool(replay: Replay, alone: Expansion, rule: str, rounds: int = _MOST_ROUNDS) -> Pooled:
    """From a `search`."""
    return _pool_from(replay, *_with_best_sign(alone, rule), rounds)


def _pool_from(replay: Replay, expansion: Expansion, signs: int, rounds: int = _MOST_ROUNDS) -> Pooled:
    """The group's mode, and people's expansions under it, are found in turn."""
    hierarchy, earlier = _hierarchy(people := len(expansion.cases)), -np.inf
    point = point_at(hierarchy, torch.tensor(expansion.parameters))
    for number in range(rounds):
        centre, gradient, information = map(torch.tensor, (expansion.parameters, *expansion[3:]))
        likelihood = Quadratic.around(centre, gradient, information)
        mode = find_mode(hierarchy, likelihood, point)
        constant = expansion.log_lik.sum() - float(log_lik_by_person(likelihood, centre[None]).sum())
        evidence, point = mode.log_evidence(likelihood) + constant - np.log(signs), mode.point
        if people == 1 or number == rounds - 1 or abs(evidence - earlier) < _SETTLED * people:
            break
        precision = torch.cholesky_inverse(hierarchy.covariance_root(point.group)[0])
        prior = hierarchy.fixed_effects(point.group)[0].numpy(), precision.numpy()
        expansion, earlier = expand(replay, expansion.cases, mode.coefficients.numpy(), prior), evidence
    return Pooled(expansion, hierarchy, likelihood, mode, evidence)


def weigh_rules(replay: Replay, alone: Expansion) -> tuple[pd.DataFrame, dict[str, Pooled]]:
    """The group's `probability` and `log_evidence` by `rule`, and the fits of the rules that are within reach."""
    totals = pd.Series({rule: _with_best_sign(alone, rule)[0].log_evidence().sum() for rule in RULES})
    within_reach = totals > totals.max() - _OUT_OF_REACH * len(replay.lengths) - 10
    within_reach[totals.drop(NO_LEARNING).idxmax()] = True  # for the learning rates
    fits = {rule: pool(replay, alone, rule) for rule in totals.index[within_reach]}
    best = max(fits, key=lambda rule: fits[rule].log_evidence)
    if best != NO_LEARNING and NO_LEARNING in fits:
        # At a rate near 0, any rule is no learning. Expanded at the same place, the two share their errors.
        cases, parameters = fits[best].expansion.cases.copy(), fits[best].expansion.parameters.copy()
        cases["rule"], parameters[:, LOG_RATE] = NO_LEARNING, PRIOR_MEAN[LOG_RATE]
        again = _pool_from(replay, Expansion(cases, parameters, *replay.score(parameters, cases)), signs=2, rounds=1)
        fits[NO_LEARNING] = max(fits[NO_LEARNING], again, key=lambda fit: fit.log_evidence)
    evidence = np.array([fits[rule].log_evidence if rule in fits else np.nan for rule in RULES])
    table = {"probability": rule_probabilities(evidence), "log_evidence": evidence - np.nanmax(evidence)}
    return pd.DataFrame({"rule": list(RULES), **table}), fits


def learning_rates(replay: Replay, fit: Pooled, progress: Progress) -> tuple[pd.DataFrame, bool]:
    """Each person's rate and then the group's median, with credible intervals; and whether to trust those.

    That needs chains that agree, and quadratics that miss the typical person's log-likelihood by under 1 nat.
    """
    found = draw(fit.hierarchy, fit.likelihood, fit.mode.point, progress)
    rates = np.exp(people_and_group(fit.hierarchy, found.draws)[..., LOG_RATE])
    some = fit.hierarchy.coefficients(*found.draws)[:: -(-len(rates) // _CHECKED)]
    errors = replay.log_lik(some.numpy(), fit.expansion.cases) - log_lik_by_person(fit.likelihood, some).numpy()
    table = estimates(rates.T, INTERVAL).assign(estimate=np.median(rates, 0))
    return table, found.diagnostics.converged and bool(np.median(errors.std(0)) < 1)
