"""A control takes the steps that led to its fit's weights."""

import numpy as np
import pytest
import torch
from studies import QUICK, flanker_trials

import pixeldrift as pxd
from pixeldrift.runs import fitter
from pixeldrift.training import behaviour
from pixeldrift.training.descent import loop, recipes
from pixeldrift.training.descent.objectives import Target
from pixeldrift.training.descent.stepper import Stepper

pytestmark = pytest.mark.usefixtures("token_effort")


@pytest.fixture
def steps(monkeypatch):
    """For the fit and for the control, the steps behind the network's present weights.

    Each step is noted under the weights that it gave, so going back to earlier weights also goes back in the list.
    """
    behind, run = {}, Stepper.run

    def key(network):
        return network.readout.weight.detach().numpy().tobytes()

    def noting(stepper, batches, schedule, advance):
        network, recipe = stepper.objective.network, stepper.objective.recipe
        before, score = behind.get(key(network), []), run(stepper, batches, schedule, advance)
        behind[key(network)] = before + [
            (images.tolist(), trials.tolist(), recipe.rate * share, recipe.augment, recipe.decay)
            for images, trials, share in zip(batches.images, batches.trials, schedule, strict=True)
        ]
        if isinstance(stepper.objective, Target):
            behind["control"] = behind[key(network)]
        return score

    monkeypatch.setattr(Stepper, "run", noting)
    return lambda fit: (behind[key(fit._model.network)], behind["control"])


def test_a_control_matches_a_fit_that_went_back_cooled_and_trained_further(study, steps, monkeypatch, tmp_path):
    brief = recipes.Recipe(**{**vars(recipes._FAST["compact"]), "fewest_steps": 0, "epochs": 40})
    monkeypatch.setitem(recipes._FAST, "compact", brief)
    monkeypatch.setattr(loop, "_STEPS_PER_CHECK", 2)
    monkeypatch.setattr(behaviour, "NOTABLE", -np.inf)  # so that a second try carries on from the first
    verdicts = iter([False, True])
    monkeypatch.setattr(fitter, "is_sound", lambda comparison: next(verdicts))
    # Validation peaks at the third check, stalls, and is best of all while cooling.
    scores = iter([1, 2, 3, *[0] * 8, 4, 0] * 2)
    monkeypatch.setattr(behaviour.Behaviour, "log_lik", lambda *_: torch.tensor([float(next(scores))]))
    table = flanker_trials({"a": 0.3}, 200)
    table.loc[::7, "target"] = None
    fit = pxd.fit(table, study / "stimuli", training="scratch", augment=True, out=tmp_path, **QUICK)
    training = fit.record["training"]
    assert [own["cooling_from"] for own in (*training["earlier"], training["history"])] == [18, 18]
    assert pxd.analyze(tmp_path, control=True, quiet=True).tables["control"]["matched"].all()
    fitted, control = steps(fit)
    assert len(fitted) == 2 * (3 + 2)
    assert control == fitted
