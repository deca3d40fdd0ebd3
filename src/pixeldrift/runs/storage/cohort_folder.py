"""The cohort folder: one run folder per person, under a record of who is in it."""

import hashlib
import json
import re
import shutil
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pixeldrift.errors import InputError
from pixeldrift.io.ownership import is_vacant, own_record
from pixeldrift.io.writing import Content, write_files
from pixeldrift.runs.storage import folder

RECORD = "cohort.json"
FILES = (RECORD, "parameters.csv", "trials.csv", "report.html")

_PORTABLE = re.compile(r"(?i)(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_][a-z0-9_-]{0,59}", re.ASCII)


def folder_names(people: Collection[str]) -> dict[str, str]:
    """Each person's own name, unless some file system would refuse it or confuse it with another's."""
    alike = Counter(person.casefold() for person in people)

    def name(person: str) -> str:
        if _PORTABLE.fullmatch(person) and alike[person.casefold()] == 1:
            return person
        return f"{re.sub('[^A-Za-z0-9]+', '_', person)[:40]}+{hashlib.sha256(person.encode()).hexdigest()[:8]}"

    return {person: name(person) for person in people}


@contextmanager
def claim(path: Path) -> Iterator[dict[str, Any] | None]:
    """Reserve a cohort folder. Yields the record that it already holds, if any."""
    held = own_record(path / RECORD) is not None
    if not held and not is_vacant(path, "cohort.lock"):
        why = f": its {RECORD} is another program's, or damaged" if (path / RECORD).exists() else ""
        raise InputError(f"{path}: already exists and is not a cohort's folder{why}. Choose another --out.")
    with folder.locked(path / "cohort.lock", path):
        yield read_record(path) if held else None


def write_record(path: Path, record: dict[str, Any]) -> None:
    """Mark a new folder as a cohort's, before anyone is fitted."""
    write_files(path, {RECORD: _as_json(record, path)})


def write_summary(path: Path, record: dict[str, Any], files: Mapping[str, Content]) -> None:
    """Write the files that gather everyone's results, and mark the cohort as finished."""
    earlier = folder.report_files(path, read_record(path))
    folder.refuse_others_files(path, files, [*FILES, *earlier])
    finished = {**record, "finished": True, "report_files": [name for name in files if name not in FILES]}
    write_files(path, {**files, RECORD: _as_json(finished, path)}, remove=set(earlier) - set(files))


def _as_json(record: dict[str, Any], path: Path) -> str:
    return json.dumps(folder.stored(record, path), indent=1, ensure_ascii=False)


def copy(source: Path, people: Collection[str], target: Path) -> None:
    """Copy a finished cohort, with the people's folders that are named, to a new or empty folder."""
    if not is_vacant(target):
        raise InputError(f"{target}: already exists. Save a cohort to a new or empty folder.")
    record, files = (
        read_record(source),
        [file for own in people for file in (source / own).rglob("*") if file.is_file()],
    )
    names = [*(file.relative_to(source).as_posix() for file in files), *folder.report_files(source, record), *FILES[1:]]
    copies: dict[str, Content] = {name: partial(shutil.copyfile, source / name) for name in names}
    copies |= {f"{own}/{folder.RECORD}": _as_json(folder.read_record(source / own), target / own) for own in people}
    write_files(target, copies | {RECORD: _as_json(record, target)})


def read_record(path: Path) -> dict[str, Any]:
    if record := own_record(path / RECORD):
        folder.check_version(path, record)
    if not record or not {"finished", "people", "failures", "reading", "data", "images"} <= record.keys():
        raise InputError(
            f"{path}: its {RECORD} is damaged, or is another program's. Restore it, or pass the people's own folders."
        )
    return folder.as_read(record, path)
