"""Checks that default settings recover effects of contrast, colour and position that were planted in simulated trials.

python benchmarks/planted.py [--trials 4000] [--distinct 0]

Each image is a disc or a square, which is the choice. Its contrast, hue and position each change the
drift of the correct response, and no column names them. `--distinct N` reuses N images; 0 draws every
trial anew.
"""

import argparse
import time

import numpy as np
import pandas as pd
import torch

import pixeldrift as pxd
from pixeldrift.decision import MODELS
from pixeldrift.decision.observed import Windowed

SLOPES = {"contrast": 0.6, "colour": 0.4, "position": -0.4}  # drift per unit; each runs from -1 to 1


def study(trials: int, distinct: int, seed: int) -> tuple[pd.DataFrame, np.ndarray, Windowed]:
    random, count = np.random.default_rng(seed), distinct or trials
    looks = pd.DataFrame(random.uniform(-1, 1, (count, 3)), columns=list(SLOPES)).assign(square=np.arange(count) % 2)
    y, x = np.mgrid[:96, :128]
    images = np.empty((count, 96, 128, 3), np.uint8)
    for image, (contrast, colour, position, square) in zip(images, looks.to_numpy(), strict=True):
        dx, dy = x - 64 - 40 * position, y - 48 - random.uniform(-20, 20)
        depth = 12.4 - np.maximum(abs(dx), abs(dy)) if square else 14 - np.hypot(dx, dy)  # equal areas
        tint = (60 + 35 * contrast) * np.array([1 + 0.3 * colour, 1 - 0.3 * colour, 1])
        image[:] = (128 + depth.clip(0, 1)[..., None] * tint).round()
    table = looks.assign(image=np.arange(count)).iloc[np.arange(trials) % count].reset_index(drop=True)
    drift = np.full((trials, 2), 0.5)
    drift[np.arange(trials), table["square"]] = 3 + table[list(SLOPES)] @ pd.Series(SLOPES)
    b, start, t0, lapse, low, high = torch.tensor([1.5, 0.5, 0.3, 0, 0.1, 3], dtype=torch.float64)
    truth = Windowed(MODELS["lba"], torch.tensor(drift), {"b": b, "A": start, "t0": t0}, lapse, low, high)
    rt, response = truth.sample(torch.Generator().manual_seed(seed))
    return table.assign(rt=rt.numpy(), response=response.numpy(), target=table["square"]), images, truth


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    parser.add_argument("--distinct", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    table, images, truth = study(options.trials, options.distinct, options.seed)
    started = time.perf_counter()
    run = pxd.fit(table, images, rt_range=(0.1, 3), quiet=True)
    seconds, fitted = time.perf_counter() - started, run.trials
    true = truth.log_density(torch.tensor(table["rt"]), torch.tensor(table["response"])).numpy()
    test = fitted.assign(gap=true - fitted["log_lik"])[fitted["split"] == "test"]
    correct = np.where(test["square"], test["drift_1"], test["drift_0"])
    slopes = np.linalg.lstsq(test[list(SLOPES)].assign(one=1.0), correct)[0]
    found = ", ".join(
        f"{name} {slope:.2f} (planted {SLOPES[name]})" for name, slope in zip(SLOPES, slopes, strict=False)
    )
    print(f"{seconds:.0f} s, {run.verdict.status}, gap {test['gap'].mean():.3f}; {found}")
