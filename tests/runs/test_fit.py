"""Whole fits, from pixels."""

import numpy as np
import pandas as pd
import pytest
import torch
from studies import PEOPLE, QUICK, flanker_trials, race
from torch import nn

import pixeldrift as pxd
from pixeldrift.analysis.behaviour import summarise
from pixeldrift.stimuli import store


def test_people_share_an_encoder_and_keep_their_own_parameters(saved, study):
    t0 = saved.parameters.query("parameter == 't0'").set_index("participant")["estimate"]
    np.testing.assert_allclose(t0[list(PEOPLE)], list(PEOPLE.values()), atol=0.05)
    effects = summarise(saved.simulate(study / "trials.csv", repeats=20, seed=0, quiet=True))
    assert (effects["rt_effect"] > 0.02).all()
    assert (effects["accuracy_effect"] > 0.07).all()


def test_each_person_has_a_readout_of_their_own(study):
    table = flanker_trials()
    table.loc[table["participant"] == "bo", "image"] = table["flanker"] + "_" + table["target"] + ".png"
    run = pxd.fit(table, study / "stimuli", epochs=200, **QUICK)  # so bo follows the flankers of each image
    favoured = np.where(run.trials["drift_left"] > run.trials["drift_right"], "left", "right")
    assert (favoured == table["target"]).all()


def test_planted_contrast_colour_and_position_are_recovered():
    random, count = np.random.default_rng(0), 6000
    looks = np.array(np.meshgrid([0, 1], *[[-1, 1]] * 3)).reshape(4, -1).T
    images = np.full((len(looks), 32, 32, 3), 0.5)
    for image, (upright, contrast, colour, position) in zip(images, looks, strict=True):
        height, width, x = (8, 2, 16 + 8 * position) if upright else (2, 8, 16 + 8 * position)
        image[16 - height : 16 + height, x - width : x + width] += (0.2 + 0.1 * contrast) * (
            1 + 0.3 * colour * np.array([1, -1, 0])
        )
    shown, planted = random.integers(len(looks), size=count), np.array([0.5, 0.3, -0.4])
    correct = looks[shown, :1] == [0, 1]
    rt, choice = race(np.where(correct, (3 + looks[shown, 1:] @ planted)[:, None], 0.8), random)
    run = pxd.fit(pd.DataFrame({"rt": rt, "response": choice, "image": shown}), images, epochs=80, **QUICK)
    drift = run.trials[["drift_0", "drift_1"]].to_numpy()[correct]
    slopes = np.linalg.lstsq(np.column_stack([looks[shown, 1:], np.ones(count)]), drift)[0]
    np.testing.assert_allclose(slopes[:3], planted, atol=0.08)
    assert not run.record["settings"]["augment"]


def test_the_seed_decides_the_fit_but_not_the_splits_or_the_callers_random_state(study, monkeypatch, token_effort):
    trials, state = pxd.read_trials(study / "trials.csv", study / "stimuli"), torch.get_rng_state()
    first, other = (pxd.fit(trials, seed=seed, epochs=8, **QUICK) for seed in (3, 4))
    monkeypatch.setattr(store, "MEMORY_LIMIT", 0)  # nor does it matter where the images are held
    assert pxd.fit(trials, seed=3, epochs=8, **QUICK).trials.equals(first.trials)
    assert not other.trials["log_lik"].equals(first.trials["log_lik"])
    assert other.trials["split"].equals(first.trials["split"])
    assert torch.get_rng_state().equal(state)


def test_test_trials_play_no_part_in_the_model_that_scores_them(study, token_effort):
    table = flanker_trials()
    options = {"rt_range": (0.1, 100), "epochs": 8, **QUICK}
    first = pxd.fit(table, study / "stimuli", **options)
    table.loc[first.trials["split"] == "test", ["rt", "response"]] = 0.9, "left"
    assert pxd.fit(table, study / "stimuli", **options).record["scored_estimates"] == first.record["scored_estimates"]


def test_a_users_module_is_copied_trained_and_passed_again_to_load(study, tmp_path, token_effort):
    def make():
        return nn.Sequential(nn.Conv2d(3, 6, 5, 3), nn.ReLU(), nn.Flatten(), nn.Linear(600, 12), nn.Tanh())

    torch.manual_seed(0)
    module = make()
    module[0].bias.requires_grad_(False)
    before = module[0].weight.clone()
    run = pxd.fit(study / "trials.csv", study / "stimuli", encoder=module, epochs=300, out=tmp_path / "run", **QUICK)
    assert module[0].weight.equal(before)
    assert run.record["diagnostics"]["log_lik"] > run.record["diagnostics"]["baseline_log_lik"] + 0.2
    loaded = pxd.load(tmp_path / "run", encoder=make())
    pd.testing.assert_frame_equal(loaded.predict(study / "trials.csv", device="cpu", quiet=True), run.trials)
    assert list(loaded.activations(study / "trials.csv").layers) == ["1", "4"]
    with pytest.raises(pxd.InputError, match="pass it again"):
        pxd.load(tmp_path / "run")
    with pytest.raises(pxd.InputError, match="do not fit"):
        pxd.load(tmp_path / "run", encoder=nn.Flatten())


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_the_paper_encoder_learns_and_reloads(study, tmp_path, recipe, token_effort):
    options = {**QUICK, "image_size": 64, "encoder": "paper", "recipe": recipe, "pretrained": False, "epochs": 50}
    run = pxd.fit(flanker_trials({"a": 0.4}, 600), study / "stimuli", out=tmp_path / "run", **options)
    assert run.record["diagnostics"]["log_lik"] > run.record["diagnostics"]["baseline_log_lik"]
    again = pxd.load(tmp_path / "run").predict(flanker_trials({"a": 0.4}, 600), device="cpu", quiet=True)
    pd.testing.assert_frame_equal(again, run.trials)


def test_an_encoder_and_a_condition_together_with_truncated_drifts(study):
    table = flanker_trials({"a": 0.3}, 1500).assign(cue=np.resize(["early", "late"], 1500))
    table.loc[table["cue"] == "late", "rt"] = 0.3 + 1.4 * (table["rt"] - 0.3)
    run = pxd.fit(table, study / "stimuli", vary="drift=cue", decision="lba-truncated", epochs=60, **QUICK)
    found = run.parameters.set_index("parameter")
    assert found.at["drift_match[cue=late]", "estimate"] < found.at["drift_match[cue=early]", "estimate"] - 0.4
    scored = run.predict(table.assign(split="test"), device="cpu", quiet=True)
    matching = np.where(table["target"] == "left", scored["drift_left"], scored["drift_right"])
    assert run.record["scored_estimates"]["a"]["drift_match"] == pytest.approx(
        matching[run.trials["split"] != "excluded"].mean()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"images": None}, "no images to fit"),
        ({"encoder": "resnet"}, "--encoder 'resnet' is not 'compact'"),
        ({"decision": "race"}, "--decision"),
        ({"encoder": "paper"}, "64 or more"),
        ({"background": "plaid"}, "not a colour"),
        ({"device": "tpu"}, "--device"),
        ({"where": "rt>1.8"}, "a fit needs 20"),
        ({"where": "image=left_right.png"}, "same image"),
    ],
)
def test_bad_settings_are_refused_and_leave_nothing(study, tmp_path, options, message):
    with pytest.raises(pxd.InputError, match=message):
        pxd.fit(study / "trials.csv", **{**QUICK, "images": study / "stimuli", "out": tmp_path / "run", **options})
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("encoder", ["compact", "paper"])
def test_a_gpu_fit_predicts_the_same_on_a_cpu(study, encoder):
    run = pxd.fit(study / "trials.csv", study / "stimuli", encoder=encoder, pretrained=False, device="cuda", quiet=True)
    assert run.verdict.status != "failed"
    on_cpu = run.predict(study / "trials.csv", device="cpu", quiet=True)
    np.testing.assert_allclose(on_cpu["drift_left"], run.trials["drift_left"], atol=2e-3)
    assert run.activations(study / "trials.csv", device="cuda").layers["conv1"].shape[0] == len(on_cpu)
