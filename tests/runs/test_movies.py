import numpy as np
import pandas as pd
import pytest
from PIL import Image
from studies import SIDES, race
from watching import dot_energies, texture

import pixeldrift as pxd
from pixeldrift.encoders.mst import Mst
from pixeldrift.io.pictures import Canvas
from pixeldrift.progress import Progress
from pixeldrift.stimuli import dot_movies
from pixeldrift.stimuli.dots import DotField, move_dots
from pixeldrift.training import energies
from pixeldrift.training.devices import CPU

pytestmark = pytest.mark.usefixtures("token_effort")

SHORT = {"duration_ms": 150, "lifetime_ms": 75}


@pytest.fixture(autouse=True)
def few_samples(monkeypatch):
    monkeypatch.setattr(dot_movies, "SAMPLES", 20)


def energies_of(trials):
    movies = trials.stimuli
    return energies.MovieFeed(movies, Canvas(48, movies.extent, "gray"), CPU, Progress()).energies[movies.index].numpy()


def dots_table(count=400, seed=0, **columns):
    random = np.random.default_rng(seed)
    target, coherence = random.choice(SIDES, count), random.choice([0.1, 0.3, 0.7], count)
    rt, choice = race(1.5 + 3 * coherence[:, None] * np.where(target[:, None] == SIDES, 1, -1), random)
    return pd.DataFrame(
        {"coherence": coherence, "target": target, "response": SIDES[choice], "rt": rt, **SHORT, **columns}
    )


@pytest.fixture(scope="module")
def own():
    """Twelve movies of a drifting texture, and trials on which the faster leftward ones favour 'left'."""
    speeds = np.linspace(-1.5, 1.5, 12)
    movies = [
        (255 * texture("plane", 0, seed, 12, speed)).round().astype(np.uint8) for seed, speed in enumerate(speeds)
    ]
    random = np.random.default_rng(0)
    which = random.integers(12, size=600)
    rt, choice = race(2 + speeds[which, None] * [-1, 1], random)
    return movies, pd.DataFrame({"image": which, "rt": rt, "response": SIDES[choice]}), speeds


def test_painted_dots_lie_where_the_generator_put_them():
    field = DotField(density_per_deg2=0.03, dot_deg=0.12)
    clip = dot_movies.Clip(field, "right", 0.0, 5)
    darkness = 128.0 - next(dot_movies.play_dots([clip], Canvas(48, 600, "gray"))).frames
    x, y = move_dots(field, ["right"], [0.0], [5]).positions[0, :, 0].T
    inside, centres = np.hypot(x, y) < 2.9, np.arange(48) + 0.5
    for axis, expected in [(1, 24 + 8 * x), (2, 24 - 8 * y)]:
        profile = darkness.sum(axis)
        assert (profile @ centres / profile.sum(1))[inside] == pytest.approx(expected[inside], abs=0.03)
    assert darkness.sum((1, 2))[inside] == pytest.approx(128 * np.pi * (0.06 * 8) ** 2, abs=2)


def test_seeds_give_the_very_movies_and_their_absence_a_mean_of_fresh_ones():
    table = dots_table(40).assign(target="right", coherence=0.3)
    table.loc[0, "target"] = "left"
    exact = energies_of(pxd.read_trials(table.assign(dot_seed=range(40)), task="dots"))
    expected = dot_energies("right", 0.3, 20, **SHORT).numpy()
    assert exact[1:20] == pytest.approx(expected[1:], abs=1e-6)
    assert energies_of(pxd.read_trials(table, task="dots"))[5] == pytest.approx(expected.mean(0), abs=1e-6)


def test_many_coherences_are_interpolated_between_tenths():
    table = dots_table(60).assign(coherence=np.linspace(0.13, 0.87, 60))
    trials, right = pxd.read_trials(table, task="dots"), int((table["target"] == "right").argmax())
    direct = dot_energies("right", table["coherence"][right], 20, **SHORT).mean(0).numpy()
    assert energies_of(trials)[right, 0].mean() == pytest.approx(direct[0].mean(), abs=0.001)
    assert "interpolated" in trials.stimuli.description


def test_the_movies_do_not_depend_on_the_rts_and_are_encoded_once(monkeypatch):
    table = dots_table(60, dot_seed=range(1000, 1060))
    first = energies_of(pxd.read_trials(table, task="dots"))
    monkeypatch.setattr(energies, "motion_energy", None)
    assert (energies_of(pxd.read_trials(table.assign(rt=table["rt"] + 0.4)[10:], task="dots")) == first[10:]).all()


def test_lengths_that_follow_the_rts_are_refused_until_a_window_is_fixed():
    table = dots_table()
    table["duration_ms"] = (1000 * table["rt"]).clip(upper=900)
    with pytest.raises(pxd.InputError, match=r"lengths follow the RTs.*--frames.*--decision ddm"):
        pxd.fit(table, task="dots", quiet=True)
    window = pxd.read_trials(table, task="dots", frames=12).stimuli
    assert (set(window.lengths), window.cut) == ({12}, False)
    waited = dots_table().assign(duration_ms=np.random.default_rng(1).uniform(100, 900, 400).round(-2))
    assert not pxd.read_trials(waited.assign(rt=waited["rt"] + waited["duration_ms"] / 1000), task="dots").stimuli.cut


def test_fresh_dots_do_as_well_as_being_given_the_coherence(tmp_path):
    table = dots_table(1500)
    run = pxd.fit(table, task="dots", out=tmp_path / "run", quiet=True)
    labelled = pxd.fit(table, encoder="none", vary="drift=cat(coherence)", quiet=True)
    assert run.record["diagnostics"]["log_lik"] > labelled.record["diagnostics"]["log_lik"] - 0.02
    assert run.verdict.status != "failed"
    assert "not the dots that people saw" in run.report.replace("&#39;", "'")
    again = pxd.predict(tmp_path / "run", table, quiet=True)
    assert again["log_lik"].to_numpy() == pytest.approx(run.trials["log_lik"].to_numpy(), abs=1e-5, nan_ok=True)
    assert {name: layer.shape[1] for name, layer in run.activations().layers.items()} == {"mt": 8, "mst": 40}


def test_exact_movies_predict_choices_that_only_their_noise_explains():
    random, energy = np.random.default_rng(0), dot_energies("expansion", 0.0, 600, **SHORT)
    seen = Mst().drive(energy)[:, :16].mean(1).numpy()
    rt, choice = race(2 + (seen / seen.std())[:, None] * [-1, 1], random)
    table = pd.DataFrame({"coherence": 0, "direction": "", "dot_seed": range(600), "rt": rt, **SHORT})
    run = pxd.fit(table.assign(response=np.array(["in", "out"])[choice]), task="flow", share=0.5, quiet=True)
    assert np.corrcoef(run.trials["drift_out"] - run.trials["drift_in"], seen)[0, 1] > 0.9
    assert "10 prefer expansion" in run.report


def test_arrays_animated_files_and_folders_of_frames_are_the_same_movies(own, tmp_path):
    movies, table, speeds = own
    for place, movie in enumerate(movies):
        (tmp_path / f"m{place}").mkdir()
        (tmp_path / f"m{place}" / "Thumbs.db").write_text("not a frame")
        for number, picture in enumerate(map(Image.fromarray, movie)):
            picture.save(tmp_path / f"m{place}" / f"frame{number}.png")
        for kind in ("gif", "png", "tif", "webp"):
            first, *rest = map(Image.fromarray, movie)
            first.save(tmp_path / f"m{place}.{kind}", save_all=True, append_images=rest, lossless=True)
    expected = energies_of(pxd.read_trials(table, movies))
    coloured = np.repeat(np.array(movies)[..., None] / 255, 3, -1)
    assert energies_of(pxd.read_trials(table, coloured)) == pytest.approx(expected, abs=1e-6)
    for ending in (".gif", ".png", ".tif", ".webp", ""):
        named = table.assign(image="m" + table["image"].astype(str) + ending)
        assert energies_of(pxd.read_trials(named, tmp_path)) == pytest.approx(expected, abs=1e-6), ending
    run = pxd.fit(named, tmp_path, out=tmp_path / "run", quiet=True)
    assert np.corrcoef(run.trials["drift_right"] - run.trials["drift_left"], speeds[table["image"]])[0, 1] > 0.95
    Image.fromarray(movies[0][0]).save(tmp_path / "m3" / "frame2.png")
    with pytest.raises(pxd.InputError, match="'m3' changed"):
        pxd.predict(tmp_path / "run", named, quiet=True)
    Image.fromarray(movies[0][0]).save(tmp_path / "still.png")
    with pytest.raises(pxd.InputError, match="is a movie, but"):
        pxd.read_trials(table.assign(image=["still.png", "m1.gif"] * 300), tmp_path)


def test_a_cohort_of_movie_fits_predicts_and_is_analysed(own, tmp_path):
    movies, table, speeds = own
    table = table.assign(participant=["a", "b"] * 300, target=SIDES[(speeds[table["image"]] > 0) * 1])
    cohort = pxd.fit(table, movies, pooling="none", decision="choice", frames=8, out=tmp_path / "runs", quiet=True)
    again = pxd.predict(tmp_path / "runs", table, images=movies, quiet=True)
    assert again["p_left"].to_numpy() == pytest.approx(cohort.trials["p_left"].to_numpy(), abs=1e-5)
    assert any("no task-optimised control" in text for text in pxd.analyze(cohort, control=True, quiet=True).notices)
    with pytest.raises(pxd.InputError, match="this run was fitted to movies"):
        pxd.explain(cohort["a"])


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"coherence": 32}, {}, "not a percentage"),
        ({"target": "left"}, {"task": "flow"}, "'contraction', 'expansion'"),
        ({"duration_ms": 0.5}, {}, "'duration_ms' of 0.5"),
        ({"dot_seed": 1.5}, {}, "not a whole number"),
        ({}, {"encoder": "compact"}, "Without a 'dot_seed' column"),
        ({}, {"encoder": "compact", "training": "scratch"}, "stays frozen on movies"),
        ({}, {"encoder": "recurrent", "decision": "ddm"}, "sees still images"),
        ({}, {"from_image": "course"}, "course needs a diffusion"),
        ({"update_hz": [60, 30] * 50}, {"from_image": "course", "decision": "ddm", "rt_range": "0,99"}, "the one rate"),
        ({}, {"frame_rate": 30}, "from the column 'update_hz'"),
        ({}, {"share": 80}, "--share must be a proportion"),
        ({}, {"epochs": 3}, "mst is fixed"),
        ({}, {"images": "."}, "draws its own movies"),
        ({}, {"task": None, "encoder": "none", "frames": 5}, "there are none"),
    ],
)
def test_bad_input_names_its_cause(columns, options, message):
    with pytest.raises(pxd.InputError, match=message):
        pxd.fit(dots_table(100).assign(**columns), **{"task": "dots", "quiet": True, **options})


def test_bad_movies_name_their_cause(own):
    movies, table, _ = own
    with pytest.raises(pxd.InputError, match="fewer than 20 frames"):
        pxd.read_trials(table, movies, frames=20)
    with pytest.raises(pxd.InputError, match="limit is 1,200"):
        pxd.read_trials(table, [np.zeros((1300, 8, 8), np.uint8)] * 12)
    with pytest.raises(pxd.InputError, match="These stimuli are still"):
        pxd.fit(table, [movie[0] for movie in movies], encoder="mst", quiet=True)


def test_the_learning_rules_show_the_human_pattern_from_pixels(monkeypatch):
    from pixeldrift.learning import pixels

    monkeypatch.setattr(pixels, "_SAMPLES", 3)
    monkeypatch.setattr(pixels, "_SHAPE", (*pixels._SHAPE[:3], 3))
    results = pxd.learning_simulate(
        encoder="mst", rule="criterion-sum", population="asymmetric", seeds=40, seed=0, quiet=True
    )
    pre, post = results.tables["summary"]["hit_difference"].to_numpy().reshape(2, 3)
    assert (pre < -0.3).all()
    assert post[0] < -0.15 < post[1] < 0.1 < post[2]
    assert set(results.tables["trials"]["duration_ms"]) == {150, 350, 500}


def test_real_dot_motion_from_pixels(real_data, monkeypatch):
    monkeypatch.undo()
    table = real_data / "dot-motion" / "trials.csv"
    labelled = pxd.fit(table, encoder="none", vary="drift=cat(coherence)", quiet=True)
    seen = pxd.fit(table, task="dots", quiet=True)
    assert seen.record["diagnostics"]["log_lik"] > labelled.record["diagnostics"]["log_lik"] - 0.02


def test_telling_movies_from_images_takes_nothing_from_a_generator(own):
    movies, table, _ = own
    for arrays in (movies, [movie[0] for movie in movies]):
        assert pxd.read_trials(table, iter(arrays)).stimuli.hashes == pxd.read_trials(table, arrays).stimuli.hashes
