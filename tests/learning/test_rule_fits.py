from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import pixeldrift as pxd
from pixeldrift.learning.fitting.pooled import pool
from pixeldrift.learning.fitting.replay import CASE, History, Replay
from pixeldrift.learning.fitting.search import PRIOR_MEAN, PRIOR_SD, search
from pixeldrift.learning.population import Tuning
from pixeldrift.learning.rules import RULES

pytestmark = pytest.mark.usefixtures("token_effort")
fit = partial(pxd.learning_fit, changes=False, quiet=True)


def observer(rule, trials=1500, seed=0, taught=lambda trial: True, rate=0.02):
    """Equations 3 to 6 trial by trial, apart from the package's simulation, with 2% lapses."""
    rng, sign = np.random.default_rng(seed), np.repeat([1, -1], [16, 4])
    k, s0 = 5 * sign + rng.normal(0, 0.2, 20), 0.5 * sign + rng.normal(0, 0.2, 20)
    w, g, c, rows = np.where(rule == "criterion-diff", sign, 1.0), np.ones(20), -7.0, []
    for trial, s in enumerate(rng.uniform(-0.7, 0.7, trials)):
        x = special.expit(k * (s - s0))
        y = special.expit((g * w) @ x + c)
        rows.append((s, int(rng.random() < 0.02 + 0.96 * y), int(taught(trial))))
        step = rate * ((s > 0) - y) * taught(trial)
        c += step * (rule.startswith("criterion") or rule == "optimal")
        w += step * x * (rule == "optimal")
        g += step * {"gain": np.where(sign > 0, x[:16].sum(), x[16:].sum()), "shared-gain": x.sum()}.get(rule, 0)
    return pd.DataFrame(rows, columns=["level", "response", "feedback"])


@pytest.mark.parametrize("rule", RULES)
def test_the_true_rule_wins_and_its_rate_is_recovered(rule):
    tables = fit(observer(rule, 2000)).tables
    assert tables["verdicts"].loc[0, "rule"] == rule
    assert tables["verdicts"].loc[0, "p_fit"] > 0.001
    assert tables["fits"]["probability"].sum() == pytest.approx(1)
    own = tables["fits"].set_index("rule").loc[rule]
    assert np.isnan(own["rate"]) if rule == "none" else 0.008 < own["rate"] < 0.05


def test_the_scale_labels_and_row_order_make_no_difference():
    table = observer("gain", 300)
    other = pd.DataFrame(
        {"tilt": -250 * table["level"], "key": table["response"].map({1: "f", 0: "j"}), "n": range(300)}
    )
    plain = fit(table).tables["fits"]
    changed = fit(other.sort_values("tilt"), "tilt", response="key", positive="f", order="n").tables["fits"]
    np.testing.assert_allclose(changed["probability"], plain["probability"], atol=1e-3)
    np.testing.assert_allclose(changed["scale"] * 250, plain["scale"], rtol=1e-2)
    with pytest.raises(pxd.InputError, match="--order"):
        fit(other.sort_values("tilt"), "tilt", response="key")


def test_rows_out_of_the_order_of_their_trial_numbers_are_refused():
    table = observer("none", 100).assign(trial=range(100)).sample(frac=1, random_state=0)
    with pytest.raises(pxd.InputError, match="--order trial"):
        fit(table)


def test_a_column_of_feedback_messages_does_not_hide_the_errors():
    table = observer("gain", 100)
    message = pd.Series(np.where(table["response"] == (table["level"] > 0), "Correct", "Wrong")).mask(table.index < 20)
    assert fit(table.assign(feedback=message)).tables["verdicts"].loc[0, "with_feedback"] == 80


def replay(*tables):
    arrays = ([own["level"], own["response"] > 0, np.sign(own["level"]), own["feedback"] > 0] for own in tables)
    return Replay([History(*map(np.asarray, own)) for own in arrays], Tuning())


def cases(rules, trials, person=0):
    return np.array([(rule, -1, person, trials) for rule in rules], dtype=CASE)


def test_trials_without_feedback_teach_nothing():
    table = observer("optimal", 100)
    model = replay(table.loc[table.index.repeat(2)].assign(feedback=[1, 0] * 100), table)
    parameters = np.tile(PRIOR_MEAN, (6, 1))
    parameters[:, 3] += np.log(model.typical_levels[0] / model.typical_levels[1])
    probability = model.probability(parameters, cases(RULES, 200))
    fewer = model.probability(np.tile(PRIOR_MEAN, (6, 1)), cases(RULES, 100, 1))
    np.testing.assert_allclose(probability[:, ::2], fewer, atol=5e-3)
    assert (np.abs(probability[1:] - probability[0]).max(axis=1) > 0.007).all()


def test_the_gradient_is_that_of_the_log_likelihood():
    model, point = replay(observer("gain", 100)), PRIOR_MEAN + 0.1
    up, down = (model.log_lik(point + way * np.eye(6)[:, None], cases(["gain"], 100))[:, 0] for way in (0.01, -0.01))
    np.testing.assert_allclose(model.score(point[None], cases(["gain"], 100))[1][0], (up - down) / 0.02, 0.03, 0.1)


def test_the_evidence_for_a_rule_agrees_with_importance_sampling():
    model, rng = replay(observer("shared-gain", 500)), np.random.default_rng(0)
    alone, errors = search(model, model.lengths), []
    for rule in ("none", "shared-gain"):
        found = pool(model, alone, rule)
        spread = 2 * np.linalg.inv(found.expansion.information[0] + np.diag(PRIOR_SD**-2))
        proposal = stats.multivariate_normal(found.expansion.parameters[0], (spread + spread.T) / 2, seed=rng)
        draws = proposal.rvs(1000)
        joint = model.log_lik(draws[:, None], found.expansion.cases)[:, 0]
        joint += stats.norm.logpdf(draws, PRIOR_MEAN, PRIOR_SD).sum(1)
        errors.append(found.log_evidence - special.logsumexp(joint - proposal.logpdf(draws)))
    assert errors[0] == pytest.approx(errors[1], abs=0.7)


def test_a_group_gets_its_rule_shrunken_rates_and_a_prediction_that_has_not_seen_the_test():
    people = [observer("criterion-sum", 700, seed, lambda trial: 100 <= trial < 550) for seed in range(6)]
    table = pd.concat(people, keys=range(6), names=["participant"]).reset_index(level=0)
    table["phase"] = np.where(table.index < 550, "training", "Post")
    results = fit(table)
    assert results.summary.startswith("The group's learning rule: criterion-sum")
    rates = results.tables["rates"].set_index("participant")
    assert rates.loc["population", "estimate"] == pytest.approx(0.02, rel=0.35)
    assert np.log(rates["estimate"]).std() < np.log(rates["alone"]).std()
    predicted = results.tables["second_test"]
    own = predicted.query("measure == 'hit_difference'").set_index("rule")
    assert own.loc["criterion-sum", "predicted"] == pytest.approx(own.loc["none", "observed"], abs=0.1)
    assert own.loc["none", "upper"] < own.loc["none", "observed"]
    other = fit(table.assign(response=table["response"].where(table.index < 550, 1))).tables["second_test"]
    assert other["predicted"].tolist() == predicted["predicted"].tolist()
    assert (other["observed"] != predicted["observed"]).all()


def test_choices_that_no_rule_explains_get_no_verdict():
    table = observer("none", 800)
    table["response"] = ((table["level"] > 0) ^ (table.index // 200 % 2 == 1) & (table["level"].abs() > 0.3)).astype(
        int
    )
    assert fit(table).tables["verdicts"].loc[0, "verdict"] == "no rule fits"


def test_too_few_and_too_many_trials():
    table = observer("none", 100).assign(participant=["a"] * 90 + ["b"] * 10)
    results = fit(table)
    assert results.tables["verdicts"]["participant"].tolist() == ["a"]
    assert "'b'" in results.notices[0]
    with pytest.raises(pxd.InputError, match="--feedback"):
        fit(table.assign(feedback=0))
    with pytest.raises(pxd.InputError, match="the limit is 50,000"):
        fit(pd.concat([table] * 600))


def test_250_real_trials_cannot_tell(real_data):
    file = real_data / "numerosity-learning" / "anstrain.csv"
    results = fit(file, "ratio", response="resp", participant="subID")
    assert results.tables["verdicts"]["verdict"].tolist() == ["cannot tell"] * 4
    assert "cannot tell" in results.summary
