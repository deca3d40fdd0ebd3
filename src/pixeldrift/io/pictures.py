"""Decodes one picture and places it on the encoder's canvas without changing its shape or relative size."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from pixeldrift.errors import InputError

LOSSY_FORMATS = ("JPEG", "MPO", "WEBP", "GIF", "AVIF", "JPEG2000")


@contextmanager
def opened(path: Path, content: bytes | None = None) -> Iterator[Image.Image]:
    """Open an image file, or its `content` if that is at hand. Only the header is read until its pixels are used."""
    try:
        with Image.open(path if content is None else io.BytesIO(content)) as picture:
            yield picture
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        cause = "its format is unknown" if isinstance(error, UnidentifiedImageError) else error
        fix = "Save it again as PNG or JPEG, or a video as MP4."
        raise InputError(f"{path}: cannot be read as an image ({cause}). {fix}") from error


def open_picture(path: Path) -> Image.Image:
    """Decode an image file, upright, as 8-bit grey, RGB or RGBA."""
    with opened(path) as picture:
        return decoded(picture)


def count_frames(picture: Image.Image) -> int:
    """A camera's JPEG or a Photoshop file may hold further pictures, which are no frames."""
    return 1 if picture.format in ("MPO", "PSD", "ICO") else getattr(picture, "n_frames", 1)


def decoded(picture: Image.Image) -> Image.Image:
    picture.load()
    ImageOps.exif_transpose(picture, in_place=True)
    if is_deep(picture):
        return _eight_bit(picture)
    if picture.has_transparency_data:
        return picture.convert("RGBA")
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")


def is_deep(picture: Image.Image) -> bool:
    """Whether it is grey with more than 8 bits, which Pillow's own conversion would clip to 0..255."""
    return picture.mode.startswith(("I", "F"))


def _eight_bit(picture: Image.Image) -> Image.Image:
    """A file does not say which number is white. Where its numbers leave that open, `opened` reports the error."""
    values = np.asarray(picture)
    low, high = float(values.min()), float(values.max())
    if picture.mode == "F":
        white, rule = 1 if high < 2 else 255, "floats must lie in 0..1 or 0..255"
    elif picture.mode == "I" and picture.format == "TIFF":
        white, rule = 255, "signed and 32-bit integers must lie in 0..255"
    else:
        white, rule = 65535, "16 bits run to 65535, so it would be black"
    if not -1e-3 <= low <= high <= white + 1e-3 or (white == 65535 and 0 < high <= 255):
        raise ValueError(f"its values run from {low:g} to {high:g}, but {rule}")
    return Image.fromarray((values * (255 / white)).round().astype(np.uint8))


def frame_durations(picture: Image.Image) -> list[float]:
    """How many milliseconds each frame is shown for, or 0 where the file does not say."""
    if count_frames(picture) == 1 or picture.format == "TIFF":
        return [0.0] * count_frames(picture)
    durations = []
    for frame in ImageSequence.Iterator(picture):
        frame.load()  # WebP has it only then
        durations.append(float(frame.info.get("duration") or 0))
    return durations


def array_picture(array: NDArray[Any]) -> Image.Image:
    """One image from an (H, W) or (H, W, channels) array of integers in 0..255 or floats in 0..1."""
    if array.dtype.kind in "fb":
        array = (array * 255.0).round()
    pixels = array.astype(np.uint8)
    picture = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    return picture.convert("RGBA") if picture.mode == "LA" else picture


@final
@dataclass(frozen=True)
class Canvas:
    """A square of `size` pixels that stands for `extent` pixels of the original images.

    Every image of a study is scaled by the same factor and centred. `background` fills the margins and
    shows through transparent pixels.
    """

    size: int
    extent: int
    background: str

    def load(self, path: Path, content: bytes | None = None) -> NDArray[np.uint8]:
        """An image file as a (size, size, 3) array."""
        with opened(path, content) as picture:
            width, height = picture.size
            # JPEG decodes much faster at a half, a quarter or an eighth of its size.
            shrink = max(factor for factor in (1, 2, 4, 8) if self._divides(factor, picture))
            picture.draft(None, (width // shrink, height // shrink))
            return replace(self, extent=self.extent // (width // picture.width)).place(decoded(picture))

    @property
    def _block(self) -> int:
        """The side of the blocks of pixels that are averaged before the filter, which then at least halves them."""
        return max(1, self.extent // (2 * self.size))

    def _divides(self, factor: int, picture: Image.Image) -> bool:
        """Whether a picture, its margins and its blocks can shrink by a factor with no edge moving."""
        margins = [(self.extent - side) // 2 for side in picture.size]
        return math.gcd(self._block, self.extent, *picture.size, *margins) % factor == 0

    def place(self, picture: Image.Image) -> NDArray[np.uint8]:
        """The picture as a (size, size, 3) array."""
        if picture.mode == "RGBA":
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, self.background), picture).convert("RGB")
        if self._block > 1 and self._divides(self._block, picture):  # the same pixels, with less to pad
            return replace(self, extent=self.extent // self._block).place(picture.reduce(self._block))
        if picture.width != picture.height or picture.width != self.extent:
            # Padding before scaling keeps size differences that are finer than one output pixel.
            padded = Image.new("RGB", (self.extent, self.extent), self.background)
            padded.paste(picture, ((self.extent - picture.width) // 2, (self.extent - picture.height) // 2))
            picture = padded
        # Averaging whole blocks first is much faster, and within a grey level or two of the plain filter.
        return np.asarray(
            picture.resize((self.size, self.size), Image.Resampling.BILINEAR, reducing_gap=2).convert("RGB")
        )
