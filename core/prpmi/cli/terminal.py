"""Messages, tables and progress. All go to standard error, which leaves the output to pipes."""

import logging
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from prpmi.shared.errors import PrpmiError
from prpmi.shared.keys import redact
from prpmi.shared.progress import listening

_PATIENCE_SECONDS = 1.0
_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 20.0
_BAR = 24
_PIPED_WIDTH = 160
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class FriendlyGroup(click.Group):
    """Shows notices and progress while a command runs, and our errors without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _notices(), _unwind_on_signal(), listening(_ProgressLine()):
                return super().invoke(ctx)
        except click.UsageError as error:
            if (said := error.format_message()) != redact(said):
                raise click.UsageError(redact(said), error.ctx) from None
            raise
        except PrpmiError as error:
            say("", end="")
            raise click.ClickException(_plain(redact(str(error)))) from error


def say(*lines: str, end: str = "\n") -> None:
    """Print lines in place of the progress bar."""
    erase = "\r\x1b[K" if sys.stderr.isatty() else ""
    for line in lines:
        click.echo(erase + _plain(line) + end, nl=False, err=True)


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]], err: bool = True) -> None:
    """Print a table whose cells stay plain text, unless it has no row."""
    if not rows:
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(Text(_plain(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(_plain(cell)) for cell in row))
    say("", end="")
    console = Console(stderr=err)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    console.print(table)


def _plain(text: str) -> str:
    """`text` without the characters that would steer a terminal."""
    return _CONTROLS.sub(" ", text)


class _ProgressLine:
    """A bar on a terminal, or an occasional line in a log, once work has run a while."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._due = time.monotonic() + (_PATIENCE_SECONDS if self._live else _LOG_SECONDS)

    def __call__(self, work: str, done: int, total: int) -> None:
        if done >= total or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (_REDRAW_SECONDS if self._live else _LOG_SECONDS)
        bar = ("#" * (_BAR * done // total)).ljust(_BAR, ".")
        say(f"{work} [{bar}] {done / total:.0%}", end="" if self._live else "\n")


class _Notice(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def _notices() -> Iterator[None]:
    handler, root = _Notice(logging.WARNING), logging.getLogger()
    root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)


@contextmanager
def _unwind_on_signal() -> Iterator[None]:
    """Have a request to terminate unwind the stack as Ctrl-C does, which removes partial files."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
