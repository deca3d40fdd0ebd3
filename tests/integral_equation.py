"""First-passage densities by a Volterra integral equation (Buonocore et al., 1990; Smith, 2000).

It shares nothing with the solver: it has no nodes between the bounds, no mirror images and no change of measure.
"""

import numpy as np
from scipy.integrate import cumulative_simpson


def first_passage(drift, bound, slope, start, leak=0.0, end=1.5, steps=1500):
    """Times (steps), and the density (2, steps) at the lower and upper bound, for dx = (drift(t) - leak x) dt + dW.

    `bound` and `slope` give the upper bound and its derivative. The rule's leading error is extrapolated away.
    """
    (time, coarse), (_, fine) = (_solve(drift, bound, slope, start, leak, end, count) for count in (steps, 2 * steps))
    return time, (2**1.5 * fine[:, 1::2] - coarse) / (2**1.5 - 1)


def _solve(drift, bound, slope, start, leak, end, steps):
    time, sign = np.linspace(0, end, steps + 1), np.array([-1.0, 1.0])[:, None]
    drifts, edges, slopes = drift(time) + 0 * time, sign * (bound(time) + 0 * time), sign * (slope(time) + 0 * time)
    moved = cumulative_simpson(drifts * np.exp(leak * time), x=time, initial=0) * np.exp(-leak * time)
    kept, variance = np.exp(-leak * time), -np.expm1(-2 * leak * time) / (2 * leak) if leak else time
    pace = slopes - drifts + leak * edges

    def kernel(now, then, origin):
        gap = edges[:, now, None, None] - moved[now] - kept[now - then] * (origin - moved[then])
        spread = variance[now - then]
        return (
            np.exp(-(gap**2) / (2 * spread)) / np.sqrt(2 * np.pi * spread) * (pace[:, now, None, None] - gap / spread)
        )

    density = np.zeros((2, steps + 1))
    for now in range(1, steps + 1):
        earlier = (kernel(now, np.arange(1, now), edges[:, 1:now]) * density[:, 1:now]).sum((1, 2)) * end / steps
        density[:, now] = sign[:, 0] * (earlier - kernel(now, np.array([0]), start)[:, 0, 0])
    return time[1:], density[:, 1:]


def functions_of(bound, values):
    """The first arguments of `first_passage`, from `v`, `a`, `z`, and any of `collapse`, `leak`, `peak` and `tau`."""
    first, rate, tau = values["a"] / 2, values.get("collapse", 0), values.get("tau", 1)
    shapes = {
        "flat": (lambda t: first, lambda t: 0),
        "linear": (lambda t: first * (1 - rate * t), lambda t: -first * rate),
        "exponential": (lambda t: first * np.exp(-rate * t), lambda t: -rate * first * np.exp(-rate * t)),
    }

    def drift(t):
        return values["v"] + values.get("peak", 0) / tau * np.exp(1 - t / tau) * (1 - t / tau)

    return drift, *shapes[bound], values["a"] * (values["z"] - 0.5), values.get("leak", 0)
