"""The commands for psychometrics and perceptual learning."""

from pathlib import Path
from typing import Annotated, Any

import typer

import pixeldrift as pxd
from pixeldrift.cli.app import app, reproduce
from pixeldrift.cli.options import FreshSeed, Quiet, ResultsFolder, TrialsFile, reads_trials

learning = typer.Typer(no_args_is_help=True, help="Measure bias and learning, and simulate or fit learning rules.")
app.add_typer(learning, name="learning")

_NOT_ABOUT_CHOICES = (
    "samples",
    "images",
    "task",
    "frames",
    "frame_rate",
    "rt",
    "image",
    "distractor",
    "rt_unit",
    "rt_range",
    "max_trials",
)


def _option(metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


_POPULATION = "The population"
SignedLevel = Annotated[
    str | None,
    _option(
        "COLUMN", "Signed levels, or unsigned ones beside a target. By default 'strength', 'level' or 'coherence'."
    ),
]
Group = Annotated[str | None, _option("COLUMN", "The column of groups or conditions, if it is not 'group'.")]
After = Annotated[str | None, _option("LABEL", "The second test's phase, if it is not 'post'.")]
At = Annotated[float, _option("P", "The proportion that defines the threshold.")]
Seed = Annotated[int, _option("N", "Seeds the simulation.")]
Seeds = Annotated[int, _option("N", "How many simulated observers each mean is taken over.")]
Neurons = Annotated[int, _option("N", "How many neurons.", _POPULATION)]
Share = Annotated[float, _option("P", "The share of them that prefer positive levels (expansion).", _POPULATION)]
Steepness = Annotated[float, _option("K", "The steepness of their tuning curves.", _POPULATION)]
Midpoint = Annotated[float, _option("S0", "The strength that half activates them.", _POPULATION)]
Jitter = Annotated[float, _option("SD", "The noise on each neuron's steepness and midpoint.", _POPULATION)]


def _call(function: str, options: dict[str, Any], table: str = "", *columns: str) -> None:
    """Call a public function with a command's `locals()`, and print its notices and the main columns of one table."""
    given = {**options.pop("reading", {}), **options}
    results: pxd.Results = getattr(pxd, function)(**{name: value for name, value in given.items() if value is not None})
    if table in results.tables and not options["quiet"]:
        shown = results.tables[table]
        shown = shown[[*shown.columns[: list(shown).index(columns[0])], *columns]]
        typer.echo(shown.to_string(index=False, max_rows=30, na_rep="", float_format="{:.4g}".format))
    if results.summary:
        typer.echo(results.summary)
    for notice in results.notices:
        typer.echo(notice, err=True)
    typer.echo(f"Report: {Path(options['out']) / 'report.html'}")


@app.command()
@reads_trials(*_NOT_ABOUT_CHOICES, "correct")
def psychometric(
    trials: TrialsFile,
    out: ResultsFolder,
    level: Annotated[
        str | None, _option("COLUMN", "The stimulus levels. By default 'strength', 'level' or 'coherence'.")
    ] = None,
    by: Annotated[list[str] | None, _option("COLUMN", "Fit a curve for each value. Repeat to cross columns.")] = None,
    correct: Annotated[str | None, _option("COLUMN", "The column of 1 and 0 or of counts, if not 'correct'.")] = None,
    total: Annotated[
        str | None, _option("COLUMN", "Rows are counts: this many trials, --correct of them right.")
    ] = None,
    function: Annotated[
        str | None,
        _option("NAME", "weibull, logistic or gaussian. By default weibull, or logistic if a level is negative."),
    ] = None,
    alternatives: Annotated[
        int | None, _option("N", "The responses to choose from. By default the targets, or 2.")
    ] = None,
    yes_no: Annotated[
        bool, typer.Option("--yes-no", help="Fit the share of one response instead of accuracy.")
    ] = False,
    positive: Annotated[str | None, _option("LABEL", "That response.")] = None,
    at: At = 0.82,
    lapse: Annotated[float | None, _option("P", "Fix the lapse rate instead of fitting it.")] = None,
    guess: Annotated[float | None, _option("P", "Fix the lower asymptote.")] = None,
    interval: Annotated[float, _option("P", "The coverage of the intervals.")] = 0.9,
    quiet: Quiet = False,
    **reading: Any,
) -> None:
    """Fit psychometric functions, with thresholds and their intervals.

    The outcome is a column of 1 and 0 (--correct), or a response and a target, or for yes/no a response alone.
    """
    _call("psychometric", locals(), "thresholds", "threshold", "lower", "upper", "slope", "lapse", "status")


@learning.command()
@reads_trials(*_NOT_ABOUT_CHOICES)
def analyze(
    trials: TrialsFile,
    out: ResultsFolder,
    level: SignedLevel = None,
    group: Group = None,
    phase: Annotated[str | None, _option("COLUMN", "The column that marks the tests, if it is not 'phase'.")] = None,
    before: Annotated[str | None, _option("LABEL", "The first test's phase, if it is not 'pre'.")] = None,
    after: After = None,
    day: Annotated[str | None, _option("COLUMN", "The numbered days or sessions, if it is not 'day'.")] = None,
    positive: Annotated[str | None, _option("LABEL", "The response that a positive bias favours.")] = None,
    at: At = 0.82,
    quiet: Quiet = False,
    **reading: Any,
) -> None:
    """Measure bias and thresholds, compare them before and after training, and draw learning curves."""
    _call("learning_analyze", locals())


@learning.command()
@reads_trials("samples", "frame_rate", "images", "image", "distractor", "max_trials")
def fit(
    trials: TrialsFile,
    out: ResultsFolder,
    level: SignedLevel = None,
    feedback: Annotated[
        str | None, _option("COLUMN", "1 on trials with feedback, else 0, if it is not 'feedback'.")
    ] = None,
    order: Annotated[
        list[str] | None, _option("COLUMN", "Numbers that put the rows in order. Repeat: day, then trial.")
    ] = None,
    positive: Annotated[str | None, _option("LABEL", "The response that the larger pool of neurons prefers.")] = None,
    day: Annotated[str | None, _option("COLUMN", "The days. By default 'day', 'session' or 'phase'.")] = None,
    group: Group = None,
    after: After = None,
    rules: Annotated[bool, typer.Option(help="Fit the learning rules.")] = True,
    changes: Annotated[bool, typer.Option(help="Ask what changed, and fit time courses.")] = True,
    decision: Annotated[
        str | None, _option("ddm|lba|rdm|choice", "The model of what changed. By default ddm, or choice with no RTs.")
    ] = None,
    neurons: Neurons = 20,
    share: Share = 0.8,
    steepness: Steepness = 5.0,
    midpoint: Midpoint = 0.5,
    jitter: Jitter = 0.2,
    quiet: Quiet = False,
    **reading: Any,
) -> None:
    """Say by which rule people learned, what changed, and when."""
    _call("learning_fit", locals(), "verdicts", "verdict", "rule", "probability", "runner_up", "p_learning")


@learning.command()
def simulate(
    out: ResultsFolder,
    protocol: Annotated[str, _option("paper|real", "The paper's simulation, or the study that people did.")] = "paper",
    encoder: Annotated[
        str, _option("tuned|mst", "Neurons that are given the strength, or that watch movies.", _POPULATION)
    ] = "tuned",
    rule: Annotated[
        list[str] | None,
        _option(
            "NAME", "criterion-sum, criterion-diff, optimal, gain, shared-gain or none. By default the first five."
        ),
    ] = None,
    population: Annotated[
        list[str] | None, _option("NAME", "asymmetric or symmetric. By default both.", _POPULATION)
    ] = None,
    seeds: Seeds = 1000,
    observers: Annotated[int, _option("N", "How many of them go into trials.csv, for each condition.")] = 1,
    neurons: Neurons = 20,
    share: Share = 0.8,
    steepness: Steepness = 5.0,
    midpoint: Midpoint = 0.5,
    jitter: Jitter = 0.2,
    rate: Annotated[float, _option("STEP", "The learning rate.")] = 0.02,
    choice: Annotated[
        str, _option("probability|threshold", "Choose with the readout's probability, or whenever it is above a half.")
    ] = "probability",
    lapse: Annotated[float, _option("P", "The share of responses that are reversed.")] = 0.0,
    preliminary_rule: Annotated[str, _option("NAME", "The rule of the phase before the study.")] = "criterion-sum",
    preliminary_trials: Annotated[int, _option("N", "The length of that phase.")] = 5000,
    training_trials: Annotated[int | None, _option("N", "Training in the paper's simulation, if not 5,000.")] = None,
    pretest_teaches: Annotated[
        bool, typer.Option("--pretest-teaches", help="Learn in the real protocol's first test too.")
    ] = False,
    seed: FreshSeed = None,
    quiet: Quiet = False,
) -> None:
    """Simulate observers who learn by each rule, and write their means and trials."""
    _call("learning_simulate", locals())


@reproduce.command()
def asymmetry(out: ResultsFolder, seeds: Seeds = 1000, seed: Seed = 0, quiet: Quiet = False) -> None:
    """The asymmetric-learning paper: Figures 2 to 6 from simulated observers, and each claim tested."""
    _call("reproduce_asymmetry", locals(), "claims", "claim", "verdict", "share")
