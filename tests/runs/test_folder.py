"""A run folder is whole or absent, and an interrupted fit carries on."""

import json
import shutil

import pytest
from studies import QUICK

import pixeldrift as pxd
from pixeldrift.inference import checkpoint
from pixeldrift.runs.storage import folder
from pixeldrift.training.descent import stepper

pytestmark = pytest.mark.usefixtures("token_effort")


def contents(path):
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in path.rglob("*.*")}


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved.path, tmp_path / "run")


def test_a_run_folder_holds_its_files_and_nothing_is_left_beside_it(saved):
    record = pxd.load(saved.path).record
    assert set(contents(saved.path)) == {*folder.files_of(record), *record["report_files"]}
    assert not list(saved.path.parent.glob("*.partial"))
    assert json.loads((saved.path / "run.json").read_text())["format_version"] == 2


def test_saving_a_loaded_run_gives_the_same_files(saved, study):
    (study / "empty").mkdir()
    pxd.load(saved.path).save(study / "empty")
    assert contents(study / "empty") == contents(saved.path)


def test_nothing_is_overwritten_without_asking(saved, copy, tmp_path):
    before = contents(copy)
    with pytest.raises(pxd.InputError, match="--overwrite"):
        saved.save(copy)
    with pytest.raises(pxd.InputError, match="not a run folder"):
        saved.save(tmp_path, overwrite=True)
    assert contents(copy) == before


def test_overwriting_keeps_the_users_own_files(saved, copy):
    (copy / "notes.txt").write_text("mine")
    (copy / "report.html").write_text("old")
    (copy / "figures" / "mine.pdf").write_text("mine too")
    saved.save(copy, overwrite=True)
    after, mine = contents(copy), {"notes.txt": b"mine", "figures/mine.pdf": b"mine too"}
    assert after.items() >= mine.items()
    assert after.keys() == contents(saved.path).keys() | mine.keys()
    assert after["report.html"] != b"old"


def test_a_run_opens_without_its_figures_and_never_deletes_outside_its_folder(saved, copy):
    shutil.rmtree(copy / "figures")
    (copy.parent / "precious.txt").write_text("mine")
    record = json.loads((copy / "run.json").read_bytes())
    (copy / "run.json").write_text(json.dumps(record | {"report_files": [*record["report_files"], "../precious.txt"]}))
    pxd.load(copy).save(copy, overwrite=True)
    assert (copy.parent / "precious.txt").read_text() == "mine"


def test_two_fits_cannot_share_a_folder(saved, tmp_path):
    with folder.claim(tmp_path / "run", False), pytest.raises(pxd.InputError, match="another process"):
        saved.save(tmp_path / "run")


@pytest.mark.parametrize("name", folder.FILES[:5])
@pytest.mark.parametrize("damage", ["missing", "empty", "half"])
def test_a_damaged_folder_is_named(copy, name, damage):
    content = (copy / name).read_bytes()
    (copy / name).unlink()
    if damage != "missing":
        (copy / name).write_bytes(content[: len(content) // 2 * (damage == "half")])
    with pytest.raises(pxd.InputError, match=name):
        pxd.load(copy)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record.update(format_version=99), "newer pixeldrift"),
        (lambda record: record["model"]["labels"].reverse(), "has been changed"),
        (lambda record: record.pop("reading"), "run.json"),
    ],
)
def test_an_edited_record_is_refused(copy, change, message):
    record = json.loads((copy / "run.json").read_text())
    change(record)
    (copy / "run.json").write_text(json.dumps(record))
    with pytest.raises(pxd.InputError, match=message):
        pxd.load(copy)


def test_an_interrupted_fit_resumes_to_the_very_same_result(tmp_path, monkeypatch):
    table, options = pxd.Player().play(500, seed=0), {"task": "lim", "epochs": 8, **QUICK}
    unbroken = pxd.fit(table, **options)
    original, stretches = stepper.Stepper.run, []

    def run(*arguments):
        stretches.append(1)
        if len(stretches) in (3, 4):
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    monkeypatch.setattr(stepper.Stepper, "run", run)
    for seed in (0, 1):  # the fit with other settings must neither use nor lose the first one's checkpoint
        with pytest.raises(KeyboardInterrupt):
            pxd.fit(table, out=tmp_path / "run", seed=seed, **options)
    with pytest.raises(pxd.InputError, match="has not finished"):
        pxd.load(tmp_path / "run")
    resumed = pxd.fit(table, out=tmp_path / "run", **options)
    assert len(stretches) == 2 + len(unbroken.record["training"]["history"]["epoch"])
    assert resumed.trials.equals(unbroken.trials)
    assert resumed.parameters.equals(unbroken.parameters)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
