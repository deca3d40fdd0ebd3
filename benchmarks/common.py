"""Runs the command line in a fresh process, and measures it."""

import copy
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float  # peak resident memory
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def command(*arguments: object, environment: dict[str, str] | None = None, quiet: bool = True) -> Measured:
    """Run `pixeldrift ARGUMENTS --quiet`. Peak memory comes from wait4, so this needs Linux."""
    line = [sys.executable, "-m", "pixeldrift", *map(str, arguments), *["--quiet"] * quiet]
    started = time.perf_counter()
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, env={**os.environ, **(environment or {})})
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise SystemExit(f"failed: {' '.join(line)}")
    return Measured(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9, usage.ru_utime + usage.ru_stime)


def record(run: Path) -> dict:
    return json.loads((run / "run.json").read_text(encoding="utf-8"))


def held_out(run):
    """The run as it was before it saw its test trials. `simulate` otherwise draws from the posterior of all trials."""
    run = copy.copy(run)
    run._model = replace(run._model, posterior=run._model.held_out)
    return run


def accuracy_by_quintile(run) -> None:
    """Prints that of people and of the model on incongruent flanker trials: on all of them, and on the test trials."""
    from pixeldrift.analysis.behaviour import conditional_accuracy

    for splits, fit in [(["train", "validation", "test"], run), (["test"], held_out(run))]:
        trials = run.trials[run.trials["split"].isin(splits)]
        people, model = (
            conditional_accuracy(table.query("congruent == 0"))["accuracy"].to_numpy()
            for table in (trials, fit.simulate(trials, repeats=20, seed=0, quiet=True))
        )
        print(f"  {splits}: people {people.round(2)}, model {model.round(2)}, gap {abs(people - model).max():.3f}")
