"""Parameters that vary, biases, starts and deadlines, recovered from an LBA that is simulated in plain NumPy."""

import numpy as np
import pandas as pd
import pytest
from studies import PLAIN, QUICK, SIDES, flanker_trials, race

import pixeldrift as pxd


def design(trials, seed=0):
    random = np.random.default_rng(seed)
    columns = {"target": SIDES, "instruction": ["speed", "care"], "day": [1, 2, 3, 4, 5], "cue": ["valid", "invalid"]}
    table = pd.DataFrame({name: random.choice(values, trials) for name, values in columns.items()})
    return table, np.where(table[["target"]].to_numpy() == SIDES, 3.0, 1.2), random


def played(table, rt, choice):
    return table.assign(rt=rt, response=SIDES[choice])


def estimates(run):
    return run.parameters.set_index("parameter")["estimate"]


def test_caution_t0_gain_and_bias_are_recovered_by_name():
    table, drift, random = design(12_000)
    caution = np.where(table[["instruction"]] == "speed", 0.6, 1.0) * np.exp([0.1, -0.1])
    gain = np.where(table[["cue"]] == "valid", 1.25, 0.8)
    table = played(table, *race(gain * drift, random, b=caution + 0.4, t0=0.36 - 0.02 * table["day"].to_numpy()))
    run = pxd.fit(table, vary=["caution=instruction", "t0=day", "gain=cue", "bias=1"], **PLAIN)
    found = estimates(run)
    assert found["caution[instruction=care]"] / found["caution[instruction=speed]"] == pytest.approx(1 / 0.6, rel=0.1)
    assert found["t0[day]"] == pytest.approx(-0.02, abs=0.002)
    assert found["t0"] == pytest.approx(0.3, abs=0.025)
    assert list(found[["gain[cue=valid]", "gain[cue=invalid]"]]) == pytest.approx([1.25, 0.8], abs=0.03)
    assert list(found[["bias_left", "bias_right"]]) == pytest.approx([-0.1, 0.1], abs=0.02)
    assert run.verdict.status == "ok"
    simulated = run.simulate(table, seed=0, quiet=True)
    for column in ("instruction", "day", "cue", "response"):
        assert list(simulated.groupby(column)["rt"].median()) == pytest.approx(
            list(table.groupby(column)["rt"].median()), abs=0.015
        )


def test_a_person_has_rows_only_for_the_levels_that_they_met(token_effort):
    table = flanker_trials(trials=150).assign(
        group=lambda table: np.where(table["participant"] == "bo", "old", "young")
    )
    rows = pxd.fit(table, vary="t0=group", **PLAIN).parameters.query("parameter == 't0[group=old]'")
    assert list(rows["participant"]) == ["bo", "population"]


def test_a_diffusions_bias_is_its_start_and_its_drift_is_signed():
    table, drift, random = design(3000)
    table = played(table, *race(drift, random, b=np.where(table[["cue"]] == "valid", [1.4, 1.0], [1.0, 1.4])))
    run = pxd.fit(table, decision="ddm", vary="bias=cue", **PLAIN)
    assert estimates(run)["bias[cue=valid]"] > 0.55 > 0.45 > estimates(run)["bias[cue=invalid]"]
    towards = run.trials["drift_right"] * np.where(table["target"] == "right", 1, -1)
    test = run.trials["split"] == "test"
    assert towards[test].to_numpy() == pytest.approx(run.record["scored_estimates"]["all"]["drift"])
    assert towards[~test].to_numpy() == pytest.approx(estimates(run)["drift"], abs=0.02)
    assert (run.trials["drift_left"] == -run.trials["drift_right"]).all()


def test_a_deadline_censors_slow_trials_and_spares_the_fit_from_inattention(tmp_path):
    table, drift, random = design(8000)
    table = played(table, *race(drift - 0.8, random))
    late, away = table["rt"] > 0.9, random.random(len(table)) < 0.04
    seen = table.assign(rt=table["rt"].mask(away), response=table["response"].mask(away | late & (table["day"] > 1)))
    run = pxd.fit(seen, deadline=0.9, out=tmp_path, **PLAIN)
    assert set(run.trials["reason"]) == {""}
    found = run.parameters.set_index("parameter")
    for name, truth in {"b": 1.2, "t0": 0.3, "drift_match": 2.2, "omission": 0.04}.items():
        assert abs(found["estimate"][name] - truth) < found["upper"][name] - found["lower"][name]
    omitted = run.trials[late | away]
    assert np.exp(omitted["log_lik"]).to_numpy() == pytest.approx(omitted["p_omission"].to_numpy())
    assert run.trials["p_omission"].mean() == pytest.approx((late | away).mean(), abs=0.01)
    simulated = pxd.simulate(tmp_path, table[["target"]], seed=0, quiet=True)
    assert simulated["rt"].isna().equals(simulated["response"] == "")
    assert simulated["rt"].isna().mean() == pytest.approx((late | away).mean(), abs=0.02)
    assert run.verdict.status == "ok"
    assert pxd.analyze(tmp_path, quiet=True).tables["behaviour"]["mean_rt"].max() < 0.9
    assert "fit again with --deadline" in str(pxd.fit(seen.head(1000), **PLAIN).verdict)


def test_missed_fast_errors_are_named_and_starts_from_the_image_mend_them(study, token_effort):
    table, random = flanker_trials({"a": 0.3}, 6000), np.random.default_rng(1)
    is_target, is_flanker = (table[[name]].to_numpy() == SIDES for name in ("target", "flanker"))
    start_range = np.where(is_flanker & ~is_target, 1.15, 0.3)
    table = played(table, *race(np.where(is_target, 3.5, 0.3), random, b=1.25, A=start_range))
    plain, started = (
        pxd.fit(table, study / "stimuli", from_image=seen, epochs=60, **QUICK) for seen in ("drift", "drift,start")
    )
    checks = [
        {check.name: check for check in run.verdict.checks}["Fast errors are matched"] for run in (plain, started)
    ]
    assert [check.status for check in checks] == ["caution", "ok"]
    assert checks[0].retry == {"from_image": "drift,start"}
    conflict = started.trials.query("target == 'left' and flanker == 'right'").iloc[0]
    assert conflict["b_right"] - conflict["A_right"] < (conflict["b_left"] - conflict["A_left"]) / 3
    assert pxd.compare({"drift": plain, "start": started}).summary.startswith("'start' predicts best")


def test_choices_alone_give_the_logistic_regression(study, tmp_path):
    table = flanker_trials(trials=1500).drop(columns="rt")
    alone = table.query("participant == 'bo'")
    run = pxd.fit(alone, decision="choice", vary="drift=image", out=tmp_path / "run", **PLAIN)
    fitted = run.trials.query("split != 'test'")
    shares = (alone["response"] == "left").groupby(alone["image"]).mean()
    assert list(fitted.groupby("image")["p_left"].mean()) == pytest.approx(list(shares), abs=0.01)
    chances = fitted["p_left"].where(fitted["response"] == "left", fitted["p_right"])
    assert np.exp(fitted["log_lik"]).to_numpy() == pytest.approx(chances.to_numpy())
    assert "rt" not in pxd.simulate(tmp_path / "run", alone, seed=0, quiet=True)
    assert pxd.predict(tmp_path / "run", flanker_trials({"bo": 0.3}), quiet=True)["log_lik"].notna().all()

    seeing = pxd.fit(table, study / "stimuli", decision="choice", epochs=40, **QUICK)
    assert "RT quantiles" not in seeing.report
    results = pxd.analyze(seeing, feature="flanker", covariate="participant", quiet=True)
    assert results.tables["behaviour"]["mean_rt"].isna().all()
    effects = results.tables["behaviour"].groupby("source")["accuracy_effect"].mean()
    assert effects["model"] == pytest.approx(effects["data"], abs=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": "z=flanker"}, "This model has 'drift', 'start', 'bias', 'b'"),
        ({"vary": "bias=response"}, "is what the model predicts"),
        ({"vary": "t0=rt"}, "is what the model predicts"),
        ({"vary": "t0=flanker", "decision": "choice"}, "This model has 'drift', 'bias', 'gain', 'lapse'"),
        ({"from_image": "start"}, "is not 'drift'"),
        ({"from_image": "drift,start"}, "needs an encoder"),
        ({"deadline": 1500}, "must be in seconds"),
        ({"deadline": 2, "rt_range": (0.2, 1)}, "cannot end before"),
        ({"deadline": 2, "decision": "choice"}, "needs a model of RTs"),
        ({"decision": "ddm", "response": "image", "target": "image"}, "takes 2"),
    ],
)
def test_what_a_model_cannot_do_is_refused(options, message):
    with pytest.raises(pxd.InputError, match=message):
        pxd.fit(flanker_trials(), **PLAIN, **options)
