"""Thresholds and speed against psignifit, in one run.

    python benchmarks/psychometric_peer.py DATA_FOLDER

psignifit gets logarithmic levels for its Weibull. Its own threshold is a point on the unscaled sigmoid, so it is asked
for the point that is 82% without lapses, and its estimate and interval are then moved to 82% with them.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import psignifit
from common import command
from thresholds import simulate

import pixeldrift as pxd


def peer(counts: pd.DataFrame, function: str, yes_no: bool) -> np.ndarray:
    """psignifit's threshold at 82%, and its 90% interval."""
    data = counts[["level", "count", "total"]].to_numpy(float)
    if function == "weibull":
        data[:, 0] = np.log(data[:, 0])
    with warnings.catch_warnings(action="ignore"):
        result = psignifit.psignifit(
            data,
            sigmoid={"gaussian": "norm"}.get(function, function),
            experiment_type="yes/no" if yes_no else "2AFC",
            thresh_PC=0.82 if yes_no else 0.64,
        )
        threshold = result.threshold(0.82, return_ci=False)
    limits = (
        np.array(result.confidence_intervals["threshold"]["0.9"]) + threshold - result.parameter_estimate["threshold"]
    )
    found = np.append(threshold, limits)
    return np.exp(found) if function == "weibull" else found


def compare(
    name: str, table: Path | pd.DataFrame, by: list[str], function: str, **options: object
) -> tuple[float, float]:
    """Prints the agreement, and returns psignifit's wall and CPU seconds."""
    tables = pxd.psychometric(table, by=by, function=function, **options).tables
    wall, cpu = time.perf_counter(), time.process_time()
    theirs = np.array([peer(counts, function, "yes_no" in options) for _, counts in tables["points"].groupby(by)])
    seconds = time.perf_counter() - wall, time.process_time() - cpu
    ours = tables["thresholds"]
    inside = ours["threshold"].between(theirs[:, 1], theirs[:, 2]).sum()
    holds = ((ours["lower"] <= theirs[:, 0]) & (theirs[:, 0] <= ours["upper"])).sum()
    gap = (ours["threshold"] / theirs[:, 0] - 1).abs()
    print(f"| {name} | {len(ours)} | {inside} | {holds} | {gap.median():.1%} | {gap.max():.1%} |", flush=True)
    return seconds


def main() -> None:
    data = Path(sys.argv[1])
    print("| Data | Curves | Ours in its interval | Its in ours | Median difference | Largest |")
    compare("Dot motion, Weibull", data / "dot-motion/trials.csv", ["participant"], "weibull")
    for function in ("logistic", "gaussian"):
        options = {"level": "phase", "response": "resp", "yes_no": True}
        compare(f"Yes/no, {function}", data / "psychometric/qpdat.csv", ["participant", "cond"], function, **options)

    curves = simulate("the paper's test, 7 x 70", 112, np.random.default_rng(2))[0]
    study = pd.DataFrame(
        (place // 2, ("pre", "post")[place % 2], level, int(trial < yes))
        for place, counts in enumerate(curves)
        for level, yes in zip(counts.level, counts.yes, strict=True)
        for trial in range(70)
    ).set_axis(["participant", "phase", "coherence", "correct"], axis=1)
    their_wall, their_cpu = compare("Simulated study, Weibull", study, ["participant", "phase"], "weibull")
    wall, cpu = time.perf_counter(), time.process_time()
    pxd.psychometric(study, by=["participant", "phase"])
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    with tempfile.TemporaryDirectory() as folder:
        study.to_csv(f"{folder}/trials.csv", index=False)
        whole = command(
            "psychometric", f"{folder}/trials.csv", "--by", "participant", "--by", "phase", "--out", f"{folder}/out"
        )
    print(f"psignifit, fits alone: {their_wall:.1f} s ({their_cpu:.1f} s of CPU)")
    print(f"pxd.psychometric: {wall:.2f} s ({cpu:.2f} s of CPU), {their_wall / wall:.0f} times faster")
    print(
        f"The command, with its figures and page: {whole.seconds:.1f} s, {their_wall / whole.seconds:.0f} times faster"
    )


if __name__ == "__main__":
    main()
