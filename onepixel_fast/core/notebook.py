"""One result, as a notebook shows it. A result holds no picture, so its edits are drawn on an empty frame."""

from onepixel_fast.core.result import Result
from onepixel_fast.core.words import counted, css_colour, html_table

_LISTED_EDITS = 10


def result_html(result: Result) -> str:
    name = result.context.class_name
    clean = zip(result.clean_classes, result.clean_probabilities, strict=False)
    answer = f"{name(result.predicted)} {result.confidence or 0:.1%}"
    edits = [
        f"({after[0]}, {after[1]}) {before[2:]} to {after[2:]}"
        for before, after in zip(result.replaced.tolist(), result.edits.tolist(), strict=False)
    ]
    more = f", and {len(edits) - _LISTED_EDITS} more" * (len(edits) > _LISTED_EDITS)
    rows = {
        "Image": result.id,
        "Status": result.status.replace("_", " ") + (f": {result.reason}" if result.reason else ""),
        "Label": name(result.label),
        "Tags": "" if result.tags is None else ", ".join(map(name, result.tags)) or "none",
        "Target": name(result.target),
        "Before": ", ".join(f"{name(index)} {probability:.1%}" for index, probability in clean),
        "After" if result.pixels else "Closest attempt": answer if edits else "",
        counted(len(edits), "pixel"): ", ".join(edits[:_LISTED_EDITS]) + more,
        "Queries": f"{result.queries:,}",
    }
    table = html_table((title, text) for title, text in rows.items() if text)
    return f'<div style="display:flex;flex-wrap:wrap;gap:1em;align-items:start">{_frame(result)}{table}</div>'


def _frame(result: Result) -> str:
    if result.image_shape is None or not len(result.edits):
        return ""
    height, width, _ = result.image_shape
    side = max(1.0, max(height, width) / 40)
    marks = "".join(
        f'<rect x="{column + (1 - side) / 2:g}" y="{row + (1 - side) / 2:g}" width="{side:g}" height="{side:g}" '
        f'fill="{css_colour(colour)}"/>'
        for row, column, *colour in result.edits.tolist()
    )
    return (
        f'<svg role="img" aria-label="Where the edits lie" width="160" height="160" viewBox="0 0 {width} {height}">'
        f'<rect width="{width}" height="{height}" fill="#999"/>{marks}</svg>'
    )
