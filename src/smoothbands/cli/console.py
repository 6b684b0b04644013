"""What the commands say: results on standard output, and everything else on standard error."""

import json
import re
import shutil
import sys
import textwrap
import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import typer

_PATIENCE = 3.0  # seconds of work before any progress is shown
_COMPILING = "Compiling numerical code for this machine. Each kind of model or question needs this once."


def say(text: str, *, error: bool = False) -> None:
    stream = sys.stderr if error else sys.stdout
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)  # A file's text must not steer the terminal.
    if stream.isatty():
        width = min(shutil.get_terminal_size().columns, 110)
        text = "\n".join(textwrap.fill(line, width, subsequent_indent="  ") for line in text.split("\n"))
    print(text.encode(stream.encoding or "utf-8", "replace").decode(stream.encoding or "utf-8"), file=stream)


class Progress:
    """Says nothing about quick work. For slow work, shows a spinner on a terminal, or a line for each stage."""

    def __init__(self) -> None:
        self._stage = "Starting"
        self._slow = False
        self._status = None
        self._listening = ExitStack()
        self._lock = threading.Lock()
        self._timer = threading.Timer(_PATIENCE, self._grow_impatient)
        self._timer.daemon = True
        self._timer.start()

    def stage(self, name: str) -> None:
        with self._lock:
            self._stage = name
            if self._status is not None:
                self._status.update(f"{name}...")
            elif self._slow:
                say(f"{name}...", error=True)

    def watch_compiler(self) -> None:
        from numba.core import event

        class Listener(event.Listener):
            said = False

            def on_start(self, _: Any) -> None:
                if not self.said:
                    self.said = True
                    say(_COMPILING, error=True)

            def on_end(self, _: Any) -> None: ...

        self._listening.enter_context(event.install_listener("numba:compile", Listener()))

    def stop(self) -> None:
        self._listening.close()
        self._timer.cancel()
        self._timer.join()
        if self._status is not None:
            self._status.stop()

    def _grow_impatient(self) -> None:
        with self._lock:
            self._slow = True
            if sys.stderr.isatty():
                from rich.console import Console

                status: Any = Console(stderr=True).status(f"{self._stage}...")
                status.start()
                self._status = status


def run(work: Callable[[dict[str, Any], Progress], str | dict[str, Any]], given: dict[str, Any]) -> None:
    """Run a command's work. Bad input ends in one message and status 2; remarks on the file follow success."""
    from smoothbands.base import InputError, on_command_line
    from smoothbands.tables.writing import jsonable

    def notes() -> list[str]:
        return [f"Note: {text}" for text in dict.fromkeys(str(remark.message) for remark in remarks)]

    progress, in_python = Progress(), on_command_line.set(True)
    try:
        with warnings.catch_warnings(record=True) as remarks:
            warnings.simplefilter("ignore")
            warnings.filterwarnings("always", category=UserWarning)
            try:
                result = work(given | {"notes": notes}, progress)
            finally:
                progress.stop()
                on_command_line.reset(in_python)
    except (InputError, MemoryError) as error:
        say(f"Error: {error if isinstance(error, InputError) else 'Out of memory. Use fewer rows.'}", error=True)
        raise typer.Exit(2) from None
    for note in notes():
        say(note, error=True)
    if isinstance(result, str):
        say(result)
    else:
        print(json.dumps(jsonable(result), allow_nan=False))
