"""What all public functions have in common: keywords, optional extras and seeds."""

import inspect
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import pixeldrift as pxd

RUNS = Path(__file__).parent / "fixtures" / "runs-format-1"
TABLE = RUNS / "trials.csv"
FUNCTIONS = [name for name in pxd.__all__ if inspect.isfunction(getattr(pxd, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_suggests_a_keyword_before_any_other_error(name):
    function = getattr(pxd, name)
    if name in ("predict", "simulate"):
        keyword, arguments = "images", ["no such run", "no such table"]
    else:
        keyword, arguments = max(inspect.signature(function).parameters.keys() - {"reading"}, key=len), []
    with pytest.raises(TypeError, match=rf"{name}\(\).*'{keyword}x'\. Did you mean '{keyword}'\?"):
        function(*arguments, **{keyword + "x": None})
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("read", [False, True])
def test_a_mistyped_keyword_is_named_whether_or_not_the_trials_are_read(read):
    trials, run = pxd.read_trials(TABLE) if read else "no such table", pxd.load(RUNS / "scratch")
    for function, wrong, right in [
        (pxd.fit, "decison", "decision"),
        (pxd.fit, "rt_units", "rt_unit"),
        (run.predict, "imags", "images"),
        (run.simulate, "repeat", "repeats"),
        (run.activations, "wher", "where"),
        (pxd.psychometric, "levl", "level"),
    ]:
        with pytest.raises(TypeError, match=f"'{wrong}'. Did you mean '{right}'"):
            function(trials, **{wrong: None})


def test_without_the_extras_every_name_exists_and_a_call_names_the_extra():
    script = """
import sys
sys.modules.update(dict.fromkeys(["dask", "distributed", "fastapi", "pydantic", "transformers", "uvicorn"]))
from pixeldrift import *
import inspect, pixeldrift
for name in pixeldrift.__all__:
    if hasattr(pixeldrift, name) and name.startswith("experiment_"):
        function = getattr(pixeldrift, name)
        try:
            function(*["x" for one in inspect.signature(function).parameters.values() if one.default is one.empty])
        except InputError as error:
            print(error)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.count("pip install 'pixeldrift[experiment]'") == sum("experiment_" in name for name in FUNCTIONS)


def simulate_learning(**seed):
    small = {"seeds": 1, "rule": "gain", "population": "symmetric", "preliminary_trials": 50, "training_trials": 50}
    return pxd.learning_simulate(**small, **seed).tables["trials"]


SIMULATIONS = {
    "run": partial(pxd.simulate, RUNS / "cohort" / "ann", TABLE, where="participant=ann"),
    "cohort": partial(pxd.simulate, RUNS / "cohort", TABLE),
    "player": partial(pxd.Player().play, 50),
    "learning": simulate_learning,
    "experiment": partial(
        pxd.experiment_simulate,
        {"protocol": {"test_block_trials": 1, "training_days": 0}},
        lambda trial: (trial["target"], 1.0),
    ),
}


@pytest.mark.parametrize("name", SIMULATIONS)
def test_a_simulation_is_fresh_and_reports_the_seed_that_repeats_it(name, capsys):
    first, second = SIMULATIONS[name](), SIMULATIONS[name]()
    assert not first.equals(second)
    assert f"seed {first.attrs['seed']}." in capsys.readouterr().err
    pd.testing.assert_frame_equal(SIMULATIONS[name](seed=first.attrs["seed"]), first)


def test_the_simulate_command_prints_its_seed_even_when_quiet(command, tmp_path):
    line = ["simulate", RUNS / "cohort", TABLE, "--quiet", "--out"]
    seed = command(*line, tmp_path / "first.csv")[1].split("--seed")[1].strip()
    command(*line, tmp_path / "second.csv")
    command(*line, tmp_path / "again.csv", "--seed", seed)
    first, second, again = ((tmp_path / f"{name}.csv").read_bytes() for name in ("first", "second", "again"))
    assert first == again != second
