"""One progress bar: live on a terminal, and a line now and then in a log or a notebook."""

import logging
import time
from typing import Self

from rich import progress
from rich.console import Console

log = logging.getLogger(__name__)

LINE_SECONDS = 20


class Progress:
    def __init__(self, title: str, total: int, unit: str) -> None:
        self._title, self._unit, self.total, self._done = title, unit, total, 0
        self.stage = "starting"
        """What is said until the first result."""
        self._first: tuple[float, int] | None = None
        self._latest = self._printed = time.monotonic()
        console = Console(stderr=True)
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(bar_width=24),
            progress.TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=2,
            # In a notebook without ipywidgets, a live bar shows nothing at all.
            disable=console.is_jupyter
            or not (console.is_terminal and log.isEnabledFor(logging.INFO)),
        )
        self._task = self._bar.add_task(self._text(), total=total)

    def __enter__(self) -> Self:
        return self

    def begin(self, done: int) -> None:
        """Show the bar, with this much done beforehand, which says nothing of the rate."""
        if self._first:
            self._first = (self._first[0], self._first[1] + done - self._done)
        self._done = done
        self._bar.start()
        self.advance_to(done)

    def __exit__(self, failure: object, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
        if not failure or self._done:
            log.info(
                "%s: %s of %s %s done",
                self._title,
                f"{self._done:,}",
                f"{self.total:,}",
                self._unit,
            )

    def advance(self, more: int) -> None:
        self.advance_to(self._done + more)

    def advance_to(self, done: int) -> None:
        now = time.monotonic()
        if done != self._done:
            # The rate is taken from the first result on, since start-up does not recur.
            self._first, self._latest, self._done = self._first or (now, done), now, done
        self._bar.update(self._task, completed=done, total=self.total, description=self._text())
        if now - self._printed > LINE_SECONDS:
            self._printed = now
            log.log(logging.INFO if self._bar.disable else logging.DEBUG, "%s", self._text())

    def _text(self) -> str:
        text = f"{self._title}: {self._done:,} of {self.total:,} {self._unit}"
        if self._first is None:
            return f"{text}, {self.stage}"
        return (
            text
            if (left := self.seconds_left) is None
            else f"{text}, about {format_duration(left)} left"
        )

    @property
    def seconds_left(self) -> float | None:
        since, done_then = self._first or (self._latest, self._done)
        if self._done - done_then < 2 or self._latest - since < 1:
            return None
        return (self.total - self._done) * (self._latest - since) / (self._done - done_then)


def format_duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"
