"""Fits each person of a table alone, and gathers the runs into a cohort."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import special, stats

from pixeldrift.analysis.verdict import Verdict, check_cohort
from pixeldrift.decision import decision_model
from pixeldrift.errors import InputError, counted, listing
from pixeldrift.io.calls import Call
from pixeldrift.io.tables import apart, beside, read_table
from pixeldrift.model.defaults import RATES
from pixeldrift.model.settings import Settings, fingerprint
from pixeldrift.model.spec import POPULATION
from pixeldrift.progress import Progress
from pixeldrift.reading.read import Place
from pixeldrift.runs.cohort import Cohort, Scratch
from pixeldrift.runs.fit_run import describe_input, fit_trials
from pixeldrift.runs.fitted import gather
from pixeldrift.runs.specifying import specify
from pixeldrift.runs.storage import cohort_folder, folder
from pixeldrift.runs.workers import Failure, Job, run_jobs
from pixeldrift.training.devices import choose_device
from pixeldrift.training.methods import Given
from pixeldrift.trials.trials import Trials


def fit_cohort(
    call: Call,
    trials: Trials,
    settings: Settings,
    given: Given,
    out: Place | None,
    overwrite: bool,
    truths: Mapping[str, Mapping[str, float]],
    scheduler: str | None,
    device: str,
    progress: Progress,
) -> Cohort:
    """`fit` with no pooling. A person whose run in `out` is of the same trials and settings is not fitted again."""
    specify(trials, settings)  # what is wrong for everyone is refused before anything is written
    if scheduler is None:
        choose_device(device)
    scratch = Scratch() if out is None else None
    path = scratch.path if scratch else Path(str(out))
    people = trials.people()
    parts = {person: trials.part(rows) for person, rows in people.items()}
    prints = {person: fingerprint(part, settings, given.encoder) for person, part in parts.items()}
    places = {person: path.resolve() / name for person, name in cohort_folder.folder_names(trials.windows).items()}
    with cohort_folder.claim(path) as earlier:
        found = {person: _fingerprint_at(places[person]) for person in parts if folder.holds_run(places[person])}
        others = [person for person in found if found[person] != prints[person]]
        others += [person for person in (earlier or {}).get("people", ()) if person not in parts]
        if others and not overwrite:
            raise InputError(
                f"{path}: already holds runs of {listing(others)} from other trials or settings. "
                "Choose another --out, or pass --overwrite."
            )
        jobs: dict[str, Job[str]] = {
            person: partial(
                _fit_person, call, part, settings, given, places[person], prints[person], truths.get(person)
            )
            for person, part in parts.items()
            if found.get(person) != prints[person]
        }
        record = {
            **describe_input(trials, settings),
            "simulated_from": dict(truths) or None,
            "finished": False,
            "people": {},
            "failures": {},
        }
        if earlier is None:  # an earlier cohort stays as it is until the new one is complete
            cohort_folder.write_record(path, record)
        progress.say(trials.describe())
        if len(jobs) < len(parts):
            progress.say(f"Already fitted: {counted(len(parts) - len(jobs), 'person', 'people')}.")
        failures = {}
        for done, (person, outcome) in enumerate(run_jobs(jobs, scheduler, device, progress), 1):
            if isinstance(outcome, Failure):
                failures[person] = outcome.reason
            progress.say(f"{done} of {len(jobs)}, {person}: {failures.get(person, outcome)}")
        if len(failures) == len(parts):
            raise InputError(f"No one could be fitted. For '{min(failures)}': {failures[min(failures)]}")
        shown = trials.frame["participant"][trials.frame["shown"]].unique()
        failures |= {person: "Has no usable trials." for person in shown if person not in parts}
        record["failures"] = {person: failures[person] for person in sorted(failures)}
        _finish(call, path, record, trials, {person: places[person] for person in parts if person not in failures})
    cohort = Cohort._open(path, given.module(settings))
    cohort._source, cohort._scratch, cohort.path = trials, scratch, None if scratch else path
    progress.say(str(cohort.verdict))
    return cohort


def _fingerprint_at(place: Path) -> str | None:
    try:
        return str(folder.read_record(place)["fingerprint"])
    except InputError:  # there is no run, or a damaged one
        return None


def _fit_person(
    call: Call,
    trials: Trials,
    settings: Settings,
    given: Given,
    place: Path,
    expected: str,
    truth: Mapping[str, float] | None,
    device: torch.device,
    progress: Progress,
) -> str:
    if not place.with_name(cohort_folder.RECORD).is_file():
        raise InputError(f"{place.parent}: cannot be seen from the worker. Put --out on a shared file system.")
    if _fingerprint_at(place) != expected:  # a worker may die just after it has saved
        fit_trials(call, trials, settings, given, place, True, truth, device, progress, nested=True)
    return str(folder.read_record(place)["diagnostics"]["verdict"])


def _finish(call: Call, path: Path, record: dict[str, Any], trials: Trials, places: Mapping[str, Path]) -> None:
    from pixeldrift.runs.reporting.cohort import cohort_page

    runs, rows = {person: folder.read_record(place) for person, place in places.items()}, trials.people()
    statuses = {person: run["diagnostics"]["status"] for person, run in runs.items()}
    verdict = Verdict(check_cohort(statuses, record["failures"]))
    record["people"] = {
        person: {"folder": places[person].name, "fingerprint": run["fingerprint"], "status": statuses[person]}
        for person, run in runs.items()
    }
    record["diagnostics"] = {"status": verdict.status, "checks": [asdict(check) for check in verdict.checks]}
    parameters = pd.concat([read_table(place / "parameters.csv") for place in places.values()], ignore_index=True)
    parameters = pd.concat([parameters, _population(parameters, record["settings"])], ignore_index=True)
    added = [apart(read_table(place / "trials.csv"))[1].set_axis(rows[person]) for person, place in places.items()]
    tables = {"parameters": parameters.astype(dict.fromkeys(["estimate", "lower", "upper"], float))}
    tables["predictive"] = _predictive(places.values())
    files = cohort_page(call, trials, record, runs, verdict, tables).files_in(path)
    cohort_folder.write_summary(
        path, record, files | {"trials.csv": beside(trials.columns.table, gather(trials, added))}
    )


def _predictive(places: Iterable[Path]) -> pd.DataFrame:
    """Everyone's rows of predictive.csv, but for anyone whose file has been deleted."""
    kinds = dict.fromkeys(["participant", "condition", "measure"], object) | dict.fromkeys(
        ["trials", "data", "data_se", "model"], float
    )
    found = [read_table(file)[list(kinds)] for place in places if (file := place / "predictive.csv").is_file()]
    return pd.concat([pd.DataFrame(columns=list(kinds)), *found]).replace("", None).astype(kinds)


def _population(parameters: pd.DataFrame, settings: Mapping[str, Any]) -> pd.DataFrame:
    """The mean of everyone's independent estimates, with a t interval on a scale that keeps it in their range."""
    numbers = parameters.astype(dict.fromkeys(["estimate", "lower", "upper"], float)).groupby("parameter", sort=False)
    rows, model = {}, decision_model(settings["decision"])
    shares = {*RATES, *model.shares, *(alias for alias, name in model.aliases.items() if name in model.shares)}
    for name, own in numbers:
        mean, count = own["estimate"].mean(), len(own)
        if count < 2:
            continue
        ends = own["estimate"].sem() * stats.t.ppf((1 + settings["interval"]) / 2, count - 1) * np.array([-1, 1])
        if own["lower"].min() <= 0:
            rows[name] = mean, *(mean + ends)
        elif str(name).partition("[")[0] in shares and own["upper"].max() < 1:
            rows[name] = mean, *special.expit(special.logit(mean) + ends / (mean * (1 - mean)))
        else:
            rows[name] = mean, *(mean * np.exp(ends / mean))
    table = pd.DataFrame(list(rows.values()), list(rows), ["estimate", "lower", "upper"])
    return table.astype(str).reset_index(names="parameter").assign(participant=POPULATION)
