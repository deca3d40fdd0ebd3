"""Accounts of what training changed: hierarchical models with terms in time, ranked by leave-one-out scores."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import torch

from pixeldrift.inference.posterior import parts
from pixeldrift.learning.fitting.learners import CHANGE, Learners
from pixeldrift.learning.fitting.terms import Fitted, Term, fit_mode, with_terms

NOTHING, SEVERAL = "nothing", "several"
TIMED = ("caution", "t0")

ACCOUNTS = {
    NOTHING: (),
    "criterion": ("drift=progress",),
    "gain": ("gain=progress",),
    "weights": ("drift=positive_pool:progress", "drift=negative_pool:progress"),
    "caution": ("caution=progress",),
    "t0": ("t0=progress",),
}
"""Each one's terms, as `--vary` would write them."""

MARGIN = 2.0
"""Nats by which each further parameter must raise the score. A useless one gains that about once in 70 fits."""

_MARGIN_A_PERSON = 0.5  # in a group, where a further parameter gains a little from every misfit of the model


def accounts_for(timed: bool) -> dict[str, tuple[str, ...]]:
    """Each account's terms. Without RTs, t0 does nothing and caution is a gain."""
    own = {name: terms for name, terms in ACCOUNTS.items() if timed or name not in TIMED}
    return {**own, SEVERAL: tuple(term for name, terms in own.items() if name != "gain" for term in terms)}


def score_accounts(learners: Learners, advance: Callable[[int], None]) -> tuple[pd.DataFrame, Fitted]:
    """Each trial's log-likelihood under each account's fit to all the others; and the fit in which nothing changes."""
    frame, scores, unchanging = learners.frame, {}, None
    progress = np.log1p(frame["sitting"])  # practice gains most at first
    columns = frame.assign(progress=(progress - progress.mean()) / progress.std())
    for name, written in accounts_for(learners.spec.timed).items():
        terms = learners.stimulus_terms(pools=True)
        for parameter, term in (own.split("=") for own in written):
            values = columns[term.split(":")].to_numpy().prod(1)
            terms.append(Term(parameter, term, values, 2 * CHANGE[parameter], CHANGE[parameter] / 4))
        fit = fit_mode(*with_terms(learners.spec, learners.trials, terms), start=unchanging)
        scores[name] = torch.cat([fit.mode.leave_one_out(part) for part in parts(fit.likelihood, 2)]).numpy()
        unchanging = unchanging or fit
        advance(1)
    assert unchanging
    return pd.DataFrame(scores), unchanging


def choose(
    scores: pd.DataFrame, accounts: Mapping[str, tuple[str, ...]], people: int = 1
) -> dict[str, str | float | bool]:
    """The best account by its total over the trials of so many people, less a margin for each of its terms."""
    margin = max(MARGIN, _MARGIN_A_PERSON * people)
    ranked = (scores[list(accounts)].sum() - [margin * len(terms) for terms in accounts.values()]).sort_values(
        ascending=False
    )
    lead = float(ranked.iloc[0] - ranked.iloc[1])
    return {"changed": ranked.index[0], "clear": lead >= 1, "runner_up": ranked.index[1], "lead": lead}
