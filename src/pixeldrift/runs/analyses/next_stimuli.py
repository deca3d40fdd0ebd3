"""Changed images for a next experiment, with what `predict` says of the very files that are saved."""

import io
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from PIL import Image

from pixeldrift.analysis.explaining.changes import KINDS, TIMED_GOALS, UNTIMED_GOALS, Changed, change_picture, judged
from pixeldrift.analysis.explaining.observer import Observer
from pixeldrift.io.tables import apart, beside
from pixeldrift.io.writing import naming_failures
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import tensors_of
from pixeldrift.progress import Progress
from pixeldrift.runs.run import Run
from pixeldrift.stimuli.images import ArrayImages, FolderImages
from pixeldrift.trials.options import column_for
from pixeldrift.trials.trials import Trials


def make_stimuli(
    run: Run,
    observer: Observer,
    trials: Trials,
    sources: pd.Series,
    change: str,
    strength: float,
    device: torch.device,
    progress: Progress,
) -> Changed | None:
    """Change the image of some trials. `sources` has their images' names, by row.

    They are changed for the trials' one person, or else for a new person from the group. There are none where a task
    draws its own stimuli, since its runs read no files.
    """
    stimuli, spec, rows = trials.stimuli, run._spec, sources.index.to_numpy()
    if not len(rows) or not isinstance(stimuli, FolderImages | ArrayImages):
        return None
    assert spec.canvas is not None
    population = len(trials.windows) > 1 and run.record["format_version"] > 1  # format 1 knows no population
    if population:
        observer = replace(observer, people=run._model.posterior.fixed.mean(0).expand_as(observer.people))
    goals, tensors = TIMED_GOALS if spec.timed else UNTIMED_GOALS, tensors_of(trials.part(rows), spec)
    pictures, described = {}, []
    with progress.task("Changing images", len(rows)) as advance:
        for place, (row, name) in enumerate(zip(rows, sources, strict=True)):
            original, trial = _opaque(stimuli.picture(row), spec.canvas.background), tensors[np.array([place])]
            changed = change_picture(observer, original, trial, goals, KINDS[change], strength, spec.canvas, device)
            for goal, picture in zip(["original", *goals], [original, *changed], strict=True):
                file = f"{place + 1:0{len(str(len(rows)))}}-{goal}.png"
                difference = np.asarray(picture, float) - np.asarray(original.convert(picture.mode))
                pictures[file] = picture
                described.append((file, name, goal, np.sqrt(np.mean(difference**2)), np.abs(difference).max()))
            advance(1)
    image = column_for(trials.columns, trials.options, "image") or "image"
    about = pd.DataFrame(described, columns=["file", "source", "goal", "rms_change", "largest_change"])
    table = _conditions(run, trials, rows.repeat(1 + len(goals)), population).assign(**{image: about.pop("file")})
    files = {file: _png(picture) for file, picture in pictures.items()}
    with tempfile.TemporaryDirectory(prefix="pixeldrift-") as folder:
        with naming_failures(Path(folder)):
            for file, content in files.items():
                (Path(folder) / file).write_bytes(content)
        predicted = run.predict(table, folder, population=population, device=device.type, quiet=True)
    chances = chances_in(predicted, spec)
    numbers = predicted[[name for name in apart(predicted)[1].columns if name.startswith("p_") or name == "mean_rt"]]
    about = about.join(judged(about["goal"], chances, predicted.get("mean_rt")))
    table = beside(table[[image, *table.columns.drop(image)]], about.join(numbers))
    return Changed(table, files, pictures, population, chances.max(axis=1))


def chances_in(predicted: pd.DataFrame, spec: Spec) -> pd.DataFrame:
    """Each row's chance of each response, from `predict`'s table. That of a withheld one is the chance of none."""
    columns = [*["p_omission"] * spec.withheld, *(f"p_{label}" for label in spec.responses)]
    return predicted[columns].astype(float).set_axis(list(spec.labels), axis=1)


def _opaque(picture: Image.Image, background: str) -> Image.Image:
    """As the model saw it, and in grey if it has no colour."""
    colour = Image.alpha_composite(Image.new("RGBA", picture.size, background), picture.convert("RGBA")).convert("RGB")
    return colour if np.ptp(np.asarray(colour), axis=2).any() else colour.convert("L")


def _conditions(run: Run, trials: Trials, rows: NDArray[np.int64], population: bool) -> pd.DataFrame:
    """The columns of some rows that the model needs beside the image, under the table's own names."""
    columns, options = trials.columns, trials.options
    needed = {columns.require(variable.column) for variable in run._spec.variables.values()}
    table = columns.table[[name for name in columns.table if name in needed]].copy()
    roles = {"target": "target", "distractor": "flanker"} | ({} if population else {"participant": "participant"})
    for role, standard in roles.items():
        named = column_for(columns, options, role)
        if named or (role == "target" and (trials.frame[standard] != "").any()):
            table[named or standard] = trials.frame[standard]
    if options.offered:  # conditions stay as they are, but lists may have been of one person's keys
        column = columns.require(options.offered)
        table[column] = columns.table[column] if options.offers else trials.frame["offered"].map(list).map(json.dumps)
    return table.iloc[rows].reset_index(drop=True)


def _png(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG")
    return buffer.getvalue()
