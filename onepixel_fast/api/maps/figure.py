"""A map on disk: its arrays, and a heat map over the image."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from onepixel_fast.api.maps.vulnerability import VulnerabilityMap
from onepixel_fast.core.errors import InputError

MARGINS, ARRAYS, PICTURE = "margin.npy", "map.npz", "map.png"
NAMED_CLASSES = 9  # in the legend; any others share a colour
RINGED_PIXELS = 60  # up to this many weak pixels are ringed, since one alone is easy to miss


def prepare_folder(folder: Path) -> None:
    """Make the folder. An earlier map in it will be replaced; someone else's file will not."""
    taken = [name for name in (MARGINS, ARRAYS, PICTURE) if (folder / name).exists()]
    if 0 < len(taken) < 3:
        raise InputError(f"{folder / taken[0]} is not part of a map, and would be overwritten; choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)


def save_map(found: VulnerabilityMap, folder: Path) -> Path:
    """Write the files, and return the picture's path."""
    prepare_folder(folder)
    draw_map(found).savefig(folder / PICTURE, dpi=130)
    np.save(folder / MARGINS, found.margin)
    np.savez_compressed(
        folder / ARRAYS,
        margin=found.margin,
        colour=found.colour,
        leads_to=found.leads_to,
        image=found.image,
        label=found.label,
    )
    return folder / PICTURE


def draw_map(found: VulnerabilityMap) -> Figure:
    figure = Figure(figsize=(12, 4), layout="compressed")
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
    groups = [(found.class_name(classes[at]), found.leads_to == classes[at]) for at in order[:NAMED_CLASSES]]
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
