import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.anova import AnovaRM

from pixeldrift.analysis import group


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_bootstrap_interval_is_scipys(random):
    values = random.exponential(size=3000)
    for sample, tolerance in [(values[:40], 0.04), (values, 0.005)]:
        theirs = stats.bootstrap([sample], np.mean, method="percentile", n_resamples=2000, random_state=0)
        assert group.bootstrap_interval(sample) == pytest.approx(tuple(theirs.confidence_interval), abs=tolerance)
    assert np.isnan(group.bootstrap_interval(values[:4])).all()


def test_correlation_matches_people_by_name_and_agrees_with_an_exact_test(random):
    x = pd.Series(random.normal(size=7), list("abcdefg"))
    y = x + random.normal(size=7)
    found = group.correlation(x, pd.concat([y[::-1], pd.Series({"h": 9.0})]))
    line = stats.linregress(x, y)
    assert (found["people"], found["r"], found["slope"]) == pytest.approx((7, line.rvalue, line.slope))
    exact = stats.permutation_test(
        [y], lambda y: abs(np.corrcoef(x, y)[0, 1]), permutation_type="pairings", alternative="greater"
    )
    assert found["p"] == pytest.approx(exact.pvalue, abs=0.015)
    assert found["lower"] < found["r"] < found["upper"]
    assert np.isnan(group.correlation(x, 0 * y)["p"])


def test_paired_difference_agrees_with_an_exact_test(random):
    values = pd.Series(random.normal(0.4, size=10))
    exact = stats.permutation_test([values], np.mean, permutation_type="samples")
    assert group.paired_difference(values)["p"] == pytest.approx(exact.pvalue, abs=0.015)


def test_correction_is_within_families_and_capped():
    table = pd.DataFrame({"family": list("aaabb"), "p": [0.01, 0.5, 0.2, 0.03, np.nan]})
    assert list(group.corrected(table, ["family"])["p_adjusted"][:4]) == pytest.approx([0.03, 1, 0.6, 0.03])


def test_repeated_anova_is_statsmodels_and_keeps_its_level_without_sphericity(random):
    cells = pd.DataFrame(random.normal(size=(12, 4)) + 5 * random.normal(size=(12, 1)) + [0, 0, 0.5, 1])
    long = cells.rename_axis("person").reset_index().melt("person")
    theirs = AnovaRM(long, "value", "person", ["variable"]).fit().anova_table.iloc[0]
    ours = group.repeated_anova(cells)
    assert [ours["F"], ours["df1"], ours["df2"]] == pytest.approx(list(theirs[:3]))
    null = [group.repeated_anova(pd.DataFrame(random.normal(size=(12, 6)) * [1, 1, 1, 1, 1, 8])) for _ in range(1000)]
    assert np.mean([test["p"] < 0.05 for test in null]) == pytest.approx(0.05, abs=0.02)


def test_between_groups_is_scipys(random):
    groups = pd.Series(pd.Categorical(list("cba" * 4 + "a"), list("abc")))
    values = pd.Series(random.normal(size=13)) + groups.cat.codes
    samples = [values[groups == name] for name in "abc"]
    found = group.between_groups(values, groups)
    assert found["p"] == pytest.approx(stats.f_oneway(*samples).pvalue)
    assert found["tukey_p"] == pytest.approx(stats.tukey_hsd(*samples).pvalue[0, 2])
    assert found["last_minus_first"] == pytest.approx(samples[2].mean() - samples[0].mean())
