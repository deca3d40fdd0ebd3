"""`analyze`: from runs to the visual accumulator paper's tables and figures."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from pixeldrift.analysis.effects import person_measures
from pixeldrift.analysis.summary import across_people
from pixeldrift.errors import InputError, checks_keywords, listing
from pixeldrift.io.calls import Call
from pixeldrift.model.spec import POPULATION
from pixeldrift.progress import Progress
from pixeldrift.reading.read import Images, Place, Table
from pixeldrift.report.analysis_page import Analysis, fill_page
from pixeldrift.report.results import Results, check_folder
from pixeldrift.runs.analyses.measuring import Measured, measure
from pixeldrift.runs.analyses.subjects import Subject, list_runs, read_covariates, read_subjects
from pixeldrift.runs.cohort import Cohort
from pixeldrift.runs.loading import opened
from pixeldrift.runs.run import Run
from pixeldrift.runs.workers import Failure, Job, run_jobs
from pixeldrift.trials.coding import UNNAMED
from pixeldrift.trials.options import as_tuple

Fits = Run | Cohort | Place | Sequence[Run | Cohort | Place]


@checks_keywords
def analyze(
    runs: Fits,
    out: Place | None = None,
    *,
    target: str | None = None,
    distractor: str | None = None,
    feature: str | Sequence[str] = (),
    covariate: str | Sequence[str] = (),
    covariates: Table | None = None,
    encoding: str | None = None,
    exclude: str | Sequence[str] = (),
    control: bool = False,
    images: Images | None = None,
    seed: int = 0,
    device: str = "auto",
    scheduler: str | None = None,
    quiet: bool = False,
) -> Results:
    """Compare models with people, and measure what their encoders represent, on held-out trials.

    Args:
        runs: One or more runs, cohorts, or folders of either. No person may be in two.
        out: The folder to write the tables, figures and page to.
        target, distractor: The columns of the relevant feature and of the distractor, if not the fit's.
        feature: Other columns that describe the stimulus, each as "COLUMN" or "COLUMN=CUT,CUT". For Lost
            in Migration they are by default the layout and the position.
        covariate: Columns with one value per person, in the same form. For Lost in Migration, age by default.
        covariates: A table with a row per `participant`, if those columns are not in the trials.
        encoding: That table's, as for `read_trials`.
        exclude: People to leave out of the statistics across people. Failed fits are left out anyway.
        control: Whether to train each encoder's task-optimised control. With `out`, they are kept for next time.
        images: The image folder, if it has moved, or the arrays that a saved run was fitted to.
        seed: Seeds the simulations, and the choice and split of images.
        device: "auto", "cpu", "cuda" or "mps".
        scheduler: The address of a Dask scheduler, whose workers take one run each.
        quiet: Whether to print no progress.
    """
    call = Call.of("analyze", analyze, locals())
    if out is not None:
        check_folder(Path(out), "analyze")
    progress = Progress(quiet)
    fits = [opened(run) for run in ([runs] if isinstance(runs, Run | Cohort | str | os.PathLike) else runs)]
    analysis = run_analysis(
        fits, out, progress, target=target, distractor=distractor, features=as_tuple(feature),
        covariate=as_tuple(covariate), covariates=covariates, encoding=encoding, exclude=as_tuple(exclude),
        control=control,
        images=images, seed=seed, device=device, scheduler=scheduler,
    )  # fmt: skip
    results = Results(call, "Behaviour and representations", analysis.simulated)
    fill_page(results, analysis, numbered=False)
    results.add_step("See how much the results owe to simulation:", call.changed({"seed": seed + 1}), str(seed + 2))
    for notice in results.notices:
        progress.say(notice)
    if out is not None:
        results.save(out)
    return results


def run_analysis(
    fits: Sequence[Run | Cohort],
    out: Place | None,
    progress: Progress,
    *,
    target: str | None = None,
    distractor: str | None = None,
    features: Sequence[str] = (),
    covariate: Sequence[str] = (),
    covariates: Table | None = None,
    encoding: str | None = None,
    exclude: Sequence[str] = (),
    control: bool,
    images: Images | None = None,
    seed: int,
    device: str,
    scheduler: str | None,
) -> Analysis:
    """The tables of `analyze`."""
    if not fits or seed < 0:
        raise InputError("An analysis needs one or more runs, and a --seed of 0 or more.")
    with progress.task("Reading the runs", None):
        runs = list_runs(fits)
        subjects = read_subjects(runs, images, target, distractor, features)
        by_person = read_covariates(subjects, covariate, covariates, encoding)
    people = _people(runs, subjects, [str(person) for person in exclude])
    included = people["participant"][people["included"]].tolist()
    left_out = [subject.name for subject in subjects if not set(subject.people) & set(included)]
    example = next(subject for subject in subjects if subject.name not in left_out)
    cache = None if out is None else Path(out).resolve() / "controls"
    jobs: dict[str, Job[Measured]] = {
        subject.name: partial(measure, subject, control, subject is example, cache, seed) for subject in subjects
    }
    outcomes = {}
    for done, (name, outcome) in enumerate(run_jobs(jobs, scheduler, device, progress), 1):
        outcomes[name] = outcome
        if len(jobs) > 1:
            progress.say(
                f"{done} of {len(jobs)}, {name}: {outcome.reason if isinstance(outcome, Failure) else 'analysed'}"
            )

    parts, notices = defaultdict[str, list[pd.DataFrame]](list), defaultdict[str, list[str]](list)
    for name in jobs:
        if isinstance(outcome := outcomes[name], Failure):
            notices[f"The analysis failed. {outcome.reason}"].append(name)
            continue
        for notice in outcome.notices:
            notices[notice].append(name)
        for table, pieces in outcome.tables.items():
            parts[table] += pieces
    tables = {name: pd.concat(pieces, ignore_index=True) for name, pieces in parts.items()}
    people["included"] &= people["participant"].isin(tables["behaviour"]["participant"] if tables else [])
    if not people["included"].any():
        raise InputError(next(outcome.reason for outcome in outcomes.values() if isinstance(outcome, Failure)))
    parameters = pd.concat([_parameters(*pair) for pair in zip(runs, subjects, strict=True)])
    tables["person_measures"] = person_measures(tables["behaviour"], parameters, tables.get("drifts"))
    excluded = {*left_out, *people["participant"][~people["included"]]}
    tables |= across_people(tables, excluded, by_person)
    tables["people"] = people.join(
        by_person.rename(columns={name: f"input_{name}" for name in people}), on="participant"
    )
    return Analysis(
        tables,
        by_person,
        [text if len(names) == len(jobs) else f"For {listing(names, 3)}: {text}" for text, names in notices.items()],
        {subject.name: run.record for run, subject in zip(runs, subjects, strict=True)},
        {person: reason for fit in fits if isinstance(fit, Cohort) for person, reason in fit.failures.items()},
        control,
    )


def _people(runs: Sequence[Run], subjects: Sequence[Subject], exclude: Sequence[str]) -> pd.DataFrame:
    """`participant, trials, fit, included`. Failed fits are included only where there is nothing else."""
    rows = [
        (person, count, run.verdict.status)
        for run, subject in zip(runs, subjects, strict=True)
        for person, count in (subject.frame["split"] == subject.split)
        .groupby(subject.frame["participant"], sort=False)
        .sum()
        .items()
    ]
    people = pd.DataFrame(rows, columns=["participant", "trials", "fit"])
    if unknown := set(exclude) - set(people["participant"]):
        raise InputError(
            f"--exclude names {listing(sorted(unknown))}; the people are {listing(people['participant'])}."
        )
    wanted = ~people["participant"].isin(exclude) & (people["trials"] > 0)
    if not wanted.any():
        raise InputError("--exclude leaves no one.")
    sound = wanted & (people["fit"] != "failed")
    return people.assign(included=sound if sound.any() else wanted)


def _parameters(run: Run, subject: Subject) -> pd.DataFrame:
    table = run._parameters[run._parameters["participant"] != POPULATION].astype({"estimate": float})
    return (
        table.assign(participant=subject.people[0])
        if UNNAMED in run._spec.windows and len(subject.people) == 1
        else table
    )
