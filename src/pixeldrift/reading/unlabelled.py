"""Images with no table, read as a table that only names them."""

import os
from pathlib import Path

import pandas as pd
from PIL import Image

from pixeldrift.io.columns import Columns
from pixeldrift.io.sources import expand, holds_tables, in_name_order
from pixeldrift.io.videos import VIDEO_SUFFIXES
from pixeldrift.reading.read import Table


def table_of_images(source: Table, moving: bool) -> tuple[Columns, Path] | None:
    """A table with the one column `image`, and the folder of its paths. None unless `source` is images alone.

    That is image files, or folders that hold some and no table. A subfolder is searched too, or if the stimuli are
    `moving`, is a movie.
    """
    if isinstance(source, pd.DataFrame):
        return None
    places = [source] if isinstance(source, str | os.PathLike) else list(source)
    suffixes = {suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    suffixes |= set(VIDEO_SUFFIXES * moving)
    files, folders = list[Path](), []
    for path in (Path(os.path.abspath(own)) for own in expand(places)):  # noqa: PTH100 (a link keeps its own name)
        if path.is_dir() and not holds_tables(path):
            inside = [
                own
                for own in path.glob("*" if moving else "**/*")
                if "/." not in "/" + own.relative_to(path).as_posix()
            ]
            found = [own for own in inside if (moving if own.is_dir() else own.suffix.lower() in suffixes)]
        else:
            found = [path] if path.is_file() and path.suffix.lower() in suffixes else []
        if not found:
            return None
        files += in_name_order(found)
        folders.append(path if path.is_dir() else path.parent)
    folder = Path(os.path.commonpath(folders))
    names = [file.relative_to(folder).as_posix() for file in dict.fromkeys(files)]
    return Columns(os.fspath(places[0] if len(places) == 1 else folder), pd.DataFrame({"image": names})), folder
