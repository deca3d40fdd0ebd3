"""A typical study, simulated: 30 people with 600 trials each on 300 fixed photograph-like images, with no generator.

python benchmarks/typical.py [--encoder compact] [--separate]

The images' clutter, which no column names, lowers the target's drift in one version, and does nothing in the other.
Whole images are held out. --separate also fits each person alone, on the shared fit's pre-trained encoder.
"""

import argparse
import time

import numpy as np
import pandas as pd
from shapes import WINDOW, lba, play, scenes

import pixeldrift as pxd


def study(looks, matters, seed, people=30, trials=600):
    """The trials, and each person's true parameters. `block` and `group` have no effect on anyone."""
    random = np.random.default_rng(seed)
    truth = pd.DataFrame(
        {
            "b": 1.5 * random.lognormal(0, 0.15, people),
            "A": 0.5 * random.lognormal(0, 0.2, people),
            "t0": random.normal(0.3, 0.05, people),
            "drift": random.normal(3, 0.4, people),
            "sensitivity": matters * random.normal(0.7, 0.25, people),
            "group": np.resize(["a", "b"], people),
        },
        index=pd.Index([f"p{number:02}" for number in range(people)], name="participant"),
    )
    shown = np.concatenate([random.permutation(np.resize(np.arange(len(looks)), trials)) for _ in range(people)])
    rows = truth.loc[truth.index.repeat(trials)].reset_index().assign(image=shown).join(looks, on="image")
    model = lba(rows, rows["drift"] - rows["sensitivity"] * rows["clutter"], rows["b"], rows["A"], rows["t0"])
    table = rows[["participant", "group", "image", "target"]].assign(block=random.choice(["x", "y"], len(rows)))
    return play(table, model, seed), truth


def describe(name, fitted, looks, truth):
    test = fitted.trials.query("split == 'test'").join(looks["clutter"], on="image")
    found = fitted.parameters.pivot(index="participant", columns="parameter", values="estimate").reindex(truth.index)
    ease = test["drift_disc"].where(test["target"] == "disc", test["drift_square"]).groupby(test["participant"])
    found["drift"] = ease.mean()
    found["sensitivity"] = ease.apply(lambda own: -np.polyfit(test["clutter"][own.index], own, 1)[0])
    names = [name for name in truth.columns[:5] if truth[name].std() > 0]
    correlations = ", ".join(f"{name} {found[name].corr(truth[name]):.2f}" for name in names)
    print(f"  {name}: gap {(test['true'] - test['log_lik']).mean():.3f}; r with the truth: {correlations}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder")
    parser.add_argument("--separate", action="store_true")
    parser.add_argument("--seed", type=int, default=300)
    options = parser.parse_args()
    images, looks = scenes(300, np.random.default_rng(options.seed))
    settings = {"hold_out": "images", "rt_range": WINDOW, "quiet": True}
    for matters in (True, False):
        (table, truth), started = study(looks, matters, options.seed), time.perf_counter()
        run = pxd.fit(table, images, encoder=options.encoder, **settings)
        print(f"Clutter matters: {matters}. {time.perf_counter() - started:.0f} s. {run.record['training']['story']}")
        print(" ", *(check.text for check in run.verdict.checks if "labels" in check.name), run.verdict.headline)
        describe("pooled", run, looks, truth)
        if options.separate and matters:
            separate = pxd.fit(table, images, encoder=run, pooling="none", **settings)
            describe("separate", separate, looks, truth)
            print(" ", pxd.compare({"pooled": run, "separate": separate}).summary)
