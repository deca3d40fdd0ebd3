"""Exports, backups, withdrawal and old databases."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest
from experiment.rig import FIXTURES, Detector, rebuild, shown, write_study
from typer.testing import CliRunner

import pixeldrift as pxd
from pixeldrift.cli import app
from pixeldrift.experiment import folder
from pixeldrift.experiment.design.reading import as_pilot, read_settings
from pixeldrift.experiment.running.enrolment import everyone
from pixeldrift.experiment.running.messages import Refusal, Report
from pixeldrift.experiment.simulation import SEAT, Clock, play


class Distracted:
    """An engine at which every seventh attempt is interrupted."""

    def __init__(self, engine):
        self.engine = engine

    def __getattr__(self, name):
        return getattr(self.engine, name)

    def answer(self, token, report):
        return self.engine.answer(
            token, report if report.attempt % 7 else Report(attempt=report.attempt, interruption="focus")
        )


def test_the_analyses_read_the_export_and_ignore_practice_and_interrupted_trials(start, tmp_path):
    design = {"protocol.test_block_trials": 25, "protocol.training_block_trials": 25}
    engine, tokens = start(design | {"practice.correct_in_a_row": 12, "practice.most_trials": 12})
    play(Distracted(engine), tokens[0], Detector(3, 0.3, 0), engine.clock.sleep)
    table = pxd.experiment_export(tmp_path, out=(whole := tmp_path / "trials.csv"))
    unused = (table["interrupted"] == 1) | (table["practice"] == 1)
    clean = table[~unused]
    assert (len(table), table["practice"].sum(), len(clean)) == (247, 13, 200)
    for analysis, names in [
        (pxd.psychometric, ["thresholds"]),
        (pxd.learning_analyze, ["people", "days"]),
        (lambda trials: pxd.learning_fit(trials, changes=False), ["fits"]),
    ]:
        of_whole, of_clean = analysis(whole).tables, analysis(clean).tables
        for name in names:
            pd.testing.assert_frame_equal(of_whole[name], of_clean[name])
    run = pxd.fit(whole, encoder="none", vary="drift=coherence")
    assert ((run.trials["split"] == "excluded") == unused).all()
    for where, count in [("practice=1", 12), ("phase=practice", 12), ("practice>=0", 212), ("day=1", 50)]:
        assert (pxd.read_trials(whole, where=where).frame["split"] != "excluded").sum() == count
    assert not pxd.read_trials(whole, deadline=50).frame["omitted"].any()


def test_a_backup_of_a_running_study_can_take_its_place(start, tmp_path):
    engine, tokens = start()
    play(engine, tokens[0], Detector(3, 0, 0), engine.clock.sleep)
    copy = pxd.experiment_backup(tmp_path, tmp_path / "backups" / "monday")
    assert sorted(file.name for file in copy.iterdir()) == ["study.sqlite", "study.toml"]
    pd.testing.assert_frame_equal(pxd.experiment_export(copy), pxd.experiment_export(tmp_path))
    with folder.running(copy) as restored:
        assert restored.state(tokens[0])["stage"] == "finished"
    with pytest.raises(pxd.InputError, match="never replaces"):
        pxd.experiment_backup(tmp_path, copy)
    with pytest.raises(pxd.InputError, match="must name a"):
        pxd.experiment_export(tmp_path, out=tmp_path / "study.sqlite")


def test_withdrawal_leaves_no_trace_and_spares_the_others(start, tmp_path):
    engine, tokens = start()
    for token in tokens[1:]:
        engine.consent(token)
        engine.begin(token, SEAT.model_copy(update={"browser": f"Browser of {token}"}))
        play(engine, token, Detector(3, 0, 0), engine.clock.sleep)
    before = pxd.experiment_export(tmp_path)
    assert pxd.experiment_withdraw(tmp_path, "p003") == 28
    pd.testing.assert_frame_equal(pxd.experiment_export(tmp_path), before[before["participant"] == "p002"])
    with pytest.raises(Refusal, match="not valid"):
        engine.state(tokens[2])
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("study.sqlite*") if "shm" not in file.name)
    assert [token.encode() in stored for token in tokens] == [True, True, False]
    with pytest.raises(pxd.InputError, match="no participant 'p003'"):
        pxd.experiment_withdraw(tmp_path, "p003")
    assert list(everyone(start()[0].store)) == ["p001", "p002", "p004"]


def test_a_study_in_format_1_still_opens_and_goes_on(tmp_path):
    """Never remake this fixture. It holds simulated people: one finished, one in mid-staircase and one invited."""
    study = shutil.copytree(FIXTURES / "study-format-1", tmp_path / "study")
    then = pd.read_csv(study / "trials.csv")
    pxd.experiment_export(study, out=tmp_path / "now.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "now.csv")[list(then)], then)
    assert rebuild(then.iloc[10])[-1, -1].tolist() == [-1.0335, 2.1373]
    with folder.running(study) as engine:
        clock = Clock()
        clock.sleep(86400)
        engine = replace(engine, clock=clock)
        play(engine, everyone(engine.store)["p002"]["token"], Detector(3, 0, 0), clock.sleep)
    assert pxd.experiment_status(study)["trials"].tolist() == [28, 28, 0]


def layout(path):
    with closing(sqlite3.connect(path)) as connection:
        columns = "SELECT m.name, c.* FROM sqlite_master m, pragma_table_info(m.name) c"
        indexes = "SELECT sql FROM sqlite_master WHERE type = 'index'"
        return [set(connection.execute(query)) for query in (columns, indexes, "PRAGMA user_version")]


def test_format_1_opens_whole_and_gains_no_practice(tmp_path):
    """Never remake this fixture. Format 1's own server and page made it, with scripted people on a shared link."""
    study = shutil.copytree(FIXTURES / "study-format-1-shared-link", tmp_path / "study")
    with closing(sqlite3.connect(study / "study.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchall() == [(1,)]
        names = ("study", "participants", "visits", "trials")
        before = {name: connection.execute(f"SELECT * FROM {name}").fetchall() for name in names}
    then = pd.read_csv(study / "trials.csv")
    pxd.experiment_export(study, out=tmp_path / "now.csv", frame_times=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "now.csv").drop(columns="practice"), then)
    with folder.opened(study) as store:
        for name, rows in before.items():
            assert [tuple(row.values())[: len(rows[0])] for row in store.rows(f"SELECT * FROM {name}")] == rows

    for _ in range(2):
        with folder.running(study) as engine:
            people = everyone(engine.store)
            assert not engine.state(people["p001"]["token"])["examples"]
            assert {shown(engine, people[name]["token"])["phase"] for name in ("p001", "p003", "p004")} == {"pre"}
            assert everyone(engine.store)["p004"]["condition"] == "350ms"
    with (study / "study.toml").open("a", encoding="utf-8") as file:
        file.write("[practice]\nmost_trials = 20")
    with pytest.raises(pxd.InputError, match=r"'practice.most_trials' was 0"), folder.running(study):
        pass
    with folder.running(write_study(tmp_path / "new", {})):
        assert layout(study / "study.sqlite") == layout(tmp_path / "new" / "study.sqlite")


def test_in_format_1_a_study_that_no_one_began_gains_practice_and_a_pilot_keeps_its_data(tmp_path):
    study = shutil.copytree(FIXTURES / "study-format-1-shared-link", tmp_path / "study")
    with closing(sqlite3.connect(shutil.copy(study / "study.sqlite", study / "pilot.sqlite"))) as connection:
        piloted = as_pilot(read_settings(study)).model_dump_json(exclude={"practice", "words"})
        connection.execute("UPDATE study SET settings = ?", [piloted])
        connection.commit()
    with folder.running(study, pilot=True):
        assert len(pxd.experiment_export(study, pilot=True)) == 8
    for name in ("halfway", "phone", "done"):
        pxd.experiment_withdraw(study, name)
    with folder.running(study) as engine:
        assert shown(engine, everyone(engine.store)["p001"]["token"])["phase"] == "practice"


def test_a_read_only_file_in_format_1_is_exported_and_never_changed(tmp_path, monkeypatch):
    study, connect = shutil.copytree(FIXTURES / "study-format-1-shared-link", tmp_path / "study"), sqlite3.connect
    content = (study / "study.sqlite").read_bytes()

    def read_only(name, **options):
        """Permissions would not stop root, who runs the tests in CI."""
        return connect(name if name == ":memory:" else f"file:{name}?mode=ro", uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    assert len(pxd.experiment_export(study)) == 8
    with pytest.raises(OSError, match="readonly"):
        pxd.experiment_withdraw(study, "done")
    assert (study / "study.sqlite").read_bytes() == content


def test_a_migration_that_fails_changes_nothing(tmp_path):
    study = shutil.copytree(FIXTURES / "study-format-1", tmp_path / "study")
    with closing(sqlite3.connect(study / "study.sqlite")) as connection:
        connection.execute("DROP INDEX answered_once")
    before = layout(study / "study.sqlite")
    with pytest.raises(OSError, match="answered_once"):
        pxd.experiment_status(study)
    assert layout(study / "study.sqlite") == before


def test_a_newer_or_foreign_database_is_refused_and_left_alone(tmp_path):
    path = pxd.experiment_new(tmp_path).with_suffix(".sqlite")
    for statement, words in [("CREATE TABLE mine (a)", "not a pixeldrift"), ("PRAGMA user_version = 3", "Upgrade")]:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(statement)
        content = path.read_bytes()
        with pytest.raises(pxd.InputError, match=words), folder.running(tmp_path):
            pass
        assert path.read_bytes() == content
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(pxd.InputError, match="use a backup"):
        pxd.experiment_status(tmp_path)


def test_a_simulation_repeats_and_names_a_bad_answer():
    study = {"protocol": {"test_block_trials": 1, "training_days": 0}}
    first, second = (pxd.experiment_simulate(study, Detector(3, 0, 0), seed=4) for _ in range(2))
    pd.testing.assert_frame_equal(first, second)
    assert first["simulated"].tolist() == [1] * 14
    for answer, words in [(("expansion", 0.1), "anytime"), (("up", 1), "contraction"), ("yes", "RT in s")]:
        with pytest.raises(pxd.InputError, match=f"on trial 1.*{words}"):
            pxd.experiment_simulate(study, lambda trial, answer=answer: answer)


def test_the_commands(start, tmp_path):
    def command(*arguments, typed=None):
        return CliRunner().invoke(app, ["experiment", *map(str, arguments)], input=typed).output

    assert "--pilot" in command("new", tmp_path / "another")
    engine, tokens = start()
    assert "0 trials of 0 people" in command("export", tmp_path)
    play(engine, tokens[0], Detector(3, 0, 0), engine.clock.sleep)
    assert "2 invited, 1 finished" in command("status", tmp_path)
    assert "Wrote" in command("backup", tmp_path, "--out", tmp_path / "copy")
    assert "Deleted" not in command("withdraw", tmp_path, "p001", typed="n\n")
    assert "28 trials of 1 person" in command("export", tmp_path, "--frame-times")
    assert pd.read_csv(tmp_path / "trials.csv")["frame_times_ms"].str.startswith("0.0 16.7 33.3").all()
    assert "Deleted p001 and 28 trials" in command("withdraw", tmp_path, "p001", "--yes")
