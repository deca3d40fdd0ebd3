"""Which rule `learning fit` gives a group, over simulated studies of the paper's size: 56 people for 11 days.

    python benchmarks/group_rules.py [--studies 20] [--rule NAME]... [--seed 2]

Each observer has their own jittered population and learning rate, one of the three difficulties, and 2% lapses. A
study's median rate is from 0.01 to 0.04, and people's log rates have an SD of 0.4. The fit is given only the
coherences. It is the command's own search and pooling, without the draws, the prediction and the page.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pixeldrift.learning.fitting.pooled import weigh_rules
from pixeldrift.learning.fitting.replay import LOG_RATE, History, Replay
from pixeldrift.learning.fitting.search import search
from pixeldrift.learning.fitting.verdicts import SURE
from pixeldrift.learning.population import Tuning
from pixeldrift.learning.rules import NO_LEARNING, RULES
from pixeldrift.learning.simulation import Settings, real_protocol

SIZES = {"hard": 20, "medium": 19, "easy": 17}


def studies(rule: str, count: int, rng: np.random.Generator) -> Iterator[tuple[list[History], np.ndarray]]:
    """Each study's people, and their rates."""
    rates = 0.02 * 2 ** rng.uniform(-1, 1, (count, 1)) * rng.lognormal(0, 0.4, (len(SIZES), count, 20))
    stretches = list(real_protocol(Settings(rate=rates.ravel(), lapse=0.02), [rule], 20 * count, rng))
    groups = []
    for difficulty in SIZES:
        own = [stretch for stretch in stretches if stretch.difficulty == difficulty]
        level, choice = (np.vstack([getattr(part, name) for part in own]).T for name in ("level", "choice"))
        level = level.astype(np.float32)
        taught = np.concatenate([[part.feedback] * len(part.level) for part in own])
        groups.append([History(*trials, np.sign(trials[0]), taught) for trials in zip(level, choice, strict=True)])
    for study in range(count):
        places = [(group, person) for group, size in enumerate(SIZES.values()) for person in range(size)]
        yield [groups[g][20 * study + p] for g, p in places], np.array([rates[g, study, p] for g, p in places])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=20, help="for each rule")
    parser.add_argument("--rule", action="append", choices=RULES)
    parser.add_argument("--seed", type=int, default=2)
    options, rows = parser.parse_args(), []
    rules = options.rule or list(RULES)
    each = [studies(true, options.studies, np.random.default_rng([options.seed, *true.encode()])) for true in rules]
    for one_of_each in zip(*each, strict=True):
        for true, (people, rates) in zip(rules, one_of_each, strict=True):
            started, replay = time.process_time(), Replay(people, Tuning())
            alone = search(replay, replay.lengths)
            table, fits = weigh_rules(replay, alone)
            chances = table.set_index("rule")["probability"]
            row = {"true": true, "best": chances.idxmax(), "p": chances.max(), "p_learning": 1 - chances[NO_LEARNING]}
            if true in fits and true != NO_LEARNING:
                own = alone.of(alone.cases["rule"] == true)
                own = own.of(own.cases["sign"] == fits[true].expansion.cases["sign"][0])
                for name, found in {"pooled": fits[true].mode.coefficients.numpy(), "alone": own.parameters}.items():
                    row[f"rate_error_{name}"] = np.sqrt(np.mean((found[:, LOG_RATE] - np.log(rates)) ** 2))
            rows.append(row | {"cpu": time.process_time() - started})
            print(
                {name: own if isinstance(own, str) else round(float(own), 3) for name, own in rows[-1].items()},
                flush=True,
            )
    table = pd.DataFrame(rows)
    right = table["best"] == table["true"]
    print(pd.crosstab(table["true"], table["best"]).to_string())
    print(f"Right: {right.sum()} of {len(table)}, and named as the answer in {(right & (table['p'] >= SURE)).sum()}.")
    print(f"Learning is claimed: {(table['p_learning'] >= SURE).groupby(table['true']).sum().to_dict()}")
    print("The root mean square error of people's log rates, and CPU seconds a study:")
    print(table.filter(regex="^(rate|cpu)").groupby(table["true"]).mean().round(2).to_string())


if __name__ == "__main__":
    main()
