"""The `onepixel` command. It parses, prints and sets the exit status; commands import what they need when run."""

from onepixel_fast.cli.app import app


def main() -> None:
    app(prog_name="onepixel")
