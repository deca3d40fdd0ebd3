"""Draws the dot-motion data and their fit: python benchmarks/picture.py DATA_FOLDER docs/fit.png"""

import sys
from pathlib import Path

import pandas as pd

import pixeldrift as pxd
from pixeldrift.report.behaviour import condition_summaries
from pixeldrift.report.style import styled

table = pd.read_csv(Path(sys.argv[1]) / "dot-motion" / "trials.csv")
run = pxd.fit(table, task="dots")
data, model = (
    trials.assign(condition=pd.Categorical(trials["coherence"]), flanker="")
    for trials in (run.trials, run.simulate(table, repeats=100, seed=0))
)
figure = condition_summaries(data, model)
with styled():
    for axis in figure.axes[:2]:
        axis.set_xlabel("Coherence")
    figure.savefig(sys.argv[2], dpi=130)
