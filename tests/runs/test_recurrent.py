"""Evidence that changes over a still image: the recurrent encoder, and the distractor of `dmc` from pixels."""

import numpy as np
import pandas as pd
import pytest
from studies import QUICK, SIDES, write_flanker_images

import pixeldrift as pxd
from pixeldrift.analysis.layers.courses import drift_course, information_course
from pixeldrift.decision.base import PULSE
from pixeldrift.progress import Progress
from pixeldrift.training.devices import CPU

pytestmark = pytest.mark.usefixtures("token_effort")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Simulated paths, on which the flanker pulls at first and the target throughout."""
    random, count, step = np.random.default_rng(0), 1200, 0.001
    target, flanker = random.integers(2, size=(2, count))
    time = np.arange(2000) * step
    drift = 3 * (2 * target[:, None] - 1) + 7 * (2 * flanker[:, None] - 1) * np.exp(-time / 0.06)
    paths = (drift * step + random.normal(0, step**0.5, drift.shape)).cumsum(1)
    end = (abs(paths) > 0.6).argmax(1)
    table = pd.DataFrame({"target": SIDES[target], "flanker": SIDES[flanker], "rt": 0.3 + time[end]})
    table["response"], table["image"] = (
        SIDES[(paths[range(count), end] > 0) * 1],
        table["target"] + "_" + table["flanker"] + ".png",
    )
    write_flanker_images(folder := tmp_path_factory.mktemp("recurrent") / "images")
    return table, folder


def test_the_recurrent_encoder_finds_an_early_flanker_and_analyze_shows_it(study):
    table, folder = study
    run = pxd.fit(table, folder, encoder="recurrent", decision="ddm-simple", epochs=100, **QUICK)
    again = run.predict(table, quiet=True)
    assert again["log_lik"].to_numpy() == pytest.approx(run.trials["log_lik"].to_numpy(), abs=1e-4, nan_ok=True)
    course = pxd.analyze(run, quiet=True).tables["time_course"].set_index(["measure", "feature", "step"])["value"]
    flanker, target = (course["contribution"][name].to_numpy() for name in ("distractor", "target"))
    assert flanker[:2].mean() > 2.5
    assert abs(flanker[4:8].mean()) < 1
    assert target[2:8].mean() == pytest.approx(3, abs=0.8)
    assert len(course["information"]) == 20


@pytest.mark.parametrize("labelled", [True, False])
def test_dmc_finds_the_distractor_in_the_image(study, labelled):
    table, folder = study
    table, fix = table[:800], {"sz": 0, "st0": 0, "z": 0.5}
    run = pxd.fit(table.drop(columns=["flanker"] * (not labelled)), folder, decision="dmc", fix=fix, **QUICK)
    images = table.drop_duplicates("image")
    read = run._read(images[["image"]], None, {}, False)
    pulse = next(run._predictions(read, CPU, Progress()))[2].distribution().parameters[PULSE].diff()[:, 0]
    assert pulse.numpy() == pytest.approx(np.where(images["flanker"] == "right", 1, -1), abs=0.35)


def test_courses_are_split_into_the_parts_that_made_them():
    signs = pd.DataFrame({"target": [1, 1, -1, -1, 1], "distractor": [1, -1, 1, -1, 1]})
    drift = signs.to_numpy() @ np.array([[1.0, 3.0], [4.0, 0.0]]) + 0.5
    congruency = pd.Series(np.where(signs["target"] == signs["distractor"], "congruent", "incongruent"))
    found = drift_course(drift, signs, congruency).set_index(["measure", "feature", "step"]).sort_index()["value"]
    assert found["contribution"].to_numpy() == pytest.approx([4, 0, 1, 3])
    assert found["drift", "incongruent"].to_numpy() == pytest.approx([-3, 3])
    shares = information_course(list(drift[:4].T[..., None]), signs[:4].astype("category"))
    assert shares["value"].to_numpy() == pytest.approx([1 / 17, 16 / 17, 1, 0])


@pytest.mark.parametrize(
    ("options", "message"), [({}, "recurrent needs a diffusion"), ({"decision": "ddm", "training": "frozen"}, "frozen")]
)
def test_bad_options_name_their_cause(study, options, message):
    with pytest.raises(pxd.InputError, match=message):
        pxd.fit(*study, encoder="recurrent", **options, **QUICK)
