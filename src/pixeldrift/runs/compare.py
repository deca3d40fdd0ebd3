"""`compare`: which of several fits predicts the same test trials best."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pixeldrift.analysis.comparison import compare_scores
from pixeldrift.errors import InputError, checks_keywords, listing
from pixeldrift.io.calls import Call
from pixeldrift.reading.read import Place
from pixeldrift.report.comparison import fill_page
from pixeldrift.report.fits import add_fits
from pixeldrift.report.results import Results, check_folder
from pixeldrift.runs.cohort import Cohort
from pixeldrift.runs.loading import names_of, opened
from pixeldrift.runs.run import Run
from pixeldrift.trials.options import column_for
from pixeldrift.trials.splits import picture_names


@checks_keywords
def compare(
    runs: Sequence[Run | Cohort | Place] | Mapping[str, Run | Cohort | Place], out: Place | None = None
) -> Results:
    """Rank fits by their log-likelihood on held-out trials, with standard errors, overall and by person.

    `comparison` and `by_person` use the test trials. Where every fit has valid leave-one-out scores, the tables
    `leave_one_out` and `leave_one_out_by_person` use all modelled trials, and the summary follows those.

    Args:
        runs: Two or more runs, cohorts or folders, or a mapping from names to those.
        out: The folder to write the tables, a figure and a page to.

    Raises:
        InputError: If the fits were scored on different trials or RT windows, or only some of them on RTs.
    """
    call = Call.of("compare", compare, locals())
    if out is not None:
        check_folder(Path(out), "compare")
    if not isinstance(runs, Sequence | Mapping) or isinstance(runs, str) or len(runs) < 2:
        raise InputError("A comparison needs two or more runs.")
    fits = [opened(run) for run in (runs.values() if isinstance(runs, Mapping) else runs)]
    named = dict(zip(runs if isinstance(runs, Mapping) else names_of(fits), fits, strict=True))
    if len(named) < len(fits):
        raise InputError("One run is named twice.")
    modelled = {name: _modelled_trials(name, fit) for name, fit in named.items()}
    tested = {name: table[table["split"] == "test"].reset_index(drop=True) for name, table in modelled.items()}
    first, *others = named
    for name in others:
        _check_comparable(f"'{first}' and '{name}'", named[first], named[name], tested[first], tested[name])
    valid = all(
        table["left_out"].notna().all() and _same_trials(table, modelled[first], fits[0]._spec.timed)
        for table in modelled.values()
    )
    simulated = any(fit.record.get("simulated_from") for fit in fits)
    results = Results(call, "Which model predicts best?", "The runs fitted a simulated player." * simulated)
    fill_page(
        results,
        _ranked(tested, "log_lik"),
        _ranked(modelled, "left_out") if valid else None,
        fits[0]._spec.timed,
    )
    best = results.tables["leave_one_out" if valid else "comparison"]["run"].iloc[0]
    recovery = Call("recover", {"run": path.resolve() if (path := named[best].path) else "RUN"})
    results.add_step("See whether the best run's parameters can be recovered:", recovery, "recovery")
    add_fits(results, {str(name): fit.record for name, fit in named.items()})
    if out is not None:
        results.save(out)
    return results


def _ranked(tables: Mapping[str, pd.DataFrame], score: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    scores = pd.DataFrame({name: table[score] for name, table in tables.items()})
    if grouped := [table for table in tables.values() if "group" in table]:
        coarsest = min(grouped, key=lambda table: table["group"].nunique())
        return compare_scores(scores, coarsest["participant"], coarsest["group"], held_out=True)
    shown = max(tables.values(), key=lambda table: table["image"].nunique())  # a fit with no encoder may name no images
    return compare_scores(scores, shown["participant"], shown["image"])


def _modelled_trials(name: str, fit: Run | Cohort) -> pd.DataFrame:
    """A fit's modelled trials, by person and then in order.

    The columns are `participant`, `response`, `rt`, `split`, `image`, `log_lik` and `left_out`, and `group` if a
    column's groups were held out.
    """
    read, added = fit._stored()
    image = column_for(read.columns, read.options, "image")
    trials = read.frame[["participant", "response", "rt"]].assign(
        split=added["split"],
        image=picture_names(read.columns, read.options) if image else "",
        log_lik=pd.to_numeric(added["log_lik"]),
        left_out=np.nan,
    )[added["split"] != "excluded"]
    if read.options.held_out_column:
        trials["group"] = read.frame["unit"]
    if not (trials["split"] == "test").any():
        raise InputError(f"'{name}' has no test trials, so it cannot be compared.")
    for run in [fit] if isinstance(fit, Run) else (fit[person] for person in fit):
        if (scores := run._contents.weights.get("left_out")) is None:
            break
        trials.loc[trials["participant"].isin(list(run._spec.windows)), "left_out"] = scores.numpy()
    return trials.sort_values("participant", kind="stable").reset_index(drop=True)


def _same_trials(first: pd.DataFrame, second: pd.DataFrame, timed: bool) -> bool:
    labels = ["participant", "response"]
    same = len(first) == len(second) and first[labels].equals(second[labels])
    return same and (not timed or np.allclose(first["rt"], second["rt"], rtol=0, atol=1e-6, equal_nan=True))


def _check_comparable(
    both: str, one: Run | Cohort, other: Run | Cohort, first: pd.DataFrame, second: pd.DataFrame
) -> None:
    ours, theirs = one._spec, other._spec
    if ours.timed != theirs.timed:
        raise InputError(
            f"{both} cannot be ranked: one gives the probability of a choice, and the other a density of choice and RT."
        )
    if missing := set(first["participant"]) ^ set(second["participant"]):
        raise InputError(
            f"{both} were scored on different trials: only one has {listing(sorted(missing))}. Fit the same people, "
            "with --where if need be."
        )
    if ours.deadline != theirs.deadline:
        raise InputError(f"{both} were scored on different trials: only one has a --deadline, and so models omissions.")
    for person in first["participant"].unique() if ours.timed else ():
        windows = [" to ".join(f"{end:g}" for end in spec.windows[person]) for spec in (ours, theirs)]
        if tuple(ours.windows[person]) != tuple(theirs.windows[person]):
            raise InputError(
                f"{both} have different RT windows ({windows[0]} s and {windows[1]} s), and a likelihood depends on "
                "its window. Fit both with the same --rt-range."
            )
    if not _same_trials(first, second, ours.timed):
        raise InputError(
            f"{both} were scored on different trials ({len(first):,} and {len(second):,} test trials, which do not "
            "match one for one). Fit both to the same table, with the same reading options."
        )
