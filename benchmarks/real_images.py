"""Predicts real people's responses to held-out images from the pixels alone, with the whole default command.

python benchmarks/real_images.py DATA_FOLDER [CASE ...] [--seeds 0 1 2] [--keep FOLDER]

A case that ends in "given" sees no pixels, and is given the parameters from which the images were made.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from common import command

import pixeldrift as pxd

ILLUSIONS, CUES = ("illusions", "--rt-range", "0.2,4"), ("cue-conflict", "--rt-range", "0.2,1.51")
IMAGES, BLIND = ("--hold-out", "images"), ("--encoder", "none")
CASES = {
    "illusions": (*ILLUSIONS, *IMAGES),
    "illusions-unlabelled": (*ILLUSIONS, *IMAGES),
    "illusions-given": (
        *ILLUSIONS,
        *IMAGES,
        *BLIND,
        "--vary",
        "drift=illusion:difference",
        "--vary",
        "drift=illusion:strength",
    ),
    "cue-conflict": (*CUES, *IMAGES),
    "cue-conflict-new-shapes": (*CUES, "--hold-out", "shape_source"),
}


def fit(data, case, seed, folder):
    study, *options = CASES[case]
    table = pd.read_csv(data / study / "trials.csv")
    table.drop(columns=["target"] * case.endswith("unlabelled")).to_csv(folder / "trials.csv", index=False)
    out, images = folder / f"{case}-{seed}", data / study / "stimuli"
    cost = command(
        "fit", folder / "trials.csv", "--images", images, *options, "--seed", seed, "--out", out, "--overwrite"
    )
    run = pxd.load(out)
    test = run.trials.assign(target=table["target"]).query("split == 'test'")
    test["correct"] = test["response"] == test["target"]
    test["p_correct"] = [row[f"p_{row['target']}"] for row in test.to_dict("records")]
    means = test.groupby("image")[["correct", "p_correct", "rt", "mean_rt"]].mean()
    misled = means[means["correct"] < 1 / table["response"].nunique()]
    print(
        f"{case}, seed {seed}: {cost}. Test log-likelihood {test['log_lik'].mean():.4f}.",
        f"  Across {len(means)} images, r is {means['rt'].corr(means['mean_rt']):.3f} for RT and "
        f"{means['correct'].corr(means['p_correct']):.3f} for accuracy.",
        f"  On the {len(misled)} below chance, people are {misled['correct'].mean():.0%} correct and the model "
        f"{misled['p_correct'].mean():.0%}.",
        f"  {run.record['training']['story']} {run.verdict.headline}",
        *(f"  {check.name}: {check.text}" for check in run.verdict.checks if check.status != "ok"),
        sep="\n",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for case in given.cases:
            for seed in given.seeds:
                fit(given.data, case, seed, given.keep or Path(scratch))
