"""Turns a simulation's trials into tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from pixeldrift.experiment.protocol import TRAINING
from pixeldrift.learning.population import DIFFICULTIES
from pixeldrift.learning.simulation import Stretch
from pixeldrift.learning.study.bias import detection
from pixeldrift.stimuli.dots import CONTRACTION, EXPANSION

CELL = ["rule", "phase", "difficulty", "choice"]


def collect(
    stretches: Iterable[Stretch], keep: int = 0, advance: Callable[[int], None] = lambda _: None
) -> tuple[pd.DataFrame, list[Stretch]]:
    """Each observer's `detection` measures by `CELL` in the tests, and the trials of the first `keep` observers.

    The measures' index is the observer's number.
    """
    counts: dict[tuple[str, ...], list[np.ndarray]] = defaultdict(list)
    kept = []
    for stretch in stretches:
        if stretch.phase != TRAINING:
            positive, choice = stretch.level > 0, stretch.choice
            cells = [positive & choice, positive, ~positive & ~choice, ~positive]
            counts[stretch.rule, stretch.phase, stretch.difficulty, stretch.chosen_by].append(np.sum(cells, axis=1))
        advance(len(stretch.level))
        if keep:
            kept.append(replace(stretch, level=stretch.level[:, :keep].copy(), choice=stretch.choice[:, :keep].copy()))
    rules = list(dict.fromkeys(rule for rule, *_ in counts))
    parts = [
        pd.DataFrame({**dict(zip(CELL, cell, strict=True)), **detection(*np.sum(counts[cell], axis=0))})
        for cell in sorted(counts, key=lambda cell: rules.index(cell[0]))
    ]
    table = pd.concat(parts)
    table["hit_difference"] = table["hit_positive"].to_numpy() - table["hit_negative"].to_numpy()
    return table.rename(columns={"hit_positive": f"hit_{EXPANSION}", "hit_negative": f"hit_{CONTRACTION}"}), kept


def summarise(observers: pd.DataFrame) -> pd.DataFrame:
    """Means over observers by `CELL`, with the standard errors of the main measures."""
    cells = observers.groupby(CELL, sort=False)
    errors = cells[["accuracy", "bias", "hit_difference"]].sem().add_suffix("_sem")
    table = cells.mean().join(errors).reset_index()
    return table[[*table.columns.drop("choice"), "choice"]]


def trials_table(stretches: list[Stretch], prefix: str, separate_groups: bool) -> pd.DataFrame:
    """One row per trial, observer by observer. With `separate_groups` each difficulty has its own observers."""
    series: dict[str, list[Stretch]] = defaultdict(list)
    for stretch in stretches:
        series[f"{prefix}{stretch.rule}-{stretch.difficulty + '-' if separate_groups else ''}"].append(stretch)
    parts = []
    for name, own in series.items():
        level, choice = np.vstack([part.level for part in own]).T, np.vstack([part.choice for part in own]).T
        observers, trials = level.shape
        shared = pd.DataFrame(
            [(part.rule, part.difficulty, part.phase, part.day, part.block, int(part.feedback)) for part in own],
            columns=["rule", "difficulty", "phase", "day", "block", "feedback"],
        )
        shared["factor"] = shared["difficulty"].map(DIFFICULTIES).fillna(1)
        rows = np.tile(np.repeat(np.arange(len(own)), [len(part.level) for part in own]), observers)
        table, level, choice = shared.iloc[rows], level.ravel(), choice.ravel()
        names = [f"{name}{number:0{len(str(observers))}}" for number in range(1, observers + 1)]
        sides = np.array([CONTRACTION, EXPANSION], dtype=object)
        parts.append(
            table.assign(
                participant=np.repeat(np.array(names, dtype=object), trials),
                trial=np.tile(np.arange(1, trials + 1), observers),
                coherence=np.abs(level).round(6),
                strength=(level * table["factor"]).round(6),
                target=sides[(level > 0).astype(int)],
                response=sides[choice.astype(int)],
                correct=(choice == (level > 0)).astype(int),
                simulated=1,
            )
        )
    order = "participant rule difficulty phase day block trial coherence strength target response correct feedback"
    return pd.concat(parts, ignore_index=True)[[*order.split(), "simulated"]]
