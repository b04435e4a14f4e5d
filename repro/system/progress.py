"""Progress on standard error: a bar on a terminal, plain lines anywhere else."""

import sys
import time
from datetime import timedelta
from types import TracebackType

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

_PLAIN_PERIOD_SECONDS = 15


class Progress:
    """Shows the share done, a status and, for `steady` work, the time left."""

    def __init__(self, title: str, show: bool = True, *, steady: bool = True) -> None:
        self._title, self._show, self._steady = title, show, steady
        self._first: tuple[float, float] | None = None
        self._last_line = time.monotonic()
        self._terminal = sys.stderr.isatty()
        self._bar = Bar(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=None),
            TextColumn("{task.fields[status]}", markup=False),
            console=Console(stderr=True),
            disable=not (show and self._terminal),
            refresh_per_second=2,
            redirect_stdout=False,
            transient=True,
            expand=True,
        )
        self._task = self._bar.add_task(title, total=1, status="")

    def __enter__(self) -> "Progress":
        self._bar.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def update(self, share: float, status: str = "", seconds_left: float | None = None) -> None:
        """Without `seconds_left`, the time left follows from the pace since the first call."""
        now = time.monotonic()
        self._first = self._first or (now, share)
        started, first_share = self._first
        if seconds_left is None and self._steady and share > first_share:
            seconds_left = (1 - share) * (now - started) / (share - first_share)
        parts = [f"{min(share, 1):.0%}", status]
        if seconds_left is not None:
            parts.append(f"{timedelta(seconds=round(max(seconds_left, 0)))} left")
        text = ", ".join(filter(None, parts))
        self._bar.update(self._task, completed=share, status=text)
        if self._show and not self._terminal and now - self._last_line >= _PLAIN_PERIOD_SECONDS:
            self._last_line = now
            print(f"{self._title}: {text}", file=sys.stderr, flush=True)
