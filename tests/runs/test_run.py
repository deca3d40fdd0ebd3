"""Predicting and simulating with a run."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import norm
from studies import PLAIN, flanker_trials

import pixeldrift as pxd

ADDED = ["split", "reason", "log_lik", "drift_left", "drift_right", "p_left", "p_right", "mean_rt"]
ON_CPU = {"device": "cpu", "quiet": True}


def test_trials_keep_every_row_and_column_in_order(saved):
    table = flanker_trials()
    assert list(saved.trials) == [*table, *ADDED]
    pd.testing.assert_frame_equal(saved.trials[list(table)], table, check_dtype=False)
    assert (saved.trials["log_lik"].isna() == (saved.trials["split"] == "excluded")).all()
    np.testing.assert_allclose(saved.trials["p_left"] + saved.trials["p_right"], 1)
    assert list(saved.parameters) == ["participant", "parameter", "estimate", "lower", "upper"]
    names = ["b", "A", "t0", "lapse", "bias_left", "bias_right", "b_left", "b_right"]
    assert saved.parameters["parameter"].tolist() == names * 4  # three people, and the population


def test_the_stored_numbers_give_the_stored_likelihood(saved):
    row = saved.trials[saved.trials["split"] == "test"].iloc[0]
    scored, order = saved.record["scored_estimates"][row["participant"]], 1 if row["response"] == "left" else -1
    A, t0, lapse, b = (
        scored["A"],
        scored["t0"],
        scored["lapse"],
        np.array([scored["b_left"], scored["b_right"]])[::order],
    )
    low, high = saved.record["data"]["rt_windows"][row["participant"]]
    v = row[["drift_left", "drift_right"]].to_numpy(float)[::order]

    def unfinished(t):
        z1, z2 = (b - A) / t - v, b / t - v
        return t / A * (z2 * norm.cdf(z2) + norm.pdf(z2) - z1 * norm.cdf(z1) - norm.pdf(z1))

    t = row["rt"] - t0
    z1, z2 = (b[0] - A) / t - v[0], b[0] / t - v[0]
    density = (v[0] * (norm.cdf(z2) - norm.cdf(z1)) + norm.pdf(z1) - norm.pdf(z2)) / A * unfinished(t)[1]
    expected = (1 - lapse) * density / (1 - unfinished(high - t0).prod()) + lapse / (2 * (high - low))
    assert low < t0
    assert row["log_lik"] == pytest.approx(np.log(expected))


def test_a_loaded_run_predicts_its_own_table_from_any_source(saved, study):
    run = pxd.load(saved.path)
    for source in (study / "trials.csv", pxd.read_trials(study / "trials.csv"), run.trials):
        pd.testing.assert_frame_equal(run.predict(source, **ON_CPU)[ADDED], saved.trials[ADDED])


def test_a_new_table_needs_no_responses(saved):
    predicted = saved.predict(pd.DataFrame({"participant": ["bo"], "image": ["left_right.png"]}), **ON_CPU).iloc[0]
    known = saved.trials.query("participant == 'bo' and image == 'left_right.png' and split == 'train'").iloc[0]
    assert predicted["p_left"] == pytest.approx(known["p_left"], abs=1e-5)
    assert predicted["split"] == "new"
    assert np.isnan(predicted["log_lik"])


def test_simulations_follow_the_predictions(saved, study):
    simulated = saved.simulate(study / "trials.csv", repeats=50, seed=1, **ON_CPU)
    assert simulated["repeat"].tolist() == np.arange(1, 51).repeat(1200).tolist()
    cells = ["participant", "image"]
    shares = (simulated["response"] == "left").groupby([simulated[cell] for cell in cells]).mean()
    np.testing.assert_allclose(shares, saved.trials.groupby(cells)["p_left"].mean(), atol=0.02)
    assert simulated["rt"].between(*saved.record["data"]["rt_windows"]["bo"]).all()
    assert saved.simulate(study / "trials.csv", repeats=50, seed=1, **ON_CPU).equals(simulated)
    assert not saved.simulate(study / "trials.csv", seed=2, **ON_CPU)["rt"].equals(simulated["rt"][:1200])


def test_a_run_remembers_how_its_table_was_read_and_reads_its_own_simulations(token_effort):
    table = flanker_trials(trials=100)
    table = table.assign(ms=table["rt"] * 1000, key=table["response"].str[0]).drop(columns=["rt", "response"])
    reading = {"rt": "ms", "rt_unit": "ms", "response": "key", "response_map": "l=left,r=right"}
    run = pxd.fit(table, where="participant!=bo", **reading, **PLAIN)
    assert run.predict(table, **ON_CPU).equals(run.trials)
    simulated = run.simulate(table, seed=0, **ON_CPU)
    assert {"ms", "key"}.isdisjoint(simulated)  # the real responses must not pass for simulated ones
    assert (simulated["rt"].isna() == (table["participant"] == "bo")).all()
    assert run.predict(simulated, **ON_CPU)["log_lik"].count() == 200


def test_images_can_move_but_not_change(saved, study, tmp_path):
    moved = shutil.copytree(study / "stimuli", tmp_path / "moved")
    assert saved.predict(study / "trials.csv", moved, **ON_CPU)["p_left"].equals(saved.trials["p_left"])
    Image.new("L", (200, 200)).save(moved / "large.png")
    with pytest.raises(pxd.InputError, match="200 pixels across"):
        saved.predict(pd.DataFrame({"participant": ["bo"], "image": ["large.png"]}), moved, **ON_CPU)
    shutil.copy(moved / "left_left.png", moved / "right_left.png")
    with pytest.raises(pxd.InputError, match=r"'right_left\.png' changed"):
        saved.predict(study / "trials.csv", moved, **ON_CPU)


@pytest.mark.parametrize(
    ("change", "message"), [({"participant": "cy"}, "no participant 'cy'"), ({"response": "up"}, "no response 'up'")]
)
def test_what_the_run_has_not_seen_is_refused(saved, change, message):
    with pytest.raises(pxd.InputError, match=message):
        saved.predict(flanker_trials(trials=10).assign(**change), **ON_CPU)


def test_output_never_replaces_the_input_or_the_run(saved, study):
    for out in (study / "trials.csv", saved.path / "trials.csv", study):
        with pytest.raises(pxd.InputError, match="Choose another --out"):
            saved.simulate(study / "trials.csv", out=out, **ON_CPU)


def test_activations_follow_the_trials(saved, study):
    activations = saved.activations(study / "trials.csv", where="participant=ann")
    assert list(activations.layers) == ["conv1", "conv2", "conv3", "conv4", "conv5", "fc1"]
    assert activations.layers["fc1"].shape == (400, 64)
    by_image = pd.DataFrame(activations.layers["fc1"]).groupby(activations.trials["image"].to_numpy())
    assert (by_image.nunique() == 1).all(axis=None)
    assert len(by_image.first().drop_duplicates()) == 4
