"""A run's evaluation by image and by condition, and its predictions for images with no labels."""

import numpy as np
import pandas as pd
import pytest
from efforts import TOKEN, sampling
from PIL import Image

import pixeldrift as pxd

COUNT = 60


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """A folder with a fit of three simulated people, who call brighter images light."""
    place, random = tmp_path_factory.mktemp("evaluate"), np.random.default_rng(0)
    (place / "stimuli").mkdir()
    level = np.linspace(-1, 1, COUNT)
    for number, own in enumerate(level):
        Image.new("L", (16, 16), int(128 + 120 * own)).save(place / "stimuli" / f"{number}.png")
    shown = np.tile(np.arange(COUNT), 6)
    table = pd.DataFrame({"participant": np.repeat(list("abc"), 2 * COUNT), "image": [f"{own}.png" for own in shown]})
    table["level"], table["target"] = level[shown], np.where(level[shown] > 0, "light", "dark")
    table["response"] = np.where(level[shown] + random.normal(0, 0.4, len(shown)) > 0, "light", "dark")
    table["rt"] = 0.3 + random.gamma(4, 0.1 - 0.05 * abs(level[shown]))
    options = {"hold_out": "images", "image_size": 32, "training": "scratch", "epochs": 1, "quiet": True}
    with sampling(TOKEN):
        pxd.fit(table, place / "stimuli", out=place / "run", **options)
    return place


def test_the_table_the_record_the_verdict_and_the_report_agree(place):
    run = pxd.load(place / "run")
    test = run.trials.query("split == 'test'")
    chance = test["p_light"].where(test["target"] == "light", test["p_dark"])
    means = test.assign(right=test["response"] == test["target"], chance=chance).groupby("image")
    table = run.by_image.set_index("image").sort_index()
    ours = table[["accuracy", "predicted_accuracy", "mean_rt", "predicted_mean_rt"]]
    np.testing.assert_allclose(ours, means[["right", "chance", "rt", "mean_rt"]].mean())
    r = run.record["diagnostics"]["by_image"]["mean_rt"]["r"]
    assert f"r = {r:.2f} for mean RT" in str(run.verdict)
    assert "<h3>By image</h3>" in run.report
    results = pxd.evaluate(run)
    pd.testing.assert_frame_equal(results.tables["by_image"], run.by_image)
    assert results.tables["agreement"].set_index("measure")["r"]["mean_rt"] == pytest.approx(r)


def test_the_command_evaluates_by_crossed_and_binned_columns(place, command):
    command("evaluate", place / "run", "--by", "participant:level=0", "--split", "all")
    table = pd.read_csv(place / "run" / "evaluation" / "by_participant_level_0.csv")
    trials = pxd.load(place / "run").trials
    np.testing.assert_allclose(table["mean_rt"], trials.groupby(["participant", trials["level"] > 0])["rt"].mean())
    assert (place / "run" / "evaluation" / "figures" / "by_image.pdf").is_file()
    with pytest.raises(pxd.InputError, match="Did you mean 'level'"):
        pxd.evaluate(place / "run", by="levl")


def test_new_images_need_no_labels_and_no_table(place):
    run, new = pxd.load(place / "run"), place / "new"
    (new / "more").mkdir(parents=True)
    for old, name in [(5, "1.png"), (50, "more/2.png")]:  # the first has the name of another image of the fit
        (new / name).write_bytes((place / "stimuli" / f"{old}.png").read_bytes())
    (place / "names.csv").write_text("image\n5.png\n50.png\n")
    named = run.predict(place / "names.csv", population=True, quiet=True)
    alone = run.predict(new, population=True, quiet=True)
    assert alone["image"].tolist() == ["1.png", "more/2.png"]
    pd.testing.assert_frame_equal(alone.drop(columns="image"), named.drop(columns="image"))
    drawn = run.simulate(new, population=True, repeats=2000, seed=0, quiet=True)
    np.testing.assert_allclose(drawn.groupby("image")["rt"].mean(), alone["mean_rt"], atol=0.02)
