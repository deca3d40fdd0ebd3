"""Fit a task of your own from arrays, and compare it with a model that is told the conditions.

The task is to say whether a bar is upright or flat, at four contrasts. The trials are simulated.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import pixeldrift as pxd

# Eight images: two orientations at four contrasts, on mid-grey.
stimuli = pd.MultiIndex.from_product([["flat", "upright"], [0.05, 0.1, 0.2, 0.4]], names=["target", "contrast"])
images = np.full((len(stimuli), 32, 32), 0.5)
for image, (target, contrast) in zip(images, stimuli, strict=True):
    (image if target == "flat" else image.T)[14:18, 6:26] += contrast

# A simulated observer, whose drift for the correct response grows with contrast.
random = np.random.default_rng(0)
table = stimuli.to_frame(index=False).reset_index(names="image").sample(3000, replace=True, random_state=0)
matches = table[["target"]].to_numpy() == ["flat", "upright"]
rate = random.normal(np.where(matches, 2 + 5 * table[["contrast"]], 1.0)).clip(min=1e-9)
finish = (1.2 - random.uniform(0, 0.5, rate.shape)) / rate
table = table.assign(rt=0.3 + finish.min(1), response=np.array(["flat", "upright"])[finish.argmin(1)])

trials = pxd.read_trials(table, images, rt_range=(0.1, 3))
from_pixels = pxd.fit(trials, image_size=32)
from_labels = pxd.fit(trials, encoder="none", vary="drift=contrast", quiet=True)

print(from_pixels.parameters.round(3))
for name, run in [("pixels", from_pixels), ("labels", from_labels)]:
    test = run.trials[run.trials["split"] == "test"]
    print(f"Test log-likelihood from {name}: {test['log_lik'].mean():.3f}")

with tempfile.TemporaryDirectory() as folder:
    from_pixels.save(Path(folder) / "bars")
    simulated = pxd.load(Path(folder) / "bars").simulate(trials, repeats=20)
print((simulated["response"] == simulated["target"]).groupby(simulated["contrast"]).mean().round(3))
