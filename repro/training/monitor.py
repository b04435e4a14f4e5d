"""What a run tells while it trains: the progress line and TensorBoard events."""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from repro.agents.run_files import Score
from repro.config.settings import Settings
from repro.system.counts import format_count
from repro.system.progress import Progress

RECENT_GAMES = 20


def recent_score(episodes: Sequence[Score]) -> float | None:
    recent = [episode.score for episode in episodes[-RECENT_GAMES:]]
    return sum(recent) / len(recent) if recent else None


class Monitor:
    def __init__(self, folder: Path, settings: Settings, frames: int) -> None:
        self._settings = settings
        self._events = EventFileWriter(str(folder), max_queue_size=1000, flush_secs=20)
        self._pace: deque[tuple[int, float]] = deque(maxlen=20)
        # TensorBoard hides what a killed run logged after the save that this one resumes from.
        restart = SessionLog(status=SessionLog.START)
        self._events.add_event(Event(wall_time=time.time(), step=frames + 1, session_log=restart))

    def log(self, frames: int, values: Mapping[str, float]) -> None:
        scalars = [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
        event = Event(wall_time=time.time(), step=frames, summary=Summary(value=scalars))
        self._events.add_event(event)

    def frames_per_second(self, frames: int, seconds: float) -> float:
        """The pace over the last few calls."""
        self._pace.append((frames, seconds))
        earlier_frames, earlier_seconds = self._pace[0]
        return (frames - earlier_frames) / max(seconds - earlier_seconds, 1e-9)

    def show(
        self, bar: Progress, frames: int, seconds: float, rate: float, score: float | None
    ) -> None:
        shares, left = [], []
        if limit := self._settings.frames:
            shares.append(frames / limit)
            left += [(limit - frames) / rate] if rate else []
        if minutes := self._settings.minutes:
            shares.append(seconds / 60 / minutes)
            left.append(60 * minutes - seconds)
        status = f"{format_count(frames)} frames, {rate:,.0f} frames/s, "
        status += "no game finished yet" if score is None else f"score {score:,.1f}"
        bar.update(max(shares), status, min(left, default=None))

    def close(self) -> None:
        self._events.close()
