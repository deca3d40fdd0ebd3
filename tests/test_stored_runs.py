"""Run folders that earlier versions wrote must open whole. Never remake them: add a folder for a new format."""

from pathlib import Path

import pandas as pd
import pytest

import pixeldrift as pxd

STORED = Path(__file__).parent / "fixtures" / "runs-format-1"


@pytest.mark.parametrize(
    ("name", "table", "images"),
    [
        ("scratch", "trials.csv", STORED / "stimuli"),
        ("frozen", "trials.csv", STORED / "stimuli"),
        ("cohort", "trials.csv", None),
        ("terms", "conditions.csv", None),
        ("movies", "dots.csv", None),
    ],
)
def test_a_stored_run_predicts_what_it_did_and_can_be_saved_again(name, table, images, tmp_path):
    run = pxd.load(STORED / name)
    stored, again = run.trials, run.predict(STORED / table, images, quiet=True)
    assert list(again.columns) == [*stored.columns, "mean_rt"]
    assert again["split"].tolist() == stored["split"].tolist()
    for column in ("log_lik", "drift_left", "p_right"):
        assert again[column].to_numpy() == pytest.approx(stored[column].to_numpy(), abs=1e-3, nan_ok=True)
    assert run.simulate(STORED / table, images, quiet=True)["rt"].between(0.1, 10).mean() > 0.9
    run.save(tmp_path / "copy")
    copy = pxd.load(tmp_path / "copy")
    assert copy.parameters.equals(run.parameters)
    assert str(copy.verdict) == str(run.verdict)


def test_stored_runs_can_be_analysed():
    tables = pxd.analyze(STORED / "frozen", images=STORED / "stimuli", quiet=True).tables
    assert set(tables["behaviour"]["participant"]) == {"007", "ann"}
    ranked = pxd.compare([STORED / "scratch", STORED / "cohort"]).tables["comparison"]
    assert set(ranked["run"]) == {"scratch", "cohort"}


def test_a_stored_run_with_many_terms_simulates_what_it_did_and_can_be_recovered(token_effort):
    run, then = pxd.load(STORED / "terms"), pd.read_csv(STORED / "terms-simulated.csv")
    now = run.simulate(STORED / "conditions.csv", seed=1, quiet=True)
    pd.testing.assert_frame_equal(now[["rt", "response"]], then, check_dtype=False, atol=1e-6)
    truth = pxd.recover(run, repeats=1, quiet=True).tables["estimates"].query("parameter == 'drift_match'")
    scored = [run.record["scored_estimates"][person]["drift_match"] for person in truth["participant"]]
    assert list(truth["truth"]) == pytest.approx(scored, rel=0.05)
    with pytest.raises(pxd.InputError, match="format 1, which kept no draws"):
        run.to_arviz()
