"""Says which learning rule explains each person's choices, and what changed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from pixeldrift.errors import InputError, checks_keywords, keywords_of, listing
from pixeldrift.experiment.protocol import POST
from pixeldrift.io.calls import Call
from pixeldrift.io.columns import Columns, as_label
from pixeldrift.learning.fitting.replay import History
from pixeldrift.learning.population import Tuning
from pixeldrift.learning.study.analyze import groups_of, learning_analyze
from pixeldrift.progress import Progress
from pixeldrift.reading.read import Place, Table, load_table, read_trials
from pixeldrift.report.results import Results, check_folder
from pixeldrift.trials.choices import USUAL_LEVELS, ChoiceReading, Choices, read_choices
from pixeldrift.trials.names import with_usual_rt
from pixeldrift.trials.options import ReadOptions, as_tuple, column_for
from pixeldrift.trials.sequence import had_feedback, in_order, sittings
from pixeldrift.trials.signed import SignedTrials, association, read_signed

FEWEST_TRIALS, MOST_TRIALS = 30, 50_000
_STRETCHES = 10


@checks_keywords
def learning_fit(
    trials: Table,
    level: str | None = None,
    *,
    out: Place | None = None,
    feedback: str | None = None,
    order: str | Sequence[str] = (),
    positive: str | None = None,
    day: str | None = None,
    group: str | None = None,
    after: str | None = None,
    rules: bool = True,
    changes: bool = True,
    decision: str | None = None,
    rt: str | None = None,
    rt_unit: str | None = None,
    rt_range: str | Sequence[float] | None = None,
    task: str | None = None,
    frames: int | None = None,
    neurons: int = 20,
    share: float = 0.8,
    steepness: float = 5.0,
    midpoint: float = 0.5,
    jitter: float = 0.2,
    quiet: bool = False,
    **reading: Unpack[ChoiceReading],
) -> Results:
    """Say by which rule people learned, what changed, and when. All people are fitted together.

    The rules' tables are `rules` (the group's), `rates`, `second_test` (if there is one), and for each person alone
    `verdicts`, `fits` and `choices`. Those on what changed are `changes` (a row a person), `accounts`,
    `accounts_by_person`, `time_courses` and `course` (their means by day).

    Args:
        trials: Files or a DataFrame, with `response`. Each person's rows are in the order of the trials.
        level: The column of levels, on any scale: signed, or unsigned beside `target`. By default `strength`, `level`
            or `coherence`. A task with none needs `target` or `correct`, and gets no rules.
        out: A folder to save the results in.
        feedback: A column that is 0 on trials without feedback. By default `feedback`; without it, all trials have it.
        order: Columns of numbers or dates that put the rows in order, such as ["day", "trial"].
        positive: The response that the larger pool of neurons prefers. By default that of positive levels.
        day: The column of days or phases. By default `day`, `session` or `phase`, or else stretches of trials.
        group: The column of groups for which the second test is predicted, if it is not `group`.
        after: The `phase` of the second test, if it is not "post".
        rules, changes: Whether to fit the learning rules, and the accounts and time courses of what changed.
        decision: Their decision model: by default "ddm", or "choice" for a table with no RTs.
        task: "flow" or "dots" lets those accounts see each trial's movie, through the MST encoder.
        neurons, share, steepness, midpoint, jitter: The population, as for `learning_simulate`.
        encoding, response, participant, target, correct, where, response_map: As for `read_trials`.
        rt, rt_unit, rt_range, frames: The same.
    """
    call = Call.of("learning fit", learning_fit, locals())
    tuning, progress = Tuning(neurons, share, steepness, midpoint, jitter), Progress(quiet)
    if out is not None:
        check_folder(Path(out), "learning fit")
    signed = _read(read_choices(load_table(trials, None, reading.get("encoding"))[0], reading), level, positive)
    results = Results(call, "What explains the learning", signed.choices.simulated())
    ordered, columns = in_order(signed, as_tuple(order), day), signed.choices.columns
    ordered["trial"] = ordered.groupby("participant").cumcount()
    results.add_text(signed.describe(), "about")
    results.add_methods(signed.describe())
    if not signed.level:
        results.add_notice(
            "The table has no stimulus level, so all trials count as equally hard, and the learning rules, which need "
            "levels, are not fitted. If it has one, name it with --level."
        )
    if not (changes or (rules and signed.level)) or (not changes and (decision or task)):
        raise InputError("--no-changes leaves only the rules, which need a level, and take no --decision or --task.")

    steps: list[Callable[[], None]] = []  # all input is checked before any long work. The imports load PyTorch
    if rules and signed.level:
        from pixeldrift.learning.fitting.rules import add_rules

        histories = _histories(results, signed, ordered, feedback, bool(order))
        test = _second_test(signed, ordered, after, group)
        steps.append(partial(add_rules, results, histories, test, signed.positive, tuning, progress))
        results.add_methods(
            f"We fitted each learning rule of the readout model ({results.cite('asymmetry')}) to the sequence of "
            "choices, and compared the rules by their posterior probabilities."
        )
    if changes:
        from pixeldrift.decision import MODELS
        from pixeldrift.learning.fitting.changes import add_changes, watch
        from pixeldrift.model.settings import check_choice

        timed = None
        if decision != "choice":
            options = replace(signed.choices.options, rt=rt or signed.choices.options.rt)
            rt = column_for(columns, with_usual_rt(columns, options, signed.choices.rows), "rt")
            decision = decision or ("ddm" if rt and (columns.labels(rt) != "").any() else "choice")
        if decision != "choice":
            rt = columns.require(rt or "rt", "Name the column of response times with --rt, or use --decision choice.")
            timed = read_trials(trials, rt=rt, rt_unit=rt_unit, rt_range=rt_range, **reading)
        movies = ReadOptions.parse({"task": task, "frames": frames, "target": signed.choices.options.target})
        table = ordered.assign(trial=ordered["trial"] + 1, **_sittings(signed, ordered, day))
        check_choice("decision", decision, MODELS)
        pools = watch(signed, timed, movies, tuning, progress) if task else None
        steps.append(partial(add_changes, results, signed, table, timed, decision, pools, progress))
        results.add_methods(
            f"We let the parameters of the decision model '{decision}' change smoothly over training, with people "
            f"partially pooled, and sampled the posterior by Hamiltonian Monte Carlo ({results.cite('hmc')})."
        )
    if signed.level:
        shared = {name: own for name, own in call.options.items() if name in keywords_of(learning_analyze)}
        results.add_step("See thresholds and bias before and after:", Call("learning analyze", shared), "analysis")
    for step in steps:
        step()
    if out is not None:
        results.save(out)
    return results


def _read(choices: Choices, level: str | None, positive: str | None) -> SignedTrials:
    """A table with correct answers and no levels has a level of 1 on every trial, which has no name."""
    columns, scored = choices.columns, (choices.targets != "").any() or choices.column("correct")
    if level or any(map(columns.find, USUAL_LEVELS)) or not scored:
        return read_signed(choices, level, positive)
    with_level = Columns(columns.name, columns.table.assign(level=1), columns.sources)
    return replace(read_signed(replace(choices, columns=with_level), None, positive), level="")


def _sittings(signed: SignedTrials, ordered: pd.DataFrame, day: str | None) -> dict[str, pd.Series]:
    """Each trial's `sitting` and `label`. If nobody has two days, sessions or phases, stretches of trials stand in."""
    for column in filter(None, [day] if day else map(signed.choices.columns.find, ("day", "session", "phase"))):
        table = sittings(signed, ordered, column)
        if day or table["sitting"].any():
            return {"sitting": table["sitting"], "label": table["label"]}
    length = ordered["trial"].max() // _STRETCHES + 1
    stretch = ordered["trial"] // length
    return {"sitting": stretch, "label": "from trial " + (stretch * length + 1).astype(str)}


def _second_test(signed: SignedTrials, ordered: pd.DataFrame, after: str | None, group: str | None) -> pd.DataFrame:
    """Its trials, with their `group`, for the people who had enough trials before it."""
    columns, rows = signed.choices.columns, signed.choices.rows
    phase = columns.require("phase", "--after names one of its values.") if after else columns.find("phase")
    labels = pd.Series(columns.labels(phase)[rows] if phase else "", signed.frame.index)
    test = ordered[labels.str.casefold()[ordered.index] == as_label(after or POST).casefold()]
    if after and test.empty:
        raise InputError(f"{columns.name}: '{phase}' holds {listing(labels.unique())}, and not --after '{after}'.")
    test = test[test.groupby("participant")["trial"].transform("min") >= FEWEST_TRIALS]
    return test.assign(group=groups_of(signed.choices, group)[test.index.to_numpy()]) if len(test) else test


def _histories(
    results: Results, signed: SignedTrials, ordered: pd.DataFrame, feedback: str | None, order: bool
) -> dict[str, History]:
    columns = signed.choices.columns
    feedback = feedback or columns.find("feedback")
    frame = ordered.assign(taught=had_feedback(signed, feedback))
    marked = (
        f"'{feedback}' marks the trials with feedback." if feedback else "Every trial is taken to have had feedback."
    )
    results.add_text(marked)
    histories, skipped = {}, []
    for person, own in frame.groupby("participant", sort=False):
        history = History(*(own[name].to_numpy() for name in ("level", "choice", "side", "taught")))
        who = f"{columns.name}: participant '{person}'"
        if len(own) > MOST_TRIALS:
            raise InputError(f"{who} has {len(own):,} trials, and the limit is {MOST_TRIALS:,}. Check --participant.")
        if history.taught[history.level != 0].sum() < FEWEST_TRIALS:
            skipped.append(person)
            continue
        # No experiment shows all of one side and then all of the other, but sorting a spreadsheet does that.
        if np.count_nonzero(np.diff(history.level > 0)) < 3 and not order:
            raise InputError(
                f"{who}: the two sides of the stimulus are not mixed, as if the rows were sorted or selected. The fit "
                "needs all trials in the order in which they were done. Name the columns that give it with --order."
            )
        if association(history.side, history.choice) < -4:
            results.add_notice(f"'{person}' is far below chance. If their keys were swapped, use --response-map.")
        histories[str(person)] = history
    problem = f"fewer than {FEWEST_TRIALS} trials with feedback and a level other than zero"
    if not histories:
        raise InputError(f"{columns.name}: everyone has {problem}. Check --feedback, --participant and --where.")
    if skipped:
        results.add_notice(f"Not fitted, for having {problem}: {listing(skipped, 20)}.")
    return histories
