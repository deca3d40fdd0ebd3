"""The program, to which the other modules add their commands."""

from typing import Annotated

import typer

import pixeldrift as pxd

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
reproduce = typer.Typer(no_args_is_help=True, help="Remake a paper's figures, and test each of its claims.")
app.add_typer(reproduce, name="reproduce")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"pixeldrift {pxd.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Fit models that turn each stimulus image into a choice and a response time."""
