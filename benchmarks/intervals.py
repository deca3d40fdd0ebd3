"""How often the 90% intervals hold the truth, for simulated people fitted without an encoder.

python benchmarks/intervals.py [--people 60] [--trials 1000]
"""

import argparse

import numpy as np
import pandas as pd

import pixeldrift as pxd

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--people", type=int, default=60)
parser.add_argument("--trials", type=int, default=1000)
options = parser.parse_args()

random = np.random.default_rng(0)
truth = pd.DataFrame(
    np.exp(0.2 * random.normal(size=(options.people, 3))) * [1.0, 0.6, 0.3], columns=["gap", "A", "t0"]
)
truth = truth.assign(b=truth.pop("gap") + truth["A"])
flat = {"x_cost": 0, "y_cost": 0, "layout_effects": (0,) * 7, "flanker_drift": 0.3, "other_drift": 0.3, "lapse": 0.01}
tables = [
    pxd.Player(**person, target_drift=random.normal(3, 0.4), **flat).play(options.trials, seed).assign(participant=seed)
    for seed, person in truth.iterrows()
]


def fit(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(congruent=table["target_direction"] == table["flanker_direction"])
    return pxd.fit(table, task="lim", encoder="none", vary="drift=congruent", quiet=True).parameters


for name, found in [("pooled", fit(pd.concat(tables))), ("one at a time", pd.concat(map(fit, tables)))]:
    rows = found[found["parameter"].isin(truth.columns) & (found["participant"] != "population")]
    true = truth.stack().loc[list(zip(rows["participant"].astype(int), rows["parameter"], strict=True))].to_numpy()
    covered = ((rows["lower"] <= true) & (true <= rows["upper"])).groupby(rows["parameter"].to_numpy()).mean()
    print(name, covered.round(2).to_dict())
