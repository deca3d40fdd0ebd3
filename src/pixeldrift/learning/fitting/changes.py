"""The part of `learning fit` that asks what changed, and when."""

import numpy as np
import pandas as pd

from pixeldrift.analysis.comparison import compare_scores
from pixeldrift.encoders.motion import SIZE
from pixeldrift.encoders.mst import Mst
from pixeldrift.errors import listing
from pixeldrift.io.pictures import Canvas
from pixeldrift.learning.fitting.accounts import accounts_for, choose, score_accounts
from pixeldrift.learning.fitting.changes_page import add_accounts, add_courses
from pixeldrift.learning.fitting.courses import Courses
from pixeldrift.learning.fitting.learners import POOLS, Learners
from pixeldrift.learning.population import Tuning
from pixeldrift.model.settings import check_choice
from pixeldrift.progress import Progress
from pixeldrift.psychometrics.scoring import Floats
from pixeldrift.report.results import Results
from pixeldrift.stimuli.dot_movies import DotMovies
from pixeldrift.stimuli.dots import DIRECTIONS
from pixeldrift.training.devices import CPU
from pixeldrift.training.energies import MovieFeed
from pixeldrift.trials.options import ReadOptions
from pixeldrift.trials.signed import SignedTrials
from pixeldrift.trials.trials import Trials

_FEWEST_TRIALS = 100


def add_changes(
    results: Results,
    signed: SignedTrials,
    table: pd.DataFrame,
    timed: Trials | None,
    decision: str,
    pools: tuple[Floats, str] | None,
    progress: Progress,
) -> None:
    """`table` is `signed.frame` with each person's `trial`, `sitting` and `label`. `timed` is the same, with RTs."""
    about, table = f"The decision model is '{decision}'.", table.sort_index()
    if timed:
        frame = timed.frame[signed.choices.rows]
        table["rt"], about = frame["rt"].to_numpy(), f"{about} {timed.describe()}"
    if pools:
        table[POOLS], about = pools[0], f"{about} {pools[1]}"
    usable = table[frame["reason"].to_numpy() == ""] if timed else table
    counts = usable.groupby("participant")["sitting"].agg(["size", "nunique"])
    enough = table["participant"].isin(counts.index[(counts["size"] >= _FEWEST_TRIALS) & (counts["nunique"] > 1)])
    results.add_heading("What changed")
    if len(skipped := table["participant"][~enough].unique()):
        problem = f"fewer than {_FEWEST_TRIALS} trials, or only one day or phase"
        results.add_notice(f"No accounts of change were fitted to {listing(skipped, 20)}, who have {problem}.")
    if not enough.any():
        return
    learners = Learners.of(table[enough], decision, timed.options.rt_range if timed else None)
    accounts, people = accounts_for(bool(timed)), learners.frame["participant"]
    with progress.task("Fitting accounts of the change", len(accounts)) as advance:
        scores, unchanging = score_accounts(learners, advance)
    by_person = scores.groupby(people, sort=False)
    verdicts = pd.DataFrame([{"participant": person, **choose(own, accounts)} for person, own in by_person])
    together = choose(scores, accounts, len(verdicts))
    add_accounts(results, verdicts, together, *compare_scores(scores, people), accounts, about)

    courses = Courses(learners)
    with progress.task("Fitting the time courses", None):
        fit = courses.fit(start=unchanging)
    draws, converged = courses.draws(fit, progress)
    add_courses(results, courses.by_trial(draws), courses.by_period(draws), converged, signed)


def watch(
    signed: SignedTrials, timed: Trials | None, options: ReadOptions, tuning: Tuning, progress: Progress
) -> tuple[Floats, str]:
    """The mean response (trials, 2) of the units that prefer each side, the positive one first, less that at rest.

    It also says which movies those were.
    """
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
