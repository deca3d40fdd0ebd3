import numpy as np
import pandas as pd
import pytest
import torch
from learners import draw_observer, prepared, simulate_study
from scipy import special

import pixeldrift as pxd
from pixeldrift.experiment.protocol import Protocol
from pixeldrift.inference.posterior import log_lik_by_person
from pixeldrift.learning.fitting.quadratic import Quadratic
from pixeldrift.learning.fitting.terms import fit_mode, with_terms

SHORT = Protocol(test_block_trials=30, training_days=2, blocks_per_day=2, training_block_trials=100)
LARGE = {"criterion": 0.9, "gain": 0.8, "weights": 1.6, "caution": 0.4, "t0": -0.08}


@pytest.fixture(scope="module")
def learners():
    """A short study, with changes that are large enough to see in it."""
    random = np.random.default_rng(0)
    observers = {name: draw_observer("nothing", random) | {name: size} for name, size in LARGE.items()}
    observers["nothing"] = draw_observer("nothing", random)
    observers["several"] = draw_observer("nothing", random) | {"t0": -0.08, "criterion": 1.2}
    observers = {name: {key: own[key] for key in observers["nothing"]} for name, own in observers.items()}
    return simulate_study(observers, random, SHORT)


def own(table, person):
    return table[table["participant"] == person]


def test_each_true_account_wins_and_its_course_has_the_right_size(learners, tmp_path, token_effort):
    results = pxd.learning_fit(learners, rules=False, out=tmp_path, quiet=True)
    changes = results.tables["changes"]
    assert changes["changed"].tolist() == changes["participant"].tolist()
    course = results.tables["course"].set_index(["participant", "parameter", "period"])["estimate"]
    assert course["t0", "t0", 4] - course["t0", "t0", 1] == pytest.approx(-0.08, abs=0.025)
    assert np.log(course["caution", "caution", 4] / course["caution", "caution", 1]) == pytest.approx(0.4, abs=0.15)
    assert course["criterion", "criterion", 4] - course["criterion", "criterion", 1] == pytest.approx(0.9, abs=0.45)
    assert "What changed" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (tmp_path / "figures" / "course.png").is_file()


def test_without_rts_caution_looks_like_gain_and_the_page_says_so(learners, token_effort):
    table = own(learners, "gain").drop(columns="rt")
    results = pxd.learning_fit(table, rules=False, quiet=True)
    assert set(results.tables["accounts"]["account"]) == {"nothing", "criterion", "gain", "weights", "several"}
    assert results.summary == "What changed: gain."
    assert any("Without RTs" in notice for notice in results.notices)


def test_units_names_and_phases_do_not_change_the_answer(learners, token_effort):
    table = own(learners, "t0")[::3]
    clean = pxd.learning_fit(table, rules=False, quiet=True).tables
    phase = table["day"].map({1: "pre", 2: "early", 3: "late", 4: "post"})
    saved = table.assign(phase=phase, latency=1000 * table["rt"], strength=100 * table["strength"])
    found = pxd.learning_fit(
        saved.drop(columns=["day", "rt"]), rules=False, rt="latency", rt_unit="ms", quiet=True
    ).tables
    pd.testing.assert_frame_equal(found["changes"], clean["changes"], atol=0.05)
    assert found["course"]["label"].head(4).tolist() == ["pre", "early", "late", "post"]


@pytest.mark.parametrize("people", [["nothing"], ["nothing", "t0"]])
def test_one_newton_step_gives_the_score_of_a_real_refit_without_the_trial(learners, people):
    model = prepared(pd.concat(own(learners, person).head(300) for person in people))
    spec, trials = with_terms(model.spec, model.trials, model.stimulus_terms())
    fit = fit_mode(spec, trials)
    left_out = fit.mode.leave_one_out(fit.likelihood).numpy()
    inside = fit.likelihood.log_lik(fit.mode.coefficients[None])[0].numpy()
    places, refitted = np.argsort(left_out - inside)[3:15:4], []  # influential trials
    for place in places:
        without = fit_mode(spec, trials[np.delete(np.arange(len(inside)), place)], start=fit)
        refitted.append(float(fit.likelihood.log_lik(without.mode.coefficients[None])[0, place]))
    assert (inside[places] - left_out[places]).sum() == pytest.approx((inside[places] - refitted).sum(), rel=0.4)


def test_quadratics_stand_for_all_trials_near_the_mode(learners, monkeypatch):
    model = prepared(learners[learners["participant"].isin(["nothing", "gain", "criterion"])])
    spec, trials = with_terms(model.spec, model.trials, model.stimulus_terms())
    exact = fit_mode(spec, trials)
    monkeypatch.setattr("pixeldrift.learning.fitting.quadratic._MANY_TRIALS", 0)
    quick = fit_mode(spec, trials)
    heights = [float(exact.likelihood.log_lik(fit.mode.coefficients[None]).sum()) for fit in (exact, quick)]
    assert heights[1] == pytest.approx(heights[0], abs=1)
    spread = torch.linalg.cholesky(
        torch.linalg.inv(exact.mode.coordinates.curvature + 4 * torch.eye(len(spec.coefficients)))
    )
    noise = torch.randn(40, *spread.shape[:2], 1, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    near = exact.mode.coefficients + (spread @ noise)[..., 0]
    true, stand_in = (
        log_lik_by_person(own, near) for own in (exact.likelihood, Quadratic.at_mode(exact.likelihood, exact.mode))
    )
    assert ((true - stand_in).std(0) < 0.4 * true.std(0)).all()


def test_time_courses_with_no_level_and_no_days_follow_the_truth():
    random, trial = np.random.default_rng(0), np.tile(np.arange(1, 3001), 3)
    side, person = random.choice([-1, 1], len(trial)), np.repeat([0, 1, 2], 3000)

    def truth(trial, person):
        return {"sensitivity": (1.3 + 0.2 * person) * -np.expm1(-trial / 1000), "criterion": 0.5 * np.cos(trial / 700)}

    known = truth(trial, person)
    right = random.random(len(trial)) < special.expit(side * known["sensitivity"] + known["criterion"])
    table = pd.DataFrame({"participant": person, "target": (side > 0) * 1, "response": right * 1})
    results = pxd.learning_fit(table, quiet=True)
    assert "no stimulus level" in results.notices[0]
    assert "rules" not in results.tables
    for name, found in results.tables["time_courses"].groupby("parameter"):
        wanted = truth(found["trial"], found["participant"].replace("population", "1").astype(int))[name]
        assert (found["estimate"] - wanted).abs().mean() < 0.12
        assert wanted.between(found["lower"], found["upper"]).mean() > 0.8
    assert results.tables["course"]["label"].iloc[1] == "from trial 301"


def test_someone_with_one_day_is_named_and_not_fitted(learners, token_effort):
    table = pd.concat([own(learners, "gain"), own(learners, "t0").query("day == 2")]).drop(columns="rt")
    results = pxd.learning_fit(table, rules=False, quiet=True)
    assert results.tables["changes"]["participant"].tolist() == ["gain"]
    assert any("'t0'" in notice and "only one day" in notice for notice in results.notices)


@pytest.mark.parametrize(
    ("drop", "options", "message"),
    [
        ([], {"rules": False, "changes": False}, "--no-changes"),
        ([], {"after": "post"}, "no column 'phase'"),
        (["rt"], {"decision": "lba"}, "no column 'rt'"),
        ([], {"task": "flow"}, "no column 'coherence'"),
        ([], {"task": "lim"}, "'flow', 'dots'"),
        ([], {"decision": "drift"}, "--decision 'drift'"),
    ],
)
def test_bad_requests_name_their_cause(learners, drop, options, message):
    with pytest.raises(pxd.InputError, match=message):
        pxd.learning_fit(own(learners, "gain").drop(columns=drop), quiet=True, **options)
