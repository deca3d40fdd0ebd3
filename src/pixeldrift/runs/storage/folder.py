"""The run folder: written whole or not at all, and checked when it is read."""

import hashlib
import json
import math
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, final

import pandas as pd
from filelock import FileLock, Timeout
from safetensors.torch import load, save
from torch import Tensor

from pixeldrift.errors import InputError, listing
from pixeldrift.io.ownership import is_vacant, own_record, present
from pixeldrift.io.paths import portable, restored
from pixeldrift.io.tables import read_table
from pixeldrift.io.writing import DRAFT_PREFIX, Content, naming_failures, write_files

RECORD = "run.json"
FORMAT_VERSION = 2
FILES_BY_FORMAT = {
    1: (RECORD, "weights.safetensors", "parameters.csv", "trials.csv", "report.html"),
    2: (RECORD, "weights.safetensors", "parameters.csv", "coefficients.csv", "trials.csv", "report.html"),
}
BY_IMAGE = "by_image.csv"  # only a run with many images has it
FILES = (*FILES_BY_FORMAT[FORMAT_VERSION], BY_IMAGE)

_LOCK = "pixeldrift.lock"
# Only files with these names are ever deleted from a working folder. A checkpoint's starts with its fit's fingerprint.
_CHECKPOINT = re.compile(r"[0-9a-f]{16}.*\.safetensors")


class Report(Protocol):
    """A page, and the tables and figures that go with it. Its commands depend on the folder that it is in."""

    def page_in(self, folder: Path | None) -> str: ...

    def files_in(self, folder: Path) -> dict[str, bytes]: ...


@final
@dataclass(frozen=True)
class _StoredReport:
    files: dict[str, bytes]

    def page_in(self, folder: Path | None) -> str:
        return self.files["report.html"].decode(errors="replace")

    def files_in(self, folder: Path) -> dict[str, bytes]:
        return self.files


@final
@dataclass(frozen=True)
class Contents:
    """What the files of a run folder hold. Format 1 has no coefficients."""

    record: dict[str, Any]
    weights: dict[str, Tensor]
    parameters: pd.DataFrame
    coefficients: pd.DataFrame
    trials: pd.DataFrame
    report: Callable[[], Report]
    by_image: pd.DataFrame | None


def files_of(record: dict[str, Any]) -> tuple[str, ...]:
    """The files of the run that has this run.json, as paths inside its folder."""
    return (*FILES_BY_FORMAT[record["format_version"]], *[BY_IMAGE] * bool(_image_rows(record)))


def report_files(folder: Path, record: dict[str, Any]) -> list[str]:
    """The files that came with the page and are still there. A run needs none of them."""
    return present(folder, record.get("report_files", ()))


def stored(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A record as `folder` keeps it: its paths lead from there, and name no home folder."""
    return _with_paths(record, lambda path: portable(Path(path), folder))


def as_read(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The inverse of `stored`."""
    return _with_paths(record, lambda path: str(restored(path, folder)))


def _with_paths(record: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    places = [(entry, key) for entry, key in [("images", "folder"), ("samples", "file")] if record.get(entry)]
    return record | {
        entry: record[entry] | {key: record[entry][key] and change(record[entry][key])} for entry, key in places
    }


def _image_rows(record: dict[str, Any]) -> int:
    return int((record.get("diagnostics", {}).get("by_image") or {}).get("count", 0))


def holds_run(folder: Path) -> bool:
    """Whether the folder has a run.json that pixeldrift wrote. The run may still be damaged."""
    return own_record(folder / RECORD) is not None


@contextmanager
def claim(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Reserve a run folder. Yields a working folder beside it for checkpoints, which outlives an interruption."""
    folder, work = folder.resolve(), _working_folder(folder)
    if not is_vacant(folder) and not holds_run(folder):
        why = f": its {RECORD} is another program's, or damaged" if (folder / RECORD).exists() else ""
        raise InputError(f"{folder}: already exists and is not a run folder{why}. Choose another --out.")
    if _replaceable(folder, FILES) and not overwrite:
        raise InputError(f"{folder}: already holds a finished run. Choose another --out, or pass --overwrite.")
    if work.is_file() or (any(work.glob("[!.]*")) and not _is_in_use(work)):
        raise InputError(
            f"{work}: is where this fit would keep its checkpoints, but it holds something else. Rename it, or "
            "choose another --out."
        )
    try:
        with locked(work / _LOCK, folder):
            for draft in work.glob(DRAFT_PREFIX + "*"):  # from a fit that was killed
                shutil.rmtree(draft)
            yield work
            for checkpoint in _checkpoints(work):
                checkpoint.unlink()
    finally:
        with suppress(OSError):  # it still holds checkpoints
            work.rmdir()


def _working_folder(folder: Path) -> Path:
    return Path(f"{folder.resolve()}.partial")


def _checkpoints(work: Path) -> list[Path]:
    return [file for file in work.glob("*") if _CHECKPOINT.fullmatch(file.name)]


def _is_in_use(work: Path) -> bool:
    """Whether a fit is running in this working folder, or was interrupted there."""
    return (work / _LOCK).exists() or bool(_checkpoints(work))


def _replaceable(folder: Path, names: Iterable[str]) -> tuple[str, ...]:
    """The files of the run that is in `folder`, if any. Refuses if one of `names` is there but is not that run's."""
    own: tuple[str, ...] = ()
    if record := own_record(folder / RECORD):
        check_version(folder, record)
        own = (*files_of(record), *report_files(folder, record))
    refuse_others_files(folder, names, own)
    return own


def refuse_others_files(folder: Path, names: Iterable[str], own: Collection[str]) -> None:
    if taken := [name for name in names if name not in own and (folder / name).exists()]:
        raise InputError(
            f"{folder}: holds {listing(taken)}, which no fit wrote and this one would replace. Move what is yours, "
            "or choose another --out."
        )


@contextmanager
def locked(file: Path, folder: Path) -> Iterator[None]:
    """Keep other processes from writing `folder`, by a lock on `file` that ends if this process dies."""
    lock = FileLock(file, blocking=False)
    with naming_failures(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        with suppress(Timeout):
            lock.acquire()
    if not lock.is_locked:
        raise InputError(f"{folder}: another process is fitting this run. Wait, or choose another --out.")
    try:
        yield
    finally:
        lock.release()
        file.unlink(missing_ok=True)


def write_run(folder: Path, contents: Contents) -> None:
    """Write a run, in the format of its record, to a folder that has been claimed. The user's own files there stay."""
    weights, record = save(contents.weights), _finite(stored(contents.record, folder))
    record["sha256"] = {"weights": hashlib.sha256(weights).hexdigest(), "record": _record_hash(record)}
    available: dict[str, Content] = {
        "weights.safetensors": weights,
        "parameters.csv": contents.parameters,
        "coefficients.csv": contents.coefficients,
        "trials.csv": contents.trials,
        BY_IMAGE: pd.DataFrame(contents.by_image),
    }
    report = contents.report().files_in(folder)
    record["report_files"] = [name for name in report if name not in FILES]
    files: dict[str, Content] = report | {name: available[name] for name in files_of(record) if name in available}
    files[RECORD] = json.dumps(record, indent=1, ensure_ascii=False)  # last, because it marks the run as finished
    write_files(folder, files, remove=set(_replaceable(folder, files)) - set(files))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _record_hash(record: dict[str, Any]) -> str:
    """Covers the entries that decide what a loaded run computes. A user may add notes beside them."""
    entries = [record[name] for name in ("model", "reading", "data", "diagnostics", "parameter_rows")]
    return hashlib.sha256(json.dumps([*entries, record["images"] and record["images"]["sha256"]]).encode()).hexdigest()


def _damaged(folder: Path, problem: str) -> InputError:
    return InputError(f"{folder}: is a damaged run folder: {problem}. Restore it from a copy, or fit it again.")


def check_version(folder: Path, record: dict[str, Any]) -> None:
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: was written by a newer pixeldrift (format {record['format_version']}). Upgrade.")


def read_record(folder: Path) -> dict[str, Any]:
    """A run folder's run.json, or an error that says what is wrong with the folder."""
    record = own_record(folder / RECORD)
    if record is None:
        if _is_in_use(_working_folder(folder)) and is_vacant(folder):
            raise InputError(
                f"{folder}: is not a run folder. Its fit has not finished; run the same command to resume."
            )
        if (folder / "weights.safetensors").is_file():
            raise _damaged(folder, f"{RECORD} is missing, cannot be read, or is another program's")
        raise InputError(f"{folder}: is not a run folder. Pass the --out of a fit.")
    try:
        check_version(folder, record)
        missing = [name for name in files_of(record) if not (folder / name).is_file()]
        intact = record["sha256"]["record"] == _record_hash(record)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, f"run.json cannot be read ({error})") from error
    if missing:
        raise _damaged(folder, f"{missing[0]} is missing")
    if not intact:
        raise _damaged(folder, "run.json has been changed")
    return as_read(record, folder)


def read_run(folder: Path) -> Contents:
    """Read a run folder, or say what is wrong with it."""
    record = read_record(folder)
    weights = (folder / "weights.safetensors").read_bytes()
    if hashlib.sha256(weights).hexdigest() != record["sha256"]["weights"]:
        raise _damaged(folder, "weights.safetensors is cut short, changed, or from another run")
    parameters, trials = (read_table(folder / name) for name in ("parameters.csv", "trials.csv"))
    if len(trials) != (rows := record["data"]["rows"]):
        raise _damaged(folder, f"trials.csv has {len(trials):,} rows instead of {rows:,}")
    if "upper" not in parameters or len(parameters) != record["parameter_rows"]:
        raise _damaged(folder, "parameters.csv has lost rows or columns")
    report = _StoredReport(
        {name: (folder / name).read_bytes() for name in ["report.html", *report_files(folder, record)]}
    )
    coefficients = read_table(folder / "coefficients.csv") if "coefficients.csv" in files_of(record) else pd.DataFrame()
    if len(coefficients) != record.get("coefficient_rows", 0):
        raise _damaged(folder, "coefficients.csv has lost rows")
    by_image = read_table(folder / BY_IMAGE) if _image_rows(record) else None
    if by_image is not None and len(by_image) != _image_rows(record):
        raise _damaged(folder, f"{BY_IMAGE} has lost rows")
    return Contents(record, load(weights), parameters, coefficients, trials, lambda: report, by_image)
