"""The commands that analyse fitted models."""

from pathlib import Path
from typing import Annotated

import typer

import pixeldrift as pxd
from pixeldrift.cli.app import app, reproduce
from pixeldrift.cli.options import Device, Epochs, Overwrite, Quiet, Recipe, ResultsFolder, RunFolder, Scheduler


@app.command()
def analyze(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Folders that 'pixeldrift fit' wrote.")],
    out: ResultsFolder,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The relevant feature, if it is not the fit's target.")
    ] = None,
    distractor: Annotated[str | None, typer.Option(metavar="COLUMN", help="The distractor, if not the fit's.")] = None,
    feature: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Another feature of the stimulus. COLUMN=CUT,CUT bins it. Repeat to add."),
    ] = None,
    covariate: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A property of each person. COLUMN=CUT,CUT groups it. Repeat to add."),
    ] = None,
    covariates: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="A table of people, if those columns are not in the trials.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="That table's encoding, if it is not UTF-8.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="PERSON", help="Leave a person out of the statistics. Repeat to add.")
    ] = None,
    control: Annotated[
        bool, typer.Option("--control", help="Also train each encoder's task-optimised control, and compare the two.")
    ] = False,
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="The image folder, if it has moved.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the simulations and the decoders' split.")] = 0,
    device: Device = "auto",
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Compare models with people, and measure what their encoders represent."""
    pxd.analyze(**{name: value for name, value in locals().items() if value is not None})
    typer.echo(f"Report: {out / 'report.html'}")


@app.command()
def explain(
    run: RunFolder,
    out: ResultsFolder,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Explain only one person, condition or image. Repeat to combine."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Add a map for each level. COLUMN=CUT,CUT bins numbers.")
    ] = None,
    response: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL", help="Whose evidence to map. By default the second of two, or else the target's."
        ),
    ] = None,
    blur: Annotated[
        float | None, typer.Option(metavar="PIXELS", help="The SD of the maps' smoothing. By default 1/64 of the side.")
    ] = None,
    sample: Annotated[int, typer.Option(metavar="N", help="The most images that a map averages.")] = 200,
    stimuli: Annotated[int, typer.Option(metavar="N", help="How many images to change for a next experiment.")] = 4,
    change: Annotated[
        str,
        typer.Option(metavar="shade|tint|warp", help="Add smooth patches of light, or of colour, or bend the image."),
    ] = "shade",
    strength: Annotated[float, typer.Option(metavar="FACTOR", help="Scales the largest change allowed.")] = 1.0,
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="The image folder, if it has moved.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the sample of images.")] = 0,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Map which pixels drive the evidence, rank the images, and make new stimuli that test the model."""
    results = pxd.explain(**{name: value for name, value in locals().items() if value is not None})
    typer.echo("\n".join([results.summary, *results.notices, f"Report: {out / 'report.html'}"]))


@app.command()
def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Two or more fits to the same trials.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder for the tables, a figure and a page.")
    ] = None,
) -> None:
    """Rank fits by their log-likelihood on held-out trials, overall and by person."""
    results = pxd.compare(runs, out)
    names = (
        ("leave_one_out", "leave_one_out_by_person")
        if "leave_one_out" in results.tables
        else ("comparison", "by_person")
    )
    overall, each = (results.tables[name] for name in names)
    others = each[each["run"] != overall["run"].iloc[0]]
    for table in [others, overall] if "se_people" in overall else [overall]:
        typer.echo(table.to_string(index=False, float_format="{:.4f}".format) + "\n")
    typer.echo("\n".join([results.summary, *results.notices, *([f"Report: {out / 'report.html'}"] if out else [])]))


@app.command()
def evaluate(
    run: RunFolder,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column of conditions, A:B or COLUMN=CUT,CUT. Repeat for others."),
    ] = None,
    split: Annotated[
        str, typer.Option(metavar="test|validation|train|all", help="The trials to use. Only test trials are held out.")
    ] = "test",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to write. By default RUN/evaluation.")
    ] = None,
) -> None:
    """Set predicted against observed accuracy and mean RT, by image and by condition."""
    out = out or run / "evaluation"
    results = pxd.evaluate(run, out, by=by or (), split=split)
    for name, table in results.tables.items():
        if name not in ("by_image", "agreement"):
            shown = table.loc[:, ~table.columns.str.endswith("_se")]
            typer.echo(shown.to_string(index=False, na_rep="", float_format="{:.3f}".format, max_rows=40) + "\n")
    typer.echo("\n".join(filter(None, [results.summary, *results.notices, f"Report: {out / 'report.html'}"])))


@app.command()
def recover(
    run: RunFolder,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to write. By default RUN/recovery.")
    ] = None,
    repeats: Annotated[int | None, typer.Option(metavar="N", help="How many times to simulate and refit.")] = None,
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="The image folder, if it has moved.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the simulation.")] = 0,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Simulate from a fit on its own trials, refit, and compare the estimates with the truth."""
    out = out or run / "recovery"
    results = pxd.recover(**locals())
    typer.echo(results.tables["recovery"].to_string(index=False, na_rep="", float_format="{:.3f}".format))
    typer.echo("\n".join([results.summary, *results.notices, f"Report: {out / 'report.html'}"]))


@reproduce.command()
def vam(
    out: ResultsFolder,
    data: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The published data. Without it, a cohort is simulated.")
    ] = None,
    people: Annotated[int | None, typer.Option(metavar="N", help="How many players to use.")] = None,
    trials: Annotated[int | None, typer.Option(metavar="N", help="How many trials of each.")] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="compact|paper", help="By default paper on a GPU, and compact on a CPU.")
    ] = None,
    recipe: Recipe = "fast",
    epochs: Epochs = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the simulated cohort, the fits and the analysis.")] = 0,
    device: Device = "auto",
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """The visual accumulator paper: Figures 2 to 6 and S1 to S8. Run it again to resume."""
    pxd.reproduce_vam(**locals())
    typer.echo(f"Report: {out / 'report.html'}")
