"""Finds the files that a table or a record names, although it was written on another computer."""

import os
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pixeldrift.errors import InputError, listing

_IMAGE_TAG = re.compile(r"""<img\b[^>]*?\bsrc\s*=\s*["']([^"']+)""", re.IGNORECASE)


def locate(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """The file or subfolder under `folder` for each name that has one.

    A name is a path with slashes, a web address, or HTML with one image. Its longest ending that exists is taken,
    so C:/study/stimuli/a.png finds a.png. Letter case counts only between files that differ in nothing else.
    """

    @cache
    def listed(directory: Path) -> dict[str, list[str]]:
        entries: dict[str, list[str]] = {}
        for entry in os.listdir(directory) if directory.is_dir() else []:  # noqa: PTH208 (only the names are needed)
            entries.setdefault(_caseless(entry), []).append(entry)
        return entries

    def find(parts: list[str]) -> Path | None:
        path = folder
        for part in parts:
            entries = listed(path).get(_caseless(part), [])
            if part not in entries and len(entries) != 1:
                return None
            path = path / (part if part in entries else entries[0])
        return path if path.exists() else None

    files, origins = {}, dict[str, str]()
    for name in names:
        sources = _IMAGE_TAG.findall(name)
        parts = [part for part in (sources[0] if len(sources) == 1 else name).split("/") if part not in ("", ".")]
        for start in range(len(parts)):
            if file := find(parts[start:]):
                files[name] = file
                origins.setdefault(_caseless(parts[start - 1] if start else folder.name), name)
                break
    if len(origins) > 1:  # faces/1.png and houses/1.png must not both become 1.png
        raise InputError(
            f"{folder}: cannot be the folder of both {listing(list(origins.values())[:2])}. Pass the folder that holds "
            "all of the images with --images, and keep its subfolders as they were."
        )
    return files


def _caseless(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def portable(path: Path, folder: Path) -> str:
    """`path` as a file in `folder` stores it, so that both can move together and no home folder is named.

    It is relative to `folder`, unless all that the two share lies above the home folder.
    """
    path, folder, home = path.resolve(), folder.resolve(), Path.home().resolve()
    shared = next((own for own in [path, *path.parents] if folder.is_relative_to(own)), None)
    if shared and shared != shared.parent and shared not in home.parents:
        return Path(os.path.relpath(path, folder)).as_posix()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else path.as_posix()


def restored(stored: str, folder: Path) -> Path:
    """The inverse of `portable`."""
    return (Path.home() / stored[2:] if stored.startswith("~/") else folder.resolve() / stored).resolve()
