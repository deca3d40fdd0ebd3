"""How often `learning fit` names what changed in simulated observers of the whole study, with and without RTs.

    python benchmarks/changes.py [--observers 20] [--seed 2] [--bias-change 0.281] [--account NAME]

The observers of each kind are one group. This is the command's own ranking, without the time courses and the page.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from pixeldrift.learning.fitting.accounts import ACCOUNTS, accounts_for, choose, score_accounts

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from learners import draw_observer, prepared, simulate_study

parser = argparse.ArgumentParser()
parser.add_argument("--observers", type=int, default=20, help="for each account")
parser.add_argument("--seed", type=int, default=2)
parser.add_argument("--bias-change", type=float, help="instead of a draw from 0.161 to 0.281")
parser.add_argument("--account", action="append", help="only these are true")
options = parser.parse_args()

random, rows = np.random.default_rng(options.seed), []
for true in options.account or ACCOUNTS:
    observers = {str(number): draw_observer(true, random, options.bias_change) for number in range(options.observers)}
    trials = simulate_study(observers, random)
    for decision, table in [("ddm", trials), ("choice", trials.drop(columns="rt"))]:
        learners, accounts = prepared(table, decision), accounts_for("rt" in table)
        scores = score_accounts(learners, lambda _: None)[0]
        print(f"{true}, {decision}, as a group: {choose(scores, accounts, len(observers))}", flush=True)
        people = scores.groupby(learners.frame["participant"])
        rows += [{"decision": decision, "true": true, **choose(own, accounts)} for _, own in people]
for decision, found in pd.DataFrame(rows).groupby("decision", sort=False):
    right, clear = found["changed"] == found["true"], found["clear"]
    print(f"{decision}: the true account wins for {right.sum()} of {len(right)} ({right.mean():.1%}),", end=" ")
    print(f"and for {right[clear].sum()} of the {clear.sum()} whose answer is called clear.")
    print(pd.crosstab(found["true"], found["changed"]).reindex(columns=[*ACCOUNTS, "several"], fill_value=0))
