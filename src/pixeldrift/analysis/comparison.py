"""Differences between models' log-likelihoods on the same trials."""

import pandas as pd


def compare_scores(scores: pd.DataFrame, people: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The overall table, best first, and the table by person. `scores` has a column per model and a row per trial.

    A `difference` is from the overall best model, per trial. `se` takes trials as independent, and so is
    about these people. `se_people` takes people as the sample, and so is about others like them.
    """
    scores = scores[scores.mean().sort_values(ascending=False, kind="stable").index]
    behind = scores.sub(scores.iloc[:, 0], axis=0)
    count, by_person = people.nunique(), behind.groupby(people, sort=False)
    residuals = (behind - behind.mean()).groupby(people).sum()
    overall = pd.DataFrame(
        {"trials": len(scores), "log_lik": scores.mean(), "difference": behind.mean(), "se": behind.sem()}
    )
    if count > 1:
        overall["se_people"] = (residuals.pow(2).sum() * count / (count - 1)) ** 0.5 / len(scores)
        overall["best_for"] = by_person.mean().idxmax(axis=1).value_counts().reindex(scores.columns, fill_value=0)
    parts = {
        "trials": by_person.count(),
        "log_lik": scores.groupby(people, sort=False).mean(),
        "difference": by_person.mean(),
        "se": by_person.sem(),
    }
    each = pd.DataFrame({name: table.unstack() for name, table in parts.items()})
    return overall.rename_axis("run").reset_index(), each.rename_axis(["run", "participant"]).reset_index()
