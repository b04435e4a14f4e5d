"""Progress: a bar on a terminal or in a notebook, and plain lines on standard error elsewhere."""

import html
import sys
import time
from datetime import timedelta
from types import TracebackType

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar


class _Lines:
    """For a log file or a pipe: a line now and then, and none for short work."""

    PERIOD_SECONDS = 15.0

    def __init__(self, title: str) -> None:
        self._title = title

    def show(self, share: float, text: str) -> None:
        print(f"{self._title}: {text}", file=sys.stderr, flush=True)

    def close(self) -> None:
        pass


class _TerminalBar:
    PERIOD_SECONDS = 0.0  # rich paces the drawing itself

    def __init__(self, title: str) -> None:
        self._bar = Bar(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=None),
            TextColumn("{task.fields[status]}", markup=False),
            console=Console(stderr=True),
            refresh_per_second=2,
            redirect_stdout=False,
            transient=True,
            expand=True,
        )
        self._task = self._bar.add_task(title, total=1, status="")
        self._bar.start()

    def show(self, share: float, text: str) -> None:
        self._bar.update(self._task, completed=share, status=text)

    def close(self) -> None:
        self._bar.stop()


class _NotebookBar:
    """A plain HTML bar. Rich's own would need ipywidgets, which a notebook often lacks."""

    PERIOD_SECONDS = 0.25

    def __init__(self, title: str) -> None:
        from IPython.display import DisplayHandle  # present wherever a notebook runs

        self._title, self._handle = title, DisplayHandle()
        self._handle.display(self._bundle(0, "0%"), raw=True)

    def _bundle(self, share: float, text: str) -> dict[str, str]:
        bar = f'<progress value="{share:.3f}" style="width: 16em; max-width: 40%"></progress>'
        return {
            "text/plain": f"{self._title}: {text}",
            "text/html": f"{html.escape(self._title)} {bar} {html.escape(text)}",
        }

    def show(self, share: float, text: str) -> None:
        self._handle.update(self._bundle(share, text), raw=True)

    def close(self) -> None:
        self._handle.update({"text/plain": "", "text/html": ""}, raw=True)


class Progress:
    """Shows the share done, a status and, for `steady` work, the time left."""

    def __init__(self, title: str, show: bool = True, *, steady: bool = True) -> None:
        self._title, self._show, self._steady = title, show, steady
        self._first: tuple[float, float] | None = None
        self._last_shown = time.monotonic()
        self._display: _Lines | _TerminalBar | _NotebookBar | None = None

    def __enter__(self) -> "Progress":
        if not self._show:
            return self
        if Console().is_jupyter:
            self._display = _NotebookBar(self._title)
        else:
            self._display = (_TerminalBar if sys.stderr.isatty() else _Lines)(self._title)
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._display:
            self._display.close()

    def update(self, share: float, status: str = "", seconds_left: float | None = None) -> None:
        """Without `seconds_left`, the time left follows from the pace since the first call."""
        now = time.monotonic()
        self._first = self._first or (now, share)
        if not self._display or now - self._last_shown < self._display.PERIOD_SECONDS:
            return
        self._last_shown = now
        started, first_share = self._first
        if seconds_left is None and self._steady and share > first_share:
            seconds_left = (1 - share) * (now - started) / (share - first_share)
        parts = [f"{min(share, 1):.0%}", status]
        if seconds_left is not None:
            parts.append(f"{timedelta(seconds=round(max(seconds_left, 0)))} left")
        self._display.show(min(share, 1), ", ".join(filter(None, parts)))
