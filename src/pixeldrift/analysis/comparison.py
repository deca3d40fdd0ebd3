"""Differences between models' log-likelihoods on the same trials."""

import pandas as pd

from pixeldrift.inference.scores import FEWEST_IMAGES, standard_error


def compare_scores(
    scores: pd.DataFrame, people: pd.Series, images: pd.Series | None = None, held_out: bool = False
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The overall table, best first, and the table by person. `scores` has a column per model and a row per trial.

    A `difference` is from the overall best model, per trial. `se` takes trials as independent, and so is about these
    people and images. `se_people` is about other people like them, `se_images` about other images, and `se_both`
    about both at once. `images` that were `held_out` whole are a sample, however few they are.
    """
    scores = scores[scores.mean().sort_values(ascending=False, kind="stable").index]
    behind = scores.sub(scores.iloc[:, 0], axis=0)
    samples = {"se_people": [people]} if people.nunique() > 1 else {}
    if images is not None and images.nunique() >= (2 if held_out else FEWEST_IMAGES):
        samples |= {"se_images": [images]} | ({"se_both": [people, images]} if samples else {})
    overall = pd.DataFrame({"trials": len(scores), "log_lik": scores.mean(), "difference": behind.mean()})
    for name, own in {"se": [], **samples}.items():
        overall[name] = [standard_error(behind[model], *own) for model in behind]
    by_person = behind.groupby(people, sort=False)
    if "se_people" in samples:
        overall["best_for"] = by_person.mean().idxmax(axis=1).value_counts().reindex(scores.columns, fill_value=0)
    parts = {
        "trials": by_person.count(),
        "log_lik": scores.groupby(people, sort=False).mean(),
        "difference": by_person.mean(),
        "se": by_person.agg(standard_error),
    }
    each = pd.DataFrame({name: table.unstack() for name, table in parts.items()})
    return overall.rename_axis("run").reset_index(), each.rename_axis(["run", "participant"]).reset_index()
