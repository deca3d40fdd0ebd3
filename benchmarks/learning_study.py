"""`learning fit` with no options, on a simulated study of the paper's size in the form of `experiment export`.

    python benchmarks/learning_study.py FOLDER [--rule criterion-sum] [--people 56]

Playing 307,000 trials through the experiment's engine takes minutes, so the trials come from `learning simulate`'s
real protocol, and the columns that it lacks from a short true export. An RT has the mean of a diffusion at that level.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import command

import pixeldrift as pxd
from pixeldrift.learning.outcomes import collect, trials_table
from pixeldrift.learning.population import DURATIONS_MS
from pixeldrift.learning.simulation import Settings, real_protocol


def exported_study(rule: str, people: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.Series]:
    """The trials, and each person's learning rate. As in the paper, the first test has feedback."""
    each = -(-people // 3)
    rates = 0.02 * rng.lognormal(0, 0.4, 3 * each)
    stretches = real_protocol(Settings(rate=rates, lapse=0.02, pretest_teaches=True), [rule], each, rng)
    table = trials_table(collect(stretches, each)[1], "", separate_groups=True)
    rates = pd.Series(rates, table["participant"].unique())[:people]
    table = table[table["participant"].isin(rates.index)]
    drift, duration = 0.1 + 6 * table["strength"].abs(), table["difficulty"].map(DURATIONS_MS)
    rt = 0.35 + rng.gamma(1.6, 1 / 1.6, len(table)) * 0.6 / drift * np.tanh(0.6 * drift) + 0.05
    table = table.assign(group=table["difficulty"], strength=np.copysign(table["coherence"], table["strength"]))
    table = table.assign(rt=rt.round(4), duration_ms=duration, lifetime_ms=duration / 2, attempt=table["trial"])
    table["dot_seed"] = rng.integers(2**31, size=len(table))
    brief = {"protocol": {"test_block_trials": 1, "training_days": 0}}
    export = pxd.experiment_simulate(brief, lambda trial: (trial["target"], 1.0), seed=0, quiet=True)
    return table.assign(**export.iloc[-1].drop(table.columns, errors="ignore"))[export.columns], rates


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rule", default="criterion-sum")
    parser.add_argument("--people", type=int, default=56)
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    trials, truth = exported_study(options.rule, options.people, np.random.default_rng(0))
    trials.to_csv(file := options.folder / "trials.csv", index=False)
    print(f"{len(trials):,} trials: {command('learning', 'fit', file, '--out', out := options.folder / 'fit')}")
    print(pd.read_csv(out / "rules.csv").to_string())
    rates = pd.read_csv(out / "rates.csv", index_col="participant").loc[truth.index]
    print(f"The 90% intervals hold the true rate for {truth.between(rates['lower'], rates['upper']).sum()} people.")
    print(pd.read_csv(out / "second_test.csv").query("measure == 'bias'").round(3).to_string())
