"""`--hold-out COLUMN` keeps each of a column's groups, and each image, in one split."""

import numpy as np
import pandas as pd
import pytest

import pixeldrift as pxd

SOURCES, VERSIONS, REPEATS = 40, 3, 5


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    image = np.tile(np.arange(SOURCES * VERSIONS), REPEATS)
    source = image // VERSIONS
    ease, hidden = random.normal(size=(2, SOURCES))
    second = random.random(len(image)) < 1 / (1 + np.exp(-(ease + 2 * hidden)[source]))
    return pd.DataFrame(
        {"image": image, "source": [f"s{own}" for own in source], "ease": ease[source], "response": second.astype(int)}
    )


def test_groups_are_whole_and_are_the_units(table):
    trials = pxd.read_trials(table, hold_out="source")
    splits = trials.frame["split"].groupby(table["source"]).unique()
    assert splits.map(len).eq(1).all()
    assert splits.str[0].value_counts().to_dict() == {"train": 26, "validation": 6, "test": 8}
    assert (pd.factorize(trials.held_out_units())[0] == table["image"] // VERSIONS).all()
    assert (trials.part(np.arange(7, 30)).held_out_units() == trials.held_out_units()[7:30]).all()
    assert len(set(pxd.read_trials(table, hold_out="images").held_out_units())) == SOURCES * VERSIONS
    assert pxd.read_trials(table).held_out_units() is None
    assert "Groups of 'source': train (26), validation (6), test (8)" in str(pxd.check(table, hold_out="source"))


def test_groups_that_share_an_image_or_a_copy_are_one(table):
    images = np.random.default_rng(0).integers(256, size=(SOURCES * VERSIONS, 8, 8), dtype=np.uint8)
    images[3] = images[0]
    table.loc[6, "image"] = 4
    units = pxd.read_trials(table, images, hold_out="source").held_out_units()
    assert len(set(units[:9])) == 1
    assert len(set(units)) == SOURCES - 2


def test_refusals(table):
    with pytest.raises(pxd.InputError, match=r"no column 'sorce'\. Did you mean 'source'"):
        pxd.read_trials(table, hold_out="sorce")
    with pytest.raises(pxd.InputError, match="'source' is empty in 1 row"):
        pxd.read_trials(table.assign(source=table["source"].mask(table.index == 5)), hold_out="source")
    with pytest.raises(pxd.InputError, match=r"'block' has 10 values .* shared images join into 2"):
        pxd.read_trials(table.assign(block=table.index // 60), hold_out="block")


@pytest.mark.usefixtures("token_effort")
def test_comparisons_have_their_errors_over_the_groups(table, tmp_path):
    options = {"hold_out": "source", "encoder": "none", "decision": "choice", "quiet": True}
    runs = {"ease": pxd.fit(table, formula="drift ~ ease", **options), "flat": pxd.fit(table, **options)}
    assert not runs["ease"].record["diagnostics"]["leave_one_out"]["valid"]
    test = runs["ease"].trials["split"] == "test"
    gain = (runs["ease"].trials["log_lik"] - runs["flat"].trials["log_lik"])[test]
    error = gain.groupby(table["source"]).mean().sem()
    assert pxd.compare(runs).tables["comparison"]["se_images"].max() == pytest.approx(error, rel=1e-3)
    assert f"(SE {error:.3f})" in str(runs["ease"].verdict)
    assert runs["ease"].predict(table, quiet=True)["split"].tolist() == runs["ease"].trials["split"].tolist()
