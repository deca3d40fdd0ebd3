"""Fits simulated Lost in Migration players with the whole command, and compares each fit with the truth.

python benchmarks/players.py [--players 3] [--encoder paper] [--cold] [--baseline]
python benchmarks/players.py --varied --players 20 --trials 8000 --training scratch

Other options go to `pixeldrift fit`.
"""

import argparse
import math
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import command, record

import pixeldrift as pxd
from pixeldrift.analysis.behaviour import summarise
from pixeldrift.stimuli.lim_renderer import DIRECTIONS

KINDS = {
    "slow": {"b": 2.4, "A": 0.8, "t0": 0.5, "target_drift": 2.9},
    "fast": {"b": 1.0, "A": 0.3, "t0": 0.2, "target_drift": 4.5},
    "sloppy": {"b": 1.0, "A": 0.6, "target_drift": 2.3, "flanker_drift": 1.2, "other_drift": 0.1, "lapse": 0.04},
    "near-perfect": {"b": 2.0, "A": 0.4, "target_drift": 5.0, "flanker_drift": -0.3, "other_drift": -1.5},
}


def varied_player(seed: int) -> tuple[str, pxd.Player]:
    """One of the four kinds, with each of its values moved by up to 15%."""
    kind, random = list(KINDS)[seed % len(KINDS)], np.random.default_rng(seed)
    return kind, pxd.Player(**{name: value * random.uniform(0.85, 1.15) for name, value in KINDS[kind].items()})


def effects(table: pd.DataFrame, rt: np.ndarray, response: np.ndarray) -> pd.Series:
    labels = {"target": table["target_direction"].to_numpy(), "flanker": table["flanker_direction"].to_numpy()}
    return summarise(pd.DataFrame({"participant": "all", "rt": rt, "response": response, **labels})).iloc[0]


def score(player: pxd.Player, folder: Path) -> dict[str, object]:
    """The gap, and the errors of the parameters and of the effects, each against the true model on test trials."""
    run = pxd.load(folder)
    test = run.trials[run.trials["split"] == "test"]
    window = run.record["data"]["rt_windows"]["all"]
    fitted = run.parameters.set_index("parameter")
    b, t0 = fitted.loc[["b", "t0"], "estimate"]

    many = pd.concat([test] * math.ceil(1_000_000 / len(test)))
    rt, choice = player.distribution(many, window).sample(torch.Generator().manual_seed(0))
    drawn = run.simulate(test.drop(columns="split"), repeats=len(many) // len(test), seed=0, quiet=True)
    true = effects(many, rt.numpy(), np.array(DIRECTIONS)[choice.numpy()])
    found = effects(drawn, drawn["rt"].to_numpy(), drawn["response"].to_numpy())
    covered = {
        f"holds {name}": fitted.at[name, "lower"] <= getattr(player, name) <= fitted.at[name, "upper"]
        for name in ("b", "A", "t0")
    }
    return {
        "gap": player.log_lik(test, window).mean() - test["log_lik"].mean(),
        "b %": 100 * (b / player.b - 1),
        "t0 ms": 1000 * (t0 - player.t0),
        "rt effect ms": 1000 * (found["rt_effect"] - true["rt_effect"]),
        "acc effect": found["accuracy_effect"] - true["accuracy_effect"],
        **covered,
        "accuracy": true["accuracy"],
        "route": run.record["training"]["route"],
        "attempts": run.record["training"]["attempts"],
        "status": run.verdict.status,
    }


def fit_player(seed: int, options: argparse.Namespace, extra: list[str]) -> dict[str, object]:
    kind, player = varied_player(seed) if options.varied else ("standard", pxd.Player())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        player.play(options.trials, seed).to_csv(folder / "trials.csv", index=False)
        caches = ["TRITON_CACHE_DIR", "CUDA_CACHE_PATH", "PYTORCH_KERNEL_CACHE_PATH", "MPLCONFIGDIR"]
        cold = {cache: tempfile.mkdtemp(dir=folder) for cache in caches if options.cold}
        cost = command("fit", folder / "trials.csv", "--task", "lim", "--out", folder / "run", *extra, environment=cold)
        row = {"seed": seed, "kind": kind, "s": cost.seconds, "GB": cost.gigabytes, **score(player, folder / "run")}
        doubts = [check["text"] for check in record(folder / "run")["diagnostics"]["checks"] if check["status"] != "ok"]
    cells = [f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}" for key, value in row.items()]
    print(" ".join([*cells, *doubts]), flush=True)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--players", type=int, default=3)
    parser.add_argument("--first", type=int, default=100, help="the first player's seed")
    parser.add_argument("--trials", type=int, default=25_000)
    parser.add_argument("--varied", action="store_true", help="slow, fast, sloppy and near-perfect players")
    parser.add_argument("--cold", action="store_true", help="empty every compiler and font cache for each fit")
    parser.add_argument("--baseline", action="store_true", help="also time the baseline's step on the CPU")
    parser.add_argument("--jobs", type=int, default=1, help="fits at once, which spoils their timing")
    options, extra = parser.parse_known_args()
    with ThreadPoolExecutor(options.jobs) as pool:
        seeds = range(options.first, options.first + options.players)
        table = pd.DataFrame(pool.map(lambda seed: fit_player(seed, options, extra), seeds))
    print(
        "Mean absolute values:",
        table[["s", "GB", "gap", "b %", "t0 ms", "rt effect ms", "acc effect"]].abs().mean().round(4).to_dict(),
    )
    print("Intervals that hold the truth:", table.filter(like="holds").sum().to_dict(), "of", len(table))
    print(f"Failed: {(table['status'] == 'failed').sum()} of {len(table)}. Largest gap: {table['gap'].max():.4f}.")
    if options.baseline:
        from step import show, time_steps

        steps = time_steps(torch.device("cpu"))
        show(steps)
        epochs = 40 * 64 * steps["baseline"]
        print(f"40 baseline epochs would take {epochs:.0f} s, which is {epochs / table['s'].mean():.0f} times as long.")
