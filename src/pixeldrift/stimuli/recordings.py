"""Users' own movies: videos, animated files, folders of frames, and arrays."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, final

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image, ImageSequence

from pixeldrift.errors import InputError
from pixeldrift.io.columns import Columns, Mask
from pixeldrift.io.pictures import Canvas, array_picture, count_frames, decoded, frame_durations, is_deep, opened
from pixeldrift.io.sources import in_name_order
from pixeldrift.io.videos import is_video, measure_video, video_pictures
from pixeldrift.stimuli.copies import pixel_hash
from pixeldrift.stimuli.dots import MOST_FRAMES
from pixeldrift.stimuli.images import NamedFiles, array_positions, checked_arrays, digest_of
from pixeldrift.stimuli.movies import Movies, Reel

_RATE = 60.0  # for the motion filters, which are thus tuned to steps a frame, whatever the movies' own rate


@final
@dataclass(frozen=True)
class Recording:
    """Its `source` is the files that hold its frames, or an array of them.

    Attributes:
        durations: Of each frame of a video or an animated file, in milliseconds.
        repeats: How many frames each of those stands for, unless it is 1 for all.
    """

    digest: str
    frames: int
    extent: int
    source: tuple[Path, ...] | NDArray[Any] = field(repr=False, compare=False)
    durations: tuple[float, ...] = field(default=(), repr=False, compare=False)
    repeats: tuple[int, ...] = ()

    @staticmethod
    def at(path: Path) -> "Recording":
        if path.is_file() and is_video(path):
            extent, durations = measure_video(path)
            return Recording(digest_of(path.read_bytes()), len(durations), extent, (path,), tuple(durations))
        files = _frame_files(path) if path.is_dir() else [path]
        digests, durations, extent = [], [], 0
        for file in files:
            with opened(file, content := file.read_bytes()) as picture:
                if is_deep(picture):
                    decoded(picture)  # so that `check` refuses what a fit would
                extent = max(extent, *picture.size)
                durations += frame_durations(picture)
            digests.append(digest_of(content))
        return Recording(digest_of("".join(digests).encode()), len(durations), extent, tuple(files), tuple(durations))

    @staticmethod
    def of(frames: NDArray[Any]) -> "Recording":
        digest = digest_of(repr((frames.shape, frames.dtype)).encode() + frames.tobytes())
        return Recording(digest, len(frames), max(frames.shape[1:3]), frames)

    def pictures(self) -> Iterator[Image.Image]:
        """The frames that are used."""
        counted = zip(self._stored_pictures(), self.repeats or repeat(1), strict=False)
        return islice(chain.from_iterable(repeat(picture, count) for picture, count in counted), self.frames)

    def _stored_pictures(self) -> Iterator[Image.Image]:
        if not isinstance(self.source, tuple):
            yield from map(array_picture, self.source)
            return
        if is_video(self.source[0]):
            yield from video_pictures(self.source[0])
            return
        for file in self.source:
            with opened(file) as picture:
                yield from map(decoded, islice(ImageSequence.Iterator(picture), count_frames(picture)))


def _at_one_rate(movies: dict[str, Recording]) -> dict[str, Recording]:
    """Repeat each frame for as long as it was shown. GIF, PNG and WebP store a run of equal frames as one long one."""
    stated = np.array([duration for own in movies.values() for duration in own.durations if duration > 0])
    if not len(stated):
        return movies
    # Files round their durations, and a GIF to 10 ms, so 60 frames a second are stored as 20, 10, 20.
    single = stated <= stated.min() + (10 if (stated % 10 == 0).all() else 1)
    step, longest = stated[single].mean(), stated[single].max()

    def timed(own: Recording) -> Recording:
        repeats = tuple(1 if duration <= longest else max(1, round(duration / step)) for duration in own.durations)
        return replace(own, frames=sum(repeats), repeats=repeats) if max(repeats) > 1 else own

    return {label: timed(own) for label, own in movies.items()}


def _stated_rate(movies: Collection[Recording]) -> float | None:
    """The frames a second that the files state, unless some state none or they disagree."""
    frames, seconds = np.array([(own.frames, sum(own.durations) / 1000) for own in movies]).T
    if not seconds.all():
        return None
    rate = float(frames.sum() / seconds.sum())
    return rate if (abs(frames - rate * seconds) <= 1 + 0.03 * frames).all() else None


def _frame_files(folder: Path) -> list[Path]:
    """In the order of the numbers in their names. Hidden files and others that are not images are passed over."""
    kinds = Image.registered_extensions()
    files = [file for file in folder.iterdir() if file.suffix.lower() in kinds and not file.name.startswith(".")]
    if not files:
        raise InputError(f"{folder}: is a folder with no images in it. A movie's folder holds one file a frame.")
    return in_name_order(files)


def are_movie_files(named: NamedFiles) -> bool:
    first = next(iter(named.files.values()))
    if first.is_dir() or is_video(first):
        return True
    with opened(first) as picture:
        return count_frames(picture) > 1


def are_movie_arrays(images: Sequence[Any]) -> bool:
    """Three axes are an image's if the first or the last could be its channels."""
    shape = np.shape(images[0] if images else [])
    return len(shape) == 4 or (len(shape) == 3 and min(shape[::2]) > 4)


@final
class Recordings(Movies):
    """`by_row` has each row's movie, if it has one. Equal movies count as one."""

    def __init__(self, by_row: Sequence[Recording | None], name: str, needed: Mask, frames: int | None) -> None:
        lengths = np.array([own.frames if own else 0 for own in by_row])
        if frames and (short := needed & (lengths < frames)).any():
            raise InputError(
                f"{name}: the movie of data row {short.argmax() + 1} has fewer than {frames} frames, and the shortest "
                f"has {lengths[needed].min()}. Lower --frames, or leave those rows out."
            )
        used = np.minimum(lengths, frames or lengths)
        if used.max() > MOST_FRAMES:
            raise InputError(
                f"{name}: the movie of data row {lengths.argmax() + 1} has {lengths.max():,} frames, and the limit is "
                f"{MOST_FRAMES:,}. Use the start of each, with --frames."
            )
        self._rows = [own and replace(own, frames=int(count)) for own, count in zip(by_row, used, strict=True)]
        present = [own for own in self._rows if own]
        super().__init__(lengths > 0, np.array([own.digest for own in present], dtype=object))
        self.extent, self.hashes = max(own.extent for own in present), {own.digest: own.digest for own in present}
        self.description = (
            f"The first {frames} frames of each movie are used." if frames else "Each movie is used whole."
        )

    @staticmethod
    def in_folder(named: NamedFiles, name: str, needed: Mask, frames: int | None) -> "Recordings":
        found = _at_one_rate({label: Recording.at(path) for label, path in named.files.items()})
        movies = Recordings([found.get(label) for label in named.names], name, needed, frames)
        movies.folder, movies.hashes = named.folder, {label: own.digest for label, own in found.items()}
        movies.rate = _stated_rate(found.values())
        return movies

    @staticmethod
    def in_arrays(
        movies: Any, columns: Columns, column: str | None, shown: Mask, needed: Mask, frames: int | None
    ) -> "Recordings":
        arrays = checked_arrays(movies, moving=True)
        rows, position = array_positions(len(arrays), columns, column, shown, needed)
        found = {place: Recording.of(arrays[place]) for place in np.unique(position[rows])}
        by_row = [found[place] if used else None for place, used in zip(position, rows, strict=True)]
        return Recordings(by_row, columns.name, needed, frames)

    def contents(self) -> NDArray[np.intp]:
        return pd.factorize(np.array([pixel_hash(clip.pictures()) for clip in self.clips()[0]], dtype=object))[0]

    def _keep(self, rows: NDArray[np.int64]) -> None:
        super()._keep(rows)
        kept = {own.digest for own in self._rows if own}
        self.hashes = {label: digest for label, digest in self.hashes.items() if digest in kept}

    def play(self, clips: Sequence[Recording], canvas: Canvas) -> Iterator[Reel]:
        for clip in clips:
            yield Reel(np.stack([canvas.place(picture) for picture in clip.pictures()]), _RATE)
