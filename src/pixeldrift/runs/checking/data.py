"""The checks on the trials and the images themselves, whatever the model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pixeldrift.analysis.behaviour import congruency
from pixeldrift.analysis.verdict import Check, name_people
from pixeldrift.errors import counted
from pixeldrift.runs.checking.remedies import with_deadline, without_people
from pixeldrift.trials.accuracy import correctness
from pixeldrift.trials.offers import offer_mask
from pixeldrift.trials.trials import Trials

_MOSTLY = 0.8  # the share of trials from which a person is said to follow the distractor, or to keep to one response


def check_omissions(trials: Trials) -> Check | None:
    """Speaks up if many omissions were left out, which makes the rest look faster than they are."""
    frame = trials.frame
    share = (frame["reason"][frame["shown"]] == "omission").mean()
    if not share > 0.05:
        return None
    text = f"No: {share:.0%} of trials have no response, and are left out. If they are timeouts, give the --deadline."
    return Check("Omissions are modelled", "caution", text, retry=with_deadline(trials))


def check_chance(trials: Trials, labels: Sequence[str]) -> Check | None:
    """Is anyone near or below chance, over all of their modelled trials? If so, it says what they do instead."""
    kept = trials.frame[trials.frame["reason"] == ""]
    scores = correctness(kept).groupby(kept["participant"], sort=False).agg(["mean", "count"]).dropna()
    if scores.empty:
        return None
    guessing = pd.Series(1 / offer_mask(kept, labels).sum(1), kept.index).where(correctness(kept).notna())
    chance = guessing.groupby(kept["participant"]).mean()[scores.index]
    error = np.sqrt(chance * (1 - chance) / scores["count"])
    below = scores["mean"] < chance - 3 * error
    people = [str(person) for person in scores.index[scores["mean"] < chance + np.maximum(0.05, 2 * error)]]
    if not people:
        lowest = int(scores["mean"].argmin())
        text = f"Yes: the lowest accuracy is {scores['mean'].min():.0%}; chance is {chance.iloc[lowest]:.0%}."
        return Check("Above chance", "ok", text)
    habits: dict[str, dict[str, str]] = {}
    for person in people:
        habit, figures = _habit(kept[(kept["participant"] == person) & (kept["response"] != "")], below[person])
        habits.setdefault(habit, {})[person] = figures
    text = " ".join(f"{habit}: {name_people(list(own), list(own.values()))}." for habit, own in habits.items())
    return Check("Above chance", "caution", text, people, without_people(trials, people))


def _habit(own: pd.DataFrame, below: bool) -> tuple[str, str]:
    """What someone who does not follow the target does, and the figures that show it."""
    correct, kinds, shares = correctness(own), congruency(own), own["response"].value_counts(normalize=True)
    follows = (own["response"] == own["flanker"]).groupby(kinds).mean().drop("neutral", errors="ignore")
    if "incongruent" in follows and follows.mean() > _MOSTLY:
        return "Follows the distractor, and not the target", f"on {follows['incongruent']:.0%} of incongruent trials"
    if shares.iloc[0] > _MOSTLY:
        return "Keeps to one response", f"'{shares.index[0]}' on {shares.iloc[0]:.0%} of trials"
    if below:
        return (
            "Below chance, as if the keys were swapped, which --response-map can undo",
            f"{correct.mean():.0%} correct",
        )
    return "Near chance, so the parameters say little", f"{correct.mean():.0%} correct"


def check_exclusions(trials: Trials, fitted: Sequence[str]) -> Check | None:
    """Speaks up if much of the selected data, or a whole person, was left out."""
    shown = trials.frame[trials.frame["shown"]]
    share = (shown["reason"] != "").groupby(shown["participant"], sort=False).mean()
    people = [str(person) for person in share.index[(share > 0.25) | ~share.index.isin(fitted)]]
    if not people:
        return None
    details = [f"{share[person]:.0%}" for person in people]
    text = f"No: many trials are excluded for {name_people(people, details)}. See the 'reason' column of trials.csv."
    return Check("Most trials are used", "caution", text, people, without_people(trials, people))


def check_images(merged: int, size: int) -> Check | None:
    if not merged:
        return None
    text = (
        f"No: {counted(merged, 'image')} became identical to another when scaled and placed on the background. "
        "If they should differ, raise --image-size or change --background."
    )
    return Check("Images stay distinct", "caution", text, retry={"image_size": min(512, 2 * size)})
