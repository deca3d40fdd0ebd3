"""Simulated studies on which a plausible fit can be wrong and sure of itself. Each has known parameters."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import PLAIN, QUICK, SIDES, flanker_trials, race

import pixeldrift as pxd

FILES = Path(__file__).parents[1] / "fixtures" / "hard-designs"


def read(name):
    return pd.read_csv(FILES / f"{name}.csv.gz")


def assert_recovers(run, truth):
    """Each value is within an interval's width (3.3 SD) of its estimate, and that width is less than the value."""
    rows = run.parameters.drop_duplicates("parameter", keep="last").set_index("parameter")  # the population's, if any
    for name, value in truth.items():
        estimate, lower, upper = rows.loc[name, ["estimate", "lower", "upper"]]
        assert abs(estimate - value) < upper - lower < abs(value), name


def checks(run):
    return {check.name: check for check in run.verdict.checks}


def test_a_biased_responder_has_two_thresholds_and_fails_without_them():
    run = pxd.fit(read("biased"), **PLAIN)
    assert_recovers(run, {"A": 0.6, "b_left": 1.2, "b_right": 1.8})
    assert checks(run)["Response shares match"].status == "ok"
    assert checks(pxd.fit(read("biased"), fix={"bias": 0}, **PLAIN))["Response shares match"].status == "failed"


def test_a_main_effect_beside_an_interaction_is_that_at_the_average_size():
    run = pxd.fit(read("main_effect"), decision="ddm", vary=["drift=cond", "drift=cond:size"], **PLAIN)
    assert_recovers(run, {"drift_1[cond=b - cond=a]": 1.0})


def test_overlapping_terms_give_each_conditions_whole_slope():
    run = pxd.fit(read("overlapping_terms"), decision="ddm", vary=["drift=x", "drift=cond", "drift=cond:x"], **PLAIN)
    assert_recovers(run, {"drift_1[cond=easy:x]": 2.5, "drift_1[cond=hard:x]": 1.0})


def test_a_signed_column_counts_towards_the_target():
    run = pxd.fit(read("signed_with_target"), decision="ddm", vary="drift=coherence", **PLAIN)
    assert_recovers(run, {"drift[coherence]": 6})


def test_a_difference_between_groups_of_people_is_found_and_fails_nothing():
    run = pxd.fit(read("between_groups"), decision="ddm", vary="drift=group", **PLAIN)
    contrast = run.parameters.set_index("parameter").loc["drift_1[group=patient - group=control]"]
    assert contrast["lower"] < -0.8 < contrast["upper"] < 0
    assert run.verdict.status != "failed"


def test_a_cohorts_population_counts_those_with_small_effects_and_keeps_positive_parameters_positive():
    table = read("cohort_drop").query("participant < 'p06'")
    cohort = pxd.fit(table, decision="ddm-simple", vary="drift=cond", pooling="none", **PLAIN)
    assert all(own["status"] != "failed" for own in cohort.record["people"].values())
    assert any(checks(cohort[person])["Beats the baseline"].text.startswith("Not") for person in cohort)
    rows = cohort.parameters.set_index("parameter")
    people, population = (rows[(rows["participant"] == "population") == flag] for flag in (False, True))
    assert population["estimate"].to_dict() == pytest.approx(people.groupby("parameter")["estimate"].mean().to_dict())
    assert (population["lower"][["a", "z", "t0", "lapse"]] > 0).all()


def test_a_cohorts_interval_stays_in_range_where_a_plain_t_interval_would_not():
    table = pd.concat([flanker_trials({"fast": 0.1}, 100), flanker_trials({"slow": 0.9}, 100)])
    rows = pxd.fit(table, decision="rdm", pooling="none", **PLAIN).parameters.query("participant == 'population'")
    rows = rows.set_index("parameter")
    assert 0 < rows["lower"]["t0"] < 0.1 < 0.9 < rows["upper"]["t0"]
    assert 0 < rows["lower"]["lapse"] < rows["upper"]["lapse"] < 1


def test_go_no_go_gives_a_drift_towards_responding():
    table = read("go_nogo")
    run = pxd.fit(table, decision="ddm", vary="drift=stim", deadline=1.5, **PLAIN)
    rows = run.parameters.set_index("parameter")
    for name, value in {"drift_go[stim=go]": 1.5, "drift_go[stim=nogo]": -1.5, "a": 1.5, "z": 0.6, "t0": 0.3}.items():
        assert abs(rows["estimate"][name] - value) < rows["upper"][name] - rows["lower"][name], name
    assert rows["upper"]["drift_go[stim=nogo]"] < 0 < rows["lower"]["drift_go[stim=go]"]
    assert run.verdict.status != "failed"
    np.testing.assert_allclose(run.trials["p_go"] + run.trials["p_omission"], 1)
    modelled = run.trials.query("split != 'excluded'")
    right = (modelled["response"] == "go") == (modelled["target"] == "go")
    assert run.record["diagnostics"]["behaviour"]["data"]["accuracy"] == pytest.approx(right.mean())


@pytest.mark.parametrize(("decision", "no_go"), [("lba", "stop"), ("rdm", "")])
def test_go_no_go_as_a_race_whatever_the_no_go_target_is_called(decision, no_go, tmp_path):
    random = np.random.default_rng(0)
    go = random.random(600) < 0.6
    rt, choice = race(np.where(go[:, None] == [False, True], 2.8, 1.2), random)
    seen = (choice == 1) & (rt < 1.2)
    table = pd.DataFrame({"target": np.where(go, "press", no_go), "response": np.where(seen, "press", "")})
    table["rt"] = np.where(seen, rt, np.nan)
    run = pxd.fit(table, decision=decision, deadline=1.2, out=tmp_path, **PLAIN)
    assert set(run.trials["reason"]) == {""}
    simulated = pxd.simulate(tmp_path, table[["target"]].assign(go=go), repeats=10, seed=0, quiet=True)
    for rates in (run.trials["p_press"].groupby(go), simulated["rt"].notna().groupby(simulated["go"])):
        assert list(rates.mean()) == pytest.approx([seen[~go].mean(), seen[go].mean()], abs=0.04)
    assert set(simulated["response"]) == {"press", ""}
    assert run.verdict.status != "failed"


def test_copies_of_noise_under_other_names_gain_nothing_on_held_out_images(token_effort):
    random, shown = np.random.default_rng(0), np.arange(2000) % 1000
    noise, lean = random.random((200, 16, 16)), random.normal(0, 1, 200)
    rt, choice = race(2 + np.outer(lean[shown % 200], [-1, 1]), random)
    table = pd.DataFrame({"image": shown, "rt": rt, "response": SIDES[choice]})
    run = pxd.fit(table, np.tile(noise, (5, 1, 1)), hold_out="images", epochs=15, **QUICK)
    assert run.record["diagnostics"]["log_lik"] < run.record["diagnostics"]["baseline_log_lik"] + 0.05


def test_noise_images_get_no_credit_for_the_target_and_the_conditions(token_effort):
    table = flanker_trials({"a": 0.3}, 800)
    table = table.assign(conflict=table["target"] != table["flanker"], image=np.arange(800) % 40)
    run = pxd.fit(
        table, np.random.default_rng(0).random((40, 8, 8)), formula="drift ~ target + conflict", epochs=20, **QUICK
    )
    check = checks(run)["Beats the baseline"]
    assert (check.status, check.text[:14]) == ("caution", "Not detectably")
    assert run.verdict.status == "caution"
