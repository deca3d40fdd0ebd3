"""Writes api.md from the public signatures, docstrings and commands: python docs/make_api.py"""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import typer.main

import pixeldrift as pxd
from pixeldrift.analysis.layers.decoding import Decoding, Tolerance
from pixeldrift.analysis.verdict import Check, Verdict
from pixeldrift.cli import app
from pixeldrift.model.describing import Model
from pixeldrift.reading.check import Checked
from pixeldrift.runs.fitted import Fitted

PAGE = Path(__file__).with_name("api.md")
RETURNED = [Check, Checked, Decoding, Model, Tolerance, Verdict]  # users meet these, but never import them
READING = "Reading the table"

INTRODUCTION = """<!-- Written by docs/make_api.py. Edit the docstrings and the commands' help, and run it again. -->
# Reference

Each command calls the function of the same name, so `pixeldrift learning fit --no-rules` is
`pxd.learning_fit(rules=False)` after `import pixeldrift as pxd`. Bad input raises `InputError`. On the command line
that is one line and the exit status 1.

In signatures, a `Place` is a path. A `Table` is a DataFrame, a file, a folder, a pattern or a list of files. `Images`
is a folder or arrays. `**reading` stands for the keywords of [`read_trials`](#read_trials)."""


def syntax(thing: Any) -> Any:
    """Signatures come from the source, because how annotations print depends on the versions installed."""
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def fenced(text: str) -> str:
    return f"```\n{text}\n```"


def signature(thing: Any) -> str:
    node = syntax(thing)
    if isinstance(node, ast.ClassDef):
        fields = [ast.unparse(line) for line in node.body if isinstance(line, ast.AnnAssign)]
        parts, result = [field for field in fields if not field.startswith("_")], ""
    else:
        parts = [re.sub(r"^self(, )?", "", ast.unparse(node.args)).replace("=", " = ")]
        result = f" -> {ast.unparse(node.returns)}"
    line = f"{node.name}({', '.join(parts)}){result}"
    pieces = re.sub(r", (?=\*|\w+:)", ",\n", line).replace(" ", "\0")  # lines break only between parameters
    return fenced(textwrap.fill(pieces, 110, subsequent_indent="    ", break_on_hyphens=False).replace("\0", " "))


def prose(thing: Any) -> Iterator[str]:
    """A docstring's paragraphs, with sections such as Args as lists."""
    for paragraph in filter(None, (inspect.getdoc(thing) or "").split("\n\n")):
        title, _, body = paragraph.partition("\n")
        if paragraph.startswith(">>>"):
            yield fenced(paragraph)
        elif title in ("Args:", "Attributes:", "Raises:"):
            entries = [" ".join(entry.split()).partition(": ") for entry in re.split(r"\n(?=    \S)", body)]
            yield title
            yield "\n".join(f"- `{names}`: {text}" for names, _, text in entries)
        else:
            yield paragraph


def describe_class(kind: type) -> Iterator[str]:
    if dataclasses.is_dataclass(kind) and any(not field.name.startswith("_") for field in dataclasses.fields(kind)):
        yield signature(kind)
    yield from prose(kind)
    # A cohort and a run have one base class, whose members are given once.
    shared = [name for name in vars(Fitted) if kind is pxd.Cohort and not name.startswith("_")]
    if shared:
        yield f"As for a [`Run`](#run): {', '.join(f'`{name}`' for name in ['record', 'path', *shared])}."
    elif kind is pxd.Run:
        yield from list(prose(Fitted))[1:]
    for name, member in inspect.getmembers(kind):
        if name.startswith("_") or name in shared:
            continue
        if isinstance(member, property | cached_property):
            yield ": ".join(filter(None, [f"**`{kind.__name__}.{name}`**", " ".join(prose(member))]))
        elif inspect.isfunction(member) and member.__doc__:
            yield from (f"**`{kind.__name__}.{name}`**", signature(member), *prose(member))


def commands(group: Any, path: str) -> Iterator[tuple[str, Any]]:
    for name, command in sorted(group.commands.items()):
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def spelled(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    flags = ", ".join(parameter.opts + parameter.secondary_opts)
    return flags if parameter.is_flag else f"{flags} {parameter.metavar or parameter.name.upper()}"


def option_table(parameters: list[Any]) -> str:
    def row(parameter: Any) -> str:
        default = "" if parameter.default is None or parameter.default is False else parameter.default
        default = "on" if default is True else default.as_posix() if isinstance(default, Path) else str(default)
        cells = [f"`{spelled(parameter)}`", default, parameter.help or ""]
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    return "\n".join(["| Option | Default | Meaning |", "|---|---|---|", *map(row, parameters)])


def describe_command(name: str, command: Any) -> Iterator[str]:
    shared = [parameter for parameter in command.params if parameter.rich_help_panel == READING]
    yield f"### {name}"
    yield fenced(" ".join([name, *(spelled(parameter) for parameter in command.params if parameter.required)]))
    yield inspect.cleandoc(command.help)
    yield option_table([parameter for parameter in command.params if parameter not in shared])
    if shared:
        flags = ", ".join(f"`{parameter.opts[0]}`" for parameter in shared)
        yield f"It also takes these [reading options](#reading-options): {flags}."


def reference() -> str:
    public = {name: getattr(pxd, name) for name in sorted(pxd.__all__)}
    functions = {name: thing for name, thing in public.items() if inspect.isfunction(thing)}
    classes = {name: thing for name, thing in public.items() if inspect.isclass(thing)}
    program = dict(commands(typer.main.get_command(app), "pixeldrift"))

    parts = [INTRODUCTION]
    for title, names in [("Commands", program), ("Functions", functions), ("Classes", classes)]:
        links = [f"[`{name.removeprefix('pixeldrift ')}`](#{name.lower().replace(' ', '-')})" for name in names]
        parts.append(f"**{title}:** {', '.join(links)}")
    parts += ["`pxd.__version__` and `pixeldrift --version` give the version.", "## Commands"]
    for name, command in program.items():
        parts += describe_command(name, command)
    reading = [parameter for parameter in program["pixeldrift fit"].params if parameter.rich_help_panel == READING]
    parts += ["### Reading options", option_table(reading), "## Functions"]
    for name, function in functions.items():
        parts += [f"### {name}", signature(function), *prose(function)]
    for title, kinds in [("Classes", classes.values()), ("What functions return", RETURNED)]:
        parts.append(f"## {title}")
        for kind in kinds:
            parts += [f"### {kind.__name__}", *describe_class(kind)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
