"""Runs the manual's own code, and checks what its text says about the results."""

import contextlib
import re
import shlex
from pathlib import Path

import pytest

from pixeldrift.cli import app
from pixeldrift.decision import MODELS

DOCS = Path(__file__).parent.parent / "docs"
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```(python|sh)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def follow(page, folder):
    """Run a page's Python blocks and commands in order, and return the names that they define."""
    text, names = (DOCS / page).read_text(encoding="utf-8"), {}
    with contextlib.chdir(folder):
        for block in BLOCK.finditer(text):
            language, code = block.groups()
            if language == "python":
                above = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback shows the page's own line
                exec(compile(above + code, str(DOCS / page), "exec"), names)
            else:
                for program, *arguments in map(shlex.split, code.splitlines()):
                    assert program == "pixeldrift"
                    assert not app(arguments, standalone_mode=False)
    return names


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tutorial")


@pytest.fixture(scope="module")
def own_task(folder):
    """The other pages on images go on from this one's files."""
    return follow("tutorials/own-task.md", folder)


def log_lik(run):
    return run.record["diagnostics"]["log_lik"]


def test_own_task_matches_the_model_that_is_given_the_conditions(own_task):
    run, accuracy = own_task["from_pixels"], own_task["accuracy"]
    assert run.verdict.status == "ok"
    assert log_lik(run) == pytest.approx(log_lik(own_task["from_labels"]), abs=0.02)
    group = run.parameters.query("participant == 'population'").set_index("parameter")["estimate"]
    assert group[["b", "t0"]].tolist() == pytest.approx([1.2, 0.3], rel=0.2)
    assert accuracy["simulated"].is_monotonic_increasing
    assert accuracy["simulated"].tolist() == pytest.approx(accuracy["trials"].tolist(), abs=0.04)


@pytest.mark.usefixtures("own_task")
def test_the_formula_gives_draws_under_the_names_that_the_page_states(folder):
    names = follow("formulas.md", folder)
    run = names["run"]
    assert run.model.fixed == {"sv": 0}
    assert {"t0", "drift:C(contrast)[0.4]", "sd(t0:Intercept)"} <= run.model.priors.keys()
    assert {"t0", "t0|p1", "drift:C(contrast)[0.4]"} <= set(run.draws)
    assert "t0|participant" in run.to_arviz().posterior
    assert (names["step"] > 0).mean() > 0.9


@pytest.mark.usefixtures("own_task")
def test_the_cohort_is_fitted_on_workers_and_analysed(folder):
    names = follow("tutorials/cohort.md", folder)
    assert list(names["cohort"]) == ["p1", "p2", "p3"]
    assert names["cohort"].verdict.status == "ok"
    mean_rt = names["behaviour"].groupby("source")["mean_rt"].mean()
    assert mean_rt["model"] == pytest.approx(mean_rt["data"], rel=0.04)
    assert not (folder / "results" / "representations.csv").exists()


def test_the_learning_study_finds_the_criterion_that_moved(tmp_path, token_effort):
    names = follow("tutorials/learning-study.md", tmp_path)
    thresholds = names["curves"].tables["thresholds"].set_index("phase")
    assert thresholds.loc["post", "upper"] < thresholds.loc["pre", "lower"]
    criterion = names["analysis"].tables["changes"].set_index("measure").loc["criterion"]
    assert criterion["before"] < -abs(criterion["after"])
    assert criterion["p"] < 0.05
    verdicts = names["fits"].tables["verdicts"]
    assert (verdicts["rule"] == "criterion-diff").mean() > 0.5
    assert (verdicts["verdict"] == "cannot tell").mean() > 0.5
    assert names["fits"].summary.startswith("The group's learning rule: criterion-diff")
    assert names["fits"].summary.endswith("In the group as a whole: criterion.")
    assert names["fits"].simulated


def test_a_new_encoder_and_a_new_decision_model_fit(own_task, folder, monkeypatch):
    monkeypatch.setitem(MODELS, "lognormal", None)  # so that the page's entry is taken out again
    names = follow("extending.md", folder)
    for name, shortfall in [("edges", 0.02), ("lognormal", 0.05)]:
        assert names[name].verdict.status != "failed"
        assert log_lik(names[name]) == pytest.approx(log_lik(own_task["from_labels"]), abs=shortfall)
