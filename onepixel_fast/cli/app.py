"""The commands, and the exit status that each kind of ending gets."""

import functools
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any

import typer

from onepixel_fast import __version__
from onepixel_fast.cli.printing import print_message, printing_the_log
from onepixel_fast.core.errors import ClusterError, InputError

COMMANDS = ("demo", "audit", "attack", "inspect", "map", "verify", "report", "paper")
BAD_INPUT = 2
CLUSTER_FAILED = 3
INTERRUPTED = 130

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find the few pixels that make an image classifier change its answer."""
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # a file name that the terminal cannot show must not end a run


def _with_exit_status(command: Callable[..., None], resumes: bool) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with printing_the_log():
                command(**arguments)
        except BrokenPipeError:
            raise  # typer ends quietly on this
        except (InputError, OSError) as error:
            print_message("Error", str(error))
            raise typer.Exit(BAD_INPUT) from None
        except ClusterError as error:
            print_message("Error", str(error))
            raise typer.Exit(CLUSTER_FAILED) from None
        except MemoryError:
            typer.echo("Error: Out of memory; use fewer --threads or --workers, or keep images as .npy.", err=True)
            raise typer.Exit(BAD_INPUT) from None
        except KeyboardInterrupt:
            typer.echo("Interrupted." + " What was finished is kept, and the same command resumes." * resumes, err=True)
            raise typer.Exit(INTERRUPTED) from None

    return run


for _name in COMMANDS:
    _command = import_module(f"onepixel_fast.cli.{_name}").command
    app.command(_name)(_with_exit_status(_command, resumes=_name in ("audit", "attack", "paper")))
