"""The whole default command on simulated groups: 30,000 trials, and ten times the trials or the people.

python benchmarks/group_scale.py [lba | ddm ...]
"""

import sys
import tempfile
from pathlib import Path

from common import command, record
from groups import simulate_study

if __name__ == "__main__":
    for model in sys.argv[1:] or ["lba", "ddm"]:
        first = None
        for people, trials in [(50, 600), (50, 6000), (500, 600)]:
            with tempfile.TemporaryDirectory() as folder:
                table, run = Path(folder) / "trials.csv", Path(folder) / "run"
                simulate_study(model, people, trials, seed=500)[0].to_csv(table, index=False)
                took = command("fit", table, "--encoder", "none", "--decision", model, "--out", run)
                first, converged = first or took, record(run)["diagnostics"]["checks"][0]["text"][:90]
                ratios = (
                    f"{took.seconds / first.seconds:.1f} times as long, and {took.cpu_seconds / first.cpu_seconds:.1f}"
                )
                page = (run / "report.html").stat().st_size / 1e6
                print(f"{model}, {people} x {trials:,}: {took}, {took.cpu_seconds:.0f} CPU s; {ratios} in CPU time.")
                print(f"  {converged} The page has {page:.1f} MB.", flush=True)
