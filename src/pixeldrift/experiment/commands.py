"""Makes, serves and looks after a browser study."""

import time
from collections.abc import Mapping
from contextlib import closing
from ipaddress import ip_address
from pathlib import Path
from random import Random
from typing import Any

import pandas as pd

from pixeldrift.errors import InputError, checks_keywords, counted
from pixeldrift.io.ownership import TableDestination
from pixeldrift.io.writing import write_file, write_files
from pixeldrift.progress import Progress
from pixeldrift.reading.read import Place
from pixeldrift.seeds import choose_seed

# These need the optional extra. Without it the functions below must still exist, so the error waits for a call.
_missing: ModuleNotFoundError | None = None
try:
    from pixeldrift.experiment import folder, simulation
    from pixeldrift.experiment.database.store import Store
    from pixeldrift.experiment.design.reading import (
        SETTINGS_FILE,
        TEMPLATE,
        as_settings,
        has_example_consent,
        read_settings,
    )
    from pixeldrift.experiment.design.settings import MOST_PEOPLE
    from pixeldrift.experiment.running import enrolment
    from pixeldrift.experiment.running.engine import Engine
    from pixeldrift.experiment.tables import people_table, trials_table
    from pixeldrift.experiment.web import server
except ModuleNotFoundError as error:
    _missing = error


def _require_extra() -> None:
    if _missing is not None:
        message = f"A study needs {_missing.name}. Install it with: pip install 'pixeldrift[experiment]'"
        raise InputError(message) from _missing


@checks_keywords
def experiment_new(study_dir: Place) -> Path:
    """Write a commented study.toml with the paper's protocol, and return its path. It never replaces one."""
    _require_extra()
    path = Path(study_dir) / SETTINGS_FILE
    if path.exists():
        raise InputError(f"{path}: exists already. Edit it, or name another folder.")
    write_file(path, TEMPLATE)
    return path


@checks_keywords
def experiment_serve(
    study_dir: Place,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    url: str | None = None,
    pilot: bool = False,
    quiet: bool = False,
) -> None:
    """Print the participants' links, and run the study until Ctrl+C.

    Args:
        host, port: Where to listen. By default only this computer can connect. Port 0 takes any free one.
        url: The address by which participants reach the server, if it is behind a proxy.
        pilot: Run a three-minute version, with its own links and data.
        quiet: Print nothing, as for a service whose output is logged. `experiment_status` also gives the links.
    """
    _require_extra()
    url, say = url and _base(url), Progress(quiet).say
    with folder.running(Path(study_dir), pilot) as engine, server.listen(host, port) as listener:
        web, (address, port) = server.web_server(engine), listener.getsockname()[:2]
        here = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        lines = [f"{name}  {link}" for name, link in _links(engine.store, url or here).items()]
        if engine.settings.recruitment.open_places:
            secret = engine.store.join_token()
            lines.append(f"Shared link  {url or here}?join={secret}&PROLIFIC_PID={{{{%PROLIFIC_PID%}}}}")
        if not quiet:
            print(*lines, sep="\n", flush=True)
        if not pilot and has_example_consent(engine.settings):
            say(f"The consent text in {SETTINGS_FILE} is still the example. Replace it before you recruit.")
        if not ip_address(address).is_loopback:
            say("Other computers can connect, over plain HTTP. On the internet, put an HTTPS proxy in front.")
        say(f"Serving {'the pilot' if pilot else 'the study'} at {here}. A link is its owner's password. Ctrl+C stops.")
        server.serve(web, listener)


@checks_keywords
def experiment_status(
    study_dir: Place,
    *,
    out: Place | None = None,
    overwrite: bool = False,
    links: str | None = None,
    pilot: bool = False,
) -> pd.DataFrame:
    """Who is where, and what they have earned: a row for each participant.

    Args:
        out: A CSV file to write.
        overwrite: Whether `out` may replace a file other than this function's own earlier table.
        links: The study's address. It adds a column with each person's secret link.
    """
    _require_extra()
    destination = _destination(out, "experiment status", overwrite)
    with folder.opened(Path(study_dir), pilot) as store:
        table = people_table(store, time.time())
        if links is not None and len(table):
            table["link"] = table["participant"].map(_links(store, _base(links)))
    return _saved(table, destination)


@checks_keywords
def experiment_export(
    study_dir: Place,
    *,
    out: Place | None = None,
    overwrite: bool = False,
    frame_times: bool = False,
    pilot: bool = False,
) -> pd.DataFrame:
    """Every trial so far, as a table that the analyses read as it is. The study may be running.

    Args:
        out: A CSV file to write.
        overwrite: Whether `out` may replace a file other than this function's own earlier table.
        frame_times: Add a column with the time at which each frame appeared.
    """
    _require_extra()
    destination = _destination(out, "experiment export", overwrite)
    with folder.opened(Path(study_dir), pilot) as store:
        return _saved(trials_table(store, frame_times), destination)


@checks_keywords
def experiment_backup(study_dir: Place, out: Place) -> Path:
    """Copy a study, which may be running, to a new folder that can be served in its place."""
    _require_extra()
    source, copy = Path(study_dir), Path(out)
    with folder.opened(source) as store:
        if copy.exists():
            raise InputError(f"{copy}: exists already, and a backup never replaces anything. Name a new folder.")
        settings = (source / SETTINGS_FILE).read_bytes()
        write_files(copy, {SETTINGS_FILE: settings, folder.database(copy).name: store.copy_to})
    return copy


@checks_keywords
def experiment_withdraw(study_dir: Place, participant: str, *, by: str | None = None) -> int:
    """Delete a participant's link and data for good, and return the number of trials. The study may be running.

    Args:
        participant: A name such as "p007", or an ID from a recruiting site.
        by: "name" or "external_id". It is needed if someone's ID looks like a name.
    """
    _require_extra()
    with folder.opened(Path(study_dir)) as store:
        return enrolment.withdraw(store, participant, by)


@checks_keywords
def experiment_simulate(
    study: Place | Mapping[str, Any],
    observer: "simulation.Observer",
    *,
    participants: int = 1,
    seed: int | None = None,
    out: Place | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """Play simulated observers through a study in memory, and return its export with a `simulated` column of 1.

    Args:
        study: A study's folder, which is only read. Or settings, such as {"protocol": {"training_days": 2}}.
        observer: A function from a trial's row, as a dict, to its response and the RT in seconds from onset.
            It gets each person's trials in order, one person after another. It gets no practice.
        seed: Seeds the conditions, orders, directions and dots. The observer brings its own random numbers.
            By default a fresh seed is drawn and printed. The table's `attrs["seed"]` holds the one that was used.
        out: A CSV file to write.
        overwrite: Whether `out` may replace a file other than this function's own earlier table.
    """
    _require_extra()
    if not 1 <= participants <= MOST_PEOPLE:
        raise InputError(f"'participants' must be from 1 to {MOST_PEOPLE:,}, not {participants}.")
    settings = as_settings(study, "The settings") if isinstance(study, Mapping) else read_settings(Path(study))
    settings = settings.model_copy(update={"practice": settings.practice.model_copy(update={"most_trials": 0})})
    destination = _destination(out, "experiment simulate", overwrite)
    seed = choose_seed(seed, Progress(quiet))
    name = f"Simulating {counted(participants, 'observer')}"
    with closing(Store(None, settings)) as store, Progress(quiet).task(name, participants) as advance:
        enrolment.invite(store, participants)
        random = Random(seed)
        for person in enrolment.everyone(store).values():
            clock = simulation.Clock()
            simulation.play(Engine(store, settings, clock, random), person["token"], observer, clock.sleep)
            advance(1)
        table = trials_table(store).assign(simulated=1)
    table.attrs["seed"] = seed
    return _saved(table, destination)


def _base(url: str) -> str:
    if not url.startswith(("https://", "http://")) or set(url) & set("?# "):
        raise InputError(f"'{url}' is not a study's address. Give one such as https://study.example.org.")
    return url.rstrip("/") + "/"


def _links(store: "Store", base: str) -> dict[str, str]:
    """A browser never sends what follows the #, so no proxy can log it."""
    return {name: f"{base}#{person['token']}" for name, person in enrolment.everyone(store).items()}


def _destination(out: Place | None, command: str, overwrite: bool) -> TableDestination | None:
    if out is None:
        return None
    if Path(out).suffix.lower() != ".csv":
        raise InputError(f"{out}: --out must name a .csv file.")
    destination = TableDestination(Path(out), command, overwrite)
    destination.check()
    return destination


def _saved(table: pd.DataFrame, destination: TableDestination | None) -> pd.DataFrame:
    if destination is not None:
        destination.write(table)
    return table
