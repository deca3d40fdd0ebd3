"""How often a population's 90% interval for a contrast excludes zero, when the contrast is zero.

python benchmarks/contrasts.py [--studies 24]

Each study is that of typical.py, with new people, and with conditions that do nothing: three within people and two
between them. The studies share their images, and so one pre-trained encoder.
"""

import argparse

import numpy as np
import pandas as pd
from shapes import WINDOW, scenes
from typical import study

import pixeldrift as pxd

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--studies", type=int, default=24)
images, looks = scenes(300, np.random.default_rng(300))
vary = ["t0=block", "caution=cue", "gain=hand", "t0=group", "caution=site"]
encoder, rows = "compact", []
for seed in range(parser.parse_args().studies):
    table, random = study(looks, True, 400 + seed)[0], np.random.default_rng(seed)
    table["cue"], table["hand"] = random.choice(["x", "y"], (2, len(table)))
    table["site"] = np.where(table["participant"] < "p15", "x", "y")
    encoder = run = pxd.fit(table, images, encoder=encoder, vary=vary, hold_out="images", rt_range=WINDOW, quiet=True)
    rows.append(run.parameters.query("participant == 'population' and parameter.str.contains(' - ')"))
    found = pd.concat(rows)
    excluded = (found["lower"] > 0) | (found["upper"] < 0)
    print(f"{seed + 1} studies: {excluded.sum()} of {len(found)} intervals exclude zero", flush=True)
print(excluded.groupby(found["parameter"]).mean().round(2).to_string())
