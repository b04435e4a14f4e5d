"""From a recording, or from agents, to a file."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.drawing import panels
from analysis.drawing.explorer import write_explorer
from analysis.drawing.overlays import find_palette
from analysis.drawing.video_files import write_gif, write_mp4
from analysis.maps.methods import find_methods
from analysis.recording.storage import Recording, load_recording
from repro.system.errors import UserError
from repro.system.files import atomic_path, check_output
from repro.system.progress import Progress

if TYPE_CHECKING:
    from analysis.recording.playing import AgentSource

_ENCODERS = {".mp4": write_mp4, ".gif": write_gif}
_DRAWN = [*_ENCODERS, ".html"]


def render(
    recording: Recording | str | Path,
    out: str | Path,
    *,
    method: str | None = None,
    palette: str = "red",
    progress: bool = False,
) -> Path:
    """Draw a recording, or the .npz file of one, as .mp4, .gif or .html. It needs no agent.

    A video shows `method`, or else the first that was recorded. The explorer offers them all.
    """
    out, colours = Path(out), find_palette(palette)
    suffix = check_output(out, _DRAWN)
    opened = (
        nullcontext(recording) if isinstance(recording, Recording) else load_recording(recording)
    )
    with opened as source, Progress("Drawing", progress) as bar:
        methods = source.clip.methods
        if not methods or method not in (None, *methods):
            raise UserError(
                f"This recording has no {method or 'saliency'} maps. Record it with that --method."
            )

        def frames() -> Iterator[np.ndarray]:
            for step, frame in enumerate(panels.frames(source, method or methods[0], colours)):
                bar.update(step / source.clip.steps)
                yield frame

        if suffix == ".html":
            write_explorer(source, out, colours, bar.update)
        else:
            with atomic_path(out) as scratch:
                _ENCODERS[suffix](frames(), scratch)
    return out


def saliency_video(
    agents: "AgentSource | Sequence[AgentSource]",
    out: str | Path,
    *,
    palette: str = "red",
    progress: bool = False,
    **options: Any,
) -> Path:
    """`record` with these options, then draw it as .mp4, .gif or .html, or keep it as .npz."""
    from analysis.recording.playing import record  # torch, which `render` does without

    out = Path(out)
    find_palette(palette)
    suffix = check_output(out, [*_DRAWN, ".npz"])
    if suffix in _ENCODERS and len(find_methods(options.get("method", "jacobian") or [])) > 1:
        raise UserError("A video shows one method. Name one, or write an .html or .npz.")
    with record(agents, progress=progress, **options) as recording:
        if suffix == ".npz":
            recording.save(out)
        else:
            render(recording, out, palette=palette, progress=progress)
    return out
