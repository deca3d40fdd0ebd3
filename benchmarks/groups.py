"""Simulated groups of people, for the benchmarks of group estimates. It shares no code with pixeldrift."""

import numpy as np
import pandas as pd
from scipy.special import expit

WINDOW = (0.1, 4.0)
SIDES = np.array(["left", "right"])

# For each coefficient on its link scale: the range from which a study's mean is drawn, and the SD between people.
POPULATIONS = {
    "lba": {
        "b": (np.log([0.6, 1.1]), 0.25),  # of b - A
        "A": (np.log([0.35, 0.9]), 0.2),
        "t0": (np.log([0.2, 0.35]), 0.15),
        "lapse": ([-5.5, -4.0], 0.6),
        "drift_match": ([2.3, 3.2], 0.4),
        "drift_mismatch": ([0.7, 1.3], 0.3),
        "bias": ([-0.15, 0.15], 0.1),
    },
    "ddm": {
        "a": (np.log([1.1, 1.9]), 0.2),
        "z": ([-0.2, 0.2], 0.15),
        "t0": (np.log([0.25, 0.4]), 0.15),
        "sv": (np.log([0.5, 1.2]), 0.3),
        "lapse": ([-5.5, -4.0], 0.6),
        "drift": ([1.0, 2.2], 0.45),
    },
}
CONDITION_SD = 0.06  # of people's effects of `cue` on log t0, whose mean is 0


def draw_people(model, means, count, random):
    """Link-scale values. Each is correlated 0.3 with the one before it."""
    noise = random.normal(size=(len(means), count))
    for place in range(1, len(noise)):
        noise[place] = 0.3 * noise[place - 1] + np.sqrt(1 - 0.3**2) * noise[place]
    return {
        name: means[name] + sd * own for (name, (_, sd)), own in zip(POPULATIONS[model].items(), noise, strict=True)
    }


def reported(model, people):
    """People's values as parameters.csv gives them."""
    values = {"t0": np.exp(people["t0"]), "lapse": expit(people["lapse"])}
    if model == "ddm":
        return values | {
            "a": np.exp(people["a"]),
            "z": expit(people["z"]),
            "sv": np.exp(people["sv"]),
            "drift": people["drift"],
        }
    start_range = np.exp(people["A"])
    left, right = (np.exp(people["b"] + side * people["bias"] / 2) + start_range for side in (1, -1))
    drifts = {name: people[name] for name in ("drift_match", "drift_mismatch")}
    return values | drifts | {"b": np.sqrt(left * right), "A": start_range, "bias_right": people["bias"] / 2}


def race(own, target, random):
    """Decision times and choices of the LBA."""
    rate = np.where(target[:, None] == [0, 1], own["drift_match"][:, None], own["drift_mismatch"][:, None])
    rate = rate + random.normal(size=rate.shape)
    gap = np.exp(own["b"][:, None] + own["bias"][:, None] * [0.5, -0.5])
    distance = gap + np.exp(own["A"])[:, None] * random.random(rate.shape)
    time = np.where(rate > 0, distance / rate, np.inf)
    return time.min(1), time.argmin(1)


def diffuse(own, target, random, step=2.5e-4):
    """Those of the diffusion, by small steps. The bounds move in by 0.5826 SD of a step, for unseen crossings."""
    top, margin = np.exp(own["a"]), 0.5826 * np.sqrt(step)
    drift = (2 * target - 1) * own["drift"] + np.exp(own["sv"]) * random.normal(size=len(target))
    place, time, going = expit(own["z"]) * top, np.full(len(target), np.inf), np.arange(len(target))
    for count in range(1, int(WINDOW[1] / step)):
        place[going] += drift[going] * step + np.sqrt(step) * random.normal(size=len(going))
        ended = (place[going] < margin) | (place[going] > top[going] - margin)
        time[going[ended]], going = count * step, going[~ended]
        if not len(going):
            break
    return time, (place > top / 2) * 1


def simulate_study(model, people, trials, seed, cue_varies=False):
    """A table, and the true group means and SDs. Neither `group` nor `cue` has any effect on average."""
    random = np.random.default_rng([seed, people, trials])
    means = {name: random.uniform(*ends) for name, (ends, _) in POPULATIONS[model].items()}
    everyone = draw_people(model, means, 400_000, random)
    truth = {name: values.mean() for name, values in reported(model, everyone).items()}
    truth |= {f"{name}:sd(Intercept)": sd for name, (_, sd) in POPULATIONS[model].items()}
    if model == "lba":  # here a bias is the log ratio of the two b - A, and in a fit their difference as a share of b
        shares = 2 * np.sinh(everyone["bias"] / 2) * expit(everyone["b"] - everyone["A"])
        truth["bias:sd(Intercept)"] = shares.std()
    person = np.repeat(np.arange(people), trials)
    own = {name: values[person] for name, values in draw_people(model, means, people, random).items()}
    target, cue = random.integers(2, size=(2, len(person)))
    t0 = np.exp(own["t0"] + cue_varies * random.normal(0, CONDITION_SD, people)[person] * (cue - 0.5))
    rt, choice, waiting = np.zeros(len(person)), np.zeros(len(person), int), np.arange(len(person))
    while len(waiting):  # a trial outside the window is done again
        part = {name: values[waiting] for name, values in own.items()}
        time, choice[waiting] = (race if model == "lba" else diffuse)(part, target[waiting], random)
        rt[waiting] = time + t0[waiting]
        waiting = waiting[(rt[waiting] < WINDOW[0]) | (rt[waiting] > WINDOW[1])]
    lapsed = random.random(len(person)) < expit(own["lapse"])
    rt[lapsed], choice[lapsed] = random.uniform(*WINDOW, lapsed.sum()), random.integers(2, size=lapsed.sum())
    columns = {"participant": [f"p{number}" for number in person], "group": np.where(person % 3, "many", "few")}
    columns |= {
        "cue": np.array(["off", "on"])[cue],
        "target": SIDES[target],
        "response": SIDES[choice],
        "rt": rt.round(4),
    }
    return pd.DataFrame(columns), truth
