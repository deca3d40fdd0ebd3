"""Decodes video files, through PyAV."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from pixeldrift.errors import InputError

if TYPE_CHECKING:
    from av import VideoFrame

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ogv", ".mpg", ".mpeg", ".wmv")

# Other formats, such as playlists, can name further files or addresses, which FFmpeg would open.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,ogg,mpeg,mpegts,mpegvideo,asf"}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _frames(path: Path) -> Iterator["VideoFrame"]:
    try:
        import av
    except ImportError as error:
        raise InputError(f"{path}: a video needs PyAV. Install it with: pip install 'pixeldrift[video]'") from error
    fix = "Save it again as MP4, or as a folder of frames."
    try:
        with path.open("rb") as file, av.open(file, "r", options=_CONTAINERS) as container:
            if not container.streams.video:
                raise InputError(f"{path}: has no pictures in it. {fix}")
            last = 0.0
            for frame in container.decode(video=0):
                last = max(last, frame.time or 0.0)
                yield frame
            # Matroska ends without a word where a file was cut off. With sound, its length may be the sound's.
            stream, stated = container.streams.video[0], (container.duration or 0) / av.time_base
            alone = "matroska" in container.format.name and len(container.streams) == 1
            if alone and stated > last + 3 / (stream.average_rate or 1):
                raise InputError(f"{path}: should last {stated:.2f} s, but ends after {last:.2f} s. Copy it again.")
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: cannot be read as a video ({error.strerror}). {fix}") from error


def measure_video(path: Path) -> tuple[int, list[float]]:
    """Its longest side, and how many milliseconds each frame is shown for, or 0 where the file does not say."""
    frames = [(max(frame.width, frame.height), frame.time) for frame in _frames(path)]
    if len(frames) < 2:
        raise InputError(f"{path}: has fewer than two frames that can be read. Save it again as MP4.")
    sides, times = zip(*frames, strict=True)
    if None in times:
        return max(sides), [0.0] * len(times)
    durations = [round(1000 * (later - earlier), 3) for earlier, later in pairwise(sorted(times))]
    return max(sides), [*durations, min(durations)]


def video_pictures(path: Path) -> Iterator[Image.Image]:
    """Its frames, upright."""
    return (frame.to_image().rotate(frame.rotation, expand=True) for frame in _frames(path))
