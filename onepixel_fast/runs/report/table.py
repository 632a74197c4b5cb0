"""results.csv: one row per result."""

import csv
from pathlib import Path

from onepixel_fast.core.result import Result
from onepixel_fast.core.results import Results
from onepixel_fast.runs.files import replacing

COLUMNS = (
    *("index", "id", "label", "label_name", "target", "target_name", "status", "predicted", "predicted_name"),
    *("confidence", "label_probability", "clean_predicted", "clean_confidence", "pixels", "edits", "replaced"),
    *("queries", "evaluations", "first_success", "reason", "png", "tags", "clean_tags", "screened"),
)


def write_table(results: Results, path: Path) -> None:
    names = {index: spreadsheet_text(name) for index, name in enumerate(results.classes or ())}
    # Excel reads UTF-8 only after a byte-order mark, which other readers trip on; so it is there only when needed.
    plain = all(map(str.isascii, names.values())) and all(result.id.isascii() for result in results)
    with replacing(path, "utf-8" if plain else "utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        writer.writerows(_row(result, names) for result in results)


def _row(result: Result, names: dict[int, str]) -> tuple[object, ...]:
    def named(index: int | None) -> tuple[int | None, str | None]:
        return index, None if index is None else names.get(index)

    return (
        result.index,
        spreadsheet_text(result.id),
        *named(result.label),
        *named(result.target),
        result.status,
        *named(result.predicted),
        result.confidence,
        result.label_probability,
        next(iter(result.clean_classes), None),
        next(iter(result.clean_probabilities), None),
        len(result.edits),
        result.edits.tolist(),
        result.replaced.tolist(),
        result.queries,
        result.evaluations,
        result.first_success,
        spreadsheet_text(result.reason or ""),
        spreadsheet_text(result.png or ""),
        *(None if tags is None else list(tags) for tags in (result.tags, result.clean_tags)),
        result.screened,
    )


_FORMULA_STARTS = ("=", "+", "-", "@")


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text
