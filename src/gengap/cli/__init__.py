"""The command line: argument parsing and progress only."""

import sys

import typer

from gengap.cli import audit, data, evaluate, export, folders, report, run, show
from gengap.errors import InputError
from gengap.files import is_machine_failure
from gengap.version import __version__

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown"
)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _gengap(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Print the version."),
) -> None:
    """Find where an RL agent fails to generalize, what that costs, and what to try.

    gengap solves a small environment exactly, and grades each of the agent's choices against that solution. A *gap* is
    how much worse the agent does on what training held out: levels, images, states or actions.

    Start with `gengap show four-rooms` to see a task, and `gengap run quickstart` to measure and diagnose DQN.
    """


app.command()(run.run)
app.command()(report.report)
app.command()(export.export)
app.command()(show.show)
app.command()(audit.audit)
app.command()(evaluate.evaluate)
app.command()(folders.template)
app.command()(folders.pack)
app.command()(folders.merge)
app.add_typer(data.app, name="data")


def main() -> None:
    """Run the command. Bad input exits with 2, and a failure of the machine, such as a full disk, with 1."""
    try:
        app()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        if not is_machine_failure(error):
            raise  # The traceback shows where, such as in a user's agent that opens a missing file.
        print(f"error: {error}. Put that right, then repeat the command.", file=sys.stderr)
        sys.exit(1)
