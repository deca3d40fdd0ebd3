"""The overview of a cohort."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import pandas as pd

from pixeldrift.analysis.verdict import Verdict
from pixeldrift.io.calls import Call
from pixeldrift.model.spec import Spec
from pixeldrift.report.results import PAGE, Results
from pixeldrift.runs.reporting import methods
from pixeldrift.runs.reporting.page import add_parameters, add_settings, begin
from pixeldrift.runs.reporting.people import add_people
from pixeldrift.trials.trials import Trials


def cohort_page(
    call: Call,
    trials: Trials,
    record: dict[str, Any],
    runs: Mapping[str, Any],
    verdict: Verdict,
    tables: Mapping[str, pd.DataFrame],
) -> Results:
    """`record` is cohort.json, `runs` has each fitted person's run.json, and `tables` gathers their tables."""
    first = next(iter(runs.values()))
    spec, interval = Spec.from_json(first["model"]), record["settings"]["interval"]
    results = begin(call, trials, record, spec, verdict)
    results.add_text("Each person has a model of their own, with no pooling between people.", "about")
    for person, reason in record["failures"].items():
        results.add_notice(f"'{person}' was not fitted. {reason}")
    for name, table in tables.items():
        results.add_table(name, table)
    add_parameters(results, spec, f"{100 * interval:g}% interval", None)
    cautions = {
        person: [check["name"] for check in run["diagnostics"]["checks"] if check["status"] != "ok"]
        for person, run in runs.items()
    }
    add_people(results, cautions, {person: f"{quote(record['people'][person]['folder'])}/{PAGE}" for person in runs})
    results.add_step("Compare the people's behaviour and models:", Call("analyze", {"runs": "."}), "analysis")

    methods.describe_data(results, trials)
    methods.describe_model(results, spec, first, "each person separately")
    if len({(run["model"]["encoder"], run["training"]["route"]) for run in runs.values()}) > 1:
        results.add_methods(
            "That was the first person's encoder. Held-out trials chose it, and its training, for each."
        )
    results.add_methods(
        f"We sampled each posterior by Hamiltonian Monte Carlo ({results.cite('hmc')}), with the seed "
        f"{record['settings']['seed']}. Each person's report has their priors, which scale with their response times, "
        f"and their diagnostics. The group's values are the means of people's posterior means, with "
        f"{100 * interval:g}% t intervals."
    )
    add_settings(results, record, spec)
    return results
