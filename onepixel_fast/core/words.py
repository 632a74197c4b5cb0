"""Counts, differences and tables, for people."""

import json
import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import Any

EDITED = {  # by space
    "input": "pixels of the model's input, after any resize or crop",
    "original": "pixels of each image as given, before the model's resize and crop",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def differences(
    owner: str,
    before: Mapping[str, Any],
    now: Mapping[str, Any],
    ignored: Collection[str] = (),
    shared_only: bool = False,
) -> Iterator[str]:
    """With `shared_only`, what only one of the two recorded is no difference."""
    for name in {**before, **now}:
        old, new = before.get(name), now.get(name)
        if name in ignored or old == new or (shared_only and not (name in before and name in now)):
            continue
        if isinstance(old, dict) and isinstance(new, dict):
            yield from differences(f"{owner}{name} ", old, new, (), shared_only and name != "rule")
        else:
            yield f"{owner}{name} was {shown(old)} and is now {shown(new)}"


def shown(value: object) -> str:
    if value is None:
        return "not given"
    return textwrap.shorten(json.dumps(value, ensure_ascii=False), 72, placeholder=" ...")


def css_colour(channels: Sequence[int]) -> str:
    return "#" + "".join(f"{level:02x}" for level in ([*channels] * 3)[:3])


def text_table(rows: Sequence[tuple[str, str]], notes: Iterable[str] = ()) -> str:
    width = max(len(name) for name, _ in rows)
    return "\n".join([*(f"{name:<{width}}  {text}" for name, text in rows), *notes])


def html_table(rows: Iterable[Sequence[object]], header: Sequence[str] = (), notes: Iterable[str] = ()) -> str:
    def line(cells: Sequence[object], tag: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(str(c))}</{tag}>' for c in cells) + "</tr>"

    # The classes keep a notebook from typesetting a name that holds dollar signs.
    body = (line(header, "th") if header else "") + "".join(line(row, "td") for row in rows)
    paragraphs = "".join(f"<p>{escape(note)}</p>" for note in notes)
    return f'<div class="tex2jax_ignore mathjax_ignore"><table>{body}</table>{paragraphs}</div>'
