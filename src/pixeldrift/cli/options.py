"""Options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

TrialsFile = Annotated[
    list[str],
    typer.Argument(metavar="TRIALS...", help="CSV, Excel, JSON or Parquet files of trials, a folder, or a pattern."),
]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that 'pixeldrift fit' wrote.")]
CsvFile = Annotated[Path, typer.Option(metavar="FILE.csv", help="The table to write.")]
ResultsFolder = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the tables, figures and page.")]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda|mps", help="Where to compute.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers take one person each.")
]
Recipe = Annotated[str, typer.Option(metavar="fast|paper", help="The training schedule.")]
Epochs = Annotated[int | None, typer.Option(metavar="N", help="The length of training, instead of the recipe's.")]
Deadline = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="The time allowed. Omissions then count as censored trials.")
]
HoldOut = Annotated[
    str | None,
    typer.Option(
        metavar="trials|images|COLUMN",
        help="What is new in test trials: the trial, the image, or the value of a column.",
    ),
]
Offered = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The responses that each trial allows, as in left|right, or its condition."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a finished run.")]
OverwriteFile = Annotated[
    bool, typer.Option("--overwrite", help="Replace the file even if it is not this command's own earlier table.")
]
FreshSeed = Annotated[
    int | None, typer.Option(metavar="N", help="Repeats a simulation. By default a fresh seed is drawn and printed.")
]
Quiet = Annotated[bool, typer.Option("--quiet", help="Print no progress.")]

_READING: dict[str, tuple[Any, str, str]] = {
    "encoding": (str, "NAME", "The encoding of text files that are not UTF-8, such as cp1252."),
    "images": (Path, "DIR", "The folder under which the 'image' column's paths lie."),
    "samples": (Path, "FILE", "Evidence that changes within a trial: 'trial', 'onset' in seconds, and numbers."),
    "task": (
        str,
        "lim|flow|dots",
        "Draw the stimuli from the table: Lost in Migration, radial flow or left/right dots.",
    ),
    "frames": (int, "N", "Use each movie's first N frames."),
    "frame_rate": (float, "HZ", "The frames a second at which movies were shown, if not the files' own."),
    "rt": (str, "COLUMN", "The column of response times, if it is not 'rt'. 'none' reads choices alone."),
    "response": (str, "COLUMN", "The column of responses, if it is not 'response'."),
    "image": (str, "COLUMN", "The column of image files, if it is not 'image'."),
    "participant": (str, "COLUMN", "The column that names each person, if it is not 'participant'."),
    "target": (str, "COLUMN", "The column of correct responses, if it is not 'target'."),
    "distractor": (str, "COLUMN", "The column of distracting responses, if it is not 'flanker'."),
    "correct": (str, "COLUMN", "A column of 1 and 0, for a table that lacks the responses or the targets."),
    "rt_unit": (str, "s|ms", "The unit of the response times, if it is not seconds or the export's own."),
    "rt_range": (str, "LO,HI", "The RTs to model, in seconds. By default 0.1 s to the slowest plausible one."),
    "where": (list[str], "COLUMN=VALUE", "Keep only these rows. Also !=, <, >, <= and >=. Repeat to combine."),
    "response_map": (
        list[str],
        "KEY=LABEL,...",
        "Labels for keys. Prefix 'PERSON:' for one person, or name a CSV file.",
    ),
    "max_trials": (int, "N", "Model only each person's first N usable trials."),
}


def reads_trials(*without: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the options for reading a table, in place of its `**reading`."""

    def extend(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command)
        parameters = list(signature.parameters.values())[:-1]
        for name, (kind, metavar, text) in _READING.items():
            if name not in without:
                flag = "--" + name.replace("_", "-")
                option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading the table")
                annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
                parameters.append(
                    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
                )
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return command

    return extend
