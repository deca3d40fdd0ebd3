"""Simulates the readout model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pixeldrift.errors import InputError, checks_keywords, counted, listing
from pixeldrift.io.calls import Call
from pixeldrift.io.formats import MOST_ROWS
from pixeldrift.learning.claims import human_pattern
from pixeldrift.learning.figures import simulation_figure
from pixeldrift.learning.outcomes import collect, summarise, trials_table
from pixeldrift.learning.population import DURATIONS_MS, Tuning
from pixeldrift.learning.readings import BIAS_NAMES, BIASED
from pixeldrift.learning.rules import LEARNERS, check_rules
from pixeldrift.learning.simulation import PROTOCOLS, Settings, populations, trials_per_seed
from pixeldrift.progress import Progress
from pixeldrift.reading.read import Place
from pixeldrift.report.results import Results, check_folder
from pixeldrift.seeds import choose_seed
from pixeldrift.trials.options import as_tuple

_MOST_SEEDS, _MOST_NEURONS = 20_000, 2_000_000


@checks_keywords
def learning_simulate(
    *,
    out: Place | None = None,
    protocol: str = "paper",
    encoder: str = "tuned",
    rule: str | Sequence[str] = (),
    population: str | Sequence[str] = (),
    seeds: int = 1000,
    observers: int = 1,
    neurons: int = 20,
    share: float = 0.8,
    steepness: float = 5.0,
    midpoint: float = 0.5,
    jitter: float = 0.2,
    rate: float = 0.02,
    choice: str = "probability",
    lapse: float = 0.0,
    preliminary_rule: str = "criterion-sum",
    preliminary_trials: int = 5000,
    training_trials: int | None = None,
    pretest_teaches: bool = False,
    seed: int | None = None,
    quiet: bool = False,
) -> Results:
    """Simulate observers who learn by each rule. The tables are `summary` and `trials`.

    Args:
        out: A folder to save the results in.
        protocol: "paper" is the paper's simulation. "real" is the study that people did, with its staircases.
        encoder: "tuned" is the paper's population, which is given the strength. "mst" watches movies of the dots.
        rule: The rules to train with, or "none". By default all five that learn.
        population: "asymmetric", "symmetric", or by default both.
        seeds: How many observers each mean is taken over.
        observers: How many of them have their trials kept, for each population and rule, and each real difficulty.
        neurons: The size of a population.
        share: Of the asymmetric population's neurons that prefer expansion.
        steepness, midpoint: Of an expansion neuron's tuning curve. Contraction neurons mirror it.
        jitter: The SD of the noise on each neuron's steepness and midpoint.
        rate: The size of the gradient step on each trial.
        choice: "probability" chooses expansion with the readout's probability. "threshold" chooses it whenever that is
            above a half, as the paper's Results do.
        lapse: The share of trials on which the response is the opposite of the readout's choice.
        preliminary_rule, preliminary_trials: Learning from strong stimuli before the study.
        training_trials: The length of training in the paper's simulation; 5,000 by default.
        pretest_teaches: Let observers learn in the real protocol's first test, in which people had feedback.
        seed: Seeds the whole simulation. By default a fresh seed is drawn and printed. The page, and each table's
            `attrs["seed"]`, give the one that was used.
    """
    call = Call.of("learning simulate", learning_simulate, locals())
    rules = tuple(dict.fromkeys(as_tuple(rule))) or LEARNERS
    check_rules("--rule", rules)
    if protocol not in PROTOCOLS:
        raise InputError(f"--protocol '{protocol}' is not one of {listing(PROTOCOLS)}.")
    real = protocol == "real"
    if (real and training_trials is not None) or (pretest_teaches and not real):
        raise InputError("--training-trials goes only with --protocol paper, and --pretest-teaches only with real.")
    tuning = Tuning(neurons, share, steepness, midpoint, jitter)
    length = Settings.training_trials if training_trials is None else training_trials
    settings = Settings(
        tuning,
        rate,
        lapse,
        preliminary_rule,
        preliminary_trials,
        length,
        pretest_teaches,
        encoder=encoder,
        choice=choice,
    )
    known = populations(tuning)
    names = tuple(dict.fromkeys(as_tuple(population))) or tuple(known)
    if unknown := set(names) - set(known):
        raise InputError(f"--population {listing(sorted(unknown))} is not one of {listing(known)}.")
    trials = len(names) * len(rules) * trials_per_seed(settings, real)
    check_size(seeds, seed or 0, neurons)
    if not 0 <= observers <= min(seeds, MOST_ROWS // trials):
        raise InputError(
            f"--observers must be from 0 to {min(seeds, MOST_ROWS // trials):,} here: no more than --seeds, and few "
            f"enough for a table of {MOST_ROWS:,} trials. For more, choose fewer with --rule and --population."
        )
    if out is not None:
        check_folder(Path(out), "learning simulate")
    seed = choose_seed(seed, Progress(quiet))

    results = Results(
        call.changed({"seed": seed}), "The readout model", "No person took part: these are model observers."
    )
    about = (
        f"{'The real protocol' if real else 'The simulation protocol of the paper'}, with {counted(seeds, 'seed')} "
        f"from --seed {seed}. {settings.describe(real)}"
    )
    results.add_text(about, "about")
    results.add_methods(f"We simulated the readout model of perceptual learning ({results.cite('asymmetry')}). {about}")
    other = "threshold" if choice != "threshold" else "probability"
    results.add_step("Let the observers choose in the other way:", results.call.changed({"choice": other}), other)
    if encoder == "mst":
        from pixeldrift.learning.pixels import bank_energies

        bank_energies(Progress(quiet))  # now, so that the first time shows its own progress
    summaries, kept = {}, {}
    with Progress(quiet).task("Simulating", trials) as advance:
        for name in names:
            rng = np.random.default_rng([seed, list(known).index(name)])
            stretches = PROTOCOLS[protocol](replace(settings, tuning=known[name]), rules, seeds, rng)
            measures, own = collect(stretches, observers, advance)
            summaries[name] = summarise(measures)
            if observers:
                kept[name] = trials_table(own, f"{name}-", separate_groups=real)
    summary = pd.concat(summaries, names=["population"]).reset_index(level=0)
    for name in names:
        pools = "{} expansion and {} contraction neurons".format(*known[name].pools)
        caption = f"The {name} population, {pools}: means and their standard errors before training and after it."
        results.add_figure(name, simulation_figure(summaries[name], rules), caption)
        matching = [
            f"by {BIAS_NAMES[measure]} under "
            + (listing([rule for rule in rules if human_pattern(summaries[name], rule, measure)], 6) or "no rule")
            for measure in BIASED
        ]
        results.add_text(
            "The human pattern is a rise in accuracy, and a bias to contraction that stays for hard stimuli, goes for "
            f"medium ones and reverses for easy ones. It appears {matching[0]}, and {matching[1]}."
        )
    results.add_table("summary", summary, "Means over seeds. Positive values of bias and criterion favour expansion.")
    if kept:
        table = pd.concat(kept, names=["population"]).reset_index(level=0)
        if encoder == "mst":
            duration = table["difficulty"].map(DURATIONS_MS).fillna(DURATIONS_MS["easy"])
            signed = np.copysign(table["coherence"], table["strength"])
            table = table.assign(strength=signed, duration_ms=duration, lifetime_ms=duration / 2)
        results.add_table("trials", table)
    for table in results.tables.values():
        table.attrs["seed"] = seed
    if out is not None:
        results.save(out)
    return results


def check_size(seeds: int, seed: int, neurons: int) -> None:
    most = min(_MOST_SEEDS, _MOST_NEURONS // neurons)
    if not 1 <= seeds <= most:
        raise InputError(f"--seeds must be from 1 to {most:,} with {neurons} neurons, not {seeds:,}.")
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}.")
