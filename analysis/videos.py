"""From a recording, or from agents, to a file."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis import panels
from analysis.encoders import write_gif, write_mp4
from analysis.overlays import find_palette
from analysis.recordings import Recording, load_recording
from repro.files import atomic_path, check_output
from repro.progress import Progress

if TYPE_CHECKING:
    from analysis.playing import AgentSource

_WRITERS = {".mp4": write_mp4, ".gif": write_gif}


def render(
    recording: Recording | str | Path,
    out: str | Path,
    *,
    palette: str = "red",
    progress: bool = False,
) -> Path:
    """Draw a recording, or the .npz file of one, as .mp4 or .gif. It needs no agent."""
    out, colours = Path(out), find_palette(palette)
    write = _WRITERS[check_output(out, list(_WRITERS))]
    opened = (
        nullcontext(recording) if isinstance(recording, Recording) else load_recording(recording)
    )
    with opened as source, atomic_path(out) as scratch, Progress("Drawing", progress) as bar:

        def frames() -> Iterator[np.ndarray]:
            for step, frame in enumerate(panels.frames(source, colours)):
                bar.update(step / source.clip.steps)
                yield frame

        write(frames(), scratch)
    return out


def saliency_video(
    agents: "AgentSource | Sequence[AgentSource]",
    out: str | Path,
    *,
    palette: str = "red",
    progress: bool = False,
    **options: Any,
) -> Path:
    """`record` with these options, then draw it as .mp4 or .gif, or keep it as .npz."""
    from analysis.playing import record  # torch, which `render` does without

    out = Path(out)
    find_palette(palette)
    suffix = check_output(out, [*_WRITERS, ".npz"])
    with record(agents, progress=progress, **options) as recording:
        if suffix == ".npz":
            recording.save(out)
        else:
            render(recording, out, palette=palette, progress=progress)
    return out
