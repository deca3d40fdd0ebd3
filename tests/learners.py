"""Simulated observers in the training study: diffusions in which one thing changes."""

import numpy as np
import pandas as pd
from scipy import optimize, special

from pixeldrift.experiment.protocol import Protocol
from pixeldrift.learning.fitting.learners import Learners

TESTED = np.array(Protocol().test_coherences)
STEP, STEPS = 0.002, 2000


def paper_bias(sensitivity, a, offset, weight):
    """The paper's Eq. 2 over a whole test, for a diffusion that starts midway."""
    hits = (
        special.expit(a * drift).mean()
        for drift in (weight * sensitivity * TESTED + offset, sensitivity * TESTED - offset)
    )
    expansion, contraction = (special.ndtri(rate) ** 2 for rate in hits)
    return (expansion - contraction) / 2


def draw_observer(account, random, bias_change=None):
    """Before training the bias is the paper's, -0.26 to -0.14. Its significant changes were 0.161 and 0.281."""
    a, threshold = random.uniform(1.1, 1.7), random.uniform(0.15, 0.35)
    k = special.logit(0.82) / (a * threshold)
    before = random.uniform(-0.263, -0.138)
    after = before + (bias_change or random.uniform(0.161, 0.281))
    offset = optimize.brentq(lambda value: paper_bias(k, a, value, 1) - before, -1.5, 1.5)
    factor = 1 / random.uniform(0.7, 0.8)  # the threshold falls by 20 to 30%
    ends = {
        "criterion": optimize.brentq(lambda value: paper_bias(k, a, value, 1) - after, -1.5, 1.5) - offset,
        "weights": np.log(optimize.brentq(lambda value: paper_bias(k, a, offset, value) - after, 1, 20)),
        "gain": np.log(factor),
        "caution": np.log(factor),
        "t0": -random.uniform(0.02, 0.04),
    }
    own = {"k": k, "a": a, "offset": offset, "onset": random.uniform(0.3, 0.45), "days": random.uniform(1.5, 8)}
    return {**own, **{name: end * (name == account) for name, end in ends.items()}}


def respond(observers, level, day, last, random):
    """(rt, choice) for one trial of each observer, by Euler steps. `observers` maps each number to an array."""
    done = np.expm1(-(day - 1) / observers["days"]) / np.expm1(-(last - 1) / observers["days"])
    gain, weight, caution = (np.exp(done * observers[name]) for name in ("gain", "weights", "caution"))
    seen = level + random.normal(0, 0.04, len(level))  # about the noise in the dots themselves
    drift = gain * observers["k"] * np.where(seen > 0, weight, 1) * seen + observers["offset"]
    drift = drift + done * observers["criterion"]
    steps = random.standard_normal((len(level), STEPS), np.float32) * STEP**0.5 + STEP * drift[:, None]
    path = steps.cumsum(1)
    crossed = abs(path) > (observers["a"] * caution / 2 - 0.5826 * STEP**0.5)[:, None]  # less the usual overshoot
    end = np.where(crossed.any(1), crossed.argmax(1), STEPS - 1)
    choice = np.where(random.random(len(level)) < 0.02, random.random(len(level)) < 0.5, path[range(len(end)), end] > 0)
    return observers["onset"] + done * observers["t0"] + STEP * (end + 1), choice


def simulate_study(observers, random, protocol=None):
    """A trials table for a mapping from participants' names to `draw_observer`'s numbers."""
    protocol, count = protocol or Protocol(), len(observers)
    numbers = {name: values.to_numpy() for name, values in pd.DataFrame(list(observers.values())).items()}
    last, rows = protocol.training_days + 2, []

    def trial(coherence, day):
        level = coherence * random.choice([-1, 1], count)
        rt, choice = respond(numbers, level, day, last, random)
        rows.append((np.full(count, day), level, rt.round(3), choice))
        return choice == (level > 0)

    for day in range(1, last + 1):
        if day in (1, last):
            for coherence in random.permuted(np.tile(TESTED[:, None], count), axis=0).repeat(
                protocol.test_block_trials, 0
            ):
                trial(coherence, day)
        for _ in range(protocol.blocks_per_day * (1 < day < last)):
            stair = protocol.staircase.begin(count)
            for _ in range(protocol.training_block_trials):
                stair = protocol.staircase.after(stair, trial(stair.level, day))
    day, level, rt, choice = (np.array(column).T.ravel() for column in zip(*rows, strict=True))
    table = {"participant": np.repeat(list(observers), len(rows)), "day": day, "strength": level.round(5), "rt": rt}
    return pd.DataFrame({**table, "response": np.where(choice, "expansion", "contraction"), "simulated": 1})


def prepared(table, decision="ddm"):
    """Such a table as `learning fit` holds it."""
    columns = {
        "trial": table.groupby("participant").cumcount() + 1,
        "sitting": table["day"] - 1,
        "level": table["strength"],
    }
    return Learners.of(table.assign(**columns, choice=table["response"] == "expansion"), decision)
