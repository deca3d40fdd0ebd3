import pandas as pd
import pytest

import pixeldrift as pxd
from pixeldrift.report.style import panels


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


def test_saves_tables_figures_and_a_page_that_keep_text_as_text(tmp_path):
    made("one").save(tmp_path)
    assert files(tmp_path) == {"report.html", "results.json", "one.csv", "figures/one.png", "figures/one.pdf"}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page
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
