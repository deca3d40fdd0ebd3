"""How well `explain` recovers a simulated observer's template, against a smoothed classification image.

    python benchmarks/templates.py [TRIALS] [SEEDS] [TEMPLATE...]

The observer sees a faint signal of either sign in noise, and weighs the pixels by a template that is not quite the
signal. That sets the drift of a diffusion, which is simulated here in NumPy. The classification image gets twice
the trials, and the smoothing that correlates best with the truth. `fit` and `explain` get their defaults.
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

import pixeldrift as pxd

NOISE, LABELS = 0.12, np.array(["dark", "light"])


def shapes(name: str, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The signal and the observer's template, each of length 1."""
    y, x = (np.indices((side, side)) + 0.5) / side - 0.5

    def blob(left: float, down: float, sd: float) -> np.ndarray:
        return np.exp(-((x - left) ** 2 + (y - down) ** 2) / (2 * sd**2))

    signal, template = {
        "surround": (blob(0, 0, 0.07), blob(0, 0, 0.07) - 0.3 * blob(0, 0, 0.14)),
        "gabor": (blob(0, 0, 0.16) * np.cos(25 * x), blob(0.04, -0.06, 0.11) * np.cos(25 * x + 6 * y)),
        "face": (
            blob(-0.2, -0.15, 0.05) + blob(0.2, -0.15, 0.05) - blob(0, 0.25, 0.07),
            blob(-0.2, -0.15, 0.05) + 0.4 * blob(0.2, -0.15, 0.05) - 0.5 * blob(0, 0.25, 0.07),
        ),
    }[name]
    return signal / np.linalg.norm(signal), template / np.linalg.norm(template)


def observe(name: str, trials: int, seed: int, side: int = 64) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The trials, their 8-bit images, and the drift's slope by each pixel. About 75% are correct."""
    random, (signal, template) = np.random.default_rng(seed), shapes(name, side)
    target = random.integers(2, size=trials)
    images = 0.5 + NOISE * (random.normal(size=(trials, side, side)) + (2 * target - 1)[:, None, None] * signal)
    images = (255 * images).round().clip(0, 255).astype(np.uint8)
    slope = 1.2 * template / NOISE  # the noise in the image moves the drift with an SD of 1.2
    drift, place, rt = ((images / 255 - 0.5) * slope).sum((1, 2)), np.zeros(trials), np.full(trials, 0.3)
    while (going := np.abs(place) < 0.8).any():
        place[going] += 0.001 * drift[going] + random.normal(0, 0.001**0.5, going.sum())
        rt[going] += 0.001
    return pd.DataFrame({"target": LABELS[target], "response": LABELS[1 * (place > 0)], "rt": rt}), images, slope


def correlation(found: np.ndarray, truth: np.ndarray) -> float:
    return float(np.corrcoef(found.ravel(), truth.ravel())[0, 1]) if np.ptp(found) else 0.0


def classification_image(table: pd.DataFrame, images: np.ndarray, truth: np.ndarray) -> float:
    """The correlation with the truth of the usual difference of means, within each signal, at its best smoothing."""
    total = np.zeros(images.shape[1:])
    for label in LABELS:
        shown, light = table["target"] == label, table["response"] == "light"
        total += images[shown & light].mean(0) - images[shown & ~light].mean(0)
    return max(correlation(gaussian_filter(total, sd), truth) for sd in np.arange(0, 6, 0.1))


def explained(table: pd.DataFrame, images: np.ndarray, **options: object) -> tuple[np.ndarray, pxd.Results]:
    """The template in the units of the truth: drift for a change of the whole range in one pixel."""
    results = pxd.explain(pxd.fit(table, images, quiet=True, **options), stimuli=0, quiet=True)
    values = results.tables["maps"].pivot(index="y", columns="x", values="template").to_numpy()
    return values / (0.01 * 0.1 * values.size), results


def shuffled(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    order = np.random.default_rng(seed).permutation(len(table))
    return table.assign(response=table["response"].to_numpy()[order], rt=table["rt"].to_numpy()[order])


def main(trials: int = 2000, seeds: int = 1, *names: str) -> None:
    for name in names or ["surround", "gabor", "face"]:
        for seed in range(seeds):
            table, images, truth = observe(name, 2 * trials, seed)
            own, started = (table[:trials], images[:trials]), time.process_time()
            found, results = explained(*own)
            print(
                f"{name}, seed {seed}: r = {correlation(found, truth):.3f} from {trials:,} trials, in "
                f"{time.process_time() - started:.0f} CPU s. Classification image: "
                f"{classification_image(*own, truth):.3f}, and {classification_image(table, images, truth):.3f} from "
                f"twice as many. {results.summary}",
                flush=True,
            )
            if not seed and name == "surround":
                nothing, results = explained(shuffled(own[0], seed), own[1])
                share = np.linalg.norm(nothing) / np.linalg.norm(found)
                print(
                    f"  Shuffled: r = {correlation(nothing, truth):.3f}, at {share:.1%} of the size. {results.summary}"
                )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]), *sys.argv[3:])
