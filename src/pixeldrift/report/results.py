"""The results of an analysis: tables, figures and the page that shows them, saved as one folder."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import final

import pandas as pd
from matplotlib.figure import Figure

from pixeldrift.analysis.verdict import Verdict
from pixeldrift.errors import InputError, checks_keywords, listing
from pixeldrift.io.calls import Call
from pixeldrift.io.ownership import file_hash, own_record, present
from pixeldrift.io.writing import as_bytes, write_files
from pixeldrift.report.page import rendering
from pixeldrift.report.page.document import QUESTIONS, Block, Cells, Section, data_url, framed, page
from pixeldrift.report.page.references import REFERENCES, Reference
from pixeldrift.report.style import FLAGGED, styled
from pixeldrift.version import __version__

PAGE, _CONTENTS = "report.html", "results.json"
_METHODS, _BIBLIOGRAPHY = "methods.txt", "references.bib"
_PIXELS_AN_INCH = 136  # on a page, where a figure's 7 points would be too small


@final
class Results:
    """What an analysis found. In a notebook, it shows its page.

    Attributes:
        tables: Tidy DataFrames, by the name of their CSV file.
        figures: Matplotlib figures, by the name of their PDF and PNG files.
        files: Any other files, such as stimuli, as bytes by their path in the folder.
        summary: The answer in a sentence, where the analysis has a single one.
        simulated: Empty for real data. Otherwise it says what was simulated, and each figure is marked.
    """

    def __init__(self, command: str | Call, title: str, simulated: str = "") -> None:
        self.tables: dict[str, pd.DataFrame] = {}
        self.figures: dict[str, Figure] = {}
        self.files: dict[str, bytes] = {}
        self.title, self.simulated = title, simulated
        self.summary = ""
        self.call = command if isinstance(command, Call) else Call(command)
        self._sections: dict[Section, list[Block]] = {name: [] for name in QUESTIONS}
        self._methods: list[str] = []
        self._references: dict[str, Reference] = {}
        self.nested = False  # whether its folder lies in a cohort's

    def __repr__(self) -> str:
        return f"<Results: {self.title}. Tables: {', '.join(self.tables)}. Figures: {', '.join(self.figures)}.>"

    def _repr_html_(self) -> str:
        return framed(self.report)

    @property
    def notices(self) -> list[str]:
        """What could not be done, or needs care."""
        return [block.text for block in self._sections["trust"] if block.kind == "notice"]

    @property
    def methods(self) -> str:
        """A paragraph on how these results came about, for a paper."""
        return " ".join([*self._methods, f"The analysis used pixeldrift {__version__}."])

    def add(self, block: Block, section: Section = "findings") -> None:
        self._sections[section].append(block)

    def add_heading(self, text: str, section: Section = "findings") -> None:
        self.add(Block("heading", text), section)

    def add_text(self, text: str, section: Section = "findings") -> None:
        self.add(Block("text", text), section)

    def add_notice(self, text: str) -> None:
        self.add(Block("notice", text), "trust")

    def add_step(self, text: str, call: Call, name: str) -> None:
        # A command to run next. Its results go beside this folder, under a name that ends in `name`.
        self.add(Block("step", text, name, call), "next")

    def add_methods(self, text: str) -> None:
        self._methods.append(text)

    def cite(self, key: str) -> str:
        self._references[key] = REFERENCES[key]
        return REFERENCES[key].citation

    def add_verdict(self, verdict: Verdict) -> None:
        # Each caution gets the command to run next. Those that have the same one share it.
        self.add(Block("verdict", content=verdict), "trust")
        rows = [(check.name, check.label, check.text) for check in verdict.checks]
        self.tables["checks"] = pd.DataFrame(rows, columns=["check", "status", "text"])
        for number, (retry, names) in enumerate(verdict.remedies() if self.call.command == "fit" else (), 2):
            text = f"For {'these cautions' if names[1:] else 'this caution'}: {' '.join(f'{name}?' for name in names)}"
            self.add_step(text, self.call.changed(retry), str(number))

    def add_table(self, name: str, table: pd.DataFrame, caption: str = "", section: Section = "findings") -> None:
        """A table is on the page only if it has a caption. Its index is not kept."""
        self.tables[name] = table.reset_index(drop=True)
        if caption:
            self.show_table(name, table, caption, section)

    def show_table(
        self,
        name: str,
        part: pd.DataFrame,
        caption: str,
        section: Section = "findings",
        links: Mapping[str, str] | None = None,
        folded: bool = False,
    ) -> None:
        # Some rows and columns of the table `name`, perhaps with words beside them.
        self.add(Block("folded table" if folded else "table", caption, name, Cells.of(part, links)), section)

    @styled()
    def add_figure(self, name: str, figure: Figure, caption: str, section: Section = "findings") -> None:
        if self.simulated:  # a figure travels without its page
            figure.suptitle("Simulated data", x=0.995, ha="right", color=FLAGGED, fontsize="small")
        self.figures[name] = figure
        self.add(Block("figure", caption, name), section)

    @property
    def report(self) -> str:
        """One self-contained HTML page."""
        return self.page_in(None)

    def page_in(self, folder: Path | None, drawings: Mapping[str, bytes] | None = None) -> str:
        drawings = drawings or {name: rendering.render(figure, "svg")[0] for name, figure in self.figures.items()}
        sections = {name: list(blocks) for name, blocks in self._sections.items()}
        sections["trust"] = sections["trust"] or [Block("text", "Nothing came up that needs a caution.")]
        where = "in this page's folder" if folder else "in your working folder"
        sections["next"][:0] = [Block("text", f"Run these commands {where}.")] * bool(sections["next"])
        repeat = f"To repeat it, run this {where}. A word in capitals stands for something that was passed in Python."
        sections["methods"][:0] = [
            Block("text", self.methods),
            *[Block("references", content=self._cited())] * bool(self._references),
            Block("step", repeat, "again", self.call),
        ]
        pictures = {
            name: {"url": data_url(svg, "image/svg+xml"), "width": round(_PIXELS_AN_INCH * figure.get_figwidth())}
            for (name, figure), svg in zip(self.figures.items(), drawings.values(), strict=True)
        }
        files = [*(f"{name}.csv" for name in self.tables), _METHODS, *[_BIBLIOGRAPHY] * bool(self._references)]
        line = partial(self._line, folder=folder)
        return page(sections, title=self.title, simulated=self.simulated, drawings=pictures, files=files, line=line)

    def _cited(self) -> Sequence[Reference]:
        return sorted(self._references.values(), key=str)

    def _line(self, call: Call, name: str, folder: Path | None) -> str:
        if folder is None:
            return call.changed({"out": f"results-{name}"}).line(Path())
        own = folder.resolve().parent if self.nested else folder.resolve()
        return call.changed({"out": own.parent / f"{own.name}-{name}"}).line(folder)

    def files_in(self, folder: Path) -> dict[str, bytes]:
        files, drawings = {f"{name}.csv": as_bytes(table) for name, table in self.tables.items()} | self.files, {}
        for name, figure in self.figures.items():
            drawings[name], *kept = rendering.render(figure, "svg", "png", "pdf")
            files[f"figures/{name}.png"], files[f"figures/{name}.pdf"] = kept
        cited = [f"{own} https://doi.org/{own.doi}" for own in self._cited()]
        files[_METHODS] = as_bytes("\n\n".join([self.methods, *cited, self._line(self.call, "again", folder)]) + "\n")
        files |= {_BIBLIOGRAPHY: as_bytes("\n".join(own.bibtex for own in self._cited()))} if cited else {}
        return files | {PAGE: as_bytes(self.page_in(folder, drawings))}

    @checks_keywords
    def save(self, out: str | os.PathLike[str]) -> None:
        """Write report.html, the tables and figures/. They replace the same command's earlier results, and no more."""
        files = self.files_in(Path(out))
        earlier = check_folder(Path(out), self.call.command, list(files))
        record = {
            "command": self.call.command,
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
        earlier = present(folder, record["files"])
        hashes = record.get("sha256", {})
        if edited := [name for name in earlier if name in hashes and hashes[name] != file_hash(folder / name)]:
            raise InputError(
                f"{folder}: {listing(edited)} changed after 'pixeldrift {command}' wrote it, and the changes would be "
                "lost. Rename or delete it, or choose another --out."
            )
    if taken := [name for name in names or [PAGE] if name not in earlier and (folder / name).exists()]:
        raise InputError(f"{folder}: already holds {listing(taken)}, which would be overwritten. Choose another --out.")
    return earlier
