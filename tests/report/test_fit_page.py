import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from studies import PLAIN, flanker_trials

import pixeldrift as pxd

pytestmark = pytest.mark.usefixtures("token_effort")


def figure_texts(page):
    drawings = [base64.b64decode(code) for code in re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)]
    return [list(ElementTree.fromstring(drawing).itertext()) for drawing in drawings]


def test_the_page_is_self_contained_and_starts_with_the_verdict(saved):
    page = saved.report
    assert re.search("<h[12]>(.*?)<", page)[1] == saved.verdict.headline
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert re.findall("<h2>(.*?)<", page)[:6] == [
        "By condition",
        "Within a trial",
        "By person",
        "Parameters",
        "The model",
        "Training",
    ]
    assert page.count("data:image/png") == 4
    assert len(figure_texts(page)) == 7
    assert "nan" not in re.sub(r'src="[^"]*"', "", page).split()


def test_users_text_stays_text(tmp_path):
    names = ["<script>x</script>", "$\\bad{$ 山田", "=1+1"]
    table = flanker_trials(dict.fromkeys(names, 0.3), trials=100)
    run = pxd.fit(table, out=tmp_path / "run", **PLAIN)
    assert "<script" not in run.report
    assert "&lt;script&gt;" in run.report
    assert any(names[1] in texts for texts in figure_texts(run.report))
    for name in ("trials.csv", "parameters.csv"):
        assert "\n=1+1" not in (tmp_path / "run" / name).read_text(encoding="utf-8")
    assert pxd.load(tmp_path / "run").parameters["participant"].unique().tolist() == [*names, "population"]


@pytest.mark.parametrize(
    ("dropped", "vary", "condition"),
    [
        (["participant", "flanker"], [], "target"),
        (["target", "flanker"], ["drift=level"], "level"),
        (["participant", "target", "flanker"], [], "nothing"),
    ],
)
def test_tables_without_the_optional_columns(dropped, vary, condition):
    table = flanker_trials(trials=60).assign(level=np.linspace(0, 1, 180)).drop(columns=dropped)
    assert f"split by {condition}" in pxd.fit(table, vary=vary, **PLAIN).report
