"""Posterior predictive summaries against pandas, and the checks that rest on them."""

import numpy as np
import pandas as pd
import pytest
from studies import PEOPLE, PLAIN, flanker_trials

import pixeldrift as pxd
from pixeldrift.analysis.behaviour import conditional_accuracy, congruency, summarise
from pixeldrift.analysis.predictive import ACCURACY_BY_RT, ALL, Replicates
from pixeldrift.analysis.recovery import summarise_recovery

CONFLICT = {"vary": "drift=target:flanker", **PLAIN}


def checks(run):
    return {check.name: check for check in run.verdict.checks}


def test_the_summaries_are_those_that_pandas_gives():
    data = flanker_trials(trials=203)
    data = data.assign(condition=pd.Categorical(congruency(data)))
    repeats = [data.assign(rt=data["rt"] + shift) for shift in (0.1, 0.2, 0.3)]
    found = Replicates(data, pd.concat(repeats), ["left", "right"], omits=False)

    for measure, expected in summarise(data).items():
        np.testing.assert_allclose(found.by_person(measure)["data"], expected, atol=1e-6)
    conflict, rows = data[data["condition"] == "incongruent"], found.overall.loc["incongruent"]
    slow = conflict.groupby("participant")["rt"].quantile(0.9).mean()
    assert rows.loc["rt_0.9", ["data", "model", "model_sd"]].tolist() == pytest.approx(
        [slow, slow + 0.2, 0.1], abs=1e-5
    )
    np.testing.assert_allclose(rows.loc[ACCURACY_BY_RT, "data"], conditional_accuracy(conflict)["accuracy"], atol=1e-6)
    areas = (
        found.densities("participant", 20)
        .groupby("participant")
        .apply(lambda own: own["data"].sum() * own["rt"].diff().max())
    )
    np.testing.assert_allclose(areas, 1, atol=0.011)

    many = Replicates(data, pd.concat([data] * 200), ["left", "right"], omits=False).overall.loc[ALL].loc["share_left"]
    within = (data["response"] == "left").groupby([data["participant"], data["condition"]]).transform("var")
    assert many["data_se"] == pytest.approx(np.sqrt(within.mean() / len(data)), rel=0.15)


def test_a_true_model_raises_no_caution_and_a_missed_tail_does():
    table = flanker_trials(trials=600)
    found = checks(pxd.fit(table, **CONFLICT))
    assert found["RT distributions match"].status == found["Congruency effect matches"].status == "ok"

    slow = np.random.default_rng(0).random(len(table)) < 0.15  # a second hump, which no LBA has
    found = checks(pxd.fit(table.assign(rt=table["rt"].mask(slow, table["rt"] / 5 + 1.4)), **CONFLICT))
    assert found["RT distributions match"].status == "caution"
    assert found["RT distributions match"].retry == {"decision": "ddm"}


def test_someone_at_chance_is_said_to_do_what_they_do(token_effort):
    table = flanker_trials({**PEOPLE, "cy": 0.3}, trials=200)
    table.loc[table["participant"] == "ann", "response"] = table["flanker"]
    table.loc[table["participant"] == "bo", "response"] = "left"
    check = checks(pxd.fit(table, **PLAIN))["Above chance"]
    assert "Follows the distractor, and not the target: ann (on 100% of incongruent trials)." in check.text
    assert "Keeps to one response: bo ('left' on 100% of trials)." in check.text
    assert check.retry == {"where": ["participant!=ann", "participant!=bo"]}


@pytest.mark.parametrize(
    ("people", "size", "noise", "reach", "verdict"),
    [
        (40, 1, 0.02, 0.04, "recovers"),
        (40, 1, 0.1, 0.2, "roughly"),
        (40, 1, 0.6, 1.2, "poorly"),
        (40, 1, 0.1, 0.05, "intervals miss"),
        (1, 1, 0.02, 0.04, "recovers"),
        (1, 0, 0.3, 0.6, "near zero"),
    ],
)
def test_recovery_has_a_verdict_for_each_parameter(people, size, noise, reach, verdict):
    random = np.random.default_rng(0)
    truth = size + 0.1 * random.normal(size=people).repeat(40 // people)
    estimate = truth + noise * random.normal(size=40)
    table = pd.DataFrame(
        {"participant": np.arange(40) % people, "parameter": "b", "truth": truth, "estimate": estimate}
    )
    table = table.assign(lower=estimate - reach, upper=estimate + reach)
    assert summarise_recovery(table, 0.9)["verdict"].item() == verdict
