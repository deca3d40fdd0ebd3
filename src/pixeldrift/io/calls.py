"""A call of a public function, kept so that a page can give the command that repeats it, or one like it."""

import inspect
import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, final

from pixeldrift.io.paths import portable

_ARGUMENTS = {"trials": "TRIALS.csv", "run": "RUN", "runs": "RUN"}  # which have no flag, and what stands in for them
_PLACES = {*_ARGUMENTS, "data", "images", "samples", "covariates"}
_SIGNS = {"encoder": "run.json", "response_map": ""}  # a word, unless there is such a file at that place
_WITH_COMMAS = {"rt_range", "from_image"}
_OF_NO_EFFECT = {"out", "overwrite", "quiet", "device", "scheduler"}

Options = Mapping[str, Any]


@final
@dataclass(frozen=True)
class Call:
    """A command and its `options`, by their names in Python. Each is a word, a number or a path, or a list of those."""

    command: str
    options: Options = field(default_factory=dict)

    @staticmethod
    def of(command: str, function: Callable[..., object], values: Options) -> "Call":
        """From a function's `locals()`, the arguments that differ from their defaults."""
        given: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            value = values[name]
            if parameter.kind is parameter.VAR_KEYWORD:
                given |= {key: own for key, own in value.items() if own is not None}
            elif not (isinstance(value, str | float | int | tuple | None) and value == parameter.default):
                given[name] = value
        return Call(command, {name: _plain(name, own) for name, own in given.items() if name not in _OF_NO_EFFECT})

    def changed(self, changes: Options) -> "Call":
        """With some options replaced. A list is added to, and None removes the option."""
        options = dict(self.options)
        for name, value in changes.items():
            earlier = options.get(name, [])
            options[name] = [*_listed(earlier), *value] if isinstance(value, list) else value
        return replace(self, options={name: value for name, value in options.items() if value is not None})

    def line(self, folder: Path) -> str:
        """As it is typed in a shell whose working folder is `folder`."""
        return f"pixeldrift {self.command} {flags(self.options, folder)}".strip()


def flags(options: Options, folder: Path = Path()) -> str:
    """Options as they are typed.

    >>> flags({"decision": "ddm", "where": ["day>1"], "pretrained": False})
    "--decision ddm --where 'day>1' --no-pretrained"
    """
    ordered = sorted(options, key=lambda name: name not in _ARGUMENTS)
    return " ".join(word for name in ordered for word in _words(name, options[name], folder))


def _words(name: str, value: object, folder: Path) -> Iterator[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        yield f"--{flag}" if value else f"--no-{flag}"
        return
    values = [] if value is None else _listed(value)
    for own in [",".join(map(str, values))] if name in _WITH_COMMAS and values else values:
        text = portable(own, folder) if isinstance(own, Path) else str(own)
        home = "~/" * (isinstance(own, Path) and text.startswith("~/"))  # which a shell expands only outside quotes
        yield f"--{flag} " * (name not in _ARGUMENTS) + home + shlex.quote(text.removeprefix(home))


def _listed(value: object) -> list[object]:
    if isinstance(value, Mapping):
        return [
            f"{key}:{','.join(map(str, _listed(own)))}" if isinstance(own, Mapping) else f"{key}={own}"
            for key, own in value.items()
        ]
    return list(value) if isinstance(value, list | tuple) else [value]


def _plain(name: str, value: object) -> object:
    """What only Python can pass, such as a DataFrame, becomes a word in capitals."""
    stand_in = _ARGUMENTS.get(name, name.upper())
    if isinstance(folder := getattr(value, "path", None), Path):  # a run that has been saved
        value = folder
    if isinstance(value, Mapping):
        return _plain(name, list(value.values())) if name in _PLACES else _listed(value)
    if isinstance(value, str | os.PathLike):
        is_place = name in _PLACES or (name in _SIGNS and os.path.isfile(Path(value, _SIGNS[name])))  # noqa: PTH113
        return Path(value).resolve() if is_place else os.fspath(value)
    if isinstance(value, Sequence) and name != "images":
        return [_plain(name, own) for own in value]
    return value if isinstance(value, Real | None) else stand_in
