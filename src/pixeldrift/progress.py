"""Progress bars and notes on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import final

from rich import progress as bars
from rich.console import Console


@final
class Progress:
    """Shows how far a long job has come, unless it is `quiet`."""

    def __init__(self, quiet: bool = True) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True)
        self._speaks = True

    def bars_only(self) -> "Progress":
        """For one of many jobs, whose notes would bury the list of them."""
        progress = Progress(self._console.quiet)
        progress._speaks = False
        return progress

    def say(self, text: str) -> None:
        if self._speaks:
            self._console.print(text)

    @contextmanager
    def task(self, name: str, total: int | None, done: int = 0) -> Iterator[Callable[[int], None]]:
        """Yields a function that advances the bar. A log file gets a line for each tenth of a long task instead."""
        left = [bars.TaskProgressColumn(), bars.TimeRemainingColumn(), "left"] if total else []
        live = (self._console.is_terminal or self._console.is_jupyter) and not self._console.quiet
        columns = ["{task.description}", bars.BarColumn(), bars.TimeElapsedColumn(), *left]
        bar = bars.Progress(*columns, console=self._console, transient=True, disable=not live, refresh_per_second=4)  # type: ignore[arg-type]
        task = bar.add_task(name, total=total, completed=done)
        state = bar.tasks[0]

        def advance(count: int) -> None:
            tenth = state.percentage // 10
            bar.advance(task, count)
            if not live and state.percentage // 10 > tenth and (state.time_remaining or 0) + (state.elapsed or 0) > 10:
                self.say(f"{name}: {state.percentage:.0f}%, about {state.time_remaining or 0:.0f} s left")

        bar.start()
        try:
            yield advance
        finally:
            if live:
                bar.stop()
