"""Prints notes, warnings and progress bars on standard error. Standard output is for results."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")


def console(stderr: bool = False) -> Console:
    """A rich console that prints text literally, so `[red]` in a class name is not markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


_STDERR = console(stderr=True)


def note(text: str) -> None:
    _STDERR.print(text)


def warn(text: str) -> None:
    _STDERR.print(f"warning: {text}", style="yellow")


def fail(text: str) -> None:
    """Prints an error. It does not exit."""
    _STDERR.print(f"error: {text}", style="red")


def progress(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    """Yields the items while it shows a progress bar."""
    return track(items, description, total, console=_STDERR)
