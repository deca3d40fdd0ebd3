"""The part of a page on which each person can be looked up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import final

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from pixeldrift.analysis.predictive import ALL
from pixeldrift.analysis.verdict import Verdict
from pixeldrift.model.spec import POPULATION
from pixeldrift.report.behaviour import people_summaries
from pixeldrift.report.page.document import Block, Cells
from pixeldrift.report.results import Results

MEASURES = {
    "accuracy": "Accuracy",
    "omissions": "Share of omissions",
    "mean_rt": "Mean RT, without errors (s)",
    "error_rt": "Median RT of errors (s)",
    "rt_0.1": "Fastest tenth of RTs end at (s)",
    "rt_0.5": "Median RT (s)",
    "rt_0.9": "Slowest tenth of RTs begin at (s)",
    "rt_effect": "Congruency effect on RT (s)",
    "accuracy_effect": "Congruency effect on accuracy",
}
_LISTED = ("b", "a", "t0", "drift", "drift_match")
_LEFT, _RIGHT, _TOP, _BOTTOM = 30, 450, 5, 182  # of a chart, in its own units


@final
@dataclass(frozen=True)
class _Chart:
    """An RT distribution as SVG points. Matplotlib would take minutes to draw one for each of 500 people."""

    bars: Sequence[str]
    lines: Sequence[str]
    ticks: Sequence[tuple[int, str]]

    @staticmethod
    def of(densities: pd.DataFrame) -> "_Chart":
        rt = densities["rt"].to_numpy().reshape(2, -1)[0]
        signs = np.where(densities["outcome"] == "error", -1, 1)
        data, model = ((signs * densities[name].to_numpy()).reshape(2, -1) for name in ("data", "model"))
        edges, heights = (
            np.append(rt, 2 * rt[-1] - rt[-2]) - (rt[1] - rt[0]) / 2,
            [np.min([data, model]), np.max([data, model])],
        )

        def across(times: np.ndarray) -> np.ndarray:
            return np.asarray(np.interp(times, edges[[0, -1]], [_LEFT, _RIGHT]).round(), int)

        def points(times: np.ndarray, values: np.ndarray) -> str:
            up = np.interp(values, heights, [_BOTTOM, _TOP]).round().astype(int)
            return " ".join(f"{x},{y}" for x, y in zip(across(times).tolist(), up.tolist(), strict=True))

        ticks = np.array([own for own in MaxNLocator(6).tick_values(*edges[[0, -1]]) if edges[0] <= own <= edges[-1]])
        return _Chart(
            [points(edges.repeat(2), np.pad(own.repeat(2), 1)) for own in data],
            [points(rt, own) for own in model],
            [(int(x), f"{own:g}") for x, own in zip(across(ticks), ticks, strict=True)],
        )


@final
@dataclass(frozen=True)
class _Person:
    anchor: str
    name: str
    cautions: Sequence[str]
    chart: _Chart | None
    measures: Cells
    parameters: Cells


def main_measures(rows: pd.DataFrame) -> pd.DataFrame:
    """Those of the predictive table's rows that a page lists, with each measure in words."""
    own = rows[(rows["condition"] == ALL) & rows["measure"].isin(MEASURES)]
    own = own.sort_values("measure", key=lambda names: names.map(list(MEASURES).index), kind="stable")
    return own.assign(measure=own["measure"].map(MEASURES))[
        ["participant", "measure", "data", "model", "lower", "upper"]
    ]


def add_people(results: Results, cautions: Mapping[str, Sequence[str]], links: Mapping[str, str]) -> None:
    """A figure and a sortable table, from the tables `predictive` and `parameters`. `links` lead to each person."""
    rows, parameters = results.tables["predictive"], results.tables["parameters"]
    rows = rows[(rows["condition"] == ALL) & (rows["participant"] != POPULATION)]
    results.add(Block("heading", "Each person", "people"))
    if figure := people_summaries(rows, [person for person, own in cautions.items() if own]):
        caption = (
            "Each point is a person, with 1 SE of their data. The grey line is equality, and orange diamonds are the "
            "people who have a caution."
        )
        results.add_figure("people", figure, caption)
    table = rows.groupby("participant", sort=False)[["trials"]].max().reindex(list(links))
    for measure in ("accuracy", "mean_rt"):
        if len(own := rows[rows["measure"] == measure].set_index("participant")):
            table[[measure, f"predicted_{measure}"]] = own[["data", "model"]]
    listed = parameters[parameters["parameter"].isin(_LISTED)]
    table = table.join(listed.pivot(index="participant", columns="parameter", values="estimate"))
    table.insert(0, "cautions", [len(cautions[person]) for person in table.index])
    results.add_table("people", table := table.reset_index(names="participant"))
    caption = "Choose a name to see that person, or a heading to sort. Times are in seconds"
    results.show_table("people", table, caption, links=links)


def add_everyone(results: Results, verdict: Verdict, densities: pd.DataFrame) -> None:
    """`add_people`, and for each a view of their own that stays hidden until it is chosen."""
    measures, parameters, charts = (
        dict(list(own.groupby("participant", sort=False)))
        for own in (main_measures(results.tables["predictive"]), results.tables["parameters"], densities)
    )
    people = [
        _Person(
            f"person-{number}",
            str(name),
            [f"{check.name}? {check.text}" for check in verdict.checks if name in check.people],
            _Chart.of(charts[name]) if name in charts else None,
            Cells.of(measures.get(name, measures.get(POPULATION, rows).iloc[:0]).iloc[:, 1:]),
            Cells.of(rows.iloc[:, 1:]),
        )
        for number, (name, rows) in enumerate(parameters.items(), 1)
        if name != POPULATION
    ]
    add_people(results, {own.name: own.cautions for own in people}, {own.name: f"#{own.anchor}" for own in people})
    results.add(Block("people", content=people))
