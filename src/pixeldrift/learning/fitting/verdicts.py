"""What the fits of the rules say about one person, with no help from the others."""

import numpy as np
import pandas as pd
from scipy import special

from pixeldrift.learning.fitting.pooled import rule_probabilities
from pixeldrift.learning.fitting.replay import LOG_RATE, LOG_SCALE, LOGIT_LAPSE, History, Replay
from pixeldrift.learning.fitting.search import Expansion
from pixeldrift.learning.rules import NO_LEARNING, RULES
from pixeldrift.psychometrics.scoring import Floats

CANNOT_TELL, NO_RULE = "cannot tell", "no rule fits"
SURE = 0.9
"""The probability from which a rule is named as the verdict."""

_MISFIT = 0.001


def fits_alone(replay: Replay, alone: Expansion) -> tuple[pd.DataFrame, Floats]:
    """A row for each person and rule, and its probability of the positive response, shape (people, rules, trials)."""
    evidence = pd.Series(alone.log_evidence()).groupby([alone.cases["rule"], alone.cases["person"]], sort=False)
    best, shape = alone.of(evidence.idxmax().to_numpy()), (len(RULES), len(replay.lengths))
    averaged = evidence.agg(np.logaddexp.reduce) - np.log(evidence.size())  # over the signs
    readout = replay.readout(best.parameters, best.cases["sign"])
    weights = readout.weights / replay.population.size
    table = {
        "rule": best.cases["rule"],
        "probability": rule_probabilities(averaged.to_numpy().reshape(shape).T).T.ravel(),
        "log_evidence": averaged.to_numpy(),
        "log_lik": best.log_lik,
        "rate": np.where(best.cases["rule"] == NO_LEARNING, np.nan, np.exp(best.parameters[:, LOG_RATE])),
        "lapse": special.expit(best.parameters[:, LOGIT_LAPSE]),
        "scale": np.exp(best.parameters[:, LOG_SCALE]) / replay.typical_levels[best.cases["person"]],
        "weight_positive": weights[0],
        "weight_negative": weights[-1],
        "criterion": readout.criterion,
    }
    probability = replay.probability(best.parameters, best.cases).reshape(*shape, -1).swapaxes(0, 1)
    return pd.DataFrame(table, best.cases["person"]).sort_index(kind="stable"), probability


def stretches(history: History, probability: Floats) -> pd.DataFrame:
    """The share of positive choices, and each rule's prediction, by stretch of trials and by the level's sign.

    `probability` has shape (rules, trials). `trial` is the middle of a stretch, counted from 1.
    """
    count = len(history.level)
    table = pd.DataFrame(probability.T, columns=list(RULES))
    table.insert(0, "observed", history.choice)
    table.insert(0, "trial", np.arange(1, count + 1))
    stretch, sign = np.arange(count) * np.clip(count // 50, 2, 24) // count, np.where(history.level > 0, 1, -1)
    cells = table.groupby([pd.Series(stretch, name="stretch"), pd.Series(sign, name="sign")])
    return cells.mean().assign(trials=cells.size()).reset_index().drop(columns="stretch")


def misfit(history: History, p: Floats) -> float:
    """The p of a chi-square test of predictions, in cells of time by level. It is small if they miss the choices."""
    count = len(p)
    parts = int(np.clip(np.sqrt(count / 40), 2, 8))
    rank = pd.Series(history.level).rank().to_numpy() - 1
    cell = np.arange(count) * parts // count * parts + (rank * parts // count).astype(int)
    excess, variance = np.bincount(cell, history.choice - p), np.bincount(cell, p * (1 - p))
    # The added one keeps a single lapse in a cell of near certainty from deciding the test.
    terms = (excess**2 / (variance + 1))[variance > 0]
    return float(special.chdtrc(max(1, len(terms) - 3), terms.sum()))


def verdict(history: History, fits: pd.DataFrame, probability: Floats) -> dict[str, object]:
    """The most probable rule, whether that is sure, and how probable it is that the person learned at all."""
    first, second = np.argsort(-fits["probability"].to_numpy())[:2]
    rules, chances = fits["rule"].to_numpy(), fits["probability"].to_numpy()
    p_fit = misfit(history, probability[first])
    return {
        "verdict": NO_RULE if p_fit < _MISFIT else rules[first] if chances[first] >= SURE else CANNOT_TELL,
        "rule": rules[first],
        "probability": chances[first],
        "runner_up": rules[second],
        "runner_up_probability": chances[second],
        "p_learning": chances[rules != NO_LEARNING].sum(),
        "p_fit": p_fit,
        "trials": len(history.level),
        "with_feedback": int(history.taught.sum()),
    }
