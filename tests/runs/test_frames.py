"""Movies that give evidence frame by frame, and encoders of still images that see movies."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from efforts import TOKEN, sampling
from flicker import RATE, flicker_study, weight
from torch import nn
from watching import texture

import pixeldrift as pxd
from pixeldrift.encoders.motion import motion_by_frame, motion_energy

pytestmark = pytest.mark.usefixtures("token_effort")

OPTIONS = {"image_size": 8, "frame_rate": RATE, "quiet": True}


class Halves(nn.Module):
    def forward(self, frames):
        return frames.unflatten(3, (2, -1)).mean((1, 2, 4))


class Hindsight(Halves):
    def forward(self, frames):
        return super().forward(frames) / len(frames)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    table, movies = flicker_study(400)
    with sampling(TOKEN):
        out = tmp_path_factory.mktemp("frames") / "run"
        return table, movies, pxd.fit(table, movies, encoder=Halves(), decision="ddm-simple", out=out, **OPTIONS)


def test_movies_that_end_at_the_response_are_followed_and_their_weights_found(fitted):
    run = fitted[2]
    weights = run.parameters.set_index("parameter")["estimate"]
    found = weights.filter(regex=r"drift\[\d+ ms\]")
    assert np.corrcoef(found, weight(np.array(run._spec.frames.knots)))[0, 1] > 0.85
    assert weights["t0"] == pytest.approx(0.3, abs=0.03)
    assert run.record["diagnostics"]["log_lik"] > run.record["diagnostics"]["baseline_log_lik"] + 0.2
    assert "How much each moment of a movie moves the decision" in run.report


def test_nothing_after_a_response_changes_its_likelihood(fitted):
    table, movies, run = fitted
    run, some, random = pxd.load(run.path, encoder=Halves()), table[:40], np.random.default_rng(0)
    longer = [np.concatenate([own, random.integers(256, size=(9, 16, 16), dtype=np.uint8)]) for own in movies]
    as_shown, padded = (run.predict(some, own, quiet=True)["log_lik"].to_numpy() for own in (movies, longer))
    assert padded == pytest.approx(as_shown, abs=1e-6)
    unseen = (fitted[2].trials["split"][:40] != "test").to_numpy()
    assert as_shown[unseen] == pytest.approx(fitted[2].trials["log_lik"][:40][unseen].to_numpy(), abs=1e-4)


def test_a_prediction_does_not_end_where_the_response_ended_the_movie(fitted):
    table, movies, run = fitted
    short = table.nsmallest(40, "rt")
    drawn = run.simulate(short, movies, repeats=10, seed=0, quiet=True)
    assert drawn["rt"].quantile(0.9) > short["rt"].max() + 0.1


def test_a_still_encoder_takes_whole_movies_as_the_mean_of_their_frames():
    table, movies = flicker_study(200, cut=False)
    movies = [own[:8] for own in movies]
    run = pxd.fit(table, movies, encoder=Halves(), decision="choice", **OPTIONS)
    seen = [own[..., 8:].mean() - own[..., :8].mean() for own in movies]
    assert np.corrcoef(run.trials["p_right"], np.take(seen, table["image"]))[0, 1] > 0.85


def test_the_motion_in_each_frame_sums_to_that_of_the_movie():
    movie = torch.tensor(np.concatenate([texture("plane", 0, frames=6), texture("plane", 180, frames=6)]))
    frames = motion_by_frame(movie, 60)
    assert frames.sum(0) / 60 == pytest.approx(motion_energy(movie, 60), abs=1e-6)
    assert frames[1:6, 0].mean((1, 2)).min() > 0 > frames[7:, 0].mean((1, 2)).max()


def test_bad_input_names_its_cause(fitted):
    table, movies, _ = fitted
    trials = pxd.read_trials(table, movies, frame_rate=RATE)
    with pytest.raises(pxd.InputError, match="change with the frames after it"):
        pxd.fit(trials, encoder=Hindsight(), image_size=8, decision="ddm-simple", quiet=True)
    with pytest.raises(pxd.InputError, match="--frame-rate"):
        pxd.fit(table, movies, decision="ddm", quiet=True)
    with pytest.raises(pxd.InputError, match="course needs movies"):
        pxd.fit(replace(trials, stimuli=None), decision="ddm", from_image="course", quiet=True)
