import numpy as np
import pandas as pd
import pytest
from scipy import stats
from studies import flanker_trials

from pixeldrift.analysis import effects
from pixeldrift.analysis.behaviour import congruency, summarise


def labelled(trials):
    return trials.assign(congruency=congruency(trials))


def test_delta_plot_uses_correct_trials():
    rt = np.linspace(0.3, 0.8, 101)
    rows = {
        "flanker": np.repeat(list("abb"), 101),
        "response": np.repeat(list("aab"), 101),
        "rt": np.r_[rt, 1.2 * rt, 9 * rt],
    }
    trials = pd.DataFrame(rows).assign(
        target="a", congruency=lambda t: np.where(t["flanker"] == "a", "congruent", "incongruent")
    )
    found, deciles = effects.delta_plot(trials), np.linspace(0.35, 0.75, 9)
    assert found["rt_effect"].to_numpy() == pytest.approx(0.2 * deciles)
    assert found["rt"].to_numpy() == pytest.approx(1.1 * deciles)


def test_drifts_are_sorted_by_role():
    trials = labelled(pd.DataFrame({"target": list("abcd"), "flanker": list("acca")}))
    drifts = pd.DataFrame([[4, 0, 0, 0], [-1, 3, 1, -1], [0, 0, 6, 0], [2, -2, -2, 2]], columns=list("abcd"))
    found = effects.drifts_by_role(trials, drifts).set_index(["congruency", "accumulator"])["drift"].to_dict()
    assert list(found.values()) == [5, 0, 2.5, 1.5, -1.5]
    assert list(found)[3] == ("incongruent", "distractor")


def test_standard_errors_are_the_spread_over_repeated_studies():
    trials = labelled(flanker_trials(dict.fromkeys(map(str, range(300)), 0.3), 300).query("rt < 1.5"))
    errors = pd.concat(
        [effects.standard_errors(own) for _, own in trials.query("participant < '13'").groupby("participant")]
    )
    assert errors.mean().to_numpy() == pytest.approx(summarise(trials).std().to_numpy(), rel=0.15)


def test_accuracy_is_tested_on_the_full_table():
    hits, totals = np.array([480, 470, 440]), np.array([500, 500, 500])
    theirs = stats.chi2_contingency([hits, totals - hits])
    assert effects.equal_proportions(hits, totals) == pytest.approx((theirs.statistic, theirs.pvalue))
    assert theirs.pvalue < 0.001 < 0.05 < stats.chisquare(hits).pvalue  # the published test, on the hits alone
    exact = stats.fisher_exact([[50, 0], [46, 4]]).pvalue
    assert effects.equal_proportions(np.array([50, 46]), np.array([50, 50]))[1] == pytest.approx(exact, abs=0.015)


def test_a_feature_that_slows_responses_is_found_and_one_that_does_not_is_not():
    trials = labelled(flanker_trials({"a": 0.3}, 1500).query("rt < 2"))
    features = pd.DataFrame({"slows": trials.index % 3, "idle": trials.index % 4}, trials.index).astype("category")
    trials["rt"] += 0.05 * features["slows"].astype(int)
    tables = effects.describe_person(
        trials, pd.concat([trials] * 2), features, pd.DataFrame(0.0, trials.index, ["left", "right"])
    )
    tests = tables["feature_tests"].set_index("feature")
    assert tests["rt_p"]["slows"] < 1e-6 < 0.05 < tests["rt_p"]["idle"]
    assert list(tests["r"]) == pytest.approx([1, 1])
    means = tables["feature_effects"].query("feature == 'slows' and source == 'data'")
    assert np.diff(means["mean_rt"]) == pytest.approx([0.05, 0.05], abs=0.025)
    assert (means["lower"] < means["mean_rt"]).all()
