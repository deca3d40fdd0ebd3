"""The default inference against a long exact run, for every fixed effect and SD between people.

python benchmarks/agreement.py DATA [--short] [cavanagh | flanker-ddm | flanker-lba ...]

With --short, the exact run stops at 400 effective draws and an R-hat of 1.02.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd

import pixeldrift as pxd
from pixeldrift.inference.sampler import EFFORTS


def case(data, name):
    if name == "cavanagh":
        return pxd.read_trials(data / "cavanagh" / "trials.csv"), {
            "decision": "ddm-simple",
            "formula": "drift ~ 0 + stim",
        }
    table = pd.read_csv(data / "flanker" / "trials.csv")
    table = table[table["participant"].isin(table["participant"].unique()[:20])]
    return pxd.read_trials(table), {"decision": name.removeprefix("flanker-"), "vary": "drift=cat(congruent)"}


def fitted(trials, options, inference, seed):
    started = time.process_time()
    run = pxd.fit(trials, encoder="none", inference=inference, seed=seed, quiet=True, **options)
    print(
        f"  {inference}, seed {seed}, {time.process_time() - started:.0f} CPU s. {run.verdict.checks[0].text[:110]}",
        flush=True,
    )
    rows = run.coefficients.query("~term.str.startswith('cor(')")
    return rows.set_index(rows["parameter"] + ":" + rows["term"])


if __name__ == "__main__":
    if "--short" in sys.argv:
        sys.argv.remove("--short")
        EFFORTS["mcmc"] = replace(EFFORTS["mcmc"], warm_up=(12, 16, 20, 20), aim=400, r_hat=1.02, loose_r_hat=1.02)
    for name in sys.argv[2:] or ["cavanagh", "flanker-ddm", "flanker-lba"]:
        print(name)
        trials, options = case(Path(sys.argv[1]), name)
        exact = fitted(trials, options, "mcmc", 100)
        for seed in range(3):
            default = fitted(trials, options, "auto", seed)
            shift, ratio = (
                ((default["estimate"] - exact["estimate"]) / exact["sd"]).abs(),
                (default["sd"] / exact["sd"] - 1).abs(),
            )
            print(
                f"    means are within {shift.max():.2f} SD ({shift.idxmax()}), and SDs within {ratio.max():.0%} "
                f"({ratio.idxmax()}); {((shift <= 0.2) & (ratio <= 0.15)).sum()} of {len(shift)} meet both aims",
                flush=True,
            )
