"""A fit's page: what it says, that its numbers and commands are true, and that it can be shared."""

import base64
import json
import re
import shlex
import shutil
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pages import Page, unsourced
from studies import PLAIN, flanker_trials

import pixeldrift as pxd
from pixeldrift.io.calls import Call
from pixeldrift.io.paths import portable, restored
from pixeldrift.report.meanings import Quantity

pytestmark = pytest.mark.usefixtures("token_effort")


def figure_texts(page):
    drawings = [base64.b64decode(code) for code in re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)]
    return [list(ElementTree.fromstring(drawing).itertext()) for drawing in drawings]


def commands(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    return [shlex.split(unescape(line))[1:] for line in re.findall('<pre class="command">(.*?)</pre>', page)]


def test_the_page_answers_four_questions_and_needs_no_other_file(saved):
    page = saved.report
    assert re.findall("<h2>(.*?)<", page) == [
        "What was done?",
        "Can I trust it?",
        "What did it find?",
        "What do I do next?",
        "Methods",
    ]
    assert re.search("<h3>(.*?)<", page)[1] == "Parameters"
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)"', page))
    links = set(re.findall(r'href="([^"]*)"', page))
    assert all((saved.path / own).is_file() for own in links if not own.startswith(("#", "https://doi.org/")))
    assert all(f'id="{own[1:]}"' in page for own in links if own.startswith("#"))
    assert {"figures/parameters.pdf", "parameters.csv", "#person-3"} <= links
    assert page.count("data:image/png") == 4
    assert "nan" not in re.sub(r'src="[^"]*"', "", page).split()
    assert "Can I trust it?" in saved._repr_html_()


def test_its_numbers_are_those_of_its_tables(tmp_path):
    run = pxd.fit(flanker_trials(trials=150), vary="drift=target:flanker", out=tmp_path, **PLAIN)
    assert not unsourced(tmp_path, ["parameters.csv", "settings.csv"])
    name, *figures = run.parameters.iloc[-1, 1:]
    assert Quantity(name).finding(*figures).endswith("[{:#.3g}, {:#.3g}].".format(*figures[1:]))
    shown = [text for file, text in Page(run.report).cells if file == "parameters.csv"]
    assert shown[:3] == [f"{own:#.3g}" for own in run.parameters.query("participant == 'population'").iloc[0, 2:]]

    table = pd.read_csv(tmp_path / "parameters.csv")
    table.assign(estimate=table["estimate"] * 1.1).to_csv(tmp_path / "parameters.csv", index=False)
    assert unsourced(tmp_path)


def test_its_commands_repeat_the_fit_and_answer_its_cautions(tmp_path, monkeypatch, command):
    table = flanker_trials({"ann": 0.3, "bo": 0.2}, trials=500).rename(columns={"rt": "time taken"})
    table.assign(response=table["response"].str[0]).to_csv(tmp_path / "my trials.csv", index=False)
    reading = {"rt": "time taken", "response_map": {"l": "left", "r": "right"}, "rt_range": (0.15, 3)}
    options = {"prior": {"t0": "normal(0.3, 0.1)"}, "fix": {"lapse": 0.01}, "seed": 3, "interval": 0.8}
    run = pxd.fit(pxd.read_trials(tmp_path / "my trials.csv", **reading), out=tmp_path / "run", **options, **PLAIN)
    assert {check.name: check.status for check in run.verdict.checks}["Congruency effect matches"] == "caution"
    assert "Next: fit again with --vary" in str(run.verdict)

    monkeypatch.chdir(tmp_path / "run")
    *steps, again = commands(tmp_path / "run")
    assert command(*again)[0] == 0
    pd.testing.assert_frame_equal(pxd.load(tmp_path / "run-again").parameters, run.parameters)
    remedy = next(step for step in steps if "--vary" in step)
    assert command(*remedy)[0] == 0
    assert {check.name: check.status for check in pxd.load(remedy[-1]).verdict.checks}[
        "Congruency effect matches"
    ] == "ok"


def test_the_methods_are_those_of_this_fit(saved, tmp_path):
    options = {"decision": "ddm", "prior": {"t0": "normal(0.3, 0.1)"}, "fix": {"lapse": 0}, "seed": 7}
    pxd.fit(flanker_trials({"ann": 0.3}, 100), out=tmp_path, **options, **PLAIN)
    plain, seeing = ((folder / "methods.txt").read_text(encoding="utf-8") for folder in (tmp_path, saved.path))
    for words in ["diffusion decision model", "of 1 person", "normal(0.3, 0.1) for t0", "lapse = 0", "seed was 7"]:
        assert words in plain
        assert words not in seeing
    for words in ["hierarchical", "LKJ", "Brown & Heathcote, 2008", "32 by 32 pixels", "random guesses"]:
        assert words in seeing
        assert words not in plain
    assert plain.count("https://doi.org/") == (tmp_path / "references.bib").read_text(encoding="utf-8").count("doi =")
    settings = set(pd.read_csv(tmp_path / "settings.csv")["setting"])
    assert not settings & {"image size", "background", "recipe", "augment", "training", "share"}


def test_a_run_names_no_home_folder_and_moves_with_its_images(saved, study, tmp_path, monkeypatch):
    home = tmp_path / "home" / "annabel"
    monkeypatch.setattr(Path, "home", lambda: home)
    for folder, path, stored in [
        (home / "study" / "run", home / "study" / "stimuli", "../stimuli"),
        (tmp_path / "scratch", home / "stimuli", "~/stimuli"),
    ]:
        assert (portable(path, folder), restored(stored, folder)) == (stored, path)

    for name in ("run", "stimuli"):
        shutil.copytree(study / name, tmp_path / "moved" / name)
    assert pxd.load(tmp_path / "moved" / "run").record["images"]["folder"] == str(tmp_path / "moved" / "stimuli")
    assert not [file for file in saved.path.glob("*.*") if str(study).encode() in file.read_bytes()]
    pxd.load(saved.path).save(study / "deeper" / "copy")
    assert json.loads((study / "deeper" / "copy" / "run.json").read_bytes())["images"]["folder"] == "../../stimuli"
    assert (study / "deeper" / "copy" / "figures" / "parameters.pdf").is_file()


def test_later_pages_repeat_the_fits_cautions_and_source_their_numbers(tmp_path):
    table = flanker_trials(trials=300)
    table.loc[table["participant"] == "bo", "response"] = table["flanker"]
    runs = [pxd.fit(table, decision=name, out=tmp_path / name, **PLAIN) for name in ("lba", "rdm")]
    pages = {
        "analyze": pxd.analyze(runs[0], quiet=True),
        "compare": pxd.compare(runs),
        "evaluate": pxd.evaluate(runs[0], by="flanker"),
        "recover": pxd.recover(runs[0], repeats=1, quiet=True),
    }
    for name, results in pages.items():
        results.save(tmp_path / name)
        assert "Above chance?" in results.report
        assert commands(tmp_path / name)[-1][:2] == [name, "../lba"]
        assert not unsourced(tmp_path / name)
    assert "Follows the distractor, and not the target: bo" in pages["analyze"].report


def test_users_text_stays_text(tmp_path):
    names = ["<script>x</script>", "$\\bad{$ 山田", "=1+1"]
    table = flanker_trials(dict.fromkeys(names, 0.3), trials=100)
    run = pxd.fit(table, out=tmp_path / "run", **PLAIN)
    assert run.report.count("<script") == 1
    assert "&lt;script&gt;" in run.report
    assert any(set(names) & set(texts) for texts in figure_texts(run.report))
    for name in ("trials.csv", "parameters.csv", "people.csv", "predictive.csv"):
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


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("drift", "Drift rate, at the average of coherence: how fast evidence builds up"),
        ("drift_match[cue=on]", "Drift rate for the target's response with cue=on, at the average of coherence"),
        ("drift[coherence]", "How much higher the drift rate is per unit of coherence"),
        ("t0[day=2 - day=1]", "How much higher the non-decision time (s) is with day=2 than with day=1"),
    ],
)
def test_each_row_is_explained(name, words):
    assert Quantity(name).meaning([["drift", "coherence"]]) == words


def test_what_only_python_can_pass_is_a_word_in_capitals(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "paper").mkdir()

    def fit(trials, images=None, encoder=None, seed=0, quiet=False):
        return Call.of("fit", fit, locals()).line(tmp_path / "run")

    line = fit(pd.DataFrame({"path": ["a.png", "b.png"]}), np.zeros((2, 8, 8)), "paper", np.int64(3), quiet=True)
    assert line == "pixeldrift fit TRIALS.csv --images IMAGES --encoder paper --seed 3"
