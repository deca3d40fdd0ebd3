"""Pre-training, frozen readouts, held-out images, population rows and recovery."""

import re
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from studies import QUICK, SIDES, flanker_trials, race

import pixeldrift as pxd
from pixeldrift.encoders.backbone import Backbone
from pixeldrift.io.pictures import Canvas
from pixeldrift.stimuli.fresh import draw_unseen, on_canvas
from pixeldrift.stimuli.store import pixel_digest
from pixeldrift.training import methods, pretraining
from pixeldrift.training.descent import recipes
from pixeldrift.training.frozen.ridge import Kernel


@pytest.fixture(scope="module", autouse=True)
def brief_pretraining():
    def brief(*arguments):
        return replace(recipes.pretraining_recipe(*arguments), fewest_steps=100, epochs=1)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pretraining, "pretraining_recipe", brief)
        patch.setattr(pretraining, "_MOST_FRESH", 2000)
        yield


def patches(count, random):
    """A patch on the left or the right. Its `redness` is in no table that is fitted."""
    looks = pd.DataFrame({"target": random.choice(SIDES, count), "redness": random.uniform(-1, 1, count)})
    images = random.uniform(0.3, 0.5, (count, 32, 32, 3))
    for image, (target, redness) in zip(images, looks.to_numpy(), strict=True):
        left = 4 if target == "left" else 20
        image[10:22, left : left + 8] = 0.8 + 0.2 * redness, 0.8 - 0.2 * redness, 0.8
    return images, looks


def played(looks, slope, random, **parameters):
    drift = np.where(looks[["target"]].to_numpy() == SIDES, 3 + slope * looks[["redness"]].to_numpy(), 0.5)
    rt, choice = race(drift, random, **parameters)
    return looks.drop(columns="redness").assign(rt=rt, response=SIDES[choice])


def slope_on_redness(run, images, looks):
    found = run.predict(
        looks[["target"]].assign(participant=run.trials.get("participant", ["all"])[0]), images, quiet=True
    )
    return np.polyfit(looks["redness"], found["drift_left"].where(looks["target"] == "left", found["drift_right"]), 1)[
        0
    ]


def check(run, name):
    return next(check.text for check in run.verdict.checks if check.name == name)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    random = np.random.default_rng(0)
    images, looks = patches(800, random)
    return pxd.fit(played(looks, 1.0, random), images, draw=patches, out=tmp_path_factory.mktemp("drawn"), **QUICK)


def test_a_few_hundred_trials_find_the_target_and_a_property_that_no_label_names(drawn):
    assert drawn.record["training"]["route"] == "frozen"
    assert "newly drawn images" in drawn.report
    assert "They show new images" in drawn.report
    images, looks = patches(300, np.random.default_rng(1))
    assert slope_on_redness(drawn, images, looks) == pytest.approx(1, abs=0.3)
    unlabelled = pxd.predict(drawn.path, looks[["redness"]], images=images, quiet=True)
    assert ((unlabelled["p_left"] > 0.5) == (looks["target"] == "left")).all()
    assert check(drawn, "Pixels add to the labels").startswith("Yes")


def test_a_new_person_is_fitted_on_an_earlier_encoder_which_stays_as_it_was(drawn, monkeypatch):
    monkeypatch.setattr(methods, "pretrain", None)
    random = np.random.default_rng(2)
    images, looks = patches(600, random)
    run = pxd.fit(played(looks, -1.0, random, t0=0.45), images, encoder=str(drawn.path), quiet=True)
    before, after = (own.activations(looks[:5], images[:5]).layers["fc1"] for own in (drawn, run))
    np.testing.assert_array_equal(before, after)
    assert slope_on_redness(run, images, looks) == pytest.approx(-1, abs=0.35)
    assert run.parameters.set_index("parameter")["estimate"]["t0"] == pytest.approx(0.45, abs=0.06)


def test_test_trials_change_the_reported_parameters_and_nothing_that_scores_them(drawn):
    random = np.random.default_rng(3)
    images, looks = patches(400, random)
    table = played(looks, 1.0, random).assign(split=np.resize(["train"] * 3 + ["validation", "test"], 400))
    slower = table.assign(rt=table["rt"] * np.where(table["split"] == "test", 1.3, 1))
    one, other = (pxd.fit(own, images, encoder=drawn, rt_range=(0.1, 9), quiet=True) for own in (table, slower))
    scored = (run.trials.query("split == 'test'").filter(like="drift") for run in (one, other))
    pd.testing.assert_frame_equal(*scored, check_exact=True)
    assert not np.allclose(one.parameters["estimate"], other.parameters["estimate"], rtol=0.01)


@pytest.mark.parametrize(("slope", "answer"), [(1.0, "Yes"), (0.0, "Not detectably")])
def test_on_held_out_images_the_pixels_add_only_what_is_there(slope, answer, token_effort):
    random = np.random.default_rng(4)
    images, looks = patches(120, random)
    shown = looks.reset_index(names="image").iloc[np.arange(2400) % 120].assign(participant=np.arange(2400) // 600)
    run = pxd.fit(played(shown, slope, random), images, hold_out="images", **QUICK)
    splits = run.trials.query("split != 'excluded'").drop_duplicates(["image", "split"])["split"]
    assert list(splits.value_counts()) == [78, 24, 18]
    assert check(run, "Pixels add to the labels").startswith(answer)
    assert "could not be downloaded" in run.record["training"]["story"]


@pytest.mark.parametrize("options", [{}, {"vary": "drift=block"}, {"vary": "drift=block", "epochs": 10}])
def test_predictions_depend_on_the_pixels_and_never_on_the_labels(options, token_effort):
    random = np.random.default_rng(5)
    images, looks = patches(500, random)
    looks = looks.assign(block=random.choice(["x", "y"], 500), flanker=random.choice(SIDES, 500))
    table = played(looks.assign(redness=looks["block"] == "x"), 1.5, random)
    table.loc[::5, "target"] = random.choice(SIDES, 100)  # which the image does not show
    run = pxd.fit(table, images, **options, **QUICK)
    flipped = table.assign(
        **{name: table[name].map({"left": "right", "right": "left"}) for name in ("target", "flanker")}
    )
    one, *others = (
        run.predict(own, images, quiet=True)[["p_left", "log_lik"]]
        for own in (table.assign(new=1), flipped, table.drop(columns=["target", "flanker"]))
    )
    for other in others:
        pd.testing.assert_frame_equal(one, other)
    assert ((one["p_left"] > 0.5) == (looks["target"] == "left")).mean() > 0.98
    if options:
        assert run.draws["drift_match[block=y - block=x]"].mean() == pytest.approx(-1.5, abs=0.5)


def test_a_formula_that_names_the_target_is_given_it(token_effort):
    random = np.random.default_rng(5)
    images, looks = patches(400, random)
    looks["target"] = random.choice(SIDES, 400)
    run = pxd.fit(played(looks, 0.0, random), images, formula="drift ~ target", training="frozen", **QUICK)
    assert ((run.trials["p_left"] > 0.5) == (looks["target"] == "left")).all()
    with pytest.raises(pxd.InputError, match="no column 'target'"):
        run.predict(looks[["redness"]], images)


def test_training_on_behaviour_is_kept_only_if_validation_favours_it(drawn, monkeypatch, token_effort):
    assert re.search("Fine-tuning on behaviour .* and was (stopped|not kept)", drawn.record["training"]["story"])
    random = np.random.default_rng(6)
    images, looks = patches(500, random)
    table = played(looks, 0.0, random)
    tuned = pxd.fit(table, images, training="fine-tuned", epochs=20, **QUICK)
    assert tuned.record["training"]["route"] == "fine-tuned"
    assert check(tuned, "Beats the baseline").startswith("Yes")
    monkeypatch.setattr(Kernel, "fit", lambda *_: None)  # a readout that finds nothing
    monkeypatch.setitem(recipes._FAST, "compact", replace(recipes._COMPACT, fewest_steps=100))
    assert pxd.fit(table.drop(columns="target"), images, **QUICK).record["training"]["route"] == "scratch"


def test_the_default_uses_a_published_backbone_and_says_so(monkeypatch, tmp_path, capsys, token_effort):
    monkeypatch.setattr(sys.modules["pixeldrift.runs.fit"], "BACKBONE", "timm:test_resnet")
    monkeypatch.setattr(Backbone, "download", lambda _: None)
    random = np.random.default_rng(6)
    images, looks = patches(200, random)
    run = pxd.fit(played(looks, 0.0, random), images, training="frozen", image_size=32, out=tmp_path)
    assert "Downloading the weights of timm/test_resnet" in " ".join(capsys.readouterr().err.split())
    assert run.record["model"]["encoder"] == "timm:test_resnet"
    again = pxd.predict(tmp_path, run.trials[["rt", "response"]], images=images, quiet=True)
    trained = run.trials["split"] == "train"
    np.testing.assert_allclose(again["log_lik"][trained], run.trials["log_lik"][trained], atol=1e-3)
    assert set(pxd.recover(tmp_path, images=images, repeats=1, quiet=True).tables["estimates"]["fit"]) != {"failed"}


def test_drawn_stimuli_never_repeat_a_held_out_one():
    canvas = Canvas(8, 8, "gray")

    def draw(count, random, canvas):
        def levels(count, random):
            return np.ones((count, 8, 8), np.uint8) * random.integers(2, 6, (count, 1, 1), np.uint8), {
                "target": ["a"] * count
            }

        return on_canvas(levels, count, random, canvas)

    store, labels = draw_unseen(draw, 500, canvas, ["a"], {pixel_digest(np.full((8, 8, 3), 3, np.uint8))}, 0, print)
    assert set(store.pixels.ravel()) == {2, 4, 5}
    assert len(store) == len(labels)
    with pytest.raises(pxd.InputError, match="but the responses are 'b'"):
        draw_unseen(draw, 500, canvas, ["b"], set(), 0, print)


@pytest.mark.parametrize(("name", "layers"), [("test_resnet", 6), ("test_vit", 7)])
def test_a_timm_model_is_normalised_frozen_saved_and_read_by_layer(name, layers, tmp_path, token_effort):
    random = np.random.default_rng(7)
    images, looks = patches(300, random)
    run = pxd.fit(played(looks, 1.0, random), images, encoder=f"timm:{name}", pretrained=False, out=tmp_path, **QUICK)
    found = pxd.load(tmp_path).activations(looks[:4], images[:4]).layers
    theirs = timm.create_model(name, num_classes=0, **({"img_size": 32} if "vit" in name else {})).eval()
    theirs.load_state_dict(run._model.network.encoder.net.state_dict())
    mean, sd = (np.array(theirs.pretrained_cfg[key]) for key in ("mean", "std"))
    expected = theirs(torch.tensor(((images[:4] * 255).round() / 255 - mean) / sd).permute(0, 3, 1, 2).float())
    np.testing.assert_allclose(found["output"], expected.detach().numpy(), atol=1e-4)
    assert len(found) == layers
    again = pxd.predict(tmp_path, run.trials[["target", "rt", "response"]], images=images, quiet=True)
    np.testing.assert_allclose(again["log_lik"], run.trials["log_lik"], atol=1e-4)
    assert check(run, "Beats the baseline").startswith("Yes")


def test_an_unknown_timm_model_is_named():
    with pytest.raises(pxd.InputError, match="timm has no such model"):
        pxd.fit(flanker_trials(), encoder="timm:resnet17")


def test_population_rows_agree_with_t_intervals_on_independent_fits():
    random = np.random.default_rng(8)
    people = {f"p{number}": 0.3 + 0.08 * (number % 2) + random.normal(0, 0.03) for number in range(16)}
    table = flanker_trials(people, 300).assign(block=random.choice(["x", "y"], 4800))
    table["group"] = np.where(table["participant"].str[1:].astype(int) % 2, "old", "young")
    shifts = dict(zip(people, random.normal(0.03, 0.02, 16), strict=True))
    table["rt"] += table["participant"].map(shifts) * (table["block"] == "y")
    run = pxd.fit(table, encoder="none", vary=["drift=image", "t0=block", "t0=group"], quiet=True)
    rows = run.parameters.query("participant == 'population'").set_index("parameter")
    within, between = rows.loc["t0[block=y - block=x]"], rows.loc["t0[group=young - group=old]"]
    assert within["estimate"] == pytest.approx(np.mean(list(shifts.values())), abs=0.008)
    assert within["upper"] - within["lower"] == pytest.approx(2 * 1.75 * pd.Series(shifts).sem(), rel=0.6)
    t0 = np.array(list(people.values()))
    assert between["lower"] < t0[::2].mean() - t0[1::2].mean() < between["upper"] < 0
    assert "t0[block=y - block=x]" in run.report


def test_recover_refits_simulations_of_the_runs_own_trials(drawn, tmp_path, token_effort):
    results = pxd.recover(drawn, tmp_path / "frozen", repeats=2, quiet=True)
    assert list(results.tables["recovery"]["fits"]) == [2] * 8


def test_recover_finds_each_persons_parameters_inside_their_intervals(full_effort):
    run = pxd.fit(
        flanker_trials(dict(zip("abcde", np.linspace(0.2, 0.5, 5), strict=True))),
        encoder="none",
        deadline=1,
        quiet=True,
    )
    results = pxd.recover(run, repeats=2, quiet=True)
    estimates, summary = results.tables["estimates"], results.tables["recovery"].set_index("parameter")
    assert estimates.query("parameter == 't0'").groupby("participant")["estimate"].nunique().tolist() == [2] * 5
    assert summary["r"]["t0"] > 0.9
    assert summary["coverage"][["b", "A", "t0"]].mean() > 0.7
    assert results.figures["recovery"].get_suptitle() == "Simulated data"


def test_a_draw_that_lacks_the_tables_flankers_is_refused():
    random = np.random.default_rng(0)
    images, looks = patches(200, random)
    table = played(looks, 1.0, random).assign(flanker=random.choice(SIDES, 200))
    with pytest.raises(pxd.InputError, match="needs a 'flanker'"):
        pxd.fit(table, images, draw=patches, **QUICK)


def test_a_neutral_flanker_is_no_distractor():
    random = np.random.default_rng(9)
    images, looks = patches(900, random)
    looks["flanker"] = random.choice([*SIDES, "neutral"], 900)
    for side, columns in [("left", slice(16)), ("right", slice(16, 32))]:
        images[looks["flanker"] == side, :6, columns] = 0
    is_target, is_flanker = (looks[[name]].to_numpy() == SIDES for name in ("target", "flanker"))
    rt, choice = race(np.where(is_target, 3.0, 0.3 + 1.7 * is_flanker), random)
    run = pxd.fit(looks.assign(rt=rt, response=SIDES[choice]), images, **QUICK)
    other = pd.Series(run.trials[["drift_left", "drift_right"]].to_numpy()[~is_target])
    neutral, incongruent = other[looks["flanker"] == "neutral"], other[(is_flanker & ~is_target).any(1)]
    assert incongruent.mean() - neutral.max() > 1
