import inspect
import warnings

import numpy as np
import pandas as pd
import psignifit
import pytest
from scipy import special
from typer.testing import CliRunner

import pixeldrift as pxd
from pixeldrift.cli import app, learning
from pixeldrift.learning import claims, readings
from pixeldrift.trials.choices import ChoiceReading


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def study():
    """Signal-detection observers. Training doubles their sensitivity, and in group 500 it reverses their criterion."""
    rng, parts = np.random.default_rng(0), []
    for person in range(12):
        group = (500, 150)[person % 2]
        for day, phase, gain in [(1, "Pre", 5), (2, "training", 6), (3, "training", 9), (4, "Post", 10)]:
            level = np.repeat([0.03, 0.1, 0.2, 0.4, 0.8], 80) * rng.choice([-1, 1], 400)
            shift = 0.3 if (group, phase) == (500, "Post") else -0.3
            response = np.where(rng.random(400) < special.ndtr(gain * level + shift), "out", "in")
            cell = {"participant": f"p{person}", "group": group, "day": day, "phase": phase}
            parts.append(pd.DataFrame({**cell, "strength": level, "response": response}))
    return pd.concat(parts)


def test_analyze_recovers_the_changes(study):
    results = pxd.learning_analyze(study)
    changes = results.tables["changes"].set_index(["measure", "group"])
    for group in ("150", "500"):
        assert changes.loc[("threshold", group), ["before", "after"]].tolist() == pytest.approx([0.19, 0.096], rel=0.12)
        assert changes.loc[("threshold", group), "p"] < 0.01
    assert changes.loc[("criterion", "500"), "p"] < 0.05 < changes.loc[("criterion", "150"), "p"]
    weakest = results.tables["bias_by_level"].query("level == 0.03").groupby(["group", "phase"], observed=True)
    assert weakest["criterion"].mean().tolist() == pytest.approx([-0.3, -0.3, -0.3, 0.3], abs=0.15)
    days = results.tables["days"].groupby("day")["threshold"].mean()
    assert days.to_dict() == pytest.approx({2: 0.16, 3: 0.107}, rel=0.12)
    assert results.tables["anova"]["n"].iloc[0] == 12
    assert set(results.figures) == {"figure2", "figure3", "detection", "bias_by_level", "days"}
    assert not results.simulated


def test_analyze_with_one_person_and_missing_phases(study):
    own = study[study["participant"] == "p0"]
    results = pxd.learning_analyze(own, where="day<3")
    assert "changes" not in results.tables
    assert "not 'post'" in results.notices[0]
    assert pxd.learning_analyze(own.drop(columns="day")).tables["changes"]["p"].isna().all()
    with pytest.raises(pxd.InputError, match="not 'first'"):
        pxd.learning_analyze(own, before="first")


def test_trials_and_counts_give_one_answer_through_the_command(study, tmp_path):
    trials = study.query("day == 1 and participant in ['p0', 'p1']").replace({"p0": "=1+1", "p1": "<b>"})
    trials = trials.assign(size=trials["strength"].abs(), hit=(trials["response"] == "out") == (trials["strength"] > 0))
    counts = trials.groupby(["participant", "size"])["hit"].agg(k="sum", n="size")
    counts.to_csv(tmp_path / "counts.csv", sep=";", decimal=",")
    options = ["--level", "size", "--correct", "k", "--total", "n", "--by", "participant", "--at", "0.75"]
    assert "threshold" in command("psychometric", tmp_path / "counts.csv", *options, "--out", tmp_path / "out").stdout
    saved = pd.read_csv(tmp_path / "out" / "thresholds.csv")
    assert list(saved)[:6] == ["participant", "threshold", "lower", "upper", "slope", "lapse"]
    assert saved["participant"].tolist() == ["<b>", "'=1+1"]
    assert "<b>" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    direct = pxd.psychometric(trials, correct="hit", by="participant", at=0.75).tables["thresholds"]
    np.testing.assert_allclose(saved[["threshold", "lower", "upper"]], direct[["threshold", "lower", "upper"]])
    assert "pooled" in pxd.psychometric(trials, correct="hit").notices[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": 82}, "--at"),
        ({"at": 0.5, "correct": "response"}, "--at"),
        ({"function": "weibull"}, "--function logistic"),
        ({"function": "gumbel"}, "--function"),
        ({"by": "who"}, "no column 'who'"),
        ({"positive": "maybe"}, "--positive"),
    ],
)
def test_bad_psychometric_options(options, message):
    with pytest.raises(pxd.InputError, match=message):
        pxd.psychometric(pd.DataFrame({"level": [-1, 1], "response": [0, 1]}), **options)


def test_thresholds_agree_with_psignifit_on_real_data(real_data):
    tables = pxd.psychometric(real_data / "dot-motion" / "trials.csv", where="participant=eh").tables
    data = tables["points"][["level", "count", "total"]].assign(level=lambda table: np.log(table["level"]))
    with warnings.catch_warnings(action="ignore"):
        peer = psignifit.psignifit(data.to_numpy(), sigmoid="weibull", experiment_type="2AFC", thresh_PC=0.64)
    wanted = np.exp([peer.parameter_estimate["threshold"], *peer.confidence_intervals["threshold"]["0.9"]])
    threshold, lower, upper = tables["thresholds"].loc[0, ["threshold", "lower", "upper"]]
    assert threshold == pytest.approx(wanted[0], rel=0.01)
    assert max(lower, wanted[1]) < threshold < min(upper, wanted[2])


def test_simulated_trials_go_into_the_analyses_as_they_are(tmp_path, token_effort):
    options = ["--rule", "gain", "--population", "asymmetric", "--seeds", "1", "--training-trials", "600", "--quiet"]
    command("learning", "simulate", *options, "--seed", 0, "--out", tmp_path)
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert (
        " ".join(summary.columns[:8]) == "population rule phase difficulty accuracy hit_expansion hit_contraction bias"
    )
    analysis = pxd.learning_analyze(tmp_path / "trials.csv", group="difficulty")
    both = analysis.tables["people"].merge(summary, left_on=["group", "phase"], right_on=["difficulty", "phase"])
    assert len(both) == 6
    np.testing.assert_allclose(both["bias_x"], both["bias_y"])
    fit = pxd.learning_fit(tmp_path / "trials.csv", where="difficulty!=hard", changes=False)
    assert fit.tables["verdicts"].loc[0, ["rule", "with_feedback"]].tolist() == ["gain", 600]
    assert analysis.simulated
    assert fit.simulated


def test_a_simulated_study_shows_its_change_and_its_rule(token_effort):
    options = {"protocol": "real", "rule": "gain", "population": "asymmetric", "seeds": 6, "observers": 6}
    trials = pxd.learning_simulate(**options, lapse=0.02, seed=0).tables["trials"]
    changes = pxd.learning_analyze(trials, "coherence", group="difficulty").tables["changes"]
    assert (changes.query("measure == 'criterion'")["p"] < 0.05).all()
    rules = pxd.learning_fit(trials, "coherence", where="participant=asymmetric-gain-medium-1", changes=False)
    assert rules.tables["verdicts"]["rule"].tolist() == ["gain"]


def test_a_seed_gives_one_result_whatever_else_is_simulated():
    small = {"seeds": 4, "observers": 0, "preliminary_trials": 100, "training_trials": 100, "neurons": 7}
    whole = pxd.learning_simulate(**small, seed=0).tables["summary"]
    whole = whole.query("rule == 'optimal' and population == 'symmetric'")
    part, other = (
        pxd.learning_simulate(**small, rule="optimal", population="symmetric", seed=seed).tables["summary"]
        for seed in (0, 1)
    )
    assert whole["bias"].tolist() == part["bias"].tolist() != other["bias"].tolist()


@pytest.mark.parametrize(
    "bad",
    [
        {"rule": "hebb"},
        {"share": 80},
        {"share": 0.99},
        {"seeds": 10**7},
        {"observers": 900},
        {"rate": -1},
        {"choice": "argmax"},
        {"seed": -1},
    ],
)
def test_bad_simulation_options(bad):
    with pytest.raises(pxd.InputError, match=f"--{next(iter(bad))}"):
        pxd.learning_simulate(**bad)


def test_reproduce_judges_claims_from_its_simulations(monkeypatch):
    monkeypatch.setattr(claims, "CONSTANTS", {"neurons": [20, 100]})
    monkeypatch.setattr("pixeldrift.papers.asymmetry._GROUP_SIZES", {"hard": 1, "medium": 1, "easy": 2})
    for name, values in {"NEURONS": [20], "RATES": [0.02, 0.2], "TRIALS": [1000], "JITTERS": {"SD": 0.2}}.items():
        monkeypatch.setattr(readings, name, values)
    monkeypatch.setattr(claims, "simulate_real", lambda *_: {})
    results = pxd.reproduce_asymmetry(seeds=100)
    table, every = results.tables["claims"].set_index("claim"), results.tables["claims_by_reading"]
    verdicts, perfect = table["verdict"], "A symmetric population reaches 100% under the other two rules."
    assert ((verdicts == "holds") == (table["share"] == 1)).all()
    assert verdicts["A symmetric population has no bias before training."] == "holds under some readings"
    assert verdicts["criterion-sum gives the human pattern with s0 = -0.5."] == "does not reproduce"
    assert table.loc[perfect, "share"] == every["holds"][every["claim"] == perfect].mean()
    assert len(results.tables["readings"]) == 3 * 2 * 2
    assert table["holds_best"].iloc[:16].sum() == results.tables["readings"]["claims_held"].max()
    # The figure, the summary and the evidence have the same numbers.
    bars = [bar.get_height() for bar in results.figures["figure4"].axes[1].patches[3:6]]
    own = results.tables["summary"].query("simulation == 'asymmetric' and rule == 'criterion-sum' and phase == 'post'")
    assert bars == own["hit_difference"][own["choice"] == "probability"].tolist()
    evidence = table.loc["criterion-sum gives the human pattern.", "evidence"]
    assert "Δ after: {:+.2f}, {:+z.2f}, {:+.2f}.".format(*bars) in evidence
    assert verdicts["People show the human pattern of bias."] == "not tested"
    assert results.tables["sensitivity"].query("rule == 'criterion-sum'")["human_pattern"].tolist() == [True, False]
    assert results.tables["people"]["participant"].nunique() == 4
    assert {f"figure{number}" for number in range(2, 7)} <= set(results.figures)
    assert all(figure.get_suptitle() == "Simulated data" for figure in results.figures.values())


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("psychometric", "psychometric"),
        ("analyze", "learning_analyze"),
        ("fit", "learning_fit"),
        ("simulate", "learning_simulate"),
        ("asymmetry", "reproduce_asymmetry"),
    ],
)
def test_commands_have_their_functions_options_and_defaults(name, function):
    options, own = (
        {key: parameter.default for key, parameter in inspect.signature(callable_).parameters.items()}
        for callable_ in (getattr(learning, name), getattr(pxd, function))
    )
    if own.pop("reading", None):
        own |= dict.fromkeys(ChoiceReading.__annotations__)
    assert options.keys() == own.keys()
    assert all(options[key] == (None if own[key] == () else own[key]) for key in own.keys() - {"out", "quiet"})
