"""The results of an analysis: tables, figures and the page that shows them, saved as one folder."""

import hashlib
import io
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, final

import pandas as pd
from matplotlib.figure import Figure

from pixeldrift.errors import InputError, checks_keywords, listing
from pixeldrift.io.ownership import file_hash, own_record
from pixeldrift.io.writing import as_bytes, write_files
from pixeldrift.report.style import FLAGGED, TEMPLATES, data_url, styled
from pixeldrift.version import __version__

PAGE, _CONTENTS = "report.html", "results.json"
_DPI = 200
_MOST_ROWS_SHOWN = 300


@final
@dataclass(frozen=True)
class _Block:
    kind: str
    text: str
    name: str = ""


@final
class Results:
    """What an analysis found.

    Attributes:
        tables: Tidy DataFrames, by the name of their CSV file.
        figures: Matplotlib figures, by the name of their PDF and PNG files.
        files: Any other files, such as stimuli, as bytes by their path in the folder.
        summary: The answer in a sentence, where the analysis has a single one.
        simulated: Empty for real data. Otherwise it says what was simulated, and each figure is marked.
    """

    def __init__(self, command: str, title: str, simulated: str = "") -> None:
        self.tables: dict[str, pd.DataFrame] = {}
        self.figures: dict[str, Figure] = {}
        self.files: dict[str, bytes] = {}
        self.title, self.simulated = title, simulated
        self.summary = ""
        self._command = command
        self._blocks: list[_Block] = []

    def __repr__(self) -> str:
        return f"<Results: {self.title}. Tables: {', '.join(self.tables)}. Figures: {', '.join(self.figures)}.>"

    @property
    def notices(self) -> list[str]:
        """What could not be done, or needs care."""
        return [block.text for block in self._blocks if block.kind == "notice"]

    def add_heading(self, text: str) -> None:
        self._blocks.append(_Block("heading", text))

    def add_text(self, text: str) -> None:
        self._blocks.append(_Block("text", text))

    def add_notice(self, text: str) -> None:
        self._blocks.append(_Block("notice", text))

    def add_table(self, name: str, table: pd.DataFrame, caption: str = "") -> None:
        """A table is on the page only if it has a caption. Its index is not kept."""
        self.tables[name] = table.reset_index(drop=True)
        if caption:
            self._blocks.append(_Block("table", caption, name))

    @styled()
    def add_figure(self, name: str, figure: Figure, caption: str) -> None:
        if self.simulated:  # a figure travels without its page
            figure.suptitle("Simulated data", x=0.995, ha="right", color=FLAGGED, fontsize=8)
        self.figures[name] = figure
        self._blocks.append(_Block("figure", caption, name))

    @property
    def report(self) -> str:
        """One self-contained HTML page."""
        return self._page({name: _render(figure, "png")[0] for name, figure in self.figures.items()})

    def _page(self, pictures: dict[str, bytes]) -> str:
        return TEMPLATES.get_template("results.html").render(
            title=self.title,
            simulated=self.simulated,
            blocks=self._blocks,
            pictures={
                name: {"url": data_url(png, "image/png"), "width": round(98 * self.figures[name].get_figwidth())}
                for name, png in pictures.items()
            },
            tables={block.name: _shown(self.tables[block.name]) for block in self._blocks if block.kind == "table"},
            names=list(self.tables),
            version=__version__,
        )

    @checks_keywords
    def save(self, out: str | os.PathLike[str]) -> None:
        """Write report.html, the tables and figures/. They replace the same command's earlier results, and no more."""
        files = {f"{name}.csv": as_bytes(table) for name, table in self.tables.items()} | self.files
        for name, figure in self.figures.items():
            files[f"figures/{name}.png"], files[f"figures/{name}.pdf"] = _render(figure, "png", "pdf")
        files[PAGE] = as_bytes(self._page({name: files[f"figures/{name}.png"] for name in self.figures}))
        earlier = check_folder(Path(out), self._command, list(files))
        record = {
            "command": self._command,
            "package_version": __version__,
            "files": list(files),
            "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        }
        write_files(Path(out), {**files, _CONTENTS: json.dumps(record, indent=1)}, remove=set(earlier) - set(files))


def check_folder(folder: Path, command: str, names: list[str] | None = None) -> list[str]:
    """Refuse a folder in which `command` would overwrite a file that it did not write. Returns those that it did.

    Call it without `names` before any long work.
    """
    if any(place.is_file() for place in [folder, *folder.parents]):
        raise InputError(f"{folder}: is a file, or lies under one. Choose a folder for --out.")
    earlier: list[str] = []
    if (folder / _CONTENTS).exists():
        record = own_record(folder / _CONTENTS)
        if record is None:
            raise InputError(f"{folder}: holds another program's {_CONTENTS}. Choose another --out.")
        if record["command"] != command:
            raise InputError(f"{folder}: holds the results of 'pixeldrift {record['command']}'. Choose another --out.")
        present = (path.relative_to(folder).as_posix() for path in [*folder.glob("*.*"), *folder.glob("*/*.*")])
        earlier = [name for name in present if name in record["files"]]
        hashes = record.get("sha256", {})
        if edited := [name for name in earlier if name in hashes and hashes[name] != file_hash(folder / name)]:
            raise InputError(
                f"{folder}: {listing(edited)} changed after 'pixeldrift {command}' wrote it, and the changes would be "
                "lost. Rename or delete it, or choose another --out."
            )
    if taken := [name for name in names or [PAGE] if name not in earlier and (folder / name).exists()]:
        raise InputError(f"{folder}: already holds {listing(taken)}, which would be overwritten. Choose another --out.")
    return earlier


@styled()
def _render(figure: Figure, *kinds: str) -> list[bytes]:
    files, engine = [], figure.get_layout_engine()
    for kind in kinds:
        buffer = io.BytesIO()
        figure.savefig(buffer, format=kind, dpi=_DPI, metadata={"CreationDate": None} if kind == "pdf" else None)
        files.append(buffer.getvalue())
        figure.set_layout_engine(None)  # laying out is most of the work, and once is enough
    figure.set_layout_engine(engine)
    return files


def _shown(table: pd.DataFrame) -> dict[str, Any]:
    def text(value: Any) -> str:
        if pd.isna(value):
            return ""
        return (f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}") if isinstance(value, float) else str(value)

    return {
        "names": list(table.columns),
        "kinds": ["number" if dtype.kind in "fiu" else "text" for dtype in table.dtypes],
        "rows": [[text(value) for value in row] for row in table.head(_MOST_ROWS_SHOWN).itertuples(index=False)],
        "length": len(table),
    }
