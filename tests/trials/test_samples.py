"""Reading a table of samples."""

import numpy as np
import pandas as pd
import pytest

import pixeldrift as pxd

TRIALS = pd.DataFrame({"trial": [1, 2, 3], "rt": [0.45, 0.75, 1.05], "response": ["a", "b", "a"]})


def read(rows, trials=TRIALS, columns=("trial", "onset", "x")):
    return pxd.read_trials(trials, samples=pd.DataFrame(rows, columns=list(columns))).samples


def test_a_value_is_zero_before_its_onset_and_holds_until_the_next_in_any_order():
    samples = read([(2, 0.3, 5), (1, 0, 1), (2, 0.1, 4), (1, 0.1, 2), (3, 0, 7), (9, 0, "unused")])
    assert samples.frame == pytest.approx(0.1)
    np.testing.assert_array_equal(samples.courses(["x"], 0.45)[..., 0], [[1, 2, 2, 2, 2], [0, 4, 4, 5, 5], [7] * 5])


def test_samples_that_end_at_the_response_start_again():
    samples = read([(trial, 0.3 * step, step + 1) for trial in (1, 2, 3) for step in range(trial + 1)])
    np.testing.assert_array_equal(samples.courses(["x"], 1.3)[:2, :, 0], [[1, 2, 1, 2, 1], [1, 2, 3, 1, 2]])


@pytest.mark.parametrize(("onsets", "frame"), [((np.arange(90) / 60).round(3), 1 / 60), ([0, 0.2, 0.5], 0.1)])
def test_the_frame_is_found_from_rounded_or_uneven_onsets(onsets, frame):
    assert read([(trial, onset, 1) for trial in (1, 2, 3) for onset in onsets]).frame == pytest.approx(frame, 1e-3)


def test_row_numbers_and_text_are_not_evidence(tmp_path):
    pd.DataFrame({"trial": [1, 2, 3], "onset": 0, "x": 0.5, "image": "a.png"}).to_csv(tmp_path / "samples.csv")
    assert pxd.read_trials(TRIALS, samples=tmp_path / "samples.csv").samples.names == ("x",)


def test_people_may_share_trial_numbers():
    trials = pd.concat([TRIALS.assign(participant=name) for name in ("ann", "bo")])
    rows = [(name, trial, 0, trial * sign) for name, sign in [("bo", -1), ("ann", 1)] for trial in (1, 2, 3)]
    samples = read(rows, trials, ["participant", "trial", "onset", "x"])
    assert samples.courses(["x"], 0)[:, 0, 0].tolist() == [1, 2, 3, -1, -2, -3]
    with pytest.raises(pxd.InputError, match="add a 'participant' column"):
        read([row[1:] for row in rows], trials)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ((4, 0, 1), "'trial' has no samples in the DataFrame in 1 row"),
        ((3, 200, 1), "not milliseconds"),
        ((3, -1, 1), "is negative"),
        ((3, None, 1), "'onset' is empty.*for every sample"),
        ((3, 0, None), "'x' is empty"),
        ((3, 0, "high"), "'x' is not a number"),
    ],
)
def test_a_bad_sample_is_named(last, message):
    with pytest.raises(pxd.InputError, match=message):
        read([(1, 0, 1), (2, 0, 1), last])
