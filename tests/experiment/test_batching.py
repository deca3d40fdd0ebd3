import asyncio
import sqlite3
from dataclasses import asdict
from functools import partial

import pytest
from experiment.rig import rebuild

from pixeldrift.experiment import folder
from pixeldrift.experiment.running.messages import Refusal
from pixeldrift.experiment.web.batching import Batcher, commit_together, move_together
from pixeldrift.stimuli.dots import DotField


def together(engine, path, steps):
    """Each step's error, or how many consents another connection can see at the moment of its reply."""
    batcher = Batcher(partial(commit_together, engine.store))

    async def request(step):
        await batcher(partial(*step))
        with folder.opened(path) as reader:
            return reader.value("SELECT count(consented) FROM participants")

    async def all_of_them():
        return await asyncio.gather(*map(request, steps), return_exceptions=True)

    return asyncio.run(all_of_them())


@pytest.mark.parametrize("error", [Refusal(409, "No."), sqlite3.OperationalError("database or disk is full")])
def test_a_refusal_undoes_its_own_step_and_a_failure_is_never_acknowledged(start, tmp_path, error):
    engine, tokens = start()

    def fails():
        with engine.store.transaction():
            engine.consent(tokens[1])
            raise error

    outcomes = together(engine, tmp_path, [(engine.consent, tokens[0]), (fails,), (engine.consent, tokens[2])])
    assert outcomes == ([2, error, 2] if isinstance(error, Refusal) else [error] * 3)
    assert together(engine, tmp_path, [(engine.consent, tokens[1])]) == [3 if isinstance(error, Refusal) else 1]


def test_movies_made_together_are_each_trials_own():
    fields, targets = [DotField(), DotField(duration_ms=150), DotField()], ["expansion", "contraction"]
    trials = [(fields[n % 3], {"target": targets[n % 2], "coherence": n / 50, "dot_seed": n}) for n in range(50)]
    for (field, row), positions in zip(trials, move_together(trials), strict=True):
        assert (positions == rebuild(row | asdict(field))).all()
