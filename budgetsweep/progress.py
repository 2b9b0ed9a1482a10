"""Progress is shown as a live bar on a terminal, and as a line now and then elsewhere."""

import logging
import time
from typing import Self

from rich import progress
from rich.console import Console

log = logging.getLogger(__name__)

LINE_SECONDS = 20
"""The least time between two lines of progress in a log or a notebook."""

_SECONDS_PER_UNIT = {"days": 86400, "h": 3600, "min": 60}


class Progress:
    """A progress bar with an estimate of the time left, to be used in a `with` block.

    Nothing is shown before `begin`. At the end of the block the bar is removed, and a line says
    how much was done.

    Args:
        title: What the work is called.
        total: How many units of work there are.
        unit: The name of a unit in the plural, such as "fits".

    Attributes:
        total: The number of units, which may be changed while the work runs.
    """

    def __init__(self, title: str, total: int, unit: str) -> None:
        self.total = total
        self._stage, self._detail, self._stage_start = "starting", "", time.monotonic()
        self._title = title
        self._unit = unit
        self._done = 0
        # The time of the first result, and the units that were done by then.
        self._first_result: tuple[float, int] | None = None
        self._last_result_time = self._last_line_time = time.monotonic()
        console = Console(stderr=True)
        # In a notebook without ipywidgets, a live bar shows nothing at all.
        is_live = not console.is_jupyter and console.is_terminal and log.isEnabledFor(logging.INFO)
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(bar_width=24),
            progress.TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not is_live,
        )
        self._task = self._bar.add_task(self._status_line(), total=total)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        """Remove the bar, and log how many units were done.

        Nothing is logged if the block raised before any unit was done. The error is not suppressed.

        Args:
            error_type: The class of the error that ended the block, or None.
            *_: The error and its traceback, which are not used.
        """
        if self._bar.live.is_started:
            self._bar.stop()
        if not error_type or self._done:
            log.info(
                "%s: %s of %s %s done",
                self._title,
                f"{self._done:,}",
                f"{self.total:,}",
                self._unit,
            )

    def begin(self, done: int) -> None:
        """Show the bar. This may be called again when another stretch of the work begins.

        Args:
            done: The units that are finished in all at this moment, such as by an earlier run. This
                sets the count, but the jump is left out of the rate that gives the time left.
        """
        if self._first_result:
            first_time, first_done = self._first_result
            self._first_result = (first_time, first_done + done - self._done)
        self._done = done
        self._bar.start()
        self.advance_to(done)

    def enter_stage(self, stage: str, detail: str = "") -> None:
        """Say what is going on, which is shown with its time so far until the time left is known.

        Args:
            stage: Words such as "loading the model". Its time runs from when they first come.
            detail: More about it, such as "40% done".
        """
        if stage != self._stage:
            now = time.monotonic()
            log.debug("%s: %s took %.1f s", self._title, self._stage, now - self._stage_start)
            self._stage, self._stage_start = stage, now
        self._detail = detail

    def advance(self, more: int) -> None:
        """Add to the work that is done, redraw the bar, and log a line if one is due.

        Args:
            more: The units that were finished since the last call.
        """
        self.advance_to(self._done + more)

    def advance_to(self, done: int) -> None:
        """Set the work that is done, redraw the bar, and log a line if one is due.

        A line is due 20 seconds after the last. It is logged as INFO where there is no live bar,
        and otherwise as DEBUG.

        Args:
            done: The units that are finished in all.
        """
        now = time.monotonic()
        if done != self._done:
            # The rate is taken from the first result on, since start-up does not recur.
            if self._first_result is None:
                self._first_result = (now, done)
            self._last_result_time = now
            self._done = done
        line = self._status_line()
        self._bar.update(self._task, completed=done, total=self.total, description=line)
        if now - self._last_line_time > LINE_SECONDS:
            self._last_line_time = now
            log.log(logging.INFO if self._bar.disable else logging.DEBUG, "%s", line)

    @property
    def seconds_left(self) -> float | None:
        """The seconds that the remaining units will take, at the rate since the first result.

        It is None until two more units are done after the first result, over at least a second.
        """
        if self._first_result is None:
            return None
        first_time, first_done = self._first_result
        timed_units = self._done - first_done
        timed_seconds = self._last_result_time - first_time
        if timed_units < 2 or timed_seconds < 1:
            return None
        return (self.total - self._done) * timed_seconds / timed_units

    def _status_line(self) -> str:
        """Build the line that is shown, such as "Training: 3 of 40 fits, about 5 min left".

        While too little is done to estimate that, it ends in the stage and its time so far.
        """
        line = f"{self._title}: {self._done:,} of {self.total:,} {self._unit}"
        if (seconds_left := self.seconds_left) is not None:
            return f"{line}, about {format_duration(seconds_left)} left"
        if self._first_result and self._stage == "starting":
            return line
        line += f", {self._stage} for {format_duration(time.monotonic() - self._stage_start)}"
        return f"{line} ({self._detail})" if self._detail else line


def format_duration(seconds: float) -> str:
    """Write a length of time as a whole number of days, hours, minutes or seconds.

    Args:
        seconds: The length of time.

    Returns:
        The time, rounded, in the largest unit of which it holds at least two, or else in seconds.

    Examples:
        >>> format_duration(90), format_duration(600), format_duration(36_000)
        ('90 s', '10 min', '10 h')
    """
    for unit, unit_seconds in _SECONDS_PER_UNIT.items():
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:,.0f} {unit}"
    return f"{seconds:.0f} s"
