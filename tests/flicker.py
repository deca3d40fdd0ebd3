"""A simulated observer of movies, with a known weighting in time. It shares no code with the package."""

import numpy as np
import pandas as pd

RATE, SIDE = 20, 16
BOUND, T0, STEP = 0.9, 0.3, 0.001


def weight(time):
    """The drift for each unit of evidence. It is highest 250 ms into the movie."""
    return 0.4 + 1.8 * np.exp(-(((time - 0.25) / 0.22) ** 2))


def decide(evidence, rate, random):
    """RTs and choices, by Euler's method, from evidence (trials, frames) that outlasts every decision."""
    time = np.arange(int(evidence.shape[1] / rate / STEP)) * STEP
    position, rt = np.zeros(len(evidence)), np.full(len(evidence), np.nan)
    edge = BOUND - 0.5826 * STEP**0.5  # a path that is seen only at steps misses some crossings
    for now in time:
        going = np.isnan(rt)
        drift = weight(now) * evidence[going, int(now * rate + 1e-9)]
        position[going] += drift * STEP + random.normal(0, STEP**0.5, going.sum())
        rt[going & (abs(position) > edge)] = T0 + now + STEP
    return rt, np.where(position > 0, "right", "left")


def flicker_study(trials, seed=0, cut=True, seconds=6):
    """Two patches flicker in noise, and the observer says which is brighter. Returns the table and the movies.

    With `cut`, each movie ends at the response.
    """
    random = np.random.default_rng(seed)
    strength = random.choice([-0.8, -0.3, 0.3, 0.8], trials)
    evidence = strength[:, None] + random.normal(0, 2, (trials, seconds * RATE))
    rt, response = decide(evidence, RATE, random)
    pattern = np.zeros((SIDE, SIDE))
    pattern[4:12, 2:7], pattern[4:12, 9:14] = -1, 1
    lengths = np.ceil(np.nan_to_num(rt * RATE, nan=1)).astype(int) if cut else np.full(trials, 2 * RATE)
    shown = (own[:length, None, None] * pattern for own, length in zip(evidence, lengths, strict=True))
    movies = [(128 + 12 * own + random.normal(0, 8, own.shape)).clip(0, 255).astype(np.uint8) for own in shown]
    target = np.where(strength > 0, "right", "left")
    table = pd.DataFrame({"image": range(trials), "target": target, "response": response, "rt": rt})
    return table.dropna(), movies
