"""The part of `learning fit` that asks what changed over days or phases."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pixeldrift.analysis.comparison import compare_scores
from pixeldrift.encoders.motion import SIZE
from pixeldrift.encoders.mst import Mst
from pixeldrift.errors import listing
from pixeldrift.inference.checkpoint import Checkpoint
from pixeldrift.inference.mode import Mode
from pixeldrift.inference.sampler import EFFORTS, sample
from pixeldrift.io.pictures import Canvas
from pixeldrift.learning.accounts import BY_PERIOD, UNCHANGING, accounts_for, choose, conditions
from pixeldrift.learning.changes_page import fill_page
from pixeldrift.learning.population import Tuning
from pixeldrift.model.building import build_spec
from pixeldrift.model.likelihood import Likelihood
from pixeldrift.model.quantities import parameter_draws
from pixeldrift.model.settings import Settings, check_choice
from pixeldrift.model.tensors import TrialTensors, tensors_of
from pixeldrift.progress import Progress
from pixeldrift.psychometrics.scoring import Floats
from pixeldrift.reading.read import read_trials
from pixeldrift.report.results import Results
from pixeldrift.runs.summary import estimates
from pixeldrift.stimuli.dot_movies import DotMovies
from pixeldrift.stimuli.dots import DIRECTIONS
from pixeldrift.training.devices import CPU, own_generators
from pixeldrift.training.encoded import Problem
from pixeldrift.training.energies import MovieFeed
from pixeldrift.trials.options import ReadOptions
from pixeldrift.trials.signed import SignedTrials
from pixeldrift.trials.splits import SPLITS
from pixeldrift.trials.trials import Trials

_FEWEST_TRIALS = 100


def add_changes(
    results: Results,
    signed: SignedTrials,
    sittings: pd.DataFrame,
    timed: Trials | None,
    decision: str,
    tuning: Tuning,
    movies: ReadOptions,
    progress: Progress,
) -> None:
    """`sittings` has each used trial's `sitting` and `label`. `timed` is the same table, read with its RTs."""
    pools, description = _pools(signed, timed, movies, tuning, progress) if movies.task else (None, "")
    added = conditions(signed.frame["level"].to_numpy(), pools, signed.frame["participant"], sittings["sitting"])
    # With no target in the table, a change in the drifts can favour one response.
    table = added.assign(participant=signed.frame["participant"], response=signed.frame["choice"] * 1)
    if timed:
        table["rt"] = timed.frame["rt"].to_numpy()[signed.choices.rows]
    trials = read_trials(table, rt_range=timed.options.rt_range if timed else None)
    accounts, unchanging = accounts_for(bool(timed)), (*UNCHANGING, *["drift=level"] * bool(movies.task))

    def settings(terms: Sequence[str]) -> Settings:
        return Settings("none", decision, vary=(*unchanging, *terms))

    labels = sittings["label"].groupby([signed.frame["participant"], added["period"]]).first()
    scores, courses, skipped, unconverged = {}, {}, [], []
    with own_generators(CPU), progress.task("Fitting accounts of the change", len(trials.people())) as advance:
        for person, rows in trials.people().items():
            own = trials.part(rows)
            kept = (own.frame["reason"] == "").to_numpy()
            if kept.sum() < _FEWEST_TRIALS or len(set(own.columns.labels("period")[kept])) < 2:
                skipped.append(person)
                continue
            scores[person] = pd.DataFrame({name: _left_out(own, settings(terms)) for name, terms in accounts.items()})
            table, converged = _estimates(own, settings([term for name, term in BY_PERIOD.items() if name in accounts]))
            courses[person] = _course(table, labels[person])
            unconverged += [person] * (not converged)
            advance(1)
    results.add_heading("What changed")
    if skipped:
        problem = f"fewer than {_FEWEST_TRIALS} trials, or only one day or phase"
        results.add_notice(f"No accounts of change were fitted to {listing(skipped, 20)}, who have {problem}.")
    if unconverged:
        results.add_notice(
            f"The sampler did not converge for {listing(unconverged, 20)}, so their intervals are rough."
        )
    if scores:
        verdicts = pd.DataFrame([{"participant": person, **choose(own, accounts)} for person, own in scores.items()])
        every = pd.concat(scores, names=["participant"]).reset_index(level=0).reset_index(drop=True)
        overall, each = compare_scores(every[list(accounts)], every["participant"])
        course = pd.concat(courses, names=["participant"]).reset_index(level=0)
        about = f"The decision model is '{decision}'. {timed.describe() if timed else ''} {description}"
        together = str(choose(every, accounts, len(scores))["changed"])
        fill_page(results, verdicts, together, overall, each, course, accounts, signed.positive, about)


def _at_mode(trials: Trials, settings: Settings) -> tuple[Problem, TrialTensors, Likelihood, Mode]:
    """One person's model of all their trials. Terms that their levels cannot tell apart are dropped."""
    spec = build_spec(trials, settings, strict=False)
    problem, table = Problem(spec), tensors_of(trials, spec)[trials.rows(*SPLITS)]
    return problem, table, Likelihood.of(problem.regression, table, None), problem.mode(table, None)


def _left_out(trials: Trials, settings: Settings) -> Floats:
    """Each trial's log-likelihood under the fit to all the others."""
    *_, likelihood, mode = _at_mode(trials, settings)
    return mode.leave_one_out(likelihood).numpy()


def _estimates(trials: Trials, settings: Settings) -> tuple[pd.DataFrame, bool]:
    """The `parameter, estimate, lower, upper` of one person, and whether the sampler converged."""
    problem, table, likelihood, mode = _at_mode(trials, settings)
    found = sample(problem.hierarchy, likelihood, mode.point, EFFORTS["auto"], 0, Checkpoint(None), Progress())
    rows = parameter_draws(problem.predict(found.draws, table, None))
    summary = estimates(np.array(list(rows.values())), settings.interval)
    return summary.assign(parameter=[name for _, name in rows]), found.diagnostics.converged


def _pools(
    signed: SignedTrials, timed: Trials | None, options: ReadOptions, tuning: Tuning, progress: Progress
) -> tuple[Floats, str]:
    """The mean response (trials, 2) of the units that prefer each side, the positive one first, less that at rest."""
    check_choice("task", str(options.task), DIRECTIONS)
    rows, encoder = signed.choices.rows, Mst(tuning.pools, tuning.steepness, tuning.midpoint, tuning.jitter)
    movies = DotMovies(signed.choices.columns, options, rows, rows)
    if timed:
        movies.set_timing(None, timed.frame)
        movies.refuse_cut(timed.columns.name)
    energies = MovieFeed(movies, Canvas(SIZE, movies.extent, "gray"), CPU, progress).energies[movies.index[rows]]
    encoder.adapt(energies)
    responses = (encoder(energies) - encoder(0 * energies[:1])).numpy()
    pools = np.column_stack(
        [responses[:, np.equal(encoder.kinds, kind)].mean(1) for kind in DIRECTIONS[str(options.task)]]
    )
    return pools[:, np.argsort(-signed.frame["level"].to_numpy() @ pools)], movies.description


def _course(estimates: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """Each parameter in each period, from the rows of a parameter table."""
    parts = estimates["parameter"].str.extract(r"^(drift_1|gain|caution|t0)\[period=(\d+)\]$").dropna()
    period = parts[1].astype(int)
    named = {"parameter": parts[0].replace("drift_1", "criterion"), "period": period + 1, "label": period.map(labels)}
    return pd.DataFrame(named).join(estimates[["estimate", "lower", "upper"]])
