"""Fits single simulated players with default settings, from few trials that each show a new image.

python benchmarks/few_trials.py [--training 500 2000] [--tasks lim drawn labelled] [--players 2]

lim is Lost in Migration. In the others, a shape's contrast, colour and position move the drift, and no column names
them: drawn gives fit a function that draws new shapes, and labelled does not. The gap is on 3,000 new trials.
"""

import argparse
import math
import time

import numpy as np
import pandas as pd
from players import varied_player
from shapes import SLOPES, WINDOW, lba, play, shapes

import pixeldrift as pxd

NEW = 3000


def fit_lim(count, seed, **options):
    player = varied_player(seed)[1] if seed % 2 else pxd.Player()
    run = pxd.fit(player.play(count, seed), task="lim", seed=seed, quiet=True, **options)
    new = run.predict(player.play(NEW, 10_000 + seed), quiet=True).query("reason == ''")
    true = player.log_lik(new, run.record["data"]["rt_windows"]["all"])
    return run, (true - new["log_lik"]).mean(), {"b": player.b, "A": player.A, "t0": player.t0}


def fit_shapes(count, seed, **options):
    random = np.random.default_rng(seed)
    truth = {"b": 1.5 * random.lognormal(0, 0.1), "A": 0.5 * random.lognormal(0, 0.2), "t0": random.uniform(0.25, 0.35)}
    images, looks = shapes(count + NEW, random)
    table = play(looks[["target"]], lba(looks, 3 + looks[list(SLOPES)] @ pd.Series(SLOPES), **truth), seed)
    run = pxd.fit(table[:count], images[:count], rt_range=WINDOW, seed=seed, quiet=True, **options)
    new = run.predict(table[count:], images[count:], quiet=True)
    return run, (new["true"] - new["log_lik"]).mean(), truth


def fit_player(task, count, seed, **options):
    if task == "drawn":
        options["draw"] = shapes
    return (fit_lim if task == "lim" else fit_shapes)(count, seed, **options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--training", type=int, nargs="+", default=[500, 2000], help="numbers of training trials")
    parser.add_argument("--tasks", nargs="+", default=["lim", "drawn", "labelled"])
    parser.add_argument("--players", type=int, default=2)
    parser.add_argument("--first", type=int, default=200, help="the first player's seed")
    options = parser.parse_args()
    for task in options.tasks:
        for training in options.training:
            for seed in range(options.first, options.first + options.players):
                started = time.perf_counter()
                run, gap, _ = fit_player(task, math.ceil(training / 0.65), seed)
                method = f"{run.record['training']['route']} {run.record['model']['encoder']}"
                print(
                    f"{task}, {training} training trials, seed {seed}: gap {gap:.3f}, {method}, {run.verdict.status}, "
                    f"fit {run.record['training']['seconds']:.0f} s, in all {time.perf_counter() - started:.0f} s",
                    flush=True,
                )
