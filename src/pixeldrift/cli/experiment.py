"""The commands that run the browser experiment."""

from pathlib import Path
from typing import Annotated

import typer

import pixeldrift as pxd
from pixeldrift.cli.app import app
from pixeldrift.cli.options import OverwriteFile
from pixeldrift.errors import counted

experiment = typer.Typer(no_args_is_help=True, help="Run the motion training study in participants' browsers.")
app.add_typer(experiment, name="experiment")

StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY_DIR", help="The folder with study.toml.")]
Pilot = Annotated[bool, typer.Option("--pilot", help="The three-minute version, which has its own links and data.")]

_ON_SCREEN = ("participant", "external_id", "group", "stage", "day", "block", "trials", "interrupted", "bonus", "link")


@experiment.command()
def new(study_dir: StudyFolder) -> None:
    """Write a commented study.toml with the learning paper's protocol."""
    typer.echo(f"Wrote {pxd.experiment_new(study_dir)}. Put your own consent text in it, and try it with:")
    typer.echo(f"  pixeldrift experiment serve {study_dir} --pilot")


@experiment.command()
def serve(
    study_dir: StudyFolder,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", help="The port; 0 takes any free one.")] = 8000,
    url: Annotated[str | None, typer.Option(metavar="ADDRESS", help="The public address, behind a proxy.")] = None,
    pilot: Pilot = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print no links, as where the output is logged.")] = False,
) -> None:
    """Print the participants' links, and run the study until Ctrl+C."""
    pxd.experiment_serve(study_dir, host=host, port=port, url=url, pilot=pilot, quiet=quiet)


@experiment.command()
def status(
    study_dir: StudyFolder,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Also write it, with more columns.")] = None,
    overwrite: OverwriteFile = False,
    links: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Add the secret links, at this address.")] = None,
    pilot: Pilot = False,
) -> None:
    """Show who is where, and what they have earned."""
    table = pxd.experiment_status(study_dir, out=out, overwrite=overwrite, links=links, pilot=pilot)
    if table.empty:
        typer.echo("No one has joined yet.")
        return
    shown = table.filter(_ON_SCREEN).dropna(axis=1, how="all")
    typer.echo(shown.astype("string").fillna("").to_string(index=False))
    typer.echo(", ".join(f"{count} {stage}" for stage, count in table["stage"].value_counts().items()))


@experiment.command()
def export(
    study_dir: StudyFolder,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="By default trials.csv or pilot.csv, in the study's folder.")
    ] = None,
    overwrite: OverwriteFile = False,
    frame_times: Annotated[bool, typer.Option("--frame-times", help="Add the time of every frame.")] = False,
    pilot: Pilot = False,
) -> None:
    """Write every trial so far, as a table that the analyses read as it is."""
    out = out or study_dir / ("pilot.csv" if pilot else "trials.csv")
    table = pxd.experiment_export(study_dir, out=out, overwrite=overwrite, frame_times=frame_times, pilot=pilot)
    people, answered = counted(table["participant"].nunique(), "person", "people"), table[table["interrupted"] == 0]
    practice, interrupted = int(answered["practice"].sum()), len(table) - len(answered)
    trials = counted(len(answered) - practice, "trial")
    typer.echo(f"Wrote {out}: {trials} of {people}, besides {practice} of practice and {interrupted} interrupted.")


@experiment.command()
def backup(study_dir: StudyFolder, out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")]) -> None:
    """Copy a study, even while it runs."""
    typer.echo(f"Wrote {pxd.experiment_backup(study_dir, out)}. It holds the secret links, so keep it private.")


@experiment.command()
def withdraw(
    study_dir: StudyFolder,
    participant: Annotated[str, typer.Argument(help="A name such as p007, or a Prolific ID.")],
    by: Annotated[str | None, typer.Option(metavar="name|external_id", help="Which of the two it is.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Delete a participant's link and data for good."""
    if not yes:
        typer.confirm(f"Delete {participant} and all of their trials for good?", abort=True)
    trials = counted(pxd.experiment_withdraw(study_dir, participant, by=by), "trial")
    typer.echo(f"Deleted {participant} and {trials}. Earlier exports and backups still hold them, so replace those.")
