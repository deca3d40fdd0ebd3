"""Finds the distinct images of a table, in a folder or an array."""

import hashlib
import os
from abc import abstractmethod
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, final

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from pixeldrift.errors import InputError
from pixeldrift.io.columns import Columns, Labels, Mask
from pixeldrift.io.paths import locate
from pixeldrift.io.pictures import (
    LOSSY_FORMATS,
    Canvas,
    array_picture,
    count_frames,
    decoded,
    is_deep,
    open_picture,
    opened,
)
from pixeldrift.stimuli.copies import same_pictures
from pixeldrift.trials.stimuli import Stimuli

if TYPE_CHECKING:
    from pixeldrift.stimuli.fresh import Draw

WORKERS = min(8, os.cpu_count() or 1)
_HELD = 500_000_000  # bytes of files that are kept from hashing them until they are decoded


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class Stills(Stimuli):
    """Stimuli that are each one image."""

    @property
    def fresh(self) -> "Draw | None":
        """What draws new stimuli like these, if anything can."""
        return None

    @abstractmethod
    def draw(self, rows: NDArray[np.int64], canvas: Canvas) -> NDArray[np.uint8]:
        """The stimuli of some table rows, as (len(rows), size, size, 3)."""


class NamedFiles(NamedTuple):
    """Each row's name, which is empty unless it shows one of the `files`."""

    folder: Path
    names: Labels
    files: dict[str, Path]


def named_files(folder: Path, columns: Columns, column: str, shown: Mask, needed: Mask) -> NamedFiles:
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder. Pass the folder that holds the images with --images.")
    names = pd.Series(columns.labels(column), dtype=object).str.replace("\\", "/").where(shown, "")
    columns.refuse(column, needed & (names == "").to_numpy(), "is empty", "Name each trial's image, or use --where.")
    files = locate(folder.resolve(), names[names != ""].unique())
    found, fix = names.isin(files), "Check --images, the spelling and the extension."
    columns.refuse(
        column, (needed if files else shown) & ~found.to_numpy(), f"names a file that is not in {folder}", fix
    )
    return NamedFiles(folder.resolve(), names.where(found, "").to_numpy(object), files)


def array_positions(
    count: int, columns: Columns, column: str | None, shown: Mask, needed: Mask
) -> tuple[Mask, NDArray[np.int64]]:
    """Which rows show one of `count` arrays, and which one: as indexed by a column, or else one a row."""
    if column and not columns.parse(column)[1][shown].any():
        position = columns.numbers(column, shown)
        valid = (position >= 0) & (position < count) & (position % 1 == 0)
        bad = shown & ~valid & (needed | ~np.isnan(position))
        columns.refuse(column, bad, f"is not an index into the {count:,} images", "Indices start at 0.")
        return shown & valid, np.where(valid, position, 0).astype(np.int64)
    if count != len(shown):
        raise InputError(
            f"{columns.name}: has {len(shown):,} rows, but there are {count:,} images. Pass one image per row, "
            "or add an 'image' column of indices into the array."
        )
    return shown, np.arange(count)


@final
class FolderImages(Stills):
    """Image files, named by a column. Files with the same content count as one image."""

    def __init__(self, named: NamedFiles) -> None:
        self.folder, self._names, self._files = named
        rows = self._names != ""
        self.hashes, self.extent = {}, 1
        self._contents: dict[str, bytes] = {}
        self._lossy: set[str] = set()
        names, room = list(self._files), _HELD
        with ThreadPoolExecutor(WORKERS) as pool:
            for start in range(0, len(names), 256):  # a few at a time bounds the memory
                some = names[start : start + 256]
                for name, (content, digest) in zip(some, pool.map(self._read, some), strict=True):
                    with opened(self._files[name], content) as picture:
                        self.extent, frames = max(self.extent, *picture.size), count_frames(picture)
                        if picture.format in LOSSY_FORMATS:
                            self._lossy.add(name)
                        if is_deep(picture):
                            decoded(picture)  # so that `check` refuses what a fit would
                    if frames > 1:
                        raise InputError(f"{self._files[name]}: is a movie, but '{names[0]}' is still. Use one kind.")
                    self.hashes[name], room = digest, room - len(content)
                    if room > 0:
                        self._contents[digest] = content
        super().__init__(rows, pd.Series(self._names[rows]).map(self.hashes).to_numpy())

    def contents(self) -> NDArray[np.intp]:
        names = self._names[self.first_rows]
        lossy = np.array([name in self._lossy for name in names])
        return same_pictures(lambda place: open_picture(self._files[names[place]]), lossy, WORKERS)

    def _read(self, name: str) -> tuple[bytes, str]:
        content = self._files[name].read_bytes()
        return content, digest_of(content)

    def _keep(self, rows: NDArray[np.int64]) -> None:
        self._names = self._names[rows]
        self.hashes = {name: self.hashes[name] for name in self._names[self.index >= 0]}
        self._files, self._contents = {name: self._files[name] for name in self.hashes}, {}

    def picture(self, row: int) -> Image.Image:
        """A row's image at its own size."""
        return open_picture(self._files[self._names[row]])

    def draw(self, rows: NDArray[np.int64], canvas: Canvas) -> NDArray[np.uint8]:
        return np.stack(
            [canvas.load(self._files[name], self._contents.pop(self.hashes[name], None)) for name in self._names[rows]]
        )


@final
class ArrayImages(Stills):
    """An array of images: one per row, or as indexed by a column. Equal images count as one."""

    def __init__(self, images: Any, columns: Columns, column: str | None, shown: Mask, needed: Mask) -> None:
        self._images = checked_arrays(images)
        rows, self._position = array_positions(len(self._images), columns, column, shown, needed)
        used, which = np.unique(self._position[rows], return_inverse=True)
        digests = np.array([digest_of(self._images[position].tobytes()) for position in used], dtype=object)
        super().__init__(rows, digests[which])
        self.hashes = {digest: digest for digest in digests}
        self.extent = max(max(self._images[position].shape[:2]) for position in used)

    def contents(self) -> NDArray[np.intp]:
        images = [self._images[position] for position in self._position[self.first_rows]]
        return same_pictures(lambda place: array_picture(images[place]), np.zeros(len(images), dtype=bool), WORKERS)

    def _keep(self, rows: NDArray[np.int64]) -> None:
        self._images = [self._images[position] for position in self._position[rows][self.first_rows]]
        self._position = self.index
        self.hashes = {digest: digest for digest in (digest_of(image.tobytes()) for image in self._images)}

    def picture(self, row: int) -> Image.Image:
        """A row's image at its own size."""
        return array_picture(self._images[self._position[row]])

    def draw(self, rows: NDArray[np.int64], canvas: Canvas) -> NDArray[np.uint8]:
        return np.stack([canvas.place(self.picture(row)) for row in rows])


def checked_arrays(images: Any, moving: bool = False) -> list[NDArray[Any]]:
    """Images with their channels last. Those that are `moving` have a first axis of frames."""
    arrays = [np.asarray(image) for image in images]
    for place, array in enumerate(arrays):
        if array.ndim == 3 + moving and array.shape[-1] > 4 and array.shape[-3] <= 4:
            arrays[place] = array = np.moveaxis(array, -3, -1)
        shape, axes = array.shape[moving:], "frames, height, width" if moving else "height, width"
        if len(shape) not in (2, 3) or shape[2:] > (4,) or array.size == 0 or array.dtype.kind not in "buif":
            raise InputError(
                f"images[{place}] has shape {array.shape} and type {array.dtype}. Each must be numbers of "
                f"shape ({axes}) or ({axes}, channels), with up to 4 channels."
            )
        highest = 1 if array.dtype.kind in "fb" else 255
        if array.dtype != np.uint8 and not 0 <= array.min() <= array.max() <= highest + 1e-6:
            raise InputError(
                f"images[{place}] runs from {array.min():g} to {array.max():g}. Floats must lie in 0..1 and "
                "integers in 0..255. Rescale all of the images by the same amount."
            )
    if arrays and all(array.dtype.kind in "ui" and array.max() <= 1 for array in arrays):
        return [array.astype(bool) for array in arrays]  # masks of 0 and 1 are black and white
    return arrays
