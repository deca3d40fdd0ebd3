"""First-passage densities for a drift that jumps, from the forward equation by Chebyshev collocation.

Time is exact within a frame, by a matrix exponential. It uses no change of measure, no sine modes and no images.
"""

import numpy as np
from scipy.linalg import expm


def first_passage_in_frames(drifts, frame, phases, a, z, leak=0.0, points=90):
    """The density (2, frames, phases) at the lower and the upper bound. No phase of the first frame may be near 0."""
    x = -np.cos(np.pi * np.arange(points + 1) / points) * a / 2
    signs = (-1.0) ** np.arange(points + 1) * np.r_[2, np.ones(points - 1), 2]
    slope = signs[:, None] / signs / (x[:, None] - x + np.eye(points + 1))
    slope -= np.diag(slope.sum(1))
    # So soon after the start, the bounds are out of reach and the density is normal.
    begun, start = min(frame / 2, (a * min(z, 1 - z)) ** 2 / 80), a * (z - 0.5)
    kept = -np.expm1(-leak * begun) / leak if leak else begun
    mean, variance = start + (drifts[0] - leak * start) * kept, kept * (1 - leak * kept / 2)
    density = (np.exp(-((x - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance))[1:-1]
    found, exits = np.zeros((2, len(drifts), len(phases))), slope[[0, -1], 1:-1] * [[0.5], [-0.5]]
    for number, drift in enumerate(drifts):
        change = (slope @ slope / 2 - slope * (drift - leak * x))[1:-1, 1:-1]
        since = np.append(phases, 1) * frame - begun * (number == 0)
        states = [expm(change * time) @ density if time > 0 else 0 * density for time in since]
        found[:, number], density = exits @ np.transpose(states[:-1]), states[-1]
    return found
