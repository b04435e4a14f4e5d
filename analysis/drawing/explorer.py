"""The explorer: a recording as one page that opens offline. Its template is explorer.html."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from analysis.drawing.overlays import Palette, Scale
from analysis.drawing.timeline import Row, disagreements, timeline_rows
from analysis.maps.methods import find_method
from analysis.recording.bookmarks import bookmarks
from analysis.recording.spool import CHUNK
from analysis.recording.storage import Recording, column
from analysis.reporting.pages import data_url, write_page
from repro.atari.games import SIDE, STEPS_PER_SECOND, game_title
from repro.config.kinds import LABELS

_SHEET_COLUMNS = math.isqrt(CHUNK)
# A minute, 900 steps, then stays under 10 MB as base64, however many maps it holds.
_BYTES_A_STEP = 7_400
# Each is tried in turn until a sheet fits its share: the side of a map, and WebP's quality.
_MAP_QUALITIES = [(84, 85), (84, 60), (84, 30), (42, 60), (42, 20), (21, 30), (21, 1)]
_LOSSLESS = 101
_SCREEN_QUALITIES = [_LOSSLESS, 80, 40, 10]
_DIRECTIONS = ["UP", "DOWN", "LEFT", "RIGHT", "UPLEFT", "UPRIGHT", "DOWNLEFT", "DOWNRIGHT"]
_ARROWS = dict(zip(_DIRECTIONS, "↑↓←→⇖⇗⇙⇘", strict=True))  # a phone draws ↖ as an emoji


def write_explorer(
    recording: Recording, path: Path, palette: Palette, report: Callable[[float], None]
) -> None:
    clip = recording.clip
    scales = {
        column(stream, viewer, clip.suffix(method)): (method, viewer, stream)
        for method in clip.methods
        for viewer in range(len(clip.viewers))
        for stream in find_method(method).streams
    }
    screens, spent = [], 0
    for chunk in recording.spool.chunks("screens"):
        screens.append(_screen_sheet(chunk))
        spent += len(screens[-1])
    share = max(0.0, _BYTES_A_STEP - spent / clip.steps) / len(scales)
    viewers = [_viewer(recording, index) for index in range(len(clip.viewers))]
    for done, (name, (method, viewer, stream)) in enumerate(scales.items()):
        report(done / len(scales))
        scale = Scale.fit(recording.spool.chunks(name), method)
        sheets = (_map_sheet(chunk, scale, share) for chunk in recording.spool.chunks(name))
        urls = [data_url(sheet, "image/webp") for sheet in sheets]
        viewers[viewer]["maps"].setdefault(method, {})[stream] = urls
    rows = [_row(row) for row in timeline_rows(recording)]
    data = {
        "game": game_title(clip.game),
        "fileName": clip.game,
        "steps": clip.steps,
        "start": clip.start,
        "stepsPerSecond": STEPS_PER_SECOND,
        "sheetColumns": _SHEET_COLUMNS,
        "screens": [data_url(sheet, "image/webp") for sheet in screens],
        "actionNames": clip.action_names,
        "palette": palette._asdict(),
        "viewers": viewers,
        "rows": rows,
        "disagreements": disagreements(recording).astype(int).tolist(),
        **{name: recording[name].tolist() for name in ("actions", "scores")},
    }
    write_page(
        path,
        "explorer.html",
        clip=clip,
        data=data,
        methods={name: find_method(name) for name in clip.methods},
        bookmarks=bookmarks(recording),
        short_names=[_short(name) for name in clip.action_names],
    )


def _viewer(recording: Recording, index: int) -> dict[str, Any]:
    name, heads = recording.clip.viewers[index]
    advantages = recording[column("advantage_stream", index)]
    return {
        "name": name,
        "labels": LABELS[heads]._asdict(),
        "values": _rounded(recording[column("value_stream", index)]),
        "advantages": _rounded(advantages),
        "usualBar": float(np.quantile(np.abs(advantages), 0.99)) or 1.0,
        "best": advantages.argmax(axis=1).tolist(),
        "maps": {},
    }


def _row(row: Row) -> dict[str, Any]:
    known = np.nan_to_num(np.array(list(row.series.values()), np.float64))
    return {
        "kind": row.kind,
        "low": float(known.min() if row.kind == "value" else min(known.min(), 0)),
        "high": float(known.max() if row.kind == "value" else max(known.max(), 0)),
        "lines": [{"viewer": key, "points": _rounded(line)} for key, line in row.series.items()],
    }


def _short(action: str) -> str:
    """An action's name with an arrow for its direction, for a phone."""
    direction = action.removesuffix("FIRE")
    return f"{_ARROWS.get(direction, direction)} {action.removeprefix(direction)}".strip()


def _rounded(numbers: np.ndarray) -> list[Any]:
    """As JSON can hold them, with None for a number that is missing."""
    return np.where(np.isfinite(numbers), numbers.astype(np.float64).round(4), None).tolist()  # type: ignore[call-overload]


def _webp(pictures: np.ndarray, quality: int) -> bytes:
    """Up to 64 pictures as one sheet of 8 by 8."""
    sheet = np.zeros((CHUNK, *pictures.shape[1:]), np.uint8)
    sheet[: len(pictures)] = pictures
    rows = [np.hstack(list(row)) for row in np.split(sheet, _SHEET_COLUMNS)]
    return cv2.imencode(".webp", np.vstack(rows), [cv2.IMWRITE_WEBP_QUALITY, quality])[1].tobytes()


def _screen_sheet(screens: np.ndarray) -> bytes:
    for quality in _SCREEN_QUALITIES:
        sheet = _webp(screens[..., ::-1], quality)
        if len(sheet) <= _BYTES_A_STEP * CHUNK / 2:
            break
    return sheet


def _map_sheet(maps: np.ndarray, scale: Scale, bytes_a_step: float) -> bytes:
    strengths = np.array([cv2.convertScaleAbs(scale.strength(one), alpha=255) for one in maps])
    for side, quality in _MAP_QUALITIES:
        shrunk = strengths.reshape(len(maps), side, SIDE // side, side, -1).mean(axis=(2, 4))
        sheet = _webp(shrunk.round(), quality)
        if len(sheet) <= bytes_a_step * CHUNK:
            break
    return sheet
