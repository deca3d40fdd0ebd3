"""The commands that fit and use a model."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import pixeldrift as pxd
from pixeldrift.cli.app import app
from pixeldrift.cli.options import (
    CsvFile,
    Deadline,
    Device,
    Epochs,
    FreshSeed,
    HoldOut,
    Offered,
    Overwrite,
    OverwriteFile,
    Quiet,
    Recipe,
    RunFolder,
    Scheduler,
    TrialsFile,
    reads_trials,
)

Population = Annotated[
    bool, typer.Option("--population", help="For new people from the group, and not the fitted ones.")
]


def _fit_and_report(fit: Callable[[], "pxd.Run | pxd.Cohort"], out: Path, quiet: bool) -> None:
    try:
        run = fit()
    except KeyboardInterrupt:
        typer.echo("Interrupted. Run the same command to resume.", err=True)
        raise typer.Exit(130) from None
    if quiet and (run.verdict.status == "failed" or run.record.get("failures")):
        typer.echo(str(run.verdict), err=True)
    typer.echo(f"Report: {out / 'report.html'}")


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run folder to write.")] = Path("runs/demo"),
    device: Device = "auto",
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Fit a simulated Lost in Migration player. Needs no data and no network."""
    _fit_and_report(lambda: pxd.demo(out, device=device, overwrite=overwrite, quiet=quiet), out, quiet)


@app.command()
@reads_trials()
def fit(
    trials: TrialsFile,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run folder to write.")],
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="compact|paper|recurrent|mst|none|timm:NAME|hf:NAME|RUN",
            help="What turns a stimulus into drifts. By default ResNet-18 or compact for images, and mst for movies.",
        ),
    ] = None,
    share: Annotated[
        float, typer.Option(metavar="P", help="The share of mst's radial units that prefer expansion.")
    ] = 0.8,
    training: Annotated[
        str,
        typer.Option(
            metavar="auto|scratch|frozen|fine-tuned", help="How the encoder learns. auto goes by held-out trials."
        ),
    ] = "auto",
    decision: Annotated[
        str,
        typer.Option(
            metavar="lba|ddm|rdm|choice",
            help="The decision model. Also lba-truncated, ddm-simple, ddm-full, dmc, lca, dual-route.",
        ),
    ] = "lba",
    bound: Annotated[
        str, typer.Option(metavar="flat|linear|exponential", help="How a diffusion's bounds collapse.")
    ] = "flat",
    leak: Annotated[bool, typer.Option("--leak", help="Let a diffusion's evidence leak away.")] = False,
    recipe: Recipe = "fast",
    from_image: Annotated[
        str,
        typer.Option(
            metavar="drift|drift,start|course",
            help="What the encoder sets. Starts allow fast errors. A course follows a movie frame by frame.",
        ),
    ] = "drift",
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PARAMETER=COLUMN",
            help="Shorthand for a formula: let drift, gain, caution, t0, bias or another parameter depend on a column, "
            "A:B or cat(COLUMN). Repeat to add.",
        ),
    ] = None,
    formula: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help="One parameter's terms, such as 'drift ~ a * b + (1 + a | participant)'. Repeat for others.",
        ),
    ] = None,
    prior: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=TEXT",
            help="A prior, such as 't0=normal(0.3, 0.1)'. The report lists them all. Repeat for others.",
        ),
    ] = None,
    fix: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Hold a parameter at a value, as in lapse=0. Repeat for others."),
    ] = None,
    inference: Annotated[
        str,
        typer.Option(
            metavar="auto|mcmc", help="mcmc is the exact reference. It samples on every trial, for much longer."
        ),
    ] = "auto",
    interval: Annotated[float, typer.Option(metavar="P", help="The probability inside each credible interval.")] = 0.9,
    pooling: Annotated[
        str, typer.Option(metavar="shared|none", help="One model that people share, or one for each person.")
    ] = "shared",
    deadline: Deadline = None,
    image_size: Annotated[
        int | None,
        typer.Option(
            metavar="PIXELS", help="The side of the encoder's square: 128, a published network's own, or 48 for movies."
        ),
    ] = None,
    hold_out: HoldOut = None,
    offered: Offered = None,
    background: Annotated[str, typer.Option(metavar="COLOUR", help="Shows through and around images.")] = "gray",
    augment: Annotated[
        bool | None, typer.Option(help="Move training images at random. By default only --task lim's.")
    ] = None,
    pretrained: Annotated[
        bool, typer.Option(help="Download a published network's weights, or the paper's VGG-16 layers.")
    ] = True,
    epochs: Epochs = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the fit, but not the splits.")] = 0,
    device: Device = "auto",
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    **reading: Any,
) -> None:
    """Fit a model to a table of trials, and write the run with its report."""
    options = {name: value for name, value in locals().items() if name not in ("reading", "vary", "formula")}
    _fit_and_report(lambda: pxd.fit(vary=vary or (), formula=formula or (), **options, **reading), out, quiet)


@app.command()
@reads_trials("task", "frames", "frame_rate", "rt_range")
def predict(
    run: RunFolder,
    trials: TrialsFile,
    out: CsvFile,
    population: Population = False,
    offered: Offered = None,
    device: Device = "auto",
    overwrite: OverwriteFile = False,
    quiet: Quiet = False,
    **reading: Any,
) -> None:
    """Add each trial's drifts, choice probabilities, mean RT and log-likelihood to a table.

    For a run with an encoder, TRIALS may be a folder of new images. With --population, they need no labels.
    """
    table = pxd.predict(
        run,
        trials,
        population=population,
        out=out,
        offered=offered,
        overwrite=overwrite,
        device=device,
        quiet=quiet,
        **reading,
    )
    typer.echo(f"Wrote {len(table):,} rows to {out}")


@app.command()
@reads_trials("task", "frames", "frame_rate", "rt_range")
def simulate(
    run: RunFolder,
    trials: TrialsFile,
    out: CsvFile,
    population: Population = False,
    repeats: Annotated[int, typer.Option(metavar="N", help="How many times to simulate the table.")] = 1,
    seed: FreshSeed = None,
    offered: Offered = None,
    device: Device = "auto",
    overwrite: OverwriteFile = False,
    quiet: Quiet = False,
    **reading: Any,
) -> None:
    """Write a table's rows with simulated responses and RTs."""
    table = pxd.simulate(
        run,
        trials,
        population=population,
        out=out,
        overwrite=overwrite,
        repeats=repeats,
        seed=seed,
        offered=offered,
        device=device,
        quiet=quiet,
        **reading,
    )
    typer.echo(f"Wrote {len(table):,} simulated rows to {out}, with --seed {table.attrs['seed']}")
