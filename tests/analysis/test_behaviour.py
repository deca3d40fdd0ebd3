import numpy as np
import pandas as pd
import pytest

from pixeldrift.analysis.behaviour import conditional_accuracy, congruency, summarise


def trials(rows):
    return pd.DataFrame(rows, columns=["target", "flanker", "response", "rt"]).assign(participant="p")


def test_summaries_use_correct_rts_and_leave_out_neutral_trials():
    table = trials([(*"LLL", 0.4), (*"RRR", 0.6), (*"LRL", 0.7), (*"RLL", 0.1), (*"LXL", 0.3)])
    assert congruency(table).tolist() == ["congruent"] * 2 + ["incongruent"] * 2 + ["neutral"]
    expected = {"mean_rt": 0.5, "accuracy": 0.8, "rt_effect": 0.2, "accuracy_effect": 0.5}
    assert summarise(table).loc["p"].to_dict() == pytest.approx(expected)


def test_without_targets_there_is_a_mean_rt_and_nothing_else():
    summary = summarise(trials([("", "", "L", 0.4), ("", "", "R", 0.6)])).loc["p"]
    assert summary.dropna().to_dict() == {"mean_rt": 0.5}


def test_conditional_accuracy_has_equal_count_bins():
    curve = conditional_accuracy(trials([("L", "", "R" if rt < 3 else "L", rt) for rt in range(9, -1, -1)]))
    np.testing.assert_allclose(curve["accuracy"], [0, 0.5, 1, 1, 1])
    np.testing.assert_allclose(curve["rt"], [0.5, 2.5, 4.5, 6.5, 8.5])
