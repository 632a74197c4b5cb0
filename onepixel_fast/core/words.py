"""Counts and tables, for people."""

from collections.abc import Iterable, Sequence
from html import escape


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
