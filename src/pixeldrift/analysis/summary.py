"""The tables across people, from those with rows for each person."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from scipy import stats

from pixeldrift.analysis import group

Tables = dict[str, pd.DataFrame]

MEASURES = ("mean_rt", "accuracy", "rt_effect", "accuracy_effect")
MEAN_RTS = ("mean_rt (data)", "mean_rt (model)")
ALPHA = 0.05


def across_people(tables: Tables, excluded: Collection[str], covariates: pd.DataFrame) -> Tables:
    """Every table that the given ones support. `covariates` has a column of numbers or groups for each, by person."""
    kept = {name: table[~table["participant"].isin(excluded)] for name, table in tables.items()}
    kept = {name: table for name, table in kept.items() if len(table)}
    found = {"agreement": _agreement(kept["behaviour"], kept["standard_errors"])}
    for name, source, by, value, beside in [
        ("delta_plot_means", "delta_plots", ["source", "quantile"], "rt_effect", ["rt"]),
        ("conditional_accuracy_means", "conditional_accuracy", ["source", "congruency", "bin"], "accuracy", ["rt"]),
        ("drift_means", "drifts", ["congruency", "accumulator"], "drift", []),
        ("time_course_means", "time_course", ["measure", "feature", "step"], "value", ["time"]),
        ("representation_means", "representations", ["network", "layer", "measure", "feature"], "value", ["chance"]),
    ]:
        if source in kept:
            found[name] = group.mean_over_people(kept[source], by, value, beside)
    if "feature_effects" in kept and "rt_distributions" in kept:
        found |= _features(kept["feature_effects"])
    if len(covariates.columns) and "person_measures" in kept:
        found |= _covariates(kept["person_measures"], covariates)
    if "representations" in kept:
        found["representation_correlations"] = _correlations(kept["representations"], kept["behaviour"])
    if "control" in kept:
        found |= _control(kept)
    tested = {name: table.dropna(subset="p") if "p" in table else table for name, table in found.items()}
    return {name: table for name, table in tested.items() if len(table)}


def where(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The rows that have these values."""
    return table[(table[list(values)] == list(values.values())).all(axis=1)]


def by_person(table: pd.DataFrame, column: str, **values: object) -> pd.Series:
    """One column of the rows that have these values, indexed by participant."""
    return where(table, **values).set_index("participant")[column]


def modulated(tables: Tables) -> pd.DataFrame:
    """The rows of `feature_tests` in which a feature moves an included person's RT."""
    tests = tables.get("feature_tests", pd.DataFrame(columns=["participant", "feature", "rt_p", "r"]))
    included = tests["participant"].map(by_person(tables["people"], "included")).astype(bool)
    return tests[included & (tests["rt_p"] < ALPHA) & tests["r"].notna()]


def _agreement(behaviour: pd.DataFrame, errors: pd.DataFrame) -> pd.DataFrame:
    """`ceiling` is the r that the true model would reach, given the sampling error of so many trials."""
    rows = []
    for name in MEASURES:
        data, model = (by_person(behaviour, name, source=source) for source in ("data", "model"))
        reliable = 1 - np.square(errors[name]).mean() / data.var() if data.nunique() > 1 else np.nan
        rows.append({"measure": name, **group.correlation(data, model), "ceiling": np.sqrt(np.clip(reliable, 0, 1))})
    return pd.DataFrame(rows)


def _features(effects: pd.DataFrame) -> Tables:
    keys = ["source", "feature"]
    centred = effects.assign(
        rt=effects["mean_rt"] - effects.groupby(["participant", *keys])["mean_rt"].transform("mean")
    )
    tests, contrasts = [], []
    for (source, feature), own in centred.groupby(keys, sort=False):
        cells = own.pivot(index="participant", columns="level", values="rt")[own["level"].unique()]
        tests.append({"source": source, "feature": feature, **group.repeated_anova(cells)})
        contrasts += [{"source": source, "feature": feature, **row} for row in group.paired_contrasts(cells)]
    return {
        "feature_means": group.mean_over_people(centred, [*keys, "level"], "rt"),
        "feature_anovas": group.corrected(pd.DataFrame(tests), ["source"]),
        "feature_contrasts": group.corrected(pd.DataFrame(contrasts), keys) if contrasts else pd.DataFrame(),
    }


def _covariates(measures: pd.DataFrame, covariates: pd.DataFrame) -> Tables:
    rows, means = [], []
    for name in covariates.columns:
        own = measures.assign(covariate=name, group=covariates[name].reindex(measures["participant"]).array)
        grouped = isinstance(covariates[name].dtype, pd.CategoricalDtype)
        if grouped:
            ordered = own.sort_values("group", kind="stable")
            means.append(group.mean_over_people(ordered, ["covariate", "measure", "group"], "value"))
        for measure, cell in own.groupby("measure", sort=False):
            values, covariate = cell["value"], cell["group"]
            test = group.between_groups(values, covariate) if grouped else group.correlation(covariate, values)
            rows.append({"covariate": name, "measure": measure, "behaviour": measure in MEAN_RTS, **test})
    tests = group.corrected(pd.DataFrame(rows), ["covariate", "behaviour"]).drop(columns="behaviour")
    return {"covariate_tests": tests, "covariate_means": pd.concat(means) if means else pd.DataFrame()}


def _correlations(representations: pd.DataFrame, behaviour: pd.DataFrame) -> pd.DataFrame:
    """Each layer's alignment, and its decoding of and information on the distractor, against the model's effects."""
    own = representations.query("network == 'fitted' and feature == 'distractor' and measure != 'tolerance'")
    rows = [
        {"measure": measure, "effect": effect, "layer": layer}
        | group.correlation(by_person(cell, "value"), by_person(behaviour, effect, source="model"))
        for effect in ("accuracy_effect", "rt_effect")
        for (measure, layer), cell in own.groupby(["measure", "layer"], sort=False)
    ]
    return group.corrected(pd.DataFrame(rows), ["measure", "effect"]) if rows else pd.DataFrame()


def _control(tables: Mapping[str, pd.DataFrame]) -> Tables:
    control = tables["control"]
    gain = (control["confidence_congruent"] - control["confidence_incongruent"]).dropna()
    found = {}
    if np.count_nonzero(gain) >= group.FEWEST_PEOPLE:
        test = stats.wilcoxon(gain[gain != 0])
        numbers = {"difference": gain.mean(), "cohens_d": gain.mean() / gain.std(), "W": test.statistic}
        found["confidence_test"] = pd.DataFrame([{"people": len(gain), **numbers, "p": test.pvalue}])
    if "representations" in tables:
        keys = ["measure", "feature", "layer"]
        rows = [
            dict(zip(keys, key, strict=True))
            | group.paired_difference(
                by_person(cell, "value", network="control") - by_person(cell, "value", network="fitted")
            )
            for key, cell in tables["representations"].groupby(keys, sort=False)
        ]
        found["control_minus_fitted"] = group.corrected(pd.DataFrame(rows), keys[:2])
    return found
