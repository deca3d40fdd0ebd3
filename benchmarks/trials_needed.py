"""The gap, the parameters' errors and their intervals' coverage, against the number of training trials.

python benchmarks/trials_needed.py [--training 250 500 1000 2000 4000] [--players 8] [--figure docs/gap.png]

The tasks are those of few_trials.py. Pre-training uses no behaviour, so each task's encoder is pre-trained once and
then serves every player. Each fit is of a different player.
"""

import argparse
import math

import pandas as pd
from few_trials import fit_player

from pixeldrift.report.lettered import series_style
from pixeldrift.report.style import panels, styled

TASKS = {"lim": "Lost in Migration", "drawn": "Shapes with unnamed properties"}


@styled()
def save_figure(table, path):
    figure, (axis,) = panels(1, height=3.2)
    for place, (task, own) in enumerate(table.groupby("task", sort=False)):
        style = series_style(place)
        axis.scatter(own["training"] * (0.97 + 0.06 * place), own["gap"], 6, style["color"], alpha=0.4, linewidths=0)
        axis.plot(own.groupby("training")["gap"].mean(), label=TASKS[task], **style)
    axis.set(xscale="log", xlabel="Training trials", ylabel="Gap to the true model (nats per trial)", ylim=(0, None))
    axis.set_xticks(sizes := table["training"].unique(), [f"{size:,}" for size in sizes])
    axis.set_title("Simulated players, a new image on each trial")
    axis.minorticks_off()
    axis.legend()
    figure.savefig(path, dpi=140)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--training", type=int, nargs="+", default=[250, 500, 1000, 2000, 4000])
    parser.add_argument("--players", type=int, default=8)
    parser.add_argument("--figure")
    options = parser.parse_args()
    rows, seed = [], 1000
    for task in TASKS:
        encoder = fit_player(task, 400, seed)[0]
        for training in options.training:
            for _ in range(options.players):
                seed += 1
                run, gap, truth = fit_player(task, math.ceil(training / 0.65), seed, encoder=encoder)
                found = run.parameters.set_index("parameter").loc[list(truth)].assign(truth=list(truth.values()))
                errors = (found["estimate"] - found["truth"]).abs() / [truth["b"], truth["A"], 0.001]
                covered = found["truth"].between(found["lower"], found["upper"]).add_suffix(" covered")
                seconds, failed = run.record["training"]["seconds"], run.verdict.status == "failed"
                rows.append(
                    {
                        "task": task,
                        "training": training,
                        "gap": gap,
                        **errors,
                        **covered,
                        "s": seconds,
                        "failed": failed,
                    }
                )
                print(rows[-1], flush=True)
    table = pd.DataFrame(rows)
    print("Means. Errors are relative for b and A, and in ms for t0.")
    for by in (["task", "training"], "training", "task"):
        print(table.groupby(by).mean(numeric_only=True).round(3).to_string())
    print(f"Over all {len(table)} players:", table.filter(like="covered").mean().round(2).to_dict())
    if options.figure:
        save_figure(table, options.figure)
