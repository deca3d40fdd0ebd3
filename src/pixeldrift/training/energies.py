"""The motion energy of movies, computed once and kept on disk."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.encoders.motion import CELLS, ORIENTATIONS, VERSION, motion_energy
from pixeldrift.errors import InputError
from pixeldrift.io.pictures import Canvas
from pixeldrift.progress import Progress
from pixeldrift.stimuli.movies import Movies, Reel

_MOST_KEPT = 1_000_000  # clips, of 0.7 KB each
_BATCH, _PART = 512, 32
_SHAPE = (ORIENTATIONS, CELLS, CELLS)


def clip_energies(
    clips: Sequence[Any], play: Callable[[Sequence[Any], Canvas], Iterator[Reel]], canvas: Canvas, progress: Progress
) -> Tensor:
    """(clips, ORIENTATIONS, CELLS, CELLS). It runs on the CPU, since a frame is too small to gain from a GPU."""
    from huggingface_hub import constants

    path = Path(constants.HF_ASSETS_CACHE) / "pixeldrift" / f"motion-energy-{VERSION}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    energies = np.empty((len(clips), *_SHAPE), np.float32)

    def encode(some: Sequence[Any]) -> list[bytes]:
        return [
            motion_energy(torch.from_numpy(reel.grey) / 255, reel.rate).numpy().astype("<f4").tobytes()
            for reel in play(some, canvas)
        ]

    try:
        with (
            closing(sqlite3.connect(path, timeout=120)) as cache,
            _one_movie_a_thread() as pool,
            progress.task("Encoding movies", len(clips)) as advance,
        ):
            cache.execute("CREATE TABLE IF NOT EXISTS energies (clip BLOB UNIQUE, energy BLOB)")
            for start in range(0, len(clips), _BATCH):
                batch = clips[start : start + _BATCH]
                keys = [hashlib.sha256(repr((clip, canvas)).encode()).digest()[:16] for clip in batch]
                found = dict(cache.execute(f"SELECT * FROM energies WHERE clip IN ({','.join('?' * len(keys))})", keys))
                if missing := {key: clip for key, clip in zip(keys, batch, strict=True) if key not in found}:
                    wanted = list(missing.values())
                    parts = pool.map(encode, (wanted[first : first + _PART] for first in range(0, len(wanted), _PART)))
                    found |= (new := dict(zip(missing, chain.from_iterable(parts), strict=True)))
                    with cache:
                        cache.executemany("INSERT OR IGNORE INTO energies VALUES (?, ?)", new.items())
                        oldest = "DELETE FROM energies WHERE rowid <= (SELECT max(rowid) FROM energies) - ?"
                        cache.execute(oldest, [_MOST_KEPT])
                content = b"".join(found[key] for key in keys)
                energies[start : start + _BATCH] = np.frombuffer(content, "<f4").reshape(-1, *_SHAPE)
                advance(len(batch))
    except sqlite3.Error as error:
        raise InputError(
            f"{path}: this cache of encoded movies cannot be used ({error}). Delete it, or set HF_ASSETS_CACHE to a "
            "folder on a local disk."
        ) from error
    return torch.from_numpy(energies)


@contextmanager
def _one_movie_a_thread() -> Iterator[ThreadPoolExecutor]:
    """One movie is too little work for PyTorch's own threads to share."""
    threads = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(min(threads, 8), initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)


@final
class MovieFeed:
    """What a `Feed` is to images: `energies` has a row for each of the distinct stimuli."""

    def __init__(self, movies: Movies, canvas: Canvas, device: torch.device, progress: Progress) -> None:
        clips, mix = movies.clips()
        mixed = mix @ clip_energies(clips, movies.play, canvas, progress).flatten(1).numpy()
        self.energies, self.device = torch.tensor(mixed, dtype=torch.float32).view(-1, *_SHAPE), device

    def apply(self, method: Callable[[Tensor], Tensor], indices: NDArray[np.int64], batch: int) -> Iterator[Tensor]:
        return map(method, self.energies[indices].to(self.device).split(batch))
