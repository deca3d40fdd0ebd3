"""How often a group's 90% intervals hold the truth, and how often null contrasts exclude zero. The data are simulated.

    python benchmarks/group_coverage.py results.csv [STUDIES] [FIRST]

Each fit's rows are added to the file, and those that it has are not fitted again, so the study can be resumed, or
shared between processes that start from different studies.
"""

import sys
import time
from pathlib import Path

import pandas as pd
from groups import WINDOW, simulate_study

import pixeldrift as pxd

DESIGNS = [(12, 100), (30, 600), (100, 200)]
KEY = ["model", "people", "trials", "study"]


def one_study(model, people, trials, study):
    within = people < 100  # a random slope makes the largest fits half as slow again
    table, truth = simulate_study(model, people, trials, study, cue_varies=within)
    started = time.process_time()
    run = pxd.fit(
        table, encoder="none", decision=model, vary=["t0=group", *["t0=cue"] * within], rt_range=WINDOW, quiet=True
    )
    truth |= {"t0[group=many - group=few]": 0} | ({"t0[cue=on - cue=off]": 0} if within else {})
    draws = run.draws[list(truth)]
    rows = pd.DataFrame(
        {"truth": truth, "estimate": draws.mean(), "lower": draws.quantile(0.05), "upper": draws.quantile(0.95)}
    )
    about = dict(zip(KEY, (model, people, trials, study), strict=True))
    converged = run.verdict.checks[0].status == "ok"
    cautions = "; ".join(check.name for check in run.verdict.checks if check.status != "ok")
    return rows.reset_index(names="row").assign(
        **about,
        seconds=time.process_time() - started,
        converged=converged,
        status=run.verdict.status,
        cautions=cautions,
    )


def report(rows):
    rows = rows.drop_duplicates([*KEY, "row"])
    rows = rows.assign(covered=rows["truth"].between(rows["lower"], rows["upper"]))
    null, sds = rows["row"].str.contains(" - "), rows["row"].str.contains("sd(", regex=False)
    for title, own in [("Group means", rows[~null & ~sds]), ("SDs between people", rows[sds])]:
        print(f"\n{title}: {own['covered'].mean():.1%} of {len(own)} intervals hold the truth")
        print(own.pivot_table("covered", ["model", "row"], ["people", "trials"], "sum").to_string())
    print(f"\nNull contrasts: {1 - rows[null]['covered'].mean():.1%} of {null.sum()} exclude zero")
    print((1 - rows[null].pivot_table("covered", ["model", "row"], ["people", "trials"])).round(2).to_string())
    fits = rows.drop_duplicates(KEY).assign(passed=lambda fits: fits["status"] == "ok").groupby(KEY[:3])
    print(
        fits.agg(
            studies=("study", "size"),
            converged=("converged", "sum"),
            passed=("passed", "sum"),
            cpu_seconds=("seconds", "median"),
        )
    )
    print("\nCautions. The model is true, so any that is about the model is a false alarm:")
    print(rows.drop_duplicates(KEY)["cautions"].fillna("none").value_counts().to_string())


if __name__ == "__main__":
    path, studies, first = Path(sys.argv[1]), *map(int, [*sys.argv[2:], *[40, 0][len(sys.argv) - 2 :]])
    for study in range(first, studies):
        for key in [(model, *design, study) for design in DESIGNS for model in ("lba", "ddm")]:
            if not path.exists() or key not in set(pd.read_csv(path)[KEY].itertuples(index=False)):
                one_study(*key).to_csv(path, mode="a", header=not path.exists(), index=False)
    report(pd.read_csv(path))
