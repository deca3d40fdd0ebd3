"""What the page of any later analysis says about the fits that it rests on."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pixeldrift.analysis.verdict import name_people
from pixeldrift.report.page.document import Block
from pixeldrift.report.results import Results


def add_fits(results: Results, records: Mapping[str, Mapping[str, Any]]) -> None:
    """Their cautions still hold, so each is repeated. `records` are run.json or cohort.json, by the fit's name."""
    raised: dict[tuple[str, str], dict[str, str]] = {}
    for name, record in records.items():
        for check in record["diagnostics"]["checks"]:
            if check["status"] != "ok":
                raised.setdefault((check["name"], check["status"]), {})[name] = check["text"]
    rows = [
        f"{'FAILED' if status == 'failed' else 'Caution'}"
        + f" for {name_people(list(texts))}" * (len(records) > 1)
        + f": {check}? {next(iter(texts.values())) if len(texts) == 1 else 'Their own reports say more.'}"
        for (check, status), texts in raised.items()
    ]
    fits = "the fit" if len(records) == 1 else "the fits"
    results.add_text(
        f"These cautions about {fits} hold here too." if rows else f"No check on {fits} raised a caution.", "trust"
    )
    for row in rows:
        results.add(Block("caution", row), "trust")
    if rows:
        results.add_table("cautions", pd.DataFrame({"caution": rows}))
    kinds = dict.fromkeys(
        f"the decision model '{own['settings']['decision']}' with the encoder "
        f"'{own.get('model', own['settings'])['encoder']}', on {own['data']['source']}"
        for own in records.values()
    )
    text = f"It uses {fits} of {'; '.join(list(kinds)[:8])}."
    results.add_text(text, "about")
    results.add_methods(f"{text} Each fit's own report has its methods.")
