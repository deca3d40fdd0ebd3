"""The command that shows how a table is understood."""

from pathlib import Path
from typing import Annotated, Any

import typer

import pixeldrift as pxd
from pixeldrift.cli.app import app
from pixeldrift.cli.options import Deadline, HoldOut, Offered, OverwriteFile, TrialsFile, reads_trials


@app.command()
@reads_trials()
def check(
    trials: TrialsFile,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Save the table with standard column names, in seconds.")
    ] = None,
    overwrite: OverwriteFile = False,
    deadline: Deadline = None,
    hold_out: HoldOut = None,
    offered: Offered = None,
    **reading: Any,
) -> None:
    """Show how a table of trials is understood and what a fit would exclude."""
    reading |= {"deadline": deadline, "hold_out": hold_out, "offered": offered}
    typer.echo(pxd.check(trials, out=out, overwrite=overwrite, **reading))
    if out:
        typer.echo(f"\nWrote {out}")
