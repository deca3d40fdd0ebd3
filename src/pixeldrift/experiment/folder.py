"""A study's folder: study.toml, the database, and the pilot's own database."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pixeldrift.errors import InputError, WriteError
from pixeldrift.experiment.database.store import Store
from pixeldrift.experiment.design.reading import SETTINGS_FILE, as_pilot, read_settings
from pixeldrift.experiment.design.settings import Settings
from pixeldrift.experiment.running.engine import Engine
from pixeldrift.experiment.running.enrolment import invite


def database(folder: Path, pilot: bool = False) -> Path:
    return folder / ("pilot.sqlite" if pilot else "study.sqlite")


@contextmanager
def _connected(path: Path, create: Settings | None = None) -> Iterator[Store]:
    try:
        with closing(Store(path, create)) as store:
            yield store
    except sqlite3.OperationalError as error:
        raise WriteError(
            f"{path}: cannot be used ({error}). Check that its disk has free space and that you may write there."
        ) from error


def opened(folder: Path, pilot: bool = False) -> AbstractContextManager[Store]:
    """The database of a study that has been served, and may be running."""
    path = database(folder, pilot)
    if not path.is_file():
        other = " For the pilot's data, add --pilot." if database(folder, pilot=True).is_file() else ""
        raise InputError(f"{folder}: has no {path.name}, which 'pixeldrift experiment serve' makes.{other}")
    return _connected(path)


@contextmanager
def running(folder: Path, pilot: bool = False) -> Iterator[Engine]:
    """The engine for study.toml as it is now. Only one process can have it."""
    settings, path = read_settings(folder), database(folder, pilot)
    settings = as_pilot(settings) if pilot else settings
    try:
        lock = FileLock(path.with_suffix(".lock"), blocking=False).acquire()
    except Timeout:
        raise InputError(f"{folder}: is being served already. Stop that server first.") from None
    with lock, _connected(path, settings) as store:
        with store.transaction():
            if pilot or not _started(store):
                store.update("study", {"defaults": "{}"})
            elif defaults := store.defaults():
                settings = read_settings(folder, defaults)
            _adopt(store, settings, folder, pilot)
        yield Engine(store, settings)


def _started(store: Store) -> int:
    return int(store.value("SELECT count(consented) FROM participants"))


def _adopt(store: Store, settings: Settings, folder: Path, pilot: bool) -> None:
    before, now = store.settings().fixed(), settings.fixed()
    changed = [name for name in now if before[name] != now[name] and not (pilot and name.startswith("practice."))]
    if changed and pilot:
        store.connection.execute("DELETE FROM participants")  # a pilot is for trying settings
    started = _started(store)
    if changed and started:
        changes = "; ".join(f"'{name}' was {before[name]} and is now {now[name]}" for name in changed)
        raise InputError(
            f"{folder / SETTINGS_FILE}: the protocol cannot change once people have started, because their trials "
            f"would no longer compare: {changes}. Change it back, or make a new study folder."
        )
    store.keep_settings(settings)
    invite(store, started + len(settings.conditions) if pilot else settings.recruitment.participants)
