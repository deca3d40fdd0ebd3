"""Fits that go wrong recover, or say so."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from studies import PEOPLE, PLAIN, QUICK, SIDES, flanker_trials

import pixeldrift as pxd
from pixeldrift.runs import fitter
from pixeldrift.training.descent import recipes, stepper


def checks(run):
    return {check.name: check for check in run.verdict.checks}


@pytest.fixture
def short_recipe(monkeypatch):
    monkeypatch.setitem(recipes._FAST, "compact", replace(recipes._FAST["compact"], fewest_steps=80))


def test_a_good_fit_passes(saved):
    assert saved.verdict.status == "ok"
    assert saved.record["diagnostics"]["status"] == "ok"


def test_people_at_and_below_chance_are_pointed_out(token_effort):
    table = flanker_trials({**PEOPLE, "swapped": 0.3, "guesser": 0.3}, trials=300)
    swapped, guesser = (table["participant"] == name for name in ("swapped", "guesser"))
    table.loc[swapped, "response"] = table["response"].map({"left": "right", "right": "left"})
    table.loc[guesser, "response"] = np.random.default_rng(0).choice(SIDES, 300)
    check = checks(pxd.fit(table, **PLAIN))["Above chance"]
    assert set(check.people) == {"swapped", "guesser"}
    assert (
        check.text.index("Below")
        < check.text.index("swapped (")
        < check.text.index("Near")
        < check.text.index("guesser")
    )


def test_images_that_say_nothing_fail_after_three_tries(short_recipe, token_effort):
    table = flanker_trials({"a": 0.3}, trials=600).assign(image=np.arange(600) % 40)
    run = pxd.fit(table, np.random.default_rng(0).random((40, 8, 8)), training="scratch", **QUICK)
    assert run.verdict.status == "failed"
    assert checks(run)["Accuracy matches"].status == "failed"
    assert checks(run)["Beats the baseline"].status != "ok"
    assert run.record["training"]["attempts"] == 3
    assert "FAILED" in run.report


def break_tries(monkeypatch, count):
    """Make the first tries' weights turn to NaN, as in a fit that diverges."""
    original, models = stepper.Stepper.run, []

    def run(self, *arguments):
        if self.objective not in models:
            models.append(self.objective)
        if len(models) <= count:
            torch.nn.init.constant_(self.objective.network.readout.weight, np.nan)
        return original(self, *arguments)

    monkeypatch.setattr(stepper.Stepper, "run", run)


def test_a_diverged_fit_starts_again_by_itself(study, short_recipe, monkeypatch, token_effort):
    break_tries(monkeypatch, 1)
    run = pxd.fit(study / "trials.csv", study / "stimuli", training="scratch", **QUICK)
    assert run.record["training"]["attempts"] == 2
    assert run.verdict.status != "failed"


def test_a_fit_that_always_diverges_says_so_and_is_still_saved(
    study, short_recipe, monkeypatch, tmp_path, token_effort
):
    break_tries(monkeypatch, 3)
    pxd.fit(study / "trials.csv", study / "stimuli", out=tmp_path / "run", training="scratch", **QUICK)
    assert checks(pxd.load(tmp_path / "run"))["Converged"].status == "failed"


def test_negative_drifts_and_wrong_rts_fail(monkeypatch, token_effort):
    def sink(trials, settings, encoded, *arguments):
        """Lowers the drifts of the posterior, and of the fit that scores the test trials, but not the baseline's."""
        drifts = [own.predictor == "drift" for own in encoded.held_out.spec.coefficients]
        found = sample(trials, settings, encoded, *arguments)
        encoded.held_out.draws.fixed[:, drifts] -= 4
        found.draws.group[:, : len(drifts)] -= 4 * torch.tensor(drifts)
        return found

    sample = fitter._sample
    monkeypatch.setattr(fitter, "_sample", sink)
    found = checks(pxd.fit(flanker_trials(), **PLAIN))
    assert found["Drifts are positive"].status == found["Mean RT matches"].status == "failed"


def test_images_that_preprocessing_merges_are_reported(token_effort):
    images = np.zeros((4, 400, 400), np.uint8)
    images[[1, 3], :200] = 255
    images[2:, 300, 300] = 20  # too small to survive at 32 pixels
    table = flanker_trials({"a": 0.3}, 200).assign(image=np.arange(200) % 4)
    assert "2 images became identical" in checks(pxd.fit(table, images, epochs=2, **QUICK))["Images stay distinct"].text


def test_a_person_with_no_usable_trials_is_named(token_effort):
    table = pd.concat([flanker_trials(trials=100), flanker_trials({"asleep": 0.3}, 20).assign(response="")])
    assert list(checks(pxd.fit(table, **PLAIN))["Most trials are used"].people) == ["asleep"]


def test_training_stops_when_validation_stops_improving(token_effort):
    table = flanker_trials({"a": 0.3}, trials=300)
    images = 0.5 * np.random.default_rng(0).random((300, 32, 32))  # noise that is easy to learn by heart
    images[table["target"] == "left", :16] += 0.5
    history = pxd.fit(table.drop(columns="image"), images, epochs=150, **QUICK).record["training"]["history"]
    assert history["cooling_from"] < history["last"] < history["planned"]
