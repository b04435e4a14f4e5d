"""What a run reports while it trains: its time, the progress line and TensorBoard events."""

import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from torch.utils.tensorboard import SummaryWriter

from repro.agents.run_files import Score
from repro.config.settings import Settings
from repro.system.counts import format_count
from repro.system.progress import Progress

RECENT_EPISODES = 20


class Stopwatch:
    """The time that a run has spent on training. Evaluating and resuming do not count."""

    def __init__(self) -> None:
        self._paused_at: float | None = None
        self.set(0.0)

    @property
    def seconds(self) -> float:
        return (self._paused_at or time.monotonic()) - self._zero

    def set(self, seconds: float) -> None:
        self._zero = time.monotonic() - seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._paused_at = time.monotonic()
        try:
            yield
        finally:
            self.set(self.seconds)
            self._paused_at = None


class Monitor:
    def __init__(self, folder: Path, settings: Settings, frames: int) -> None:
        self._settings = settings
        # TensorBoard then hides what a killed run logged after the save that this one resumes from.
        self._events = SummaryWriter(folder, purge_step=frames + 1, max_queue=1000, flush_secs=20)
        self._pace: deque[tuple[int, float]] = deque(maxlen=20)

    def log(self, frames: int, values: Mapping[str, float]) -> None:
        for tag, value in values.items():
            self._events.add_scalar(tag, value, frames)

    def frames_per_second(self, frames: int, seconds: float) -> float:
        """The pace over the last few calls."""
        self._pace.append((frames, seconds))
        earlier_frames, earlier_seconds = self._pace[0]
        return (frames - earlier_frames) / max(seconds - earlier_seconds, 1e-9)

    def show(
        self, bar: Progress, frames: int, seconds: float, rate: float, episodes: Sequence[Score]
    ) -> None:
        left = []
        if limit := self._settings.frames:
            left += [(limit - frames) / rate] if rate else []
        if minutes := self._settings.minutes:
            left.append(60 * minutes - seconds)
        status = f"{format_count(frames)} frames, {rate:,.0f} frames/s, "
        recent = [episode.score for episode in episodes[-RECENT_EPISODES:]]
        status += f"score {fmean(recent):,.1f}" if recent else "no episode has ended yet"
        bar.update(self._settings.share_spent(frames, seconds), status, min(left, default=None))

    def close(self) -> None:
        self._events.close()
