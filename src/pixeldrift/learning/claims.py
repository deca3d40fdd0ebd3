"""The paper's claims about its model, each tested on simulations under every reading of what it leaves open."""

import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pixeldrift.experiment.protocol import POST, PRE
from pixeldrift.learning import readings
from pixeldrift.learning.outcomes import collect, summarise
from pixeldrift.learning.population import DIFFICULTIES, Tuning
from pixeldrift.learning.readings import BIAS_NAMES, BIASED, IMPROVED, PERFECT, Reading
from pixeldrift.learning.rules import LEARNERS, NO_LEARNING
from pixeldrift.learning.simulation import CHOICES, Settings, paper_simulation, populations, real_protocol
from pixeldrift.psychometrics.scoring import Floats

NOT_IN_PAPER = "Not in the paper"
ALWAYS, SOMETIMES, NEVER = "holds", "holds under some readings", "does not reproduce"

Runs = dict[str, pd.DataFrame]
"""The summaries of the simulations that the claims need, by name."""

_USUAL = Settings()
_SUM = "criterion-sum"
THREE = (_SUM, "criterion-diff", "optimal")

CONSTANTS: dict[str, Sequence[float]] = {
    "neurons": (10, 15, 20, 30, 50, 100),
    "share": (0.55, 0.65, 0.8, 0.85, 0.95),
    "steepness": (2, 3.5, 5, 7, 10),
    "midpoint": (-0.5, 0, 0.25, 0.5, 0.75),
    "jitter": (0, 0.1, 0.2, 0.4),
    "rate": (0.002, 0.005, 0.02, 0.1),
    "preliminary_trials": (0, 200, 1000, 5000),
    "training_trials": (50, 200, 1000, 5000, 20_000),
}
SENSITIVITY_RULES = (_SUM, "gain", "shared-gain")


def simulate(constants: Reading, rates: Sequence[float], seeds: int, seed: int) -> dict[float, Runs]:
    """With these neurons, trials and noise: the simulations at each rate, under both ways to choose."""
    tuning, trials = Tuning(constants.neurons, jitter=readings.JITTERS[constants.noise]), constants.trials
    usual = Settings(tuning, np.repeat(rates, seeds), preliminary_trials=trials, training_trials=trials)
    wanted = {
        "asymmetric": (usual, LEARNERS),
        "symmetric": (replace(usual, tuning=populations(tuning)["symmetric"]), THREE),
        "optimal preliminary phase": (replace(usual, preliminary_rule="optimal", training_trials=0), [NO_LEARNING]),
        "printed s0": (replace(usual, tuning=replace(tuning, midpoint=-0.5, mirrored=False)), [_SUM]),
        "longer training": (replace(usual, training_trials=readings.LONGER * trials), ["gain"]),
    }
    found: dict[float, Runs] = {rate: {} for rate in rates}
    for number, (name, (settings, rules)) in enumerate(wanted.items()):
        rng = np.random.default_rng([seed, number])
        observers = collect(paper_simulation(settings, rules, len(rates) * seeds, rng, CHOICES))[0]
        for place, rate in enumerate(rates):
            found[rate][name] = summarise(observers[observers.index // seeds == place])
    return found


def simulate_grid(seeds: int, seed: int, advance: Callable[[int], None]) -> dict[Reading, Runs]:
    """`simulate` for all constants of the grid. `advance` is given the number that are done."""
    found = {}
    for neurons, trials, noise in itertools.product(readings.NEURONS, readings.TRIALS, readings.JITTERS):
        constants = Reading(neurons, trials=trials, noise=noise)
        for rate, runs in simulate(constants, readings.RATES, seeds, seed).items():
            found[constants._replace(rate=rate)] = runs
        advance(1)
    return found


def simulate_real(seeds: int, seed: int) -> Runs:
    """The study that people did, with the default constants."""
    return {
        name: pd.concat(
            summarise(collect(real_protocol(settings, [_SUM], seeds, np.random.default_rng(seed)))[0])
            for settings in (Settings(pretest_teaches=teaches, choice=choice) for choice in CHOICES)
        )
        for name, teaches in [("real protocol", False), ("real protocol, first test teaches", True)]
    }


def _values(summary: pd.DataFrame, rule: str, phase: str, measure: str) -> Floats:
    """For each difficulty, in a summary of one way to choose."""
    own = (summary["rule"].to_numpy() == rule) & (summary["phase"].to_numpy() == phase)
    return np.asarray(summary[measure].to_numpy(float)[own])


def _leans(summary: pd.DataFrame, rule: str, phase: str, measure: str) -> list[int]:
    """For each difficulty, -1 for a bias to contraction, 1 for one to expansion, and 0 for none."""
    return [int(np.sign(value)) * int(abs(value) > BIASED[measure]) for value in _values(summary, rule, phase, measure)]


def _rise(summary: pd.DataFrame, rule: str) -> Floats:
    return _values(summary, rule, POST, "accuracy") - _values(summary, rule, PRE, "accuracy")


def human_pattern(summary: pd.DataFrame, rule: str, measure: str = "hit_difference") -> bool:
    """The paper's three findings in people, by one measure of bias.

    They start biased to contraction. Training raises their accuracy on average. And it leaves the bias for hard
    stimuli, removes it for medium ones and reverses it for easy ones.
    """
    before, after = (_leans(summary, rule, phase, measure) for phase in (PRE, POST))
    return before == [-1, -1, -1] and bool(_rise(summary, rule).mean() > IMPROVED) and after == [-1, 0, 1]


def sensitivity(seeds: int, seed: int, advance: Callable[[int], None]) -> pd.DataFrame:
    """Each constant varied alone: the difference in hit rates before and after training, by rule and difficulty."""
    rows = []
    summaries: dict[Settings, pd.DataFrame] = {}
    for constant, values in CONSTANTS.items():
        for value in values:
            change: dict[str, Any] = {constant: value}
            settings = replace(_USUAL, **({"tuning": Tuning(**change)} if hasattr(Tuning, constant) else change))
            if settings not in summaries:
                stretches = paper_simulation(settings, SENSITIVITY_RULES, seeds, np.random.default_rng(seed))
                summaries[settings] = summarise(collect(stretches)[0])
            summary = summaries[settings]
            for rule in SENSITIVITY_RULES:
                rows.append(
                    {
                        "rule": rule,
                        "constant": constant,
                        "value": float(value),
                        "human_pattern": human_pattern(summary, rule),
                    }
                    | dict(zip(DIFFICULTIES, _values(summary, rule, POST, "hit_difference"), strict=True))
                    | {
                        f"{name}_before": first
                        for name, first in zip(DIFFICULTIES, _values(summary, rule, PRE, "hit_difference"), strict=True)
                    }
                )
            advance(1)
    return pd.DataFrame(rows)


def judge(grid: Mapping[Reading, Runs]) -> pd.DataFrame:
    """A row for each reading and claim: the fields of `Reading`, then `source`, `claim`, `holds` and `evidence`."""
    rows = []
    for (constants, runs), choice in itertools.product(grid.items(), CHOICES):
        own = {name: summary[summary["choice"] == choice] for name, summary in runs.items()}
        for measure in BIASED:
            rows += [(*constants._replace(choice=choice, measure=measure), *claim) for claim in _claims(own, measure)]
    return pd.DataFrame(rows, columns=[*Reading._fields, "source", "claim", "holds", "evidence"])


def best_reading(judged: pd.DataFrame) -> Reading:
    """The one under which most of the paper's claims hold. Of several, it is the nearest to the default."""
    held = judged[judged["source"] != NOT_IN_PAPER].groupby(list(Reading._fields), sort=False)["holds"].sum()
    return Reading(*max(held.index[held == held.max()], key=lambda own: sum(map(operator.eq, own, Reading()))))


def verdicts(judged: pd.DataFrame, best: Reading) -> pd.DataFrame:
    """For each claim: the share of readings under which it holds, and its evidence under the default and the best."""
    claims = judged.groupby(["source", "claim"], sort=False)["holds"]
    share = claims.mean()
    table = pd.DataFrame({"verdict": share.map(lambda own: {1: ALWAYS, 0: NEVER}.get(own, SOMETIMES)), "share": share})
    table["readings"] = claims.size()
    for (choice, measure), own in judged.groupby(["choice", "measure"], sort=False):
        table[f"share_{choice}_{measure}"] = own.groupby(["source", "claim"])["holds"].mean()
    for suffix, reading in [("", Reading()), ("_best", best)]:
        own = judged[(judged[list(Reading._fields)] == list(reading)).all(axis=1)].set_index(["source", "claim"])
        table[f"holds{suffix}"], table[f"evidence{suffix}"] = own["holds"], own["evidence"]
    return table.reset_index()


def _claims(runs: Runs, measure: str) -> Iterator[tuple[str, str, bool, str]]:
    usual, equal = runs["asymmetric"], runs["symmetric"]

    def shown(summary: pd.DataFrame, phase: str, rules: Sequence[str], column: str = measure) -> str:
        name, form = (BIAS_NAMES[column], "{:+z.2f}") if column in BIAS_NAMES else ("Accuracy", "{:.0%}")
        parts = [
            (f"{rule} " if len(rules) > 1 else "") + ", ".join(map(form.format, _values(summary, rule, phase, column)))
            for rule in rules
        ]
        return f"{name} {'before' if phase == PRE else 'after'}: {'; '.join(parts)}."

    def change(summary: pd.DataFrame, rules: Sequence[str], column: str) -> str:
        return f"{shown(summary, PRE, rules[:1], column)} {shown(summary, POST, rules, column)}"

    def leans(summary: pd.DataFrame, phase: str, way: int, *rules: str) -> tuple[bool, str]:
        return all(_leans(summary, rule, phase, measure) == [way] * 3 for rule in rules), shown(summary, phase, rules)

    def pattern(summary: pd.DataFrame, expected: bool, *rules: str) -> tuple[bool, str]:
        holds = all(human_pattern(summary, rule, measure) == expected for rule in rules)
        return holds, f"{change(summary, rules, measure)} {change(summary, rules, 'accuracy')}"

    def improves(summary: pd.DataFrame, expected: bool, *rules: str) -> tuple[bool, str]:
        rises = np.array([_rise(summary, rule) for rule in rules])
        return bool(((rises > IMPROVED) == expected).all()), change(summary, rules, "accuracy")

    def perfect(summary: pd.DataFrame, *rules: str) -> tuple[bool, str]:
        holds = all(_values(summary, rule, POST, "accuracy").min() >= PERFECT for rule in rules)
        return holds, shown(summary, POST, rules, "accuracy")

    yield "Figure 4", "Preliminary criterion learning leaves a bias to contraction.", *leans(usual, PRE, -1, _SUM)
    first = runs["optimal preliminary phase"]
    yield "Results", "Preliminary optimal learning leaves no bias.", *leans(first, PRE, 0, NO_LEARNING)
    yield "Figure 4", "criterion-sum gives the human pattern.", *pattern(usual, True, _SUM)
    yield "Figure 4", "criterion-diff and optimal do not give the human pattern.", *pattern(usual, False, *THREE[1:])
    yield "Figure 4", "optimal has no bias after training.", *leans(usual, POST, 0, "optimal")
    yield "Figure 4", "All three rules raise accuracy at every difficulty.", *improves(usual, True, *THREE)
    yield "Figure 4", "optimal reaches 100% correct.", *perfect(usual, "optimal")
    yield "Figure 5", "A symmetric population does not give the human pattern.", *pattern(equal, False, *THREE)
    yield "Figure 5", "A symmetric population has no bias before training.", *leans(equal, PRE, 0, _SUM)
    yield "Figure 5", "A symmetric population has no bias after training.", *leans(equal, POST, 0, *THREE)
    holds, evidence = improves(equal, False, _SUM)
    at_chance = bool(np.abs(_values(equal, _SUM, PRE, "accuracy") - 0.5).max() < IMPROVED)
    yield "Figure 5", "A symmetric population stays at chance under criterion-sum.", holds and at_chance, evidence
    yield "Figure 5", "A symmetric population reaches 100% under the other two rules.", *perfect(equal, *THREE[1:])
    yield "Figure 6", "gain gives the human pattern.", *pattern(usual, True, "gain")
    yield "Figure 6", "gain raises accuracy at every difficulty.", *improves(usual, True, "gain")
    longer = runs["longer training"]
    yield "Discussion", "Longer gain training gives a bias to expansion everywhere.", *leans(longer, POST, 1, "gain")
    printed = runs["printed s0"]
    yield "Methods", "criterion-sum gives the human pattern with s0 = -0.5.", *pattern(printed, True, _SUM)
    yield NOT_IN_PAPER, "shared-gain gives the human pattern.", *pattern(usual, True, "shared-gain")
    for name, claim in [
        ("real protocol", "criterion-sum gives the human pattern under the real protocol."),
        ("real protocol, first test teaches", "The same, if the first test's feedback teaches."),
    ]:
        if name in runs:
            yield NOT_IN_PAPER, claim, *pattern(runs[name], True, _SUM)
