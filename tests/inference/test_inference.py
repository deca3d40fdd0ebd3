"""The posterior against known parameters."""

import numpy as np
import pandas as pd
import pytest
import torch
from studies import PLAIN, SIDES, flanker_trials, race

import pixeldrift as pxd
from pixeldrift.training.leakage import measure_leaks


def test_intervals_reach_a_small_start_range_that_a_normal_in_logarithms_would_miss():
    covered = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        target = random.integers(2, size=500)
        rt, choice = race(np.where(target[:, None] == [0, 1], 3.0, 1.0), random, b=1.3, A=0.25)
        run = pxd.fit(pd.DataFrame({"rt": rt, "response": choice, "target": target}), **PLAIN)
        found = run.parameters.set_index("parameter")[:3]
        covered.append(pd.Series([1.3, 0.25, 0.3], found.index).between(found["lower"], found["upper"]))
    assert pd.DataFrame(covered).mean().min() >= 0.8


def test_condition_drifts_and_parameters_are_recovered():
    random, count = np.random.default_rng(0), 12_000
    target, cue, level = (
        random.integers(2, size=count),
        random.choice(["dim", "lit"], count),
        random.uniform(0, 50, count),
    )
    drift = np.where(target[:, None] == [0, 1], (2 + 0.8 * (cue == "lit") + 0.02 * level)[:, None], 1.0)
    rt, choice = race(drift, random, b=1.3, A=0.7, t0=0.25)
    table = pd.DataFrame({"rt": rt, "response": SIDES[choice], "target": SIDES[target], "cue": cue, "level": level})
    run = pxd.fit(table, vary=["drift=cue", "drift=level"], **PLAIN)
    found = run.parameters.set_index("parameter")
    truth = {"b": 1.3, "A": 0.7, "t0": 0.25, "drift_match[cue=dim]": 2.5, "drift_match[cue=lit]": 3.3}
    for name, value in {**truth, "drift_match[level]": 0.02, "drift_mismatch": 1.0}.items():
        estimate, lower, upper = found.loc[name, ["estimate", "lower", "upper"]]
        assert abs(estimate - value) < upper - lower < 0.3 * value, name
    assert run.verdict.status == "ok"


def test_without_a_target_drifts_are_per_response():
    random = np.random.default_rng(0)
    tilt = random.uniform(-1, 1, 4000)
    rt, choice = race(2 + np.outer(tilt, [-1, 1, 0]), random)
    table = pd.DataFrame({"rt": rt, "response": np.array(list("abc"))[choice], "tilt": tilt})
    found = pxd.fit(table, vary="drift=tilt", **PLAIN).parameters.set_index("parameter")["estimate"]
    np.testing.assert_allclose(found[[f"drift_{label}[tilt]" for label in "abc"]], [-1, 1, 0], atol=0.15)


def test_pooling_beats_separate_fits_and_keeps_people_apart():
    people = {f"p{index}": t0 for index, t0 in enumerate(np.linspace(0.25, 0.4, 12))}
    table = flanker_trials(people, trials=100)

    def estimates(part):
        return pxd.fit(part, **PLAIN).parameters.pivot(index="participant", columns="parameter", values="estimate")

    pooled = estimates(table).loc[list(people)]
    alone = pd.concat([estimates(part) for _, part in table.groupby("participant")])
    assert np.corrcoef(pooled["t0"], list(people.values()))[0, 1] > 0.85
    assert (pooled["b"] - 1.2).abs().mean() < (alone["b"] - 1.2).abs().mean()


@pytest.mark.parametrize("leverage", [0.0, 0.06])
def test_a_planted_leak_is_measured(leverage):
    torch.manual_seed(0)
    true = torch.tensor([3.0, 0.0, 0.0]).double().repeat(40_000, 1)
    noisy = true + 0.2 * torch.randn_like(true)
    observed, trained = true + torch.randn_like(true), torch.arange(len(true)) < 30_000
    # A unit normal likelihood, and evidence that has moved by `leverage` times its own final score.
    evidence = torch.where(trained[:, None], (noisy + leverage * observed) / (1 + leverage), noisy)
    leaks = measure_leaks(evidence, observed - evidence, trained, largest=0.5, drift=evidence)
    assert all(abs(leak.leverage - leverage) < 3 * leak.error < 0.01 for leak in leaks)
    assert (evidence - sum(leak.leverage * leak.direction for leak in leaks) - noisy).abs().mean() < 0.008


def test_no_bias_in_a_diffusion_is_a_start_halfway(token_effort):
    run = pxd.fit(flanker_trials({"a": 0.3}, 100), decision="ddm-simple", fix={"bias": 0}, **PLAIN)
    assert run.model.fixed == {"z": 0.5}
