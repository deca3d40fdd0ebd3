import io

import numpy as np
import pandas as pd
import pytest
from drawing import RENDER, faults_of
from matplotlib.colors import to_rgb
from PIL import Image
from scipy.spatial.distance import pdist

import pixeldrift as pxd
from pixeldrift.report.style import PALETTE, panels


def made(*names, command="analyze", simulated=""):
    results = pxd.Results(command, "A <title>", simulated)
    for name in names:
        results.add_table(name, pd.DataFrame({"who": ["<script>", "=1+1"], "value": [0.123456, None]}), "A table")
        figure, (axis,) = panels(1)
        axis.set_title("$5 and $6")
        results.add_figure(name, figure, "A caption")
    return results


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")}


def test_saves_tables_figures_and_a_page_that_keep_text_as_text(tmp_path, figure_files):
    made("one").save(tmp_path)
    assert files(tmp_path) == {
        "report.html",
        "results.json",
        "methods.txt",
        "one.csv",
        "figures/one.png",
        "figures/one.pdf",
    }
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("<script>") == 1
    assert ">0.123<" in page
    assert "'=1+1" in (tmp_path / "one.csv").read_text(encoding="utf-8")
    assert b"/Type3" not in (tmp_path / "figures/one.pdf").read_bytes()


def test_a_second_save_removes_its_own_stale_files_only(tmp_path):
    made("one", "two").save(tmp_path)
    (tmp_path / "notes.csv").write_text("mine")
    made("one").save(tmp_path)
    assert {name for name in files(tmp_path) if name.endswith(".csv")} == {"one.csv", "notes.csv"}
    assert "figures/two.pdf" not in files(tmp_path)


def test_never_overwrites_what_it_did_not_write(tmp_path):
    (tmp_path / "one.csv").write_text("mine")
    with pytest.raises(pxd.InputError, match=r"already holds 'one\.csv'"):
        made("one").save(tmp_path)
    assert files(tmp_path) == {"one.csv"}
    made("two").save(tmp_path)
    with pytest.raises(pxd.InputError, match="results of 'pixeldrift analyze'"):
        made("three", command="psychometric").save(tmp_path)


def test_simulated_results_say_so_on_the_page_and_on_each_figure():
    results = made("one", simulated="No person made these trials.")
    assert "No person made these trials." in results.report
    assert results.figures["one"].get_suptitle() == "Simulated data"


def test_the_check_on_figures_finds_text_that_overlaps_or_is_cut_off():
    figure, (axis,) = panels(1)
    for x, text in [(0.5, "one"), (0.52, "other")]:
        axis.text(x, 0.5, text)
    figure.text(0.98, 0.5, "far out")
    assert faults_of(figure)[1] == ["cuts off 'far out'", "has 'one' over 'other'"]


def test_names_that_the_font_lacks_are_drawn_as_something_of_their_own():
    def picture(name):
        figure, (axis,) = panels(1)
        axis.set_xticks([0.5], [name])
        return np.asarray(Image.open(io.BytesIO(RENDER(figure, "png")[0])))

    assert not np.array_equal(picture("山田"), picture("田中"))


def test_the_palette_stays_distinct_for_colour_blind_readers():
    """By the simulations of protanopia and deuteranopia of Machado, Oliveira and Fernandes (2009)."""
    colours = np.array([to_rgb(own) for own in PALETTE]) ** 2.2
    for seen in (
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ):
        assert pdist((colours @ np.array(seen).T).clip(0) ** (1 / 2.2)).min() > 0.15
