import pandas as pd
import pytest

import pixeldrift as pxd
from pixeldrift.papers.lim_cohort import simulate_cohort

pytestmark = pytest.mark.usefixtures("token_effort")

BRIEF = {"epochs": 1, "device": "cpu", "quiet": True}


def test_a_simulated_cohort_is_called_simulated_everywhere(tmp_path):
    results = pxd.reproduce_vam(tmp_path, people=1, trials=600, **BRIEF)
    pages = list(tmp_path.rglob("report.html"))
    assert len(pages) == 3
    assert all("Simulated data" in page.read_text(encoding="utf-8") for page in pages)
    assert {figure.get_suptitle() for figure in results.figures.values()} == {"Simulated data"}
    assert set(pd.read_csv(tmp_path / "claims.csv")["verdict"]) == {"not tested"}


def test_the_published_layout_gives_each_figure_and_tests_each_claim(tmp_path):
    table, _ = simulate_cohort(6, 700)
    (tmp_path / "gameplay_data").mkdir()
    for number, (_, own) in enumerate(table.groupby("user_id")):
        own.drop(columns=["user_id", "binned_age"]).to_csv(tmp_path / f"gameplay_data/user{number}df.csv", index=False)
    ages = ["20-29", "20-29", "20-29", "70-79", "80-89", "40-49"]
    pd.DataFrame({"user_id": range(6), "binned_age": ages}).to_csv(tmp_path / "metadata.csv", index=False)
    results = pxd.reproduce_vam(tmp_path / "out", tmp_path, people=5, **BRIEF)
    assert not results.simulated
    expected = {f"figure_{name}" for name in [*"23456", *(f"S{number}" for number in range(1, 9))]}
    assert expected - {"figure_S5"} <= set(results.figures) <= expected  # one epoch may leave no unit selective
    assert list(results.tables["covariate_means"]["group"].unique()) == ["20-29", "70-89"]
    claims = results.tables["claims"]
    untested = claims.query("verdict == 'not tested'")  # 70 images are too few for a feature with many levels
    assert untested["claim"].str.contains("px|layout|other features").all()
    r = results.tables["agreement"]["r"][0]
    assert claims["ours"][0].startswith(f"r = {r:.3f}")
    assert (claims["verdict"][0] == "appears") == (r >= 0.99)


def test_players_do_not_depend_on_the_size_of_the_cohort():
    assert simulate_cohort(2, 10)[1]["simulated-02"] == simulate_cohort(3, 20)[1]["simulated-02"]
