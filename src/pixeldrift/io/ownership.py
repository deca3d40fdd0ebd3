"""Tells pixeldrift's own output from the user's files, which are never replaced unasked."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, final

import pandas as pd

from pixeldrift.errors import InputError
from pixeldrift.io.writing import DRAFT_PREFIX, as_bytes, naming_failures, write_files

# Other programs use the same file names, so a record is known by its entries. Every format must keep these.
_FIT_ENTRIES = {"format_version", "package_version", "settings", "response_labels"}
_RECORDS = {
    "run.json": ("a run", _FIT_ENTRIES),
    "cohort.json": ("a run", _FIT_ENTRIES),
    "results.json": ("an analysis", {"command", "package_version", "files"}),
}


def own_record(path: Path) -> dict[str, Any] | None:
    """The contents of a run.json, cohort.json or results.json. None if it is absent, damaged or another program's."""
    try:
        record = json.loads(path.read_bytes()) if path.is_file() else None
    except ValueError:
        return None
    return record if isinstance(record, dict) and _RECORDS[path.name][1] <= record.keys() else None


def is_vacant(path: Path, *apart_from: str) -> bool:
    """Whether nothing is there, or only a folder that is empty but for drafts and the files named."""
    if not path.is_dir():
        return not path.exists()
    return all(entry.name in apart_from or entry.name.startswith(DRAFT_PREFIX) for entry in path.iterdir())


def present(folder: Path, names: Collection[str]) -> list[str]:
    """Those of the files that a record names which are in its folder, or in a subfolder of it."""
    found = {path.relative_to(folder).as_posix() for path in [*folder.glob("*.*"), *folder.glob("*/*.*")]}
    return [name for name in names if name in found]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@final
@dataclass(frozen=True)
class TableDestination:
    """The CSV file that a user named with --out.

    A table has no room to say who wrote it, and its columns prove nothing: simulated trials look like real ones. So
    a hidden receipt beside it holds the command and the table's hash.
    """

    path: Path
    command: str
    overwrite: bool

    def check(self) -> None:
        """Refuse to replace anything but this command's unchanged table, unless the user asked. Call it early."""
        file = self.path.resolve()
        if not self.path.exists():
            return
        if not file.is_file():
            raise InputError(f"{self.path}: is a folder or a device. Name a CSV file with --out.")
        receipt = file.with_name(_receipt_name(file))
        if receipt.is_file() and receipt.read_bytes() == self._receipt(file_hash(file)):
            return
        for name, (kind, _) in _RECORDS.items():
            if not receipt.is_file() and own_record(file.with_name(name)):
                raise InputError(
                    f"{self.path}: may be part of {kind}, whose {name} lies beside it. Choose another --out, or "
                    "delete the file if it is your own."
                )
        if not self.overwrite and file.stat().st_size:
            raise InputError(
                f"{self.path}: already exists, and is not known to be an unchanged table from 'pixeldrift "
                f"{self.command}'. Choose another --out, or pass --overwrite to replace it."
            )

    def write(self, table: pd.DataFrame) -> None:
        self.check()
        file, content = self.path.resolve(), as_bytes(table)
        with naming_failures(file):
            file.parent.mkdir(parents=True, exist_ok=True)
        receipt = self._receipt(hashlib.sha256(content).hexdigest())
        write_files(file.parent, {_receipt_name(file): receipt, file.name: content})

    def _receipt(self, digest: str) -> bytes:
        return f"'pixeldrift {self.command}' wrote a table with the SHA-256 {digest}, and may replace it.\n".encode()


def _receipt_name(file: Path) -> str:
    return f".{file.name}.pixeldrift"
