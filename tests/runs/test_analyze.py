import shutil

import numpy as np
import pandas as pd
import pytest
import rsatoolbox
import torch
from efforts import TOKEN, sampling
from studies import PEOPLE, PLAIN, QUICK, flanker_trials, race

import pixeldrift as pxd
from pixeldrift.training import behaviour, control
from pixeldrift.training.network import weights_of

pytestmark = pytest.mark.usefixtures("token_effort")

SIX = {f"p{number}": 0.2 + 0.04 * number for number in range(6)}


@pytest.fixture(scope="module")
def bars():
    """Six simulated people judge an inner bar's side, against an outer one. Each image is new, at its own height."""
    random, table = np.random.default_rng(0), flanker_trials(SIX, 500).drop(columns="image")
    table = table.assign(height=random.integers(2, 28, len(table)), age=table["participant"].map(SIX) * 200)
    images = random.uniform(0, 0.2, (len(table), 16, 16)).astype(np.float32)
    for image, row in zip(images, table.itertuples(), strict=True):
        image[row.height // 2 + np.arange(2), 5 if row.target == "left" else 10] = 1
        image[:, 1 if row.flanker == "left" else 14] = 1
    return table, images


def small_encoder():
    torch.manual_seed(0)
    layers = [
        torch.nn.Conv2d(3, 8, 4, 4),
        torch.nn.ReLU(),
        torch.nn.Flatten(),
        torch.nn.Linear(128, 16),
        torch.nn.ReLU(),
    ]
    return torch.nn.Sequential(*layers)


@pytest.fixture(scope="module")
def cohort(bars):
    with sampling(TOKEN):
        return pxd.fit(*bars, encoder=small_encoder(), pooling="none", epochs=50, **{**QUICK, "image_size": 16})


@pytest.fixture(scope="module")
def analysed(cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("analysis")
    return out, pxd.analyze(cohort, out, feature="height=10,20", covariate="age", control=True, quiet=True)


def test_behaviour_table_is_the_test_trials_own(cohort, analysed):
    table = pd.read_csv(analysed[0] / "behaviour.csv")
    assert list(table) == ["participant", "source", "mean_rt", "accuracy", "rt_effect", "accuracy_effect"]
    test = cohort.trials.query("split == 'test' and participant == 'p3'")
    right, conflict = test["response"] == test["target"], test["flanker"] != test["target"]
    rt = test["rt"][right]
    expected = [
        rt.mean(),
        right.mean(),
        rt[conflict].mean() - rt[~conflict].mean(),
        right[~conflict].mean() - right[conflict].mean(),
    ]
    rows = table.set_index(["participant", "source"])
    assert list(rows.loc["p3", "data"]) == pytest.approx(expected)
    chances = test["p_left"].where(test["target"] == "left", test["p_right"])
    assert rows.loc["p3", "model"]["accuracy"] == pytest.approx(chances.mean(), abs=0.015)


def test_a_cohort_gets_every_figure_and_its_planted_effects(analysed):
    out, results = analysed
    assert len(results.figures) == len(list(out.glob("figures/*.pdf"))) == len(list(out.glob("figures/*.png"))) == 13
    tables = results.tables
    assert tables["agreement"].set_index("measure")["r"]["mean_rt"] > 0.9
    assert tables["covariate_tests"].set_index("measure")["r"]["mean_rt (model)"] > 0.9
    assert list(tables["feature_means"]["level"].unique()) == ["< 10", "10 to 20", "≥ 20"]
    decoding = tables["representation_means"].query("measure == 'decoding' and network == 'fitted' and layer == '4'")
    assert decoding.set_index("feature")["value"][["target", "distractor"]].min() > 0.9
    assert set(tables["representation_correlations"]["people"]) == {6}
    assert "the weights that it was given" in (out / "report.html").read_text(encoding="utf-8")


def test_controls_learn_the_target_and_are_kept(cohort, analysed, monkeypatch, tmp_path):
    out, results = analysed
    assert results.tables["control"]["accuracy"].min() > 0.97
    monkeypatch.setattr(control, "retrace", None)
    shutil.copytree(out / "controls", tmp_path / "controls")
    again = pxd.analyze(cohort["p0"], tmp_path, control=True, quiet=True)
    pd.testing.assert_frame_equal(again.tables["control"], results.tables["control"].head(1))


def test_a_control_starts_where_its_fit_did_and_ignores_behaviour(study, monkeypatch):
    starts = []

    def noting(train):
        return lambda model, *more, **options: starts.append(weights_of(model)) or train(model, *more, **options)

    monkeypatch.setattr(behaviour, "train", noting(behaviour.train))
    monkeypatch.setattr(control, "retrace", noting(control.retrace))
    table = flanker_trials({"a": 0.3})
    table["rt"], choice = race(np.ones((len(table), 2)), np.random.default_rng(0))
    table["response"] = np.array(["left", "right"])[choice]
    run = pxd.fit(table, study / "stimuli", epochs=40, seed=3, **QUICK)
    results = pxd.analyze(run, control=True, quiet=True)
    assert all(torch.equal(starts[0][name], starts[1][name]) for name in starts[0] if name.startswith("network"))
    assert results.tables["control"]["accuracy"].item() == 1


def test_four_images_give_behaviour_and_say_why_there_is_no_more(saved, tmp_path):
    results = pxd.analyze(saved.path, tmp_path, exclude="007", quiet=True)
    assert set(results.tables["behaviour"]["participant"]) == set(PEOPLE)
    assert set(results.tables["drift_means"]["people"]) == {2}
    assert set(results.figures) == {"behaviour", "delta_and_accuracy"}
    assert not {"representations", "agreement"} & results.tables.keys()
    assert any("4 distinct images" in notice for notice in results.notices)


def test_a_shared_encoder_gives_one_value_and_names_the_option(bars):
    run = pxd.fit(*bars, encoder=small_encoder(), epochs=4, **{**QUICK, "image_size": 16})
    ages = pd.DataFrame({"participant": [*SIX, "other"], "group": list("aaabbbc")})
    results = pxd.analyze(run, covariates=ages, covariate="group", quiet=True)
    assert results.tables["representations"]["participant"].nunique() == 1
    assert "representation_correlations" not in results.tables
    assert sum("--pooling none" in notice for notice in results.notices) == 2
    assert list(results.tables["people"]["group"]) == list("aaabbb")


def test_runs_with_no_names_targets_or_encoder_are_told_apart_by_folder(tmp_path):
    for seed, name in enumerate(["first", "second"]):
        table = flanker_trials({"": 0.3}, seed=seed)[["image", "response", "rt", "target"]].rename(
            columns={"target": "side"}
        )
        pxd.fit(table, vary="drift=image", out=tmp_path / name, **PLAIN)
    runs = [tmp_path / "first", tmp_path / "second"]
    plain = pxd.analyze(runs, quiet=True).tables["behaviour"]
    assert list(plain["participant"].unique()) == ["first", "second"]
    assert plain["accuracy"].isna().all()
    assert pxd.analyze(runs, target="side", quiet=True).tables["behaviour"]["accuracy"].between(0.8, 1).all()
    with pytest.raises(pxd.InputError, match="count as two people"):
        pxd.analyze(runs[:1] * 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature": "flankr"}, "Did you mean 'flanker'"),
        ({"feature": "rt=2,1"}, "rising numbers"),
        ({"covariate": "target"}, "varies within"),
        ({"exclude": "nobody"}, "--exclude names 'nobody'"),
        ({"covariates": pd.DataFrame({"participant": ["7"], "age": [30]}), "covariate": "age"}, "names none of the"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(saved, tmp_path, options, message):
    with pytest.raises(pxd.InputError, match=message):
        pxd.analyze(saved, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_no_one_counts_twice_and_no_run_is_overwritten(saved):
    with pytest.raises(pxd.InputError, match="would count twice"):
        pxd.analyze([saved, saved.path])
    with pytest.raises(pxd.InputError, match="would be overwritten"):
        pxd.analyze(saved, saved.path)


def test_activations_go_into_rsatoolbox(saved):
    activations = saved.activations()
    dataset = rsatoolbox.data.Dataset(**activations.for_rsatoolbox("fc1"))
    distances = rsatoolbox.rdm.calc_rdm(dataset, descriptor="image")
    means = pd.DataFrame(activations.layers["fc1"]).groupby(activations.trials["image"].to_numpy()).mean()
    first, second = distances.pattern_descriptors["image"][:2]
    assert distances.dissimilarities[0, 0] == pytest.approx(
        ((means.loc[first] - means.loc[second]) ** 2).mean(), rel=1e-4
    )
    assert set(activations.trials["split"]) == {"test"}
