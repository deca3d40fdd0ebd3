"""Lays out the tables and figures of `analyze`, which are also those of the visual accumulator paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, final

import pandas as pd

from pixeldrift.analysis.group import FEWEST_PEOPLE
from pixeldrift.analysis.summary import Tables, where
from pixeldrift.errors import counted, listing
from pixeldrift.report import effect_panels, layer_panels
from pixeldrift.report.fits import add_fits
from pixeldrift.report.lettered import Panel, lettered
from pixeldrift.report.results import Results

_EXAMPLES, _MOST_NOTICES = 4, 6
_LEARNED = 0.9  # a control's accuracy

PAPER_FIGURES = {
    "behaviour": "2",
    "target_code": "3",
    "irrelevant_code": "4",
    "alignment": "5",
    "control": "6",
    "examples": "S1",
    "covariates": "S2",
    "features": "S3",
    "delta_and_accuracy": "S4",
    "selective_units": "S5",
    "suppression": "S6",
    "alignment_and_rt": "S7",
    "control_features": "S8",
}


@final
@dataclass(frozen=True)
class Analysis:
    """All that `analyze` found.

    Attributes:
        covariates: A column for each, indexed by person.
        records: Each run's run.json, by its name.
        unfitted: The people of a cohort who have no run, with the reasons.
        control: Whether controls were asked for.
    """

    tables: Tables
    covariates: pd.DataFrame
    notices: Sequence[str]
    records: Mapping[str, Mapping[str, Any]]
    unfitted: Mapping[str, str]
    control: bool

    @property
    def simulated(self) -> str:
        count = sum(bool(record["simulated_from"]) for record in self.records.values())
        return f"{counted(count, 'run')} of {len(self.records)} fitted simulated players, not people." if count else ""


@final
@dataclass(frozen=True)
class _Page:
    results: Results
    tables: Tables
    numbered: bool

    def named(self, name: str, caption: str) -> tuple[str, str]:
        number = PAPER_FIGURES.get(name) if self.numbered else None
        return (f"figure_{number}", f"Figure {number}. {caption}") if number else (name, caption)

    def figure(self, name: str, parts: Sequence[Panel], columns: int = 3) -> None:
        if parts:
            figure, caption = lettered(parts, columns)
            name, caption = self.named(name, caption)
            self.results.add_figure(name, figure, caption)

    def table(self, name: str, caption: str) -> None:
        if name in self.tables:
            self.results.add_table(name, self.tables[name], caption)


def fill_page(results: Results, analysis: Analysis, numbered: bool) -> None:
    """Add everything to `results`. `numbered` names the figures as the paper does."""
    page = _Page(results, analysis.tables, numbered)
    for name, table in analysis.tables.items():
        results.add_table(name, table)
    _introduce(page, analysis)
    _behaviour(page, analysis)
    if course := layer_panels.time_course(analysis.tables):
        results.add_heading("The time course of the evidence")
        page.figure("time_course", course)
    _representations(page, analysis)
    _control(page, analysis)


def _introduce(page: _Page, analysis: Analysis) -> None:
    results, people = page.results, page.tables["people"]
    included = where(people, included=True)
    results.add_text(
        f"This sets models against people, and measures what their encoders represent, for "
        f"{counted(len(people), 'person', 'people')}. It uses held-out trials alone, so its values differ a little "
        "from those on a fit's own page. Unless a caption says otherwise, a bar is a 95% bootstrap interval: over "
        f"people, or over trials in one person's panel. Statistics across people need {FEWEST_PEOPLE} or more.",
        "about",
    )
    results.add_methods(
        f"We compared models with people on held-out trials, with the analyses of the visual accumulator model "
        f"({results.cite('vam')}). Intervals are 95% bootstrap intervals."
    )
    add_fits(results, analysis.records)
    if any(record["diagnostics"]["split"] != "test" for record in analysis.records.values()):
        results.add_notice(
            "Some runs have no test trials, so their validation trials are used, which the fit has seen."
        )
    if analysis.unfitted:
        results.add_notice(f"The cohort has no run for {listing(analysis.unfitted, 8)}.")
    if len(left := where(people, included=False)):
        results.add_notice(
            f"Left out of everything across people, as failed or excluded: {listing(left['participant'], 8)}. "
            "Their own rows are still in the tables."
        )
    if (included["fit"] == "failed").any():
        results.add_notice("Every fit FAILED its checks. These results show how; do not interpret them.")
    for notice in analysis.notices[:_MOST_NOTICES]:
        results.add_notice(notice)
    if len(analysis.notices) > _MOST_NOTICES:
        results.add_table("notices", pd.DataFrame({"notice": analysis.notices}), "All of the notices")


def _behaviour(page: _Page, analysis: Analysis) -> None:
    results, tables = page.results, page.tables
    speeds = where(tables["behaviour"], source="data").set_index("participant")["mean_rt"]
    ranked = list(speeds[where(tables["people"], included=True)["participant"]].sort_values().index)
    results.add_heading("Behaviour, model against person")
    page.figure("behaviour", effect_panels.overview(tables, analysis.covariates, ranked[len(ranked) // 2]), columns=4)
    page.table("agreement", "Model against data across people. The ceiling is the r that the true model would reach")
    page.table("behaviour", "Each person. Times are in seconds, and mean RT is of correct responses")
    page.figure("delta_and_accuracy", effect_panels.distributional(tables))
    if tables["behaviour"][["rt_effect", "accuracy_effect"]].isna().all(axis=None):
        results.add_notice(
            "There are no congruency effects to show: they need congruent and incongruent trials, from --target and "
            "--distractor columns that hold response labels."
        )
    if "feature_effects" in tables:
        results.add_heading("Stimulus features")
        shown = list(
            dict.fromkeys(ranked[(2 * place + 1) * len(ranked) // (2 * _EXAMPLES)] for place in range(_EXAMPLES))
        )
        parts = effect_panels.examples(tables, shown)
        page.figure("examples", parts, columns=len(parts) // len(shown))
        page.table("feature_tests", "Each person's ANOVA on RT and chi-squared test on accuracy, and r with the model")
        if len(ranked) > 1 or tables["feature_effects"]["feature"].nunique() > 3:
            page.figure("features", effect_panels.centred_features(tables))
        page.table("feature_anovas", "Repeated-measures ANOVAs on mean RT")
    else:
        results.add_text("To see how other properties of the stimulus act, name their columns with --feature.")
    if len(analysis.covariates.columns):
        results.add_heading("Covariates")
        if _shared(analysis):
            results.add_notice(
                "These parameters are partially pooled, so they are not independent, and differences between people "
                "are shrunk. For the tests on them, fit with --pooling none."
            )
        page.figure("covariates", effect_panels.parameters_by_covariate(tables, analysis.covariates), columns=4)
        page.table("covariate_tests", "An ANOVA for groups, and a permutation test of r for numbers")


def _shared(analysis: Analysis) -> bool:
    return any(len(record["model"]["windows"]) > 1 for record in analysis.records.values())


def _representations(page: _Page, analysis: Analysis) -> None:
    results, tables = page.results, page.tables
    results.add_heading("Representations")
    starts = {
        record["training"]["route"]: record["training"]["story"]
        for record in reversed([*analysis.records.values()])
        if record["training"]["route"]
    }
    if not starts:
        results.add_notice("There are no representations to measure, because the fit has no encoder.")
        return
    for method, description in starts.items():
        count = sum(record["training"]["route"] == method for record in analysis.records.values())
        opening = "" if len(analysis.records) == 1 else f"For {counted(count, 'run')}, such as this one: "
        results.add_text(opening + description)
    if "frozen" in starts:
        results.add_notice(
            "A frozen encoder has learned nothing from behaviour, so its representations describe its pre-training and "
            "not the person. To study what behaviour shapes, fit with --training scratch or fine-tuned."
        )
    if "representation_means" not in tables:
        results.add_text("These stimuli cannot support the measures, as the notice above explains.")
        return
    stimuli = tables["stimuli"]
    results.add_text(
        f"Each encoder is measured on about {stimuli['images'].median():,.0f} {stimuli['rule'].iloc[0]}, of which "
        f"{stimuli['seen_in_training'].mean():.0%} were also among its training images."
    )
    if _shared(analysis):
        results.add_notice(
            "People share an encoder, so each measure has one value for them all. Statistics across people need an "
            "encoder for each: fit with --pooling none."
        )
    gaps = tables["representations"].query("value.isna()")[["measure", "feature"]].drop_duplicates()
    if len(gaps):
        results.add_notice(
            f"The stimuli cannot support {listing(map(' of '.join, gaps.to_numpy()))} for every encoder."
        )
    page.figure("target_code", layer_panels.target_code(tables))
    if "selective_units" in tables:
        cells = tables["selective_units"]
        name, caption = page.named("selective_units", f"The selective (+) units of {cells['participant'].iloc[0]}.")
        results.add_figure(name, layer_panels.selective_units(cells), caption)
    page.figure("irrelevant_code", layer_panels.irrelevant_code(tables))
    page.figure("alignment", layer_panels.alignment(tables))
    page.figure("alignment_and_rt", layer_panels.correlations(tables, ["alignment"], ["rt_effect"]))
    effects = ["accuracy_effect", "rt_effect"]
    page.figure("suppression", layer_panels.correlations(tables, ["decoding", "information"], effects), columns=2)
    page.table("representation_correlations", "Permutation tests, with Bonferroni's correction over layers")


def _control(page: _Page, analysis: Analysis) -> None:
    results, tables = page.results, page.tables
    if "control" not in tables:
        if not analysis.control and any(own["model"]["canvas"] for own in analysis.records.values()):
            results.add_text("To compare each encoder with one that is trained only to do the task, pass --control.")
        return
    results.add_heading("The task-optimised control")
    results.add_text(
        "Each control has its fit's network, training images and starting weights, and was trained by cross-entropy "
        "to name the target. "
        + (
            "It took the fit's own steps: as many, with the same batches, augmentation and learning rates."
            if tables["control"]["matched"].all()
            else "One that is not 'matched' below had no steps to copy, and was trained to master the task."
        )
    )
    if any(record["training"]["route"] != "scratch" for record in analysis.records.values()):
        results.add_notice(
            "A pre-trained encoder is partly task-optimised itself, so this is not the paper's comparison of behaviour "
            "with the task. Its control starts from before any pre-training on these stimuli."
        )
    if len(weak := tables["control"].query(f"accuracy < {_LEARNED}")):
        results.add_notice(
            f"The control of {listing(weak['participant'])} is under {_LEARNED:.0%} correct, so it has not mastered "
            "the task, and its differences may only reflect that."
        )
    page.figure("control", layer_panels.against_control(tables))
    page.figure("control_features", layer_panels.features_against_control(tables))
    page.table("control", "Each control on held-out trials. Confidence is the probability of its own choice")
    page.table("confidence_test", "Confidence on congruent less incongruent trials, by Wilcoxon's signed-rank test")
    page.table("control_minus_fitted", "Paired permutation tests, with Bonferroni's correction over layers")
