"""The checks on the trials and the images themselves, whatever the model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pixeldrift.analysis.verdict import Check, name_people
from pixeldrift.errors import counted
from pixeldrift.trials.accuracy import correctness
from pixeldrift.trials.offers import offer_mask


def check_omissions(frame: pd.DataFrame) -> Check | None:
    """Speaks up if many omissions were left out, which makes the rest look faster than they are."""
    share = (frame["reason"][frame["shown"]] == "omission").mean()
    if not share > 0.05:
        return None
    text = f"No: {share:.0%} of trials have no response, and are left out. If they are timeouts, pass --deadline."
    return Check("Omissions are modelled", "caution", text)


def check_chance(frame: pd.DataFrame, labels: Sequence[str]) -> Check | None:
    """Is anyone near or below chance, over all of their modelled trials?"""
    kept = frame[frame["reason"] == ""]
    scores = correctness(kept).groupby(kept["participant"], sort=False).agg(["mean", "count"]).dropna()
    if scores.empty:
        return None
    guessing = pd.Series(1 / offer_mask(kept, labels).sum(1), kept.index).where(correctness(kept).notna())
    chance = guessing.groupby(kept["participant"]).mean()[scores.index]
    error = np.sqrt(chance * (1 - chance) / scores["count"])
    below = scores["mean"] < chance - 3 * error
    near = ~below & (scores["mean"] < chance + np.maximum(0.05, 2 * error))
    sentences = [
        sentence.format(
            name_people(list(scores.index[group]), [f"{score:.0%} correct" for score in scores["mean"][group]])
        )
        for group, sentence in [
            (below, "Below chance, as if the keys were swapped: {}."),
            (near, "Near chance, so the parameters say little: {}."),
        ]
        if group.any()
    ]
    if not sentences:
        lowest = int(scores["mean"].argmin())
        text = f"Yes: the lowest accuracy is {scores['mean'].min():.0%}; chance is {chance.iloc[lowest]:.0%}."
        return Check("Above chance", "ok", text)
    return Check("Above chance", "caution", " ".join(sentences), [str(person) for person in scores.index[below | near]])


def check_exclusions(frame: pd.DataFrame, fitted: Sequence[str]) -> Check | None:
    """Speaks up if much of the selected data, or a whole person, was left out."""
    shown = frame[frame["shown"]]
    share = (shown["reason"] != "").groupby(shown["participant"], sort=False).mean()
    people = [str(person) for person in share.index[(share > 0.25) | ~share.index.isin(fitted)]]
    if not people:
        return None
    details = [f"{share[person]:.0%}" for person in people]
    text = f"No: many trials are excluded for {name_people(people, details)}. See the 'reason' column of trials.csv."
    return Check("Most trials are used", "caution", text, people)


def check_images(merged: int) -> Check | None:
    if not merged:
        return None
    text = (
        f"No: {counted(merged, 'image')} became identical to another when scaled and placed on the background. "
        "If they should differ, raise --image-size or change --background."
    )
    return Check("Images stay distinct", "caution", text)
