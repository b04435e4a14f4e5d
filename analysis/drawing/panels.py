"""The frames of a video: for each agent, the game, two maps, a trace of V and advantage bars."""

from collections.abc import Iterator

import cv2
import numpy as np

from analysis.drawing.lettering import BACKGROUND, write
from analysis.drawing.overlays import Palette, Scale, enlarged, overlay
from analysis.maps.methods import find_method
from analysis.recording.spool import CHUNK
from analysis.recording.storage import Recording, column
from repro.atari.games import STEPS_PER_SECOND, game_title
from repro.config.kinds import LABELS

# All even, so that H.264's half-size colour planes keep the game's pixels sharp.
ZOOM = 2
WIDTH = 1440
MOST_AGENTS = 24  # H.264 takes no frame higher than 16,384 pixels
_MARGIN, _GAP, _HEADER, _FOOTER = 24, 16, 84, 48
_PANEL_WIDTH = 160 * ZOOM
_PANEL_X = [_MARGIN + i * (_PANEL_WIDTH + _GAP) for i in range(3)]
_SIDE_LEFT, _SIDE_RIGHT = _PANEL_X[2] + _PANEL_WIDTH + 28, WIDTH - _MARGIN
_AXIS_WIDTH, _TRACE_HEIGHT, _TRACE_STEPS = 56, 92, 10 * STEPS_PER_SECOND

_TEXT, _MUTED, _WELL = (240, 242, 246), (160, 167, 180), (32, 36, 45)
_TRACE, _BAR, _CHOSEN = (110, 190, 255), (112, 122, 142), (255, 196, 60)


def plain_frames(recording: Recording) -> Iterator[np.ndarray]:
    """The game alone, one RGB frame a step."""
    for chunk in recording.spool.chunks("screens"):
        for screen in chunk:
            yield enlarged(screen, 2 * ZOOM)


def frames(recording: Recording, method: str, palette: Palette) -> Iterator[np.ndarray]:
    """One RGB frame a step, with a row of panels for each agent."""
    clip = recording.clip
    rows = [_Row(recording, viewer, method, palette) for viewer in range(len(clip.viewers))]
    row_height = _HEADER + ZOOM * clip.screen_shape[0]
    blank = np.full((len(rows) * row_height + _FOOTER, WIDTH, 3), BACKGROUND, np.uint8)
    for index, row in enumerate(rows):
        row.draw_fixed(blank[index * row_height :])
    footer = len(blank) - _FOOTER // 2
    legend = (
        f"{game_title(clip.game)}. {palette.colour_name}: {find_method(method).caption} "
        "saliency, on one scale for each panel over the whole clip."
    )
    write(blank, legend, _MARGIN, footer, 17, _MUTED, width=_SIDE_LEFT - _MARGIN)
    scores = recording["scores"]
    names = ["screens", *(name for row in rows for name in row.scales)]
    for first in range(0, clip.steps, CHUNK):
        chunk = {name: recording.spool.read(name, slice(first, first + CHUNK)) for name in names}
        for offset in range(len(chunk["screens"])):
            step, canvas = first + offset, blank.copy()
            now = {name: array[offset] for name, array in chunk.items()}
            for index, row in enumerate(rows):
                row.draw(canvas[index * row_height :], step, now)
            write(canvas, f"step {clip.start + step:,}", _SIDE_LEFT, footer, 17, _MUTED)
            write(
                canvas, f"score {scores[step]:,.0f}", _SIDE_RIGHT, footer, 17, _TEXT, align="right"
            )
            yield canvas


class _Row:
    """One agent's part of the frame."""

    def __init__(self, recording: Recording, viewer: int, method: str, palette: Palette) -> None:
        self.clip, self.viewer, self.palette = recording.clip, viewer, palette
        self.method, suffix = find_method(method), self.clip.suffix(method)
        self.maps = {stream: column(stream, viewer, suffix) for stream in self.method.streams}
        self.scales = {
            name: Scale.fit(recording.spool.chunks(name), method) for name in self.maps.values()
        }
        self.values = recording[column("value_stream", viewer)]
        self.advantages = recording[column("advantage_stream", viewer)]
        self.chosen = self.advantages.argmax(axis=1) if viewer else recording["actions"]
        self.value_range = float(self.values.min()), float(self.values.max())
        self.longest_bar = float(np.quantile(np.abs(self.advantages), 0.99)) or 1.0
        self.bottom = _HEADER + ZOOM * self.clip.screen_shape[0]
        self.bars_top = _HEADER + _TRACE_HEIGHT + 40
        self.pitch = min(40, (self.bottom - self.bars_top) // len(self.clip.action_names))
        self.label_size = min(18, self.pitch - 2)
        longest = max(map(len, self.clip.action_names))
        self.bars_left = _SIDE_LEFT + round(self.label_size * (0.66 * longest + 1.6))

    def draw_fixed(self, canvas: np.ndarray) -> None:
        clip, viewer = self.clip, self.clip.viewers[self.viewer]
        end = write(canvas, viewer.name, _MARGIN, 28, 26, _TEXT, bold=True, width=560)
        role = "watches the same frames" if self.viewer else "plays"
        labels = LABELS[viewer.heads]
        write(canvas, f"{role}  ·  {labels.origin}", end + 16, 30, 18, _MUTED)
        heading = _HEADER - 18
        derived = "derived" if labels.derived else ""
        titles = [("GAME", ""), (labels.value, derived), (labels.advantage, clip.asked or derived)]
        for x, (title, note) in zip(_PANEL_X, titles, strict=True):
            end = write(canvas, title, x, heading, 20, _TEXT, bold=True) + 10
            write(canvas, note, end, heading + 1, 16, _MUTED, width=x + _PANEL_WIDTH + _GAP - end)
        if not self.method.has_value:
            note = f"{self.method.caption} has no value map"
            write(canvas, note, _PANEL_X[1], (_HEADER + self.bottom) // 2, 20, _MUTED)
        write(canvas, "V(s)", _SIDE_LEFT, heading, 20, _TEXT, bold=True)
        left = _SIDE_LEFT + _AXIS_WIDTH
        canvas[_HEADER : _HEADER + _TRACE_HEIGHT, left:_SIDE_RIGHT] = _WELL
        for value, y in zip(self.value_range, (_TRACE_HEIGHT - 8, 8), strict=True):
            write(
                canvas, f"{value:.3g}", left - 6, _HEADER + y, 14, _MUTED, align="right", width=72
            )
        heading = self.bars_top - 18
        write(canvas, labels.bars, _SIDE_LEFT, heading, 20, _TEXT, bold=True)
        bottom = self.bars_top + self.pitch * len(clip.action_names)
        canvas[self.bars_top : bottom, self.bars_left : _SIDE_RIGHT] = _WELL
        middle = (self.bars_left + _SIDE_RIGHT) // 2
        canvas[self.bars_top : bottom, middle] = _MUTED

    def draw(self, canvas: np.ndarray, step: int, now: dict[str, np.ndarray]) -> None:
        screen = now["screens"]
        pictures = {_PANEL_X[0]: enlarged(screen, ZOOM)}
        for x, stream in zip(_PANEL_X[1:], ("value", "advantage"), strict=True):
            if name := self.maps.get(stream):
                strength = self.scales[name].strength(now[name])
                pictures[x] = overlay(screen, strength, self.palette, ZOOM)
        for x, picture in pictures.items():
            canvas[_HEADER : self.bottom, x : x + _PANEL_WIDTH] = picture
        self._draw_trace(canvas, step)
        self._draw_bars(canvas, step)

    def _draw_trace(self, canvas: np.ndarray, step: int) -> None:
        """The last ten seconds of V, with the present at the right."""
        values = self.values[max(0, step - _TRACE_STEPS) : step + 1]
        low, high = self.value_range
        span = _SIDE_RIGHT - _SIDE_LEFT - _AXIS_WIDTH - 12
        x = _SIDE_RIGHT - 8 - np.arange(len(values))[::-1] * span / _TRACE_STEPS
        y = _HEADER + 8 + (_TRACE_HEIGHT - 16) * (high - values) / (high - low or 1)
        points = (16 * np.stack([x, y], axis=1)).astype(np.int32)  # in sixteenths of a pixel
        cv2.polylines(canvas, [points], False, _TRACE, 2, cv2.LINE_AA, shift=4)
        cv2.circle(canvas, points[-1].tolist(), 4 * 16, _TEXT, -1, cv2.LINE_AA, shift=4)
        write(canvas, f"{values[-1]:.2f}", _SIDE_RIGHT, _HEADER - 18, 20, _TRACE, align="right")

    def _draw_bars(self, canvas: np.ndarray, step: int) -> None:
        middle = (self.bars_left + _SIDE_RIGHT) // 2
        reach = _SIDE_RIGHT - middle
        # The usual scale widens at a step whose advantages exceed it, so that no bar is cut.
        longest = max(self.longest_bar, np.abs(self.advantages[step]).max())
        colour = _MUTED if longest == self.longest_bar else _TEXT
        write(canvas, f"±{longest:.2g}", _SIDE_RIGHT, self.bars_top - 18, 14, colour, align="right")
        lengths = np.rint(reach * self.advantages[step] / longest)
        for action, (name, length) in enumerate(zip(self.clip.action_names, lengths, strict=True)):
            chosen = action == self.chosen[step]
            y, half = self.bars_top + self.pitch * action + self.pitch // 2, self.pitch // 3
            left, right = sorted((middle, middle + int(length)))
            canvas[y - half : y + half, left : right + 1] = _CHOSEN if chosen else _BAR
            label, colour = (f"▶ {name}", _CHOSEN) if chosen else (name, _MUTED)
            write(canvas, label, self.bars_left - 8, y, self.label_size, colour, align="right")
