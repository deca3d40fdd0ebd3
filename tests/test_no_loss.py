"""Every command replaces only what it wrote itself, or what the user told it to, and only whole."""

import errno
import json
import os
import shutil
import sqlite3
from pathlib import Path

import pandas as pd
import pytest
from studies import flanker_trials

import pixeldrift as pxd
from pixeldrift.experiment.database.store import Store
from pixeldrift.inference import checkpoint
from pixeldrift.io import writing
from pixeldrift.papers import demo
from pixeldrift.report.page import rendering
from pixeldrift.runs.storage import folder

pytestmark = pytest.mark.usefixtures("token_effort")

FIXTURES = Path(__file__).parent / "fixtures"
RUNS = FIXTURES / "runs-format-1"
FIT = ["fit", RUNS / "trials.csv", "--encoder", "none", "--quiet"]
SHORT_STUDY = {"protocol": {"test_block_trials": 1, "training_days": 0}}


def simulate_study(out, **options):
    pxd.experiment_simulate(SHORT_STUDY, lambda trial: (trial["target"], 1.0), out=out, quiet=True, **options)


# Each is a command line that lacks only its --out, or a function of `out`.
TABLES = {
    "check": ["check", RUNS / "trials.csv"],
    "predict": ["predict", RUNS / "cohort", RUNS / "trials.csv", "--quiet"],
    "simulate": ["simulate", RUNS / "cohort", RUNS / "trials.csv", "--quiet"],
    "experiment export": ["experiment", "export", "../study"],
    "experiment status": ["experiment", "status", "../study"],
    "experiment simulate": simulate_study,
}
FITS = {
    "fit": FIT,
    "cohort": [*FIT, "--pooling", "none"],
    "demo": ["demo", "--quiet"],
    "Run.save": lambda out, **options: pxd.load(RUNS / "scratch").save(out, **options),
}
NEW_FOLDERS = {
    "Cohort.save": lambda out: pxd.load(RUNS / "cohort").save(out),
    "experiment backup": ["experiment", "backup", "../study"],
    "experiment new": pxd.experiment_new,
}
ANALYSES = {
    "analyze": ["analyze", RUNS / "cohort", "--quiet"],
    "compare": ["compare", RUNS / "scratch", RUNS / "cohort"],
    "explain": ["explain", RUNS / "scratch", "--images", RUNS / "stimuli", "--stimuli", 1, "--quiet"],
    "recover": ["recover", RUNS / "cohort" / "ann", "--repeats", 1, "--quiet"],
    "psychometric": ["psychometric", "../study/trials.csv", "--quiet"],
    "learning analyze": ["learning", "analyze", "../study/trials.csv", "--quiet"],
    "learning fit": ["learning", "fit", "../learner.csv", "--quiet"],
    "learning simulate": [
        *["learning", "simulate", "--seeds", 2, "--rule", "gain", "--population", "symmetric", "--quiet"],
        *["--preliminary-trials", 50, "--training-trials", 50],
    ],
    "reproduce asymmetry": ["reproduce", "asymmetry", "--seeds", 2, "--quiet"],
    "reproduce vam": ["reproduce", "vam", "--people", 1, "--trials", 100, "--device", "cpu", "--quiet"],
}
WRITERS = TABLES | FITS | NEW_FOLDERS | ANALYSES


def everything(path=Path()):
    """Each file's bytes, hidden ones included."""
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def put(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    shutil.copytree(FIXTURES / "study-format-1", tmp_path / "study")
    choices = {"strength": [-0.4, -0.1, 0.1, 0.4] * 30, "response": ["contraction", "expansion", "expansion"] * 40}
    pd.DataFrame(choices).to_csv(tmp_path / "learner.csv", index=False)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(demo, "TRIALS", 100)
    monkeypatch.setattr(demo, "EPOCHS", 1)
    monkeypatch.setattr(rendering, "render", lambda figure, *kinds: [b"drawing is slow"] * len(kinds))


@pytest.fixture
def write(command):
    """Runs a writer. Gives its error, which must be one line, or "" if it succeeds."""

    def call(name, out, overwrite=False):
        if callable(writer := WRITERS[name]):
            try:
                writer(out, **({"overwrite": True} if overwrite else {}))
            except (pxd.InputError, OSError) as error:
                return str(error)
            return ""
        code, _, message = command(*writer, "--out", out, *["--overwrite"] * overwrite)
        assert not code or message.count("\n") == 1, message
        return message if code else ""

    return call


@pytest.fixture
def fill_disk(monkeypatch):
    """After this is called, the disk takes only so many more files."""

    def fill(after=0):
        room = [None] * after

        def sync(descriptor):
            if not room:
                raise OSError(errno.ENOSPC, "No space left on device")
            room.pop()

        monkeypatch.setattr(os, "fsync", sync)

    return fill


@pytest.mark.parametrize("name", WRITERS)
def test_an_unrelated_file_at_the_destination_survives(write, name):
    put("out.csv")
    assert "out.csv" in write(name, "out.csv")
    assert everything() == {"out.csv": b"mine"}


@pytest.mark.parametrize("record", ['{"format_version": 1, "command": "analyze", "files": ["trials.csv"]}', "[]", "?"])
@pytest.mark.parametrize("name", FITS | NEW_FOLDERS | ANALYSES)
def test_another_programs_records_are_never_taken_for_ours(write, name, record):
    for file in ("run.json", "cohort.json", "results.json", "trials.csv", "parameters.csv", "study.toml"):
        put(f"theirs/{file}", record)
    before = everything()
    message = write(name, "theirs", overwrite=name in FITS or name == "reproduce vam")
    assert "theirs" in message
    assert "--overwrite" not in message
    assert everything() == before


@pytest.mark.parametrize("name", WRITERS)
def test_the_old_output_survives_a_full_disk(write, fill_disk, name):
    out = "out.csv" if name in TABLES else "out"
    if name in TABLES:
        assert write(name, out) == ""
    elif name in FITS:
        shutil.copytree(RUNS / ("cohort" if name == "cohort" else "frozen"), out)
    elif name in ANALYSES:
        earlier = pxd.Results(name, "Earlier")
        earlier.add_table("earlier", pd.DataFrame({"value": [1]}))
        earlier.save(out)
    before = everything()
    fill_disk(after=0 if name in ("experiment new", "reproduce vam", "demo") else 1)
    message = write(name, out, overwrite=name in FITS)
    assert str(Path(out).resolve()) in message
    assert "cannot be written (No space left on device)" in message
    assert everything() == before


@pytest.mark.parametrize("name", TABLES)
def test_a_table_replaces_its_own_until_the_user_edits_it(write, name):
    assert write(name, "out.csv") == write(name, "out.csv") == ""
    edited = b"".join(Path("out.csv").read_bytes().splitlines(keepends=True)[:-1])
    Path("out.csv").write_bytes(edited)
    assert "--overwrite" in write(name, "out.csv")
    assert Path("out.csv").read_bytes() == edited
    assert write(name, "out.csv", overwrite=True) == ""
    assert len(pd.read_csv("out.csv")) == edited.count(b"\n")


@pytest.mark.parametrize("name", TABLES)
def test_a_table_never_replaces_part_of_a_run(write, name):
    shutil.copytree(RUNS / "cohort", "run")
    for out in ("run/trials.csv", "run/ann/parameters.csv"):
        assert "part of a run" in write(name, out, overwrite=True)
    assert everything(Path("run")) == everything(RUNS / "cohort")
    assert write(name, "run/more.csv") == write(name, "run/more.csv") == ""


def test_simulated_trials_do_not_replace_an_export(write):
    Path("trials.csv").touch()  # an empty file holds nothing to lose
    assert write("experiment export", "trials.csv") == ""
    before = everything()
    assert "--overwrite" in write("experiment simulate", "trials.csv")
    assert everything() == before


def test_a_nightly_export_follows_the_study(write):
    assert write("experiment export", "trials.csv") == ""
    pxd.experiment_withdraw("../study", "p001")
    assert write("experiment export", "trials.csv") == ""
    assert set(pd.read_csv("trials.csv")["participant"]) == {"p002"}


def test_an_edited_result_is_not_replaced(write):
    assert write("compare", "out") == ""
    put("out/comparison.csv")
    assert "'comparison.csv' changed" in write("compare", "out")
    assert Path("out/comparison.csv").read_text() == "mine"


@pytest.mark.parametrize("file", ["weights.safetensors", "lock", "run/trials.csv"])
def test_a_users_own_partial_folder_survives(write, file):
    put(f"out.partial/{file}")
    assert "out.partial" in write("Run.save", "out", overwrite=True)
    assert everything() == {f"out.partial/{file}": b"mine"}


def test_only_checkpoints_and_drafts_are_cleared_from_a_working_folder(write):
    for file in ("0123456789abcdef-0.safetensors", f"{writing.DRAFT_PREFIX}1/new/half", "best.safetensors"):
        put(f"out.partial/{file}")
    assert write("Run.save", "out") == ""
    assert everything(Path("out.partial")) == {"best.safetensors": b"mine"}


def test_a_full_disk_at_a_checkpoint_gets_one_line_and_keeps_the_last_checkpoint(command, fill_disk, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    fill_disk(after=1)
    images = ["--images", RUNS / "stimuli", "--image-size", 32, "--training", "scratch", "--epochs", 300]
    code, _, message = command("fit", RUNS / "trials.csv", *images, "--device", "cpu", "--quiet", "--out", "out")
    (kept,) = Path("out.partial").iterdir()
    assert (code, message.count("\n")) == (1, 1)
    assert f"{kept.name}: cannot be written (No space left on device)" in message
    assert checkpoint.Checkpoint(kept).load().tensors["model"]


def test_a_withdrawal_on_a_full_disk_says_that_traces_may_remain(command, monkeypatch):
    def full(store):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(Store, "scrub", full)
    code, _, message = command("experiment", "withdraw", "../study", "p001", "--yes")
    assert (code, message.count("\n")) == (1, 1)
    assert all(words in message for words in ("study.sqlite", "disk is full", "traces", "VACUUM"))


def test_a_cohort_stays_whole_when_a_new_person_cannot_be_added(fill_disk):
    options = {"encoder": "none", "pooling": "none", "rt_range": (0.1, 5), "out": "out", "quiet": True}
    table = flanker_trials({"ann": 0.3, "bo": 0.3}, 60)
    pxd.fit(table[:60], **options)
    fill_disk(after=len(folder.FILES) + 1)
    with pytest.raises(OSError, match="No space"):
        pxd.fit(table, **options)
    cohort = pxd.load("out")
    assert list(cohort) == ["ann"]
    assert set(cohort.parameters["participant"]) == {"ann"}


def test_a_newer_format_does_not_replace_a_users_file_of_the_same_name(write, monkeypatch):
    shutil.copytree(RUNS / "frozen", "out")
    put("out/more.csv")
    monkeypatch.setattr(folder, "FILES", (*folder.FILES, "more.csv"))
    assert "'more.csv'" in write("fit", "out", overwrite=True)
    assert everything(Path("out")) == {**everything(RUNS / "frozen"), "more.csv": b"mine"}


def test_a_run_from_a_newer_version_is_not_replaced(write):
    shutil.copytree(RUNS / "frozen", "out")
    put("out/run.json", json.dumps({**json.loads(Path("out/run.json").read_bytes()), "format_version": 99}))
    before = everything()
    assert "newer pixeldrift" in write("Run.save", "out", overwrite=True)
    assert everything() == before
