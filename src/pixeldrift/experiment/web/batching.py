"""Lets requests that arrive together share their costs, so that a busy server does less work for each."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Generic, TypeVar, final

from pixeldrift.experiment.database.store import Row, Store
from pixeldrift.experiment.running.messages import Refusal
from pixeldrift.stimuli.dots import DotField, Floats, move_dots

Job = TypeVar("Job")
Result = TypeVar("Result")

_POSITIONS_AT_ONCE = 50_000


@final
class Batcher(Generic[Job, Result]):
    """Gathers the jobs of one turn of the event loop, and gives them to `work`. If that fails, they all do."""

    def __init__(self, work: Callable[[list[Job]], list[Result | Refusal]]) -> None:
        self._work = work
        self._jobs: list[Job] = []
        self._batch: asyncio.Task[list[Result | Refusal]]

    async def __call__(self, job: Job) -> Result:
        place = len(self._jobs)
        self._jobs.append(job)
        if not place:
            self._batch = asyncio.create_task(self._flush())
        outcome = (await asyncio.shield(self._batch))[place]
        if isinstance(outcome, Refusal):
            raise outcome
        return outcome

    async def _flush(self) -> list[Result | Refusal]:
        jobs, self._jobs = self._jobs, []
        return self._work(jobs)


def commit_together(store: Store, steps: list[Callable[[], Any]]) -> list[Any]:
    """Each step's result or refusal, once all are on disk. A commit can take 10 ms, too long to make one for each."""
    outcomes = []
    with store.transaction():
        for step in steps:
            try:
                outcomes.append(step())
            except Refusal as refusal:
                outcomes.append(refusal)
    return outcomes


def move_together(trials: list[tuple[DotField, Row]]) -> list[Floats | Refusal]:
    """Each trial's positions. Several movies of one field cost little more than one."""
    alike, movies = defaultdict(list), dict[int, Floats]()
    for place, (field, _) in enumerate(trials):
        alike[field].append(place)
    for field, places in alike.items():
        count = max(1, _POSITIONS_AT_ONCE // (field.frames * field.dots))
        for start in range(0, len(places), count):
            some = places[start : start + count]
            columns = ([trials[place][1][name] for place in some] for name in ("target", "coherence", "dot_seed"))
            movies.update(zip(some, move_dots(field, *columns).positions, strict=True))
    return [movies[place] for place in range(len(trials))]
