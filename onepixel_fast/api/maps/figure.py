"""A map on disk: its arrays, and a heat map over the image."""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from onepixel_fast.api.maps.vulnerability import VulnerabilityMap
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.pictures import opened

MARGINS, ARRAYS, PICTURE = "margin.npy", "map.npz", "map.png"
_SAVED = ("margin", "colour", "leads_to", "image", "label")
_INCHES, _DPI = (12, 4), 130
NAMED_CLASSES = 9  # in the legend; any others share a colour
RINGED_PIXELS = 60  # up to this many weak pixels are ringed, since one alone is easy to miss


def prepare_folder(folder: Path) -> None:
    """Make the folder. An earlier map in it will be replaced; someone else's file will not."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder for the map.")
    ours = _files_of_a_map(folder)
    for name in (ARRAYS, MARGINS, PICTURE):
        if (folder / name).exists() and name not in ours:
            raise InputError(f"{folder / name} is not part of a map, and would be overwritten; choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)


def _files_of_a_map(folder: Path) -> list[str]:
    """The arrays vouch for the other two, so they are written first."""
    ours = []
    with suppress(Exception), np.load(folder / ARRAYS) as saved:  # whatever cannot be read is not known to be ours
        if set(saved) == set(_SAVED):
            ours.append(ARRAYS)
            with suppress(Exception):
                if np.array_equal(np.load(folder / MARGINS, mmap_mode="r"), saved["margin"], equal_nan=True):
                    ours.append(MARGINS)
            with opened(folder / PICTURE) as picture:
                if picture.size == (_INCHES[0] * _DPI, _INCHES[1] * _DPI) and "Matplotlib" in picture.info["Software"]:
                    ours.append(PICTURE)
    return ours


def save_map(found: VulnerabilityMap, folder: Path) -> Path:
    """Write the files, and return the picture's path."""
    prepare_folder(folder)
    picture = map_png(found)
    np.savez_compressed(folder / ARRAYS, **{name: getattr(found, name) for name in _SAVED})
    np.save(folder / MARGINS, found.margin)
    (folder / PICTURE).write_bytes(picture)
    return folder / PICTURE


def map_png(found: VulnerabilityMap) -> bytes:
    encoded = io.BytesIO()
    draw_map(found).savefig(encoded, format="png", dpi=_DPI)
    return encoded.getvalue()


def draw_map(found: VulnerabilityMap) -> Figure:
    figure = Figure(figsize=_INCHES, layout="compressed")
    original, heat, winners = figure.subplots(1, 3)
    original.imshow(np.broadcast_to(found.image, (*found.margin.shape, 3)), interpolation="nearest")
    original.set_title(f"{found.class_name(found.label)}, margin {found.clean_margin:.3g}", parse_math=False)
    for axes in (heat, winners):
        axes.imshow(found.image.mean(axis=-1), cmap="gray", vmin=-128, vmax=255, interpolation="nearest")
    _draw_margins(figure, heat, found)
    _draw_winners(winners, found)
    return figure


def _draw_margins(figure: Figure, axes: Axes, found: VulnerabilityMap) -> None:
    low, high = np.nanmin(found.margin), np.nanmax(found.margin)
    scale: Normalize  # red is kept for margins below zero
    if low < 0 < high:
        scale, palette = TwoSlopeNorm(0, low, high), "RdBu"
    else:
        scale, palette = Normalize(low, high), "Reds_r" if low < 0 else "Blues"
    shown = axes.imshow(found.margin, cmap=palette, norm=scale, alpha=0.75, interpolation="nearest")
    figure.colorbar(shown, ax=axes, shrink=0.8)
    axes.set_title(f"Lowest margin of {found.colours_tried} colours\n(below 0 is fooled)")


def _draw_winners(axes: Axes, found: VulnerabilityMap) -> None:
    classes, counts = np.unique(found.leads_to[found.weak], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    groups = [(found.class_name(int(classes[at])), found.leads_to == classes[at]) for at in order[:NAMED_CLASSES]]
    if len(order) > NAMED_CLASSES:
        groups.append(("others", np.isin(found.leads_to, classes[order[NAMED_CLASSES:]])))
    colours = colormaps["tab10"]([3, 0, 2, 1, 4, 9, 6, 8, 5, 7])[: len(groups)]
    overlay = np.zeros((*found.margin.shape, 4))
    for (_, pixels), colour in zip(groups, colours, strict=True):
        overlay[pixels] = colour
    axes.imshow(overlay, interpolation="nearest")
    axes.set_title("The class that each\nweak pixel leads to" if groups else "No weak pixel was found")
    if not groups:
        return
    if counts.sum() <= RINGED_PIXELS:
        rows, columns = np.nonzero(found.weak)
        axes.scatter(columns, rows, s=110, facecolors="none", edgecolors=overlay[rows, columns].tolist())
    names = [f"{name} ({pixels.sum():,})" for name, pixels in groups]
    legend = axes.legend([Patch(color=colour) for colour in colours], names, loc="upper left", bbox_to_anchor=(1, 1))
    for text in legend.get_texts():
        text.set_parse_math(False)
