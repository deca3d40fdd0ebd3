"""Invented files in the layouts of common programs, each with the values that it was made to have."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pixeldrift as pxd
from pixeldrift.io.pictures import Canvas

pytestmark = pytest.mark.usefixtures("token_effort")

FILES = Path(__file__).parent.parent / "fixtures" / "ordinary-files"
STANDARD = ["participant", "rt", "response", "target", "split", "omitted"]
READABLE = [
    # file, options, people, modelled trials, median RT, accuracy
    ("both_quotes.csv", {}, ["p1"], 200, 0.5, 0.9),
    ("opensesame_nogo.csv", {"deadline": 1}, ["1"], 200, 0.4215, 0.85),
    ("psychopy_nogo.csv", {"deadline": 1}, ["p1"], 200, 0.4215, 0.85),
    ("psychopy_nogo_empty_rt.csv", {"deadline": 1}, ["p1"], 200, 0.4215, 0.85),
    ("bids_miss_rt0_events.tsv", {}, ["all"], 188, 0.5, None),
    ("gorilla_audio.csv", {"where": "Screen Name=stimulus"}, ["1"], 200, 0.9, 0.94),
    ("opensesame_named.csv", {"response": "response_kb"}, ["1"], 200, 0.518, 0.9),
    ("jatos_results.txt", {}, ["1", "2", "3"], 180, 0.556, 0.9),
    ("jatos_results.json", {}, ["1", "2", "3"], 180, 0.556, 0.9),
    ("psychopy_target_column.csv", {}, ["p1"], 200, 0.5, 1.0),
    ("cp1252_degrees.csv", {"where": "angle=45°", "encoding": "cp1252"}, ["p1"], 50, 0.481, 0.9),
    ("bids_beh", {}, ["sub-01", "sub-02"], 200, 0.5, 0.9),
    ("psychopy_2024.csv", {}, ["p1"], 200, 0.5, 0.9),
    ("inquisit", {}, ["1", "2"], 200, 0.5, 0.9),
    ("labjs.csv", {}, ["all"], 200, 0.5, 0.9),
    ("subj_idx.csv", {}, ["0", "1", "2", "3"], 400, 0.7068, None),
    ("signed_rt.csv", {}, ["0", "1"], 200, 0.5333, None),
    ("omission_minus999.csv", {"deadline": 1.3}, ["all"], 200, 0.6078, None),
    ("accuracy_only.csv", {}, ["all"], 200, 0.6263, 0.82),
]


def modelled(name, **options):
    return pxd.read_trials(FILES / name, **options).frame.query("reason == ''")


@pytest.mark.parametrize(("name", "options", "people", "count", "median", "accuracy"), READABLE)
def test_a_file_gives_its_right_values(name, options, people, count, median, accuracy):
    checked = pxd.check(FILES / name, **options)
    kept = checked.trials.frame.query("reason == ''")
    assert (checked.people["participant"].tolist(), len(kept)) == (people, count)
    assert kept["rt"].median() == pytest.approx(median, abs=1e-4)
    assert (checked.people["accuracy"].mean() if "accuracy" in checked.people else None) == pytest.approx(accuracy)


@pytest.mark.parametrize(("name", "options"), [case[:2] for case in READABLE])
def test_the_table_that_check_saves_reads_the_same(tmp_path, name, options):
    pxd.check(FILES / name, out=tmp_path / "clean.csv", **options)
    again = modelled(tmp_path / "clean.csv", deadline=options.get("deadline"))
    pd.testing.assert_frame_equal(again[STANDARD], modelled(name, **options)[STANDARD])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("accuracy_only.csv", {}),
        ("inquisit", {}),
        ("jatos_results.txt", {}),
        ("signed_rt.csv", {}),
        ("cp1252_degrees.csv", {"encoding": "cp1252"}),
    ],
)
def test_a_run_knows_its_file_again(tmp_path, name, options):
    pxd.fit(FILES / name, encoder="none", out=tmp_path / "run", quiet=True, **options)
    run = pxd.load(tmp_path / "run")
    again = run.predict(FILES / name, quiet=True, **options)
    assert again["split"].tolist() == run.trials["split"].tolist()
    assert again["log_lik"].tolist() == pytest.approx(run.trials["log_lik"].tolist(), abs=1e-3, nan_ok=True)


@pytest.mark.parametrize("name", ["opensesame_nogo.csv", "psychopy_nogo.csv", "psychopy_nogo_empty_rt.csv"])
def test_withheld_trials_are_censored(name):
    trials = pxd.read_trials(FILES / name, deadline=1)
    withheld = trials.frame[trials.frame["omitted"]]
    assert trials.labels == ("space",)
    assert withheld["target"].value_counts().to_dict() == {"None": 50, "space": 20}
    assert set(withheld["response"]) == {""}


def test_codes_for_a_miss_are_omissions():
    trials = pxd.read_trials(FILES / "bids_miss_rt0_events.tsv")
    assert (trials.labels, trials.exclusions()) == (("1", "2"), {"omission": 12})
    assert modelled("omission_minus999.csv", deadline=1.3)["omitted"].sum() == 17


def test_each_line_of_jatos_results_is_a_person():
    assert pxd.check(FILES / "jatos_results.txt").people["median_rt"].tolist() == pytest.approx([0.45, 0.55, 0.65])


def test_the_sign_of_an_rt_is_the_boundary():
    plain = modelled("subj_idx.csv")[["rt", "response"]][:200]
    signed = pd.read_csv(FILES / "signed_rt.csv")
    for table in (signed, signed.drop(columns="response")):
        pd.testing.assert_frame_equal(pxd.read_trials(table).frame[["rt", "response"]], plain)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("twice.csv", "400 rows of participant 's1' repeat earlier ones .* data row 401"),
        ("cp1252_degrees.csv", "--encoding.*cp1252"),
        ("opensesame_nogo.csv", "go/no-go.*--deadline"),
        ("psychopy_nogo.csv", "go/no-go.*--deadline"),
        ("psychopy_nogo_empty_rt.csv", "go/no-go.*--deadline"),
    ],
)
def test_a_refusal_names_the_cause_and_the_fix(name, message):
    with pytest.raises(pxd.InputError, match=message):
        pxd.check(FILES / name)


@pytest.mark.parametrize("name", ["merged_gif.csv", "merged_png.csv"])
def test_a_held_frame_lasts_as_long_as_it_was_shown(name):
    movies = pxd.read_trials(FILES / name, FILES / "stimuli").stimuli
    assert set(movies.lengths) == {30}
    frames = next(movies.play(movies.clips()[0], Canvas(48, 48, "gray"))).frames
    assert np.diff(frames.astype(int), axis=0).any(axis=(1, 2, 3)).tolist() == [False] * 19 + [True] * 10


@pytest.mark.parametrize("name", ["tiff_float.csv", "tiff_int32.csv"])
def test_deep_tiffs_keep_their_contrast(name):
    pixels = pxd.read_trials(FILES / name, FILES / "stimuli").stimuli.draw(np.arange(2), Canvas(48, 48, "gray"))
    assert (pixels.min(), pixels.max()) == (0, 255)


@pytest.mark.parametrize(
    ("name", "people", "rows", "labels"),
    [
        ("cavanagh/trials.csv", 14, 3988, ("0", "1")),
        ("conflict", 16, 10747, ("correct", "error")),
        ("rat-learning", 26, 573934, ("0", "1")),
    ],
)
def test_real_studies_need_no_options(real_data, name, people, rows, labels):
    trials = pxd.read_trials(real_data / name)
    assert (len(trials.windows), len(trials), trials.labels) == (people, rows, labels)
