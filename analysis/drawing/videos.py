"""From a recording, or from agents, to a file."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.drawing import panels
from analysis.drawing.explorer import write_explorer
from analysis.drawing.overlays import Palette, find_palette
from analysis.drawing.video_files import write_gif, write_mp4
from analysis.maps.methods import methods_or_none
from analysis.recording.storage import Recording, load_recording
from repro.config.plugins import takes_plugin
from repro.system.errors import UserError
from repro.system.files import atomic_path, check_output
from repro.system.notebook import ShownPath
from repro.system.progress import Progress

if TYPE_CHECKING:
    from analysis.recording.player import AgentSource

_ENCODERS = {".mp4": write_mp4, ".gif": write_gif}
_DRAWN = [*_ENCODERS, ".html"]


def render(
    recording: Recording | str | Path,
    out: str | Path,
    *,
    method: str | None = None,
    start: int | None = None,
    steps: int | None = None,
    palette: str = "red",
    strength: float = 1.0,
    progress: bool = False,
) -> Path:
    """Draw a recording, or the .npz file of one, as .mp4, .gif or .html. It needs no agent.

    A video shows `method`, or else the first that was recorded; "none" shows the game alone. The
    explorer offers every method. `start` and `steps` choose a part, counted as the video shows it.
    """
    out, colours = Path(out), find_palette(palette, strength)
    suffix = check_output(out, _DRAWN)
    with ExitStack() as stack:
        if not isinstance(recording, Recording):
            recording = stack.enter_context(load_recording(recording))
        methods = recording.clip.methods
        if method not in (None, "none", *methods):
            raise UserError(f"This recording has no {method} maps. Record it with that --method.")
        shown = [] if method == "none" else [method] if method else methods[:1]
        _check_drawable(suffix, shown, len(recording.clip.viewers))
        if start is not None or steps is not None:
            recording = stack.enter_context(recording.part(start, steps))
        bar = stack.enter_context(Progress("Drawing", progress))
        if suffix == ".html":
            write_explorer(recording, out, colours, bar.update)
        else:
            with atomic_path(out) as scratch:
                _ENCODERS[suffix](partial(_frames, recording, shown, colours, bar), scratch)
    return ShownPath(out)


@takes_plugin
def saliency_video(
    agents: "AgentSource | Sequence[AgentSource]",
    out: str | Path,
    *,
    method: str | Sequence[str] | None = "jacobian",
    stakes_every: int | None = None,
    palette: str = "red",
    strength: float = 1.0,
    progress: bool = False,
    **options: Any,
) -> Path:
    """`record` with these options, then draw it as .mp4, .gif or .html, or keep it as .npz.

    Unless `stakes_every` says otherwise, the stakes are measured only for the last two, since a
    video does not show them.
    """
    # These import torch, which `render` does without.
    from analysis.recording.playing import load_agents, record
    from analysis.recording.stakes import EVERY

    out = Path(out)
    find_palette(palette, strength)
    suffix = check_output(out, [*_DRAWN, ".npz"])
    loaded = load_agents(agents)
    _check_drawable(suffix, methods_or_none(method), len(loaded))
    if stakes_every is None:
        stakes_every = 0 if suffix in _ENCODERS else EVERY
    options |= {"method": method, "stakes_every": stakes_every}
    with record(loaded, progress=progress, **options) as recording:
        if suffix == ".npz":
            recording.save(out)
        else:
            render(recording, out, palette=palette, strength=strength, progress=progress)
    return ShownPath(out)


def _check_drawable(suffix: str, methods: list[str], agents: int) -> None:
    if suffix == ".html" and not methods:
        raise UserError("The explorer needs maps. Record with a --method, or write a video.")
    if suffix in _ENCODERS and len(methods) > 1:
        raise UserError("A video shows one method. Name one, or write an .html or .npz.")
    if suffix in _ENCODERS and methods and agents > panels.MOST_AGENTS:
        raise UserError(
            f"A video has room for {panels.MOST_AGENTS} agents, not {agents}. Name fewer, or "
            "write an .html."
        )


def _frames(
    recording: Recording, methods: list[str], palette: Palette, bar: Progress
) -> Iterator[np.ndarray]:
    frames = (
        panels.frames(recording, methods[0], palette) if methods else panels.plain_frames(recording)
    )
    for step, frame in enumerate(frames):
        bar.update(step / recording.clip.steps)
        yield frame
