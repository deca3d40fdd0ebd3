import numpy as np
import pandas as pd
import pytest
from scipy import special

import pixeldrift as pxd
from pixeldrift.learning.likelihood import ACCOUNT, PRIOR_MEAN, History, Likelihood
from pixeldrift.learning.population import Tuning
from pixeldrift.learning.rules import RULES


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
    tables = pxd.learning_fit(observer(rule, 2000)).tables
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
    plain = pxd.learning_fit(table).tables["fits"]
    changed = pxd.learning_fit(other.sort_values("tilt"), "tilt", response="key", positive="f", order="n").tables[
        "fits"
    ]
    np.testing.assert_allclose(changed["probability"], plain["probability"], atol=1e-3)
    np.testing.assert_allclose(changed["scale"] * 250, plain["scale"], rtol=1e-2)
    with pytest.raises(pxd.InputError, match="--order"):
        pxd.learning_fit(other.sort_values("tilt"), "tilt", response="key")


def test_rows_out_of_the_order_of_their_trial_numbers_are_refused():
    table = observer("none", 100).assign(trial=range(100)).sample(frac=1, random_state=0)
    with pytest.raises(pxd.InputError, match="--order trial"):
        pxd.learning_fit(table)


def test_a_column_of_feedback_messages_does_not_hide_the_errors():
    table = observer("gain", 100)
    message = pd.Series(np.where(table["response"] == (table["level"] > 0), "Correct", "Wrong")).mask(table.index < 20)
    assert pxd.learning_fit(table.assign(feedback=message)).tables["verdicts"].loc[0, "with_feedback"] == 80


def likelihood(table):
    level = table["level"].to_numpy()
    return Likelihood(
        History(level, table["response"].to_numpy() > 0, np.sign(level), table["feedback"].to_numpy() > 0), Tuning()
    )


def test_trials_without_feedback_teach_nothing():
    table = observer("optimal", 200, taught=lambda trial: trial % 2 == 0)
    accounts = np.array([(rule, -1) for rule in RULES], dtype=ACCOUNT)
    parameters, whole, fewer = np.tile(PRIOR_MEAN, (6, 1)), likelihood(table), likelihood(table.iloc[::2])
    fewer.typical_level = whole.typical_level
    probability = whole.probability(parameters, accounts)
    np.testing.assert_allclose(probability[:, ::2], fewer.probability(parameters, accounts))
    assert (np.abs(probability[1:] - probability[0]).max(axis=1) > 1e-3).all()


def test_the_gradient_is_that_of_the_log_posterior():
    model, accounts = likelihood(observer("gain", 100)), np.array([("gain", 1)], dtype=ACCOUNT)
    point = PRIOR_MEAN + 0.1
    up, down = (model.score(point + way * np.eye(6), accounts.repeat(6))[0] for way in (1e-4, -1e-4))
    np.testing.assert_allclose(model.score(point[None], accounts)[1][0], (up - down) / 2e-4, rtol=1e-3, atol=1e-3)


def test_choices_that_no_rule_explains_get_no_verdict():
    table = observer("none", 800)
    table["response"] = ((table["level"] > 0) ^ (table.index // 200 % 2 == 1) & (table["level"].abs() > 0.3)).astype(
        int
    )
    assert pxd.learning_fit(table).tables["verdicts"].loc[0, "verdict"] == "no rule fits"


def test_too_few_and_too_many_trials():
    table = observer("none", 100).assign(participant=["a"] * 90 + ["b"] * 10)
    results = pxd.learning_fit(table)
    assert results.tables["verdicts"]["participant"].tolist() == ["a"]
    assert "'b'" in results.notices[0]
    with pytest.raises(pxd.InputError, match="--feedback"):
        pxd.learning_fit(table.assign(feedback=0))
    with pytest.raises(pxd.InputError, match="the limit is 50,000"):
        pxd.learning_fit(pd.concat([table] * 600))


def test_250_real_trials_cannot_tell(real_data):
    file = real_data / "numerosity-learning" / "anstrain.csv"
    verdicts = pxd.learning_fit(file, "ratio", response="resp", participant="subID").tables["verdicts"]
    assert verdicts["verdict"].tolist() == ["cannot tell"] * 4
