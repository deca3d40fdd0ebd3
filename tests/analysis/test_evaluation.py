"""Agreement by image, on simulated studies whose true means are known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from pixeldrift.analysis.evaluation import evaluate_by
from pixeldrift.runs.checking.by_image import check_by_image

SPEC = SimpleNamespace(labels=["a", "b"], withheld=False)


def study(images=200, people=10, spread=1.0, knows=True, seed=0):
    """Everyone sees every image. The model has each person's speed and, if it `knows`, each image's true effects."""
    random = np.random.default_rng(seed)
    person, image = np.divmod(np.arange(images * people), images)
    slowness, ease = spread * random.normal(size=(2, images))[:, image]
    own, chance = 1 + 0.3 * random.normal(size=people)[person], 1 / (1 + np.exp(-1 - 1.5 * ease))
    trials = pd.DataFrame({"participant": person, "image": image, "target": "a"})
    trials["response"] = np.where(random.random(len(image)) < chance, "a", "b")
    trials["rt"] = own + 0.05 * slowness + 0.15 * random.normal(size=len(image))
    chance = chance if knows else np.full(len(image), 0.7)
    return trials, pd.DataFrame({"p_a": chance, "p_b": 1 - chance, "mean_rt": own + 0.05 * slowness * knows})


def evaluated(trials, predicted, by="image"):
    return evaluate_by(trials[[by]], trials, predicted, SPEC)


def test_the_ceiling_is_the_root_of_cronbachs_alpha_and_the_true_model_reaches_it():
    trials, predicted = study(images=1000)
    found = evaluated(trials, predicted)
    for name, values in [("mean_rt", trials["rt"]), ("accuracy", (trials["response"] == "a") * 1.0)]:
        items, own = values.to_numpy().reshape(10, -1), found.agreements[name]
        alpha = 10 / 9 * (1 - items.var(1).sum() / items.sum(0).var())
        assert own.ceiling == pytest.approx(alpha**0.5)
        assert own.r == pytest.approx(found.table[name].corr(found.table[f"predicted_{name}"]))
        assert own.r == pytest.approx(own.ceiling, abs=0.03)
        assert own.lower < own.r < own.upper
    low = found.table.query("accuracy < 0.5")
    assert (found.below_chance.count, found.below_chance.accuracy) == (len(low), low["accuracy"].mean())
    assert check_by_image(found, "images", sees=True, retry={}).text.startswith("Yes")


def test_who_saw_an_image_earns_no_credit():
    trials, predicted = study(knows=False)
    found = evaluated(trials.sample(frac=0.4, random_state=0), predicted)
    assert found.table["mean_rt"].corr(found.table["predicted_mean_rt"]) > 0.6
    assert found.agreements["mean_rt"].r == 0
    assert [check_by_image(found, "images", sees, {}).status for sees in (True, False)] == ["caution", "ok"]


def test_images_that_do_not_differ_raise_no_alarm():
    checks = [check_by_image(evaluated(*study(40, spread=0, seed=seed)), "images", True, {}) for seed in range(8)]
    assert {check.status for check in checks} == {"ok"}


def test_images_that_are_seen_once_cannot_be_judged():
    check = check_by_image(evaluated(*study(people=1)), "images", sees=True, retry={})
    assert (check.status, check.text[:46]) == ("ok", "Cannot be judged: 100% of the images come only")


def test_without_targets_two_shares_agree_as_accuracy_does():
    trials, predicted = study()
    shares = evaluated(trials.assign(target=""), predicted.drop(columns="mean_rt"))
    accuracy = evaluated(trials, predicted).agreements["accuracy"]
    assert list(shares.agreements) == ["share"]
    assert (shares.agreements["share"].r, shares.agreements["share"].ceiling) == pytest.approx(
        (accuracy.r, accuracy.ceiling)
    )


def test_a_column_that_sets_people_apart_keeps_their_differences():
    assert evaluated(*study(), by="participant").agreements["mean_rt"].r > 0.99
