"""The `smoothbands` command. It parses and prints; nothing heavy is imported until a command runs."""

import gc
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import smoothbands
from smoothbands.cli import density, fit, sizer, survey


class _PlainHelp:
    """Typer would show its own flag as taking a <bool>."""

    def get_help_option(self, context: Any) -> Any:
        flag = super().get_help_option(context)  # type: ignore[misc]
        flag.metavar = ""
        return flag


class _Group(_PlainHelp, TyperGroup): ...


class _Command(_PlainHelp, TyperCommand): ...


app = typer.Typer(
    cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown"
)
for _name, _module in (("fit", fit), ("density", density), ("sizer", sizer), ("survey", survey)):
    app.command(_name, cls=_Command, no_args_is_help=True)(_module.command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"smoothbands {smoothbands.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.", metavar="")
    ] = False,
) -> None:
    """Smooth y against x, and see how uncertain the smoothness is.

    Try: `smoothbands fit data.csv --plot curve.png`
    """


def main() -> None:
    # A short run is mostly imports. Collecting their objects, again and again and then at exit, takes a fifth of it.
    gc.set_threshold(500_000)
    try:
        app(prog_name="smoothbands")
    finally:
        gc.freeze()
