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
from shapes import SLOPES, WINDOW, lba, play, shapes

import pixeldrift as pxd

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trials", type=int, default=4000)
parser.add_argument("--distinct", type=int, default=0)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
images, looks = shapes(options.distinct or options.trials, np.random.default_rng(options.seed))
looks = looks.reset_index(names="image").iloc[np.arange(options.trials) % len(looks)].reset_index(drop=True)
table = play(looks, lba(looks, 3 + looks[list(SLOPES)] @ pd.Series(SLOPES)), options.seed)
started = time.perf_counter()
run = pxd.fit(table, images, rt_range=WINDOW, quiet=True)
seconds, test = time.perf_counter() - started, run.trials.query("split == 'test'")
correct = test["drift_disc"].where(test["target"] == "disc", test["drift_square"])
slopes = dict(zip(SLOPES, np.linalg.lstsq(test[list(SLOPES)].assign(one=1.0), correct)[0], strict=False))
found = ", ".join(f"{name} {slope:.2f} (planted {SLOPES[name]})" for name, slope in slopes.items())
print(f"{seconds:.0f} s, {run.verdict.status}, gap {(test['true'] - test['log_lik']).mean():.3f}; {found}")
