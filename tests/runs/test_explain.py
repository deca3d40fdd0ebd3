"""`explain`, on simulated observers whose templates are known."""

import io
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from efforts import TOKEN, sampling
from PIL import Image
from studies import PLAIN, flanker_trials

import pixeldrift as pxd
from pixeldrift.encoders import BUILT_IN
from pixeldrift.encoders.block import Block
from pixeldrift.encoders.standardise import Standardise
from pixeldrift.report.page import rendering

pytestmark = pytest.mark.usefixtures("token_effort")

RUNS = Path(__file__).parents[1] / "fixtures" / "runs-format-1"
TEMPLATES = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "templates.py"))
SMALL = {"encoder": torch.nn.Flatten(), "image_size": 12, "training": "frozen", "decision": "ddm-simple"}


@pytest.fixture(autouse=True)
def _no_drawing(monkeypatch):
    monkeypatch.setattr(rendering, "render", lambda figure, *kinds: [b"drawing is slow"] * len(kinds))


@pytest.fixture(scope="module")
def explained(observer):
    return pxd.explain(observer[-1], stimuli=1, blur=0, strength=1.5, quiet=True)


@pytest.fixture(scope="module")
def observer():
    table, images, truth = TEMPLATES["observe"]("face", 700, 0, side=12)
    with sampling(TOKEN):
        return table, images, truth, pxd.fit(table, images, quiet=True, **SMALL)


def template(results, name="all"):
    return results.tables["maps"].query("map == @name").pivot(index="y", columns="x", values="template").to_numpy()


def test_a_known_template_is_recovered_and_shuffling_leaves_nothing(observer, explained):
    (table, images, truth, _), results = observer, explained
    found = template(results) / (0.001 * truth.size)
    assert TEMPLATES["correlation"](found, truth) > 0.75
    assert 0.4 < (found * truth).sum() / (truth**2).sum() < 1.3  # a regularised fit shrinks it
    assert results.tables["maps"]["importance"].argmax() == truth.argmax()
    assert "gains the model" in results.summary
    nothing, results = TEMPLATES["explained"](TEMPLATES["shuffled"](table[:300], 0), images[:300], **SMALL)
    assert not nothing.any()
    assert "learned nothing" in results.summary
    assert all("learned nothing" in figure.get_supxlabel() for figure in results.figures.values())


def test_a_map_is_the_change_in_predicted_drift_in_its_stated_units(observer, explained):
    table, images, _, run = observer
    brighter = images[:100].copy()
    brighter[:, 3:6, 2:5] += 4
    before, after = (run.predict(table[:100], own, quiet=True)["drift_light"] for own in (images[:100], brighter))
    patch = template(explained)[3:6, 2:5].mean()
    assert patch * (9 / 144 / 0.01) * (4 / 255 / 0.1) == pytest.approx((after - before).mean(), rel=0.1)


def test_an_images_contributions_add_up_to_its_evidence_less_the_median_images(observer):
    table, images, *_ = observer
    table, images = table[:500].assign(image=np.arange(500) % 41), images[:41]
    table["response"] = np.where(images[table["image"], 4, 3] > 128, "light", "dark")
    table.loc[::5, "response"] = "dark"
    run = pxd.fit(table[["image", "response"]], images, quiet=True, **{**SMALL, "decision": "choice"})
    chosen = images[:, 4, 3].argmax()
    maps = pxd.explain(run, where=f"image={chosen}", stimuli=0, quiet=True).tables["maps"]
    pair = run.predict(pd.DataFrame({"image": [0, 1]}), [np.median(images, 0) / 255, images[chosen]], quiet=True)
    assert maps["contribution"].mean() / 0.01 == pytest.approx(2 * pair["drift_light"].diff()[1], rel=0.05)


def test_images_are_ranked_as_the_true_observer_would(observer, explained):
    table, images, truth, _ = observer
    ranked = explained.tables["images"]
    rows = ranked["image"].str.removeprefix("row ").astype(int).to_numpy() - 1
    towards = (((images / 255 - 0.5) * truth).sum((1, 2)) * np.where(table["target"] == "light", 1, -1))[rows]
    assert towards[:20].mean() > 2.5
    assert towards[-20:].mean() < -0.5
    assert ranked["observed_rt"].to_numpy() == pytest.approx(table["rt"].to_numpy()[rows])


def test_changes_move_the_true_observer_as_they_say(observer, explained):
    truth, table = observer[2], explained.tables["stimuli"]
    assert list(table["met"]) == ["", "yes", "yes", "yes"]
    seen = [np.asarray(Image.open(io.BytesIO(explained.files[f"stimuli/{name}"]))) for name in table["image"]]
    towards = truth if table["likeliest"][0] == "light" else -truth
    original, faster, slower, flip = (((image / 255 - 0.5) * towards).sum() for image in seen)
    assert faster > original > slower > flip
    assert flip < 0


@pytest.mark.parametrize(("change", "where"), [("shade", []), ("warp", ["--where", "participant=ann"])])
def test_predict_gives_the_stated_predictions_for_the_saved_files(saved, command, tmp_path, change, where):
    options = ["--by", "flanker", "--stimuli", 2, "--change", change, *where]
    assert command("explain", saved.path, "--out", tmp_path, *options)[0] == 0
    stated = pd.read_csv(tmp_path / "stimuli.csv")
    again = pxd.predict(saved, tmp_path / "stimuli.csv", images=tmp_path / "stimuli", population=not where, quiet=True)
    for name in ("p_left", "mean_rt"):
        np.testing.assert_allclose(again[name], stated[name], atol=1e-6)
    by_goal = stated.groupby("goal")["mean_rt"].mean()
    assert by_goal["faster"] < by_goal["original"] < by_goal["slower"]
    assert {np.asarray(Image.open(file)).shape for file in tmp_path.glob("stimuli/*")} == {(64, 96)}
    assert set(pd.read_csv(tmp_path / "maps.csv")["map"]) == {"all", "flanker = left", "flanker = right"}
    assert "These are hypotheses" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_later_explanation_clears_its_own_stimuli_and_keeps_the_users(tmp_path):
    options = {"images": RUNS / "stimuli", "quiet": True}
    pxd.explain(RUNS / "frozen", tmp_path, stimuli=1, **options)
    (tmp_path / "stimuli" / "mine.png").write_text("mine")
    pxd.explain(RUNS / "scratch", tmp_path, stimuli=0, **options)
    assert [file.name for file in tmp_path.glob("stimuli/*")] == ["mine.png"]


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_encoders_give_the_gradient_by_the_pixels(name):
    torch.manual_seed(0)
    encoder = BUILT_IN[name](128 if name == "paper" else 32).eval()
    standardise = next(module for module in encoder.modules() if isinstance(module, Standardise))
    images = torch.rand(1, *standardise.offset.shape[1:], requires_grad=True)
    standardise.adapt(torch.rand(4, *images.shape[1:]))
    (found,) = torch.autograd.grad(encoder(images).sum(), images)
    for module in encoder.double().modules():
        if isinstance(module, Block):
            module.plain = True
    step = 1e-7 * found.sign().double()
    with torch.no_grad():
        change = (encoder(images + step) - encoder(images - step)).sum() / 2
    assert float((found * step).sum()) == pytest.approx(float(change), rel=0.01)


def test_what_cannot_be_explained_is_refused(saved):
    for run, options, message in [
        (pxd.fit(flanker_trials({"a": 0.3}, 60), **PLAIN), {}, "no encoder"),
        (RUNS / "cohort", {}, "one person's folder"),
        (saved, {"response": "up"}, "--response 'up' is not one of 'left', 'right'"),
        (saved, {"where": "participant=zoe"}, "no row meets"),
        (saved, {"by": "colour"}, "colour"),
        (saved, {"blur": -1}, "--blur must be 0 to 24 pixels"),
        (saved, {"strength": float("nan")}, "--strength"),
    ]:
        with pytest.raises(pxd.InputError, match=message):
            pxd.explain(run, quiet=True, **options)
