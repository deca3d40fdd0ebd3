"""The part of `learning fit` that asks by which rule people learned."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pixeldrift.learning.fitting.pooled import learning_rates, weigh_rules
from pixeldrift.learning.fitting.replay import History, Replay
from pixeldrift.learning.fitting.rules_page import add_group, add_people, add_second_test
from pixeldrift.learning.fitting.search import search
from pixeldrift.learning.fitting.second_test import predict_second_test
from pixeldrift.learning.fitting.verdicts import fits_alone, stretches, verdict
from pixeldrift.learning.population import Tuning
from pixeldrift.learning.rules import NO_LEARNING
from pixeldrift.model.spec import POPULATION
from pixeldrift.progress import Progress
from pixeldrift.report.results import Results


def add_rules(
    results: Results,
    histories: Mapping[str, History],
    test: pd.DataFrame,
    positive: str,
    tuning: Tuning,
    progress: Progress,
) -> None:
    """`test` has the second test's trials, if any: `participant`, `group`, `trial` (from 0), `side` and `choice`."""
    replay, people = Replay(list(histories.values()), tuning), pd.Index(list(histories))
    test = test.assign(person=people.get_indexer(pd.Index(test["participant"]))).query("person >= 0")
    before = predicted = None
    if len(test):
        with progress.task("Predicting the second test", None):
            first = test.groupby("person")["trial"].min().reindex(range(len(people))).to_numpy()
            before = search(replay, np.fmin(first, replay.lengths).astype(np.intp))
            predicted = predict_second_test(replay, before, test[test["side"] != 0])
    with progress.task("Fitting the rules", None):
        alone = search(replay, replay.lengths, before)
        rules, pooled = weigh_rules(replay, alone)
    learner = max(pooled.keys() - {NO_LEARNING}, key=rules.set_index("rule")["log_evidence"].__getitem__)
    rates, sure = learning_rates(replay, pooled[learner], progress)

    table, probability = fits_alone(replay, alone)
    verdicts, fits, choices = {}, {}, {}
    for place, (person, history) in enumerate(histories.items()):
        fits[person], own = table.loc[[place]], probability[place, :, : len(history.level)]
        verdicts[person], choices[person] = pd.DataFrame([verdict(history, fits[person], own)]), stretches(history, own)
    tables = [pd.concat(part, names=["participant"]).reset_index(level=0) for part in (verdicts, fits, choices)]
    names = pd.DataFrame({"participant": [*people, POPULATION][: len(rates)], "rule": learner})
    rates = names.join(rates).assign(alone=table["rate"][table["rule"] == learner])
    add_group(results, rules, tables[0], rates, sure)
    if predicted is not None:
        add_second_test(results, predicted, positive)
    add_people(results, positive, *tables)
