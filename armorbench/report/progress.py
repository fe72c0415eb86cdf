"""Progress on stderr: a live bar in a terminal, and a line for each finished task everywhere."""

from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn

from armorbench.runner.executor import Watcher


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest:02d} s" if minutes else f"{seconds:.0f} s" if seconds >= 1 else "under 1 s"


class LiveProgress(Watcher):
    """Use it as a context manager around the run that it watches."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._bar = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[left]}", style="cyan", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("plan", total=1, left="")
        self._noted: set[str] = set()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.stop()

    def note(self, message: str) -> None:
        if message not in self._noted:
            self._noted.add(message)
            self._console.print(message, style="yellow", soft_wrap=True)

    def progress(self, label: str, done: float, seconds_left: float) -> None:
        left = f"{duration(seconds_left)} left in all"
        self._bar.update(self._task, description=label, completed=min(done, 0.999), left=left)

    def finished(self, label: str, seconds: float, seconds_left: float) -> None:
        if seconds >= 1 or not self._console.is_terminal:
            left = f"; about {duration(seconds_left)} left" if seconds_left >= 1 and self._bar.disable else ""
            self._console.print(f"done: {label} ({seconds:.1f} s{left})", style="dim", soft_wrap=True)
