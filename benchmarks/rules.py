"""Which rule `pixeldrift learning fit` picks for simulated observers, each alone, whose rule is known.

    python benchmarks/rules.py [--protocol paper|real] [--observers 10] [--training-only]
    python benchmarks/rules.py --outsiders [--observers 10]

Each observer has its own jittered population, a lapse rate from 0 to 5% and a learning rate from 0.01 to 0.04. The fit
is given none of these, and gets the levels in percent. Outsiders do not come from the model at all.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from pixeldrift.learning.fitting.replay import History, Replay
from pixeldrift.learning.fitting.search import search
from pixeldrift.learning.fitting.verdicts import fits_alone, verdict
from pixeldrift.learning.outcomes import collect, trials_table
from pixeldrift.learning.population import Tuning
from pixeldrift.learning.rules import RULES
from pixeldrift.learning.simulation import PROTOCOLS, Settings


def insiders(protocol: str, training_only: bool, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
    settings = Settings(rate=0.02 * 2 ** rng.uniform(-1, 1), lapse=rng.uniform(0, 0.05))
    stretches = collect(PROTOCOLS[protocol](settings, list(RULES), 1, rng), keep=1)[1]
    trials = trials_table(stretches, "", separate_groups=protocol == "real")
    trials["strength"] *= 100
    for _, own in (trials[trials["phase"] == "training"] if training_only else trials).groupby("participant"):
        yield own


def outsiders(rng: np.random.Generator) -> Iterator[pd.DataFrame]:
    """Probit observers with a bias and lapses. One never changes, and the other's sensitivity doubles."""
    for name, growth in [("fixed probit", 1), ("improving probit", np.linspace(1, 2, 4500))]:
        level, lapse = rng.uniform(-1, 1, 4500), rng.uniform(0, 0.05)
        p = lapse + (1 - 2 * lapse) * special.ndtr(rng.uniform(1, 4) * growth * level + rng.normal(0, 0.3))
        response = np.where(rng.random(4500) < p, "expansion", "contraction")
        yield pd.DataFrame({"strength": level, "response": response, "feedback": 1, "rule": name})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--protocol", default="paper")
    parser.add_argument("--observers", type=int, default=10, help="for each rule, and each difficulty of 'real'")
    parser.add_argument("--training-only", action="store_true", help="leave out both tests")
    parser.add_argument("--outsiders", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, people, truth = np.random.default_rng(options.seed), [], []
    for _ in range(options.observers):
        for own in outsiders(rng) if options.outsiders else insiders(options.protocol, options.training_only, rng):
            level, choice = own["strength"].to_numpy(), (own["response"] == "expansion").to_numpy()
            people.append(History(level, choice, np.sign(level), own["feedback"].to_numpy() > 0))
            truth.append(own["rule"].iloc[0])
    replay = Replay(people, Tuning())
    fits, chances = fits_alone(replay, search(replay, replay.lengths))
    table = pd.DataFrame(verdict(own, fits.loc[[place]], chances[place]) for place, own in enumerate(people))
    table["true"] = truth
    for column in ("rule", "verdict"):
        print(pd.crosstab(table["true"], table[column]).to_string(), end="\n\n")
    if not options.outsiders:
        right, named = table["rule"] == table["true"], table["verdict"] == table["rule"]
        print(f"Right: {right.sum()} of {len(table)}. A verdict for {named.sum()}, and right for {right[named].sum()}.")
    print(f"p_learning is above 0.9 for {(table['p_learning'] > 0.9).groupby(table['true']).sum().to_dict()}")


if __name__ == "__main__":
    main()
