"""Models with dynamics, from a table to a saved run. Every path here is simulated in NumPy, in steps of 1 ms."""

import numpy as np
import pandas as pd
import pytest
from studies import PLAIN

import pixeldrift as pxd
from pixeldrift.model.spec import Readout, Spec
from pixeldrift.runs.checking.dynamics import check_t0
from pixeldrift.runs.checking.remedies import with_congruency

pytestmark = pytest.mark.usefixtures("token_effort")
SIDES, FRAME = np.array(["left", "right"]), 0.1


def paths(drift, bound, count, random, t0=0.3):
    """`drift(t)` gives every trial's. The bound is moved in by what a path does between steps."""
    x, rt, second = np.zeros(count), np.full(count, np.nan), np.zeros(count, int)
    for step in range(2500):
        x += drift(step / 1000) / 1000 + random.normal(0, 0.001**0.5, count)
        ends = np.isnan(rt) & (abs(x) > bound(step / 1000) - 0.5826 * 0.001**0.5)
        rt[ends], second[ends] = t0 + (step + 1) / 1000, x[ends] > 0
    return pd.DataFrame({"rt": rt, "response": SIDES[second]})


def near(run, truth, within):
    found = run.parameters.set_index("parameter")["estimate"][list(truth)]
    np.testing.assert_allclose(found, list(truth.values()), within)


@pytest.fixture(scope="module")
def fluctuating():
    """Trials, and samples that end at each response."""
    random, count = np.random.default_rng(0), 400
    side = random.integers(2, size=count)
    values = random.normal(0, 1, (count, 30, 2)) + np.outer(2 * side - 1, [0.5, 0])[:, None]
    table = paths(lambda t: 2 * values[:, int(t / FRAME), 0], lambda t: 0.7, count, random)
    table = table.assign(trial=np.arange(count), target=SIDES[side])
    trial, frame = np.nonzero(np.arange(30) * FRAME < table[["rt"]].to_numpy())
    samples = {"trial": trial, "onset": (frame * FRAME).round(3), "eyes": values[trial, frame, 0]}
    return table, pd.DataFrame(samples | {"nose": values[trial, frame, 1]})


def test_collapsing_bounds_are_recovered_and_the_run_loads(tmp_path, command):
    random = np.random.default_rng(0)
    paths(lambda t: 1.0, lambda t: 1.5 * np.exp(-1.2 * t), 1500, random).to_csv(tmp_path / "trials.csv", index=False)
    options = ["--encoder", "none", "--decision", "ddm-simple", "--bound", "exponential", "--leak", "--fix", "leak=0"]
    assert command("fit", tmp_path / "trials.csv", *options, "--out", tmp_path / "run", "--quiet")[0] == 0
    run = pxd.load(tmp_path / "run")
    near(run, {"a": 3, "collapse": 1.2, "t0": 0.3, "drift_right": 1}, 0.2)
    assert "a exp(-collapse t)" in str(run.model)
    assert "Within a trial" in run.report
    again = run.predict(tmp_path / "trials.csv", quiet=True)
    np.testing.assert_allclose(again["log_lik"], run.trials["log_lik"], atol=1e-5)


def test_conflict_is_recovered_from_a_column_of_congruency():
    random, count = np.random.default_rng(0), 2400
    side, agrees = random.choice([-1, 1], (2, count))
    table = paths(
        lambda t: side * (4 + agrees * 0.15 / 0.06 * np.exp(1 - t / 0.06) * (1 - t / 0.06)),
        lambda t: 0.5,
        count,
        random,
    )
    table["rt"] += random.normal(0, 0.03, count)
    table = table.assign(target=SIDES[(side > 0) * 1], congruency=np.where(agrees > 0, "Congruent", "Incongruent"))
    run = pxd.fit(table, decision="dmc", fix={"sz": 0}, **PLAIN)
    near(run, {"a": 1, "drift": 4, "amp": 0.15, "tau": 0.06, "st0": 0.03, "t0": 0.3}, 0.3)
    assert "at each decile" in run.report
    with pytest.raises(pxd.InputError, match="given each trial's distractor"):
        run.simulate(table.drop(columns="congruency"))
    with pytest.raises(pxd.InputError, match="needs each trial's distractor"):
        pxd.fit(table.drop(columns="congruency"), decision="dmc", **PLAIN)


def test_samples_are_weighed_and_a_saved_run_finds_them_again(fluctuating, tmp_path):
    (table, samples), file = fluctuating, tmp_path / "samples.csv"
    samples.to_csv(file, index=False)
    pxd.fit(table, samples=file, decision="ddm-simple", out=tmp_path / "run", quiet=True)
    run = pxd.load(tmp_path / "run")
    near(run, {"drift[eyes]": 2, "a": 1.4, "t0": 0.3}, 0.15)
    assert abs(run.draws["drift[nose]"].mean()) < 0.3
    assert "Psychophysical kernels" in run.report
    assert "repeating its own" in run.report
    np.testing.assert_allclose(run.predict(table, quiet=True)["log_lik"], run.trials["log_lik"], atol=1e-5)

    # What came after the response changes nothing, so the stimulus's length cannot give the RT away.
    longer = pd.concat([samples, samples.groupby("trial").tail(1).assign(onset=3.0, eyes=5.0)])
    found = run.predict(table, samples=longer, quiet=True)["log_lik"]
    np.testing.assert_allclose(found, run.trials["log_lik"], atol=1e-5)

    design = pd.DataFrame({"trial": [1, 2]})
    steady = design.assign(onset=0, eyes=[-3, 3], nose=0)
    drawn = run.simulate(design, samples=steady, repeats=20, seed=0, quiet=True)
    assert drawn["response"].tolist().count("left") in range(18, 23)
    assert (drawn["response"][drawn["trial"] == 2] == "right").mean() > 0.9
    with pytest.raises(pxd.InputError, match="Pass --samples"):
        run.predict(design)
    with pytest.raises(pxd.InputError, match="is a folder or an input file"):
        run.predict(table, out=file, overwrite=True)
    steady.to_csv(file, index=False)
    with pytest.raises(pxd.InputError, match="samples"):
        run.predict(table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decision": "lba"}, "--samples needs a diffusion"),
        ({"decision": "rdm", "leak": True}, "--leak needs a diffusion"),
        ({"bound": "round"}, "--bound 'round' is not one of"),
        ({"formula": "t0 ~ eyes"}, "only the formula of drift"),
        ({"formula": "drift ~ eyes:nose"}, "multiplies two columns"),
        ({"formula": "drift ~ log(eyes)"}, "only as it is"),
        ({"formula": "drift ~ 1"}, "none of the samples"),
        ({"rt_range": (0.1, 0.8)}, "--deadline"),
        ({"encoder": "compact"}, "leave --encoder out"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused(fluctuating, options, message):
    with pytest.raises(pxd.InputError, match=message):
        pxd.fit(fluctuating[0], samples=fluctuating[1], quiet=True, **{"decision": "ddm", **options})


@pytest.mark.parametrize(
    ("estimate", "upper", "rt", "warned"),
    [(0.057, 0.07, 0.5, True), (0.09, 0.2, 0.5, False), (0.15, 0.16, 0.5, False), (0.06, 0.07, 0.2, False)],
)
def test_only_a_t0_that_is_clearly_too_short_is_a_caution(estimate, upper, rt, warned):
    row = pd.DataFrame([{"participant": "ann", "parameter": "t0", "estimate": estimate, "upper": upper}])
    spec = Spec("none", "lba", ["a", "b"], {}, None, None, {}, [], [], {}, {})
    check = check_t0(spec, row, pd.DataFrame([{"reason": "", "rt": rt, "flanker": ""}]))
    assert bool(check) == warned
    assert not warned or (check.status == "caution" and "57 ms" in check.text and check.retry["decision"] == "ddm")


@pytest.mark.parametrize(
    ("decision", "labels", "wanted"), [("lba", "ab", True), ("lba", "abc", False), ("dmc", "ab", False)]
)
def test_dmc_is_suggested_for_two_responses_once_starts_have_been_tried(decision, labels, wanted):
    spec = Spec("compact", decision, list(labels), {}, None, Readout(1, channels=2), {}, [], [], {}, {})
    assert (with_congruency(None, spec).get("decision") == "dmc") == wanted
