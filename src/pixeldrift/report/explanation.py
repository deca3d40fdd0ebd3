"""The page and the figures of `explain`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, final

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from numpy.typing import NDArray
from PIL import Image, ImageOps

from pixeldrift.analysis.explaining.changes import Changed
from pixeldrift.analysis.explaining.maps import PATCH, STEP, Map
from pixeldrift.analysis.explaining.reliance import Reliance
from pixeldrift.errors import counted
from pixeldrift.report.fits import add_fits
from pixeldrift.report.results import Results
from pixeldrift.report.style import FAINT, FLAGGED, new_figure, short, styled

_MOST_LEVELS, _MOST_CHANGED = 24, 6  # that a figure shows
_CLEAR_SPREAD = 0.25  # the SD of the evidence across images, below which maps are drawn pale
_UNIT = "Evidence"
_VARIES = 0.2  # of the most that pixels vary, below which the template fades


@final
@dataclass(frozen=True)
class Example:
    """A map, with the image or the mean of the images that it is of."""

    name: str
    picture: NDArray[np.uint8]
    map: Map


@final
@dataclass(frozen=True)
class Explanation:
    """All that `explain` found.

    Attributes:
        subject: In words, the response whose evidence is mapped.
        blur: In the images' own pixels.
        maps: That of all the trials, and then one for each level of a column.
        images: A row for each image, from the easiest on, indexed by its number.
        examples: By sort, and then by the image's number.
    """

    record: Mapping[str, Any]
    where: Sequence[str]
    subject: str
    blur: float
    reliance: Reliance
    maps: Sequence[Example]
    images: pd.DataFrame
    examples: Mapping[str, Mapping[int, Example]]
    changed: Changed | None

    @property
    def warning(self) -> str:
        """For a model whose gain is in doubt. With few held-out trials, it may have learned all the same."""
        if self.reliance.absent:
            return "The model has learned nothing from the pixels"
        return "Held-out trials do not confirm that the model has learned from the pixels"

    @property
    def extent(self) -> int:
        return int(self.record["model"]["canvas"]["extent"])

    def limit(self, maps: Sequence[NDArray[np.float64]]) -> float:
        """The end of a colour scale. It does not stretch to fill with a map that hardly moves the evidence."""
        highest = max(float(np.quantile(np.abs(values), 0.999)) for values in maps)
        return (
            highest / min(1, self.reliance.spread / _CLEAR_SPREAD) if min(highest, self.reliance.spread) > 1e-9 else 1.0
        )


def fill_page(results: Results, found: Explanation) -> None:
    figures = f"{found.reliance.gain:+.3f} nats a held-out trial (standard error {found.reliance.error:.3f})"
    results.summary = (
        f"Seeing the image gains the model {figures}."
        if found.reliance.learned
        else f"{found.warning}: seeing the image gains it {figures}."
    )
    results.add_table("reliance", pd.DataFrame([asdict(found.reliance)]))
    results.add_text(
        f"{results.summary} That is against the same model when it does not know the image, so it differs from the "
        f"verdict's gain over a model fitted without images. Images move its evidence with an SD of "
        f"{found.reliance.spread:.2g}."
    )
    if found.reliance.absent:
        results.add_notice(
            "The maps are blank, since even the sign of the images' effect on the evidence is unknown. Read nothing "
            "into the rankings or the changes."
        )
    elif not found.reliance.learned:
        results.add_notice("Take care with these maps, rankings and changes. Any pattern in them may be noise.")
    if (found.record["model"].get("readout") or {}).get("labels_given"):
        results.add_notice("This run is given each trial's target, so its pixels explain only what that leaves.")
    results.add_text(
        "This maps what in the pixels drives a model's evidence. It describes the model, which may use other "
        "cues than people do to reach the same decisions."
        + f" It covers the trials with {' and '.join(found.where)}."
        * bool(found.where),
        "about",
    )
    results.add_methods("We mapped the model's evidence onto the pixels by its gradients, averaged over images.")
    add_fits(results, {"": found.record})
    _maps(results, found)
    _images(results, found)
    if found.changed:
        _changes(results, found, found.changed)
    elif found.record["reading"]["task"]:
        results.add_notice("No stimuli were made, since this run draws its own with --task and reads no image files.")


def _add(results: Results, found: Explanation, name: str, figure: Figure, caption: str) -> None:
    if not found.reliance.learned:  # a figure travels without its page
        figure.supxlabel(found.warning, color=FLAGGED, fontsize="medium")
    results.add_figure(name, figure, caption)


def _maps(results: Results, found: Explanation) -> None:
    overall, *levels = found.maps
    results.add_heading("Which pixels drive the evidence")
    results.add_text(
        f"The evidence is the drift for {found.subject}, less the mean of the other responses'. A contribution is "
        f"what a patch of {PATCH:.0%} of the area adds to it, as the run's median image turns into a trial's. "
        f"Importance is that without its sign. The template is the change when such a patch brightens by {STEP:.0%} "
        "of the range, at the mean slope. It is the model's classification image, so it suits a cue that stays in "
        f"one place, and it fades where the images never vary. Maps are smoothed with an SD of {found.blur:.2g} pixels."
    )
    caption = f"Over {counted(overall.map.images, 'image')}. Red favours {found.subject}, and blue counts against it."
    _add(results, found, "maps", _side_by_side(found, [overall]), caption)
    if levels:
        caption = f"Each level, over up to {counted(max(own.map.images for own in levels), 'image')}."
        caption += f" The first {_MOST_LEVELS} are shown." * (len(levels) > _MOST_LEVELS)
        _add(results, found, "maps_by_level", _side_by_side(found, levels[:_MOST_LEVELS]), caption)
    singles = [example for own in found.examples.values() for example in own.values()]
    for name, key, examples in [("maps", "map", found.maps), ("image_maps", "image", singles)]:
        tables = [own.map.table(found.extent) for own in examples]
        results.add_table(name, pd.concat(tables, keys=[own.name for own in examples], names=[key]).reset_index(key))


def _images(results: Results, found: Explanation) -> None:
    results.add_heading("Easy, hard and misleading images")
    targets = "predicted_accuracy" in found.images
    results.add_text(
        f"An image's margin is the model's chance of {'the target' if targets else 'its likeliest response'}, less "
        "that of the likeliest other response. The easiest have the highest margin, and the hardest are nearest to 0. "
        + (
            "The most misleading are furthest below 0."
            if targets
            else "With no targets, none can be called misleading."
        )
        + " The model expects no image to mislead." * (targets and "most misleading" not in found.examples)
    )
    for sort, examples in found.examples.items():
        caption = f"The {sort} images, each above what its parts contribute to the evidence for {found.subject}."
        _add(results, found, sort.replace(" ", "_"), _examples(found, examples), caption)
    results.add_table("images", found.images, "Every image, from the easiest on. RTs are in seconds")


def _changes(results: Results, found: Explanation, changed: Changed) -> None:
    table, whom = changed.table, "a new person from the group" if changed.population else "the person in the table"
    tried = table[table["goal"] != "original"]
    results.add_heading("Stimuli for a next experiment")
    results.add_text(
        "These are hypotheses. No one has seen these images, and they were chosen to move this model, which can be "
        "moved by what people ignore. Expect smaller effects in people, and show them beside their originals. "
        f"The predictions are those of the files in stimuli/, for {whom}."
    )
    if missed := int((tried["met"] == "no").sum()):
        results.add_notice(
            f"{missed} of the {len(tried)} changes missed their goal. Try more --strength, or another --change."
        )
    caption = (
        "Each original and its changes, with the likeliest response and its chance. On the right is each difference."
    )
    caption += f" The first {_MOST_CHANGED} are shown." * (len(table) - len(tried) > _MOST_CHANGED)
    _add(results, found, "stimuli", _stimuli(changed), caption)
    results.add_table("stimuli", table, "The files and their predictions. Changes are in grey levels, of 255")
    results.files |= {f"stimuli/{name}": content for name, content in changed.files.items()}


def _grid(rows: int, columns: int, side: float, titles: float) -> tuple[Figure, Any]:
    """Square panels, with room for a colour bar and for `titles` of text in all."""
    figure = new_figure(side * columns + 1, side * rows + titles)
    axes = figure.subplots(rows, columns, squeeze=False)
    for axis in axes.flat:
        axis.set_axis_off()
    return figure, axes


def _show(axis: Axes, values: NDArray[Any], title: str = "", **colours: Any) -> AxesImage:
    axis.set_axis_on()
    axis.set(xticks=[], yticks=[])
    axis.spines[:].set(visible=True, color=FAINT)
    axis.set_title(title, fontsize="small")
    return axis.imshow(values, **colours)


def _signed(limit: float) -> dict[str, Any]:
    return {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}


def _unsigned(limit: float) -> dict[str, Any]:
    return {"cmap": "Purples", "vmin": 0, "vmax": limit}


def _faded(own: Map) -> NDArray[np.float64]:
    """The template, less where its images hardly vary. That of one image is left whole."""
    enough = _VARIES * float(own.variation.max())
    return own.brightness * np.clip(own.variation / enough, 0, 1) if enough else own.brightness


@styled()
def _side_by_side(found: Explanation, examples: Sequence[Example]) -> Figure:
    """A row for each example. The maps in a column share their colours."""
    figure, axes = _grid(len(examples), 4, 2.1, 0.8 + 0.2 * len(examples))
    for own, axis in zip(examples, axes[:, 0], strict=True):
        _show(axis, own.picture, "Mean image" if own is found.maps[0] else short(own.name, 36))
        axis.set_anchor("S")  # as a colour bar does to the maps
    for column, (title, colours, maps) in enumerate(
        [
            ("Importance", _unsigned, [own.map.importance for own in examples]),
            ("Contribution", _signed, [own.map.contribution for own in examples]),
            ("Template", _signed, [_faded(own.map) for own in examples]),
        ],
        1,
    ):
        scale = colours(found.limit(maps))
        shown = [_show(axis, values, title, **scale) for axis, values in zip(axes[:, column], maps, strict=True)]
        bar = figure.colorbar(shown[0], ax=axes[:, column], location="bottom", shrink=0.8, pad=0.02, label=_UNIT)
        bar.ax.locator_params(nbins=3)
    return figure


@styled()
def _examples(found: Explanation, examples: Mapping[int, Example]) -> Figure:
    figure, axes = _grid(2, len(examples), 1.75, 0.6)
    colours = _signed(found.limit([own.map.contribution for own in examples.values()]))
    for (number, own), (above, below) in zip(examples.items(), axes.T, strict=True):
        row, lines = found.images.loc[number].to_dict(), [short(own.name, 24)]
        for source, who in [("predicted", "Model"), ("observed", "People")]:
            forms = {f"{source}_accuracy": "{:.0%} correct", f"{source}_rt": "{:.2f} s"}
            if parts := [form.format(row[name]) for name, form in forms.items() if pd.notna(row.get(name))]:
                lines.append(f"{who}: {', '.join(parts)}")
        _show(above, own.picture, "\n".join([*lines, f"{counted(row['trials'], 'trial')}, margin {row['margin']:.2f}"]))
        shown = _show(below, own.map.contribution, **colours)
    figure.colorbar(shown, ax=axes[1], shrink=0.8, label=_UNIT)
    return figure


@styled()
def _stimuli(changed: Changed) -> Figure:
    table = changed.table
    width = table["goal"].nunique()
    count = min(_MOST_CHANGED, len(table) // width)
    figure, axes = _grid(count, 2 * width - 1, 1.3, 0.4 * count)
    small = [
        np.asarray(ImageOps.contain(own.convert("RGB"), (400, 400), Image.Resampling.BOX))
        for own in list(changed.pictures.values())[: count * width]
    ]
    for place, picture in enumerate(small):
        row, (line, column) = table.iloc[place], divmod(place, width)
        title = f"{row['goal'].capitalize()}{' (not met)' * (row['met'] == 'no')}\n"
        title += f"{short(row['likeliest'], 10)} {changed.chance[place]:.0%}"
        _show(axes[line, column], picture, title + (f", {row['mean_rt']:.2f} s" if "mean_rt" in row else ""))
        if column:
            difference = np.clip(0.5 + 2 * (picture.astype(float) - small[place - column]) / 255, 0, 1)
            _show(axes[line, width - 1 + column], difference, f"{row['goal'].capitalize()}:\nchange, doubled")
    return figure
