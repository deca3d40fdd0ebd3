"""Fits the real flanker data with and without starts from the image, and compares accuracy by RT quintile.

python benchmarks/fast_errors.py DATA_FOLDER
"""

import sys
import tempfile
from pathlib import Path

from common import accuracy_by_quintile, command

import pixeldrift as pxd

data = Path(sys.argv[1]) / "flanker"
with tempfile.TemporaryDirectory() as folder:
    runs = {}
    for decision, seen in [("lba", "drift"), ("lba", "drift,start"), ("dual-route", "drift,start")]:
        name, options = f"{decision} {seen}", ["--decision", decision, "--from-image", seen]
        cost = command("fit", data / "trials.csv", "--images", data / "stimuli", *options, "--out", Path(folder) / name)
        run = runs[name] = pxd.load(Path(folder) / name)
        t0 = run.parameters.groupby("parameter")["estimate"].median()["t0"]
        print(f"{name}: {cost}; median t0 {t0:.3f} s")
        accuracy_by_quintile(run)
    print(pxd.compare(runs).tables["comparison"].round(4).to_string(index=False))
