"""Keeping users' names as text where another program would act on them."""

_FORMULA_STARTS = ("=", "+", "-", "@")


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text


def terminal_text(text: str) -> str:
    """Control characters are shown escaped, so that a name cannot move the cursor or forge a line."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
