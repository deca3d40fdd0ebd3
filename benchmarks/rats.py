"""Time courses of 26 real rats learning two objects (Masís et al., 2023), and of one against PsyTrack.

    python benchmarks/rats.py DATA_FOLDER [--only command|held-out|psytrack]...

`psytrack` needs that package. Its rat is the first; the settings of the time courses were chosen on the third.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import command

from pixeldrift.inference.scores import standard_error
from pixeldrift.learning.fitting.courses import Courses
from pixeldrift.learning.fitting.learners import Learners
from pixeldrift.learning.fitting.terms import fit_mode, with_terms
from pixeldrift.progress import Progress

PUBLISHED = {"sensitivity": (-0.002, 0.910), "caution": (1.857, 1.718), "t0": (0.276, 0.276)}


def whole(file: Path, out: Path) -> None:
    print(f"learning fit, with no options: {command('learning', 'fit', file, '--out', out)}")
    courses = pd.read_csv(out / "time_courses.csv").query("participant != 'population'")
    lengths = pd.read_csv(file)["participant"].astype(str).value_counts()
    for name, published in PUBLISHED.items():
        ends = [
            [
                np.interp(np.arange(1000) + first, own["trial"], own["estimate"]).mean()
                for first in (1, lengths[rat] - 999)
            ]
            for rat, own in courses[courses["parameter"] == name].groupby("participant")
        ]
        print(f"{name} in the first and last 1,000 trials: {np.mean(ends, 0).round(3)}; published: {published}")


def prepared(trials: pd.DataFrame, decision: str) -> Learners:
    table = trials.assign(trial=trials.groupby("participant").cumcount() + 1, sitting=trials["session"] - 1)
    return Learners.of(table.assign(level=2.0 * trials["target"] - 1, choice=trials["response"] > 0), decision)


def held_out_sessions(trials: pd.DataFrame) -> None:
    learners = prepared(trials, "ddm")
    test = learners.frame["session"].to_numpy() % 5 == 3
    spec, table = with_terms(learners.spec, learners.trials, learners.stimulus_terms())
    unchanging, courses = fit_mode(spec, table[np.flatnonzero(~test)]), Courses(learners)
    gains = courses.fit(np.flatnonzero(~test), unchanging).log_lik(courses.model(np.flatnonzero(test))[1])
    gains = gains - unchanging.log_lik(table[np.flatnonzero(test)])
    rats = learners.frame["participant"][test]
    print(
        f"Every fifth session held out, {test.sum():,} trials: the time courses lead no learning by {gains.mean():.4f} "
        f"nats a trial (SE over rats {standard_error(gains, rats):.4f}), and for "
        f"{(pd.Series(gains).groupby(rats.to_numpy()).mean() > 0).sum()} of {rats.nunique()} rats."
    )


def against_psytrack(trials: pd.DataFrame) -> None:
    """Both have a drifting bias and a drifting weight on the stimulus, and choose their roughness by the evidence."""
    import psytrack

    rat = trials[trials["participant"] == 1].drop(columns="rt")
    side, choice = 2.0 * rat["target"].to_numpy() - 1, rat["response"].to_numpy()
    schemes = {
        "a tenth of trials": np.random.default_rng(0).random(len(rat)) < 0.1,
        "every fifth session": rat["session"] % 5 == 3,
    }
    for name, test in schemes.items():
        fitted, test, started = np.flatnonzero(~test), np.flatnonzero(test), time.process_time()
        data = {"y": choice[fitted] + 1, "inputs": {"side": side[fitted, None]}}
        guess = {"sigInit": 2.0**4, "sigma": [2.0**-4] * 2, "sigDay": None}
        weights = psytrack.hyperOpt(data, guess, {"bias": 1, "side": 1}, ["sigma"])[2]  # with its error bars
        peer_time, started = time.process_time() - started, time.process_time()
        courses = Courses(prepared(rat, "choice"))
        fit = courses.fit(fitted)
        ours, mode_time = fit.log_lik(courses.model(test)[1]), time.process_time() - started
        courses.draws(fit, Progress())
        whole_time = time.process_time() - started
        bias, weight = (np.interp(test, fitted, own) for own in weights)
        theirs = -np.logaddexp(0, (1 - 2 * choice[test]) * (bias + weight * side[test]))
        units = [rat["session"].to_numpy()[test]] * ("session" in name)
        print(
            f"Holding out {name}: {ours.mean():.4f} against PsyTrack's {theirs.mean():.4f} "
            f"(SE of the difference {standard_error(ours - theirs, *units):.4f}). CPU: {mode_time:.1f} s, or "
            f"{whole_time:.1f} s with the intervals' draws, against {peer_time:.1f} s.",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", action="append", choices=["command", "held-out", "psytrack"])
    parser.add_argument("--out", type=Path, help="keep the command's results here")
    options = parser.parse_args()
    file, wanted = options.data / "rat-learning" / "trials.csv.gz", options.only or ["command", "held-out", "psytrack"]
    if "command" in wanted:
        with tempfile.TemporaryDirectory() as scratch:
            whole(file, options.out or Path(scratch))
    if "held-out" in wanted:
        held_out_sessions(pd.read_csv(file))
    if "psytrack" in wanted:
        against_psytrack(pd.read_csv(file))
