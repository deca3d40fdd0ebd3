"""Fits the real flanker data from its images with the recurrent encoder, and analyses the time course.

python benchmarks/recurrent.py DATA_FOLDER OUT_FOLDER

A run that is already in OUT_FOLDER/run is only measured.
"""

import sys
from pathlib import Path

from common import accuracy_by_quintile, command

import pixeldrift as pxd

data, out = Path(sys.argv[1]) / "flanker", Path(sys.argv[2])
if not (out / "run" / "run.json").exists():
    model = ["--encoder", "recurrent", "--decision", "ddm-full", "--fix", "sv=0", "--fix", "sz=0"]
    print(command("fit", data / "trials.csv", "--images", data / "stimuli", *model, "--out", out / "run"))
run = pxd.load(out / "run")
print(run.verdict)
t0 = run.parameters.query("parameter == 't0' and participant != 'population'")["estimate"]
print(f"Test log-likelihood {run.record['diagnostics']['log_lik']:.4f}; median t0 {t0.median():.3f} s")
accuracy_by_quintile(run)
course = pxd.analyze(run, out / "analysis", quiet=True).tables["time_course_means"]
print(course.pivot(index=["measure", "feature"], columns="time", values="value").round(2).to_string())
