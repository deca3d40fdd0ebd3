"""Simulated observers do the paper's whole protocol by HTTP, and the export's analysis recovers what they were given.

python benchmarks/experiment_recovery.py
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from random import Random

import pixeldrift as pxd
from pixeldrift.experiment import folder
from pixeldrift.experiment.running.enrolment import everyone
from pixeldrift.experiment.simulation import Clock, play

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from experiment.rig import Detector, by_http, write_study

OBSERVERS = {"p001": Detector(4, -0.5, 1), "p002": Detector(6, 0, 2), "p003": Detector(10, 0.3, 3)}

with tempfile.TemporaryDirectory() as scratch:
    study, clock = write_study(Path(scratch), {"recruitment.participants": len(OBSERVERS)}), Clock()
    started = time.perf_counter()
    with folder.running(study) as engine, by_http(replace(engine, clock=clock, random=Random(0)), study) as remote:
        for name, person in everyone(remote.store).items():
            play(remote, person["token"], OBSERVERS[name], clock.sleep)
    table = pxd.experiment_export(study, out=(trials := study / "trials.csv"))
    days = table.assign(date=table["time_utc"].str[:10]).groupby("participant")["date"].nunique().tolist()
    print(f"{len(table):,} trials on {days} dates, in {time.perf_counter() - started:.0f} s")

    thresholds = pxd.psychometric(trials, by="participant").tables["thresholds"].set_index("participant")
    curves = pxd.psychometric(trials, by="participant", yes_no=True, function="gaussian", at=0.5)
    curves = curves.tables["thresholds"].set_index("participant")
    criteria = pxd.learning_analyze(trials).tables["days"].groupby("participant")["criterion"].agg(["mean", "sem"])
    for name, observer in OBSERVERS.items():
        fit, curve = (
            f"{each.threshold:.3f} ({each.lower:.3f} to {each.upper:.3f})"
            for each in (thresholds.loc[name], curves.loc[name])
        )
        print(
            f"{name}: threshold {observer.threshold:.3f}, found {fit}; "
            f"point of equality {-observer.criterion / observer.gain:.3f}, found {curve}; "
            f"criterion {observer.criterion}, found {criteria['mean'][name]:.2f} (SE {criteria['sem'][name]:.2f})"
        )
