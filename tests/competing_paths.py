"""Simulations of the leaky competing accumulator that share nothing with the package, and their distance from it."""

import numpy as np
import torch
from scipy.integrate import cumulative_trapezoid

from pixeldrift.decision import MODELS


def simulate(drift, b, leak, inhibition, count, random, step=0.0005, end=4.0):
    """Decision times and responses by Euler's method. A trial that lasts to the `end` has the response -1.

    Both edges are moved in by what a path does between steps (Siegmund, 1979).
    """
    edge, drift = 0.5826 * step**0.5, np.asarray(drift, np.float32)[:, None]
    x, rows = np.full((len(drift), count), edge, np.float32), np.arange(count)
    time, response, top = np.full(count, end), np.full(count, -1), np.reshape(b, (-1, 1)) - edge
    for number in range(int(end / step)):
        x += (drift - leak * x - inhibition * (x.sum(0) - x)) * step
        x = np.maximum(x + random.standard_normal(x.shape, np.float32) * step**0.5, edge)
        ends = (x > top).any(0)
        time[rows[ends]], response[rows[ends]] = (
            (number + random.uniform(0.5, 1.5, ends.sum())) * step,
            (x[:, ends] - top).argmax(0),
        )
        x, rows = x.compress(~ends, 1), rows[~ends]
        if not len(rows):
            break
    return time, response


def arguments(drift, b, leak, inhibition):
    """The drifts and the parameters, as the model takes them."""
    values = {"b": b, "leak": leak, "inhibition": inhibition, "t0": 0.0, "drift": drift}
    parameters = {name: torch.tensor(value, dtype=torch.float64).view(1, -1) for name, value in values.items()}
    return parameters.pop("drift"), parameters


def total_variation(drift, b, leak, inhibition, time, response, bins=20):
    """Between some trials and the density, over bins of each response's times that hold 1 / `bins` of all or less.

    Chance alone gives about 0.4 times the root of (bins / trials).
    """
    grid = np.geomspace(1e-4, time.max(), 4000)
    density = MODELS["lca"].log_densities(torch.tensor(grid)[:, None], *arguments(drift, b, leak, inhibition))
    masses = cumulative_trapezoid(density[:, 0].exp().numpy().T, grid, initial=0)
    misses = abs((response < 0).mean() - (1 - masses[:, -1].sum()))
    for place, mass in enumerate(masses):
        own = time[response == place]
        count = max(1, int(np.ceil(bins * len(own) / len(time))))
        edges = np.quantile(own, np.arange(1, count) / count) if count > 1 else []
        misses += abs(np.diff([0, *np.interp(edges, grid, mass), mass[-1]]) - len(own) / count / len(time)).sum()
    return misses / 2
