"""Writing RGB frames as H.264 or GIF, one at a time, at the speed of the game."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from repro.atari.games import STEPS_PER_SECOND

_SMPTE170M = 6  # FFmpeg's name for the BT.601 matrix, which is the one OpenCV converts by
_BT709, _SRGB, _LIMITED_RANGE = 1, 13, 1
_PALETTE_EVERY = 5  # frames

Frames = Callable[[], Iterator[np.ndarray]]  # each call draws them all anew


def write_mp4(draw: Frames, path: Path) -> None:
    import av  # beside OpenCV's own FFmpeg, so loaded only to write

    frames = draw()
    first = next(frames)
    with av.open(str(path), "w", "mp4", options={"movflags": "+faststart"}) as container:
        options = {"crf": "18", "preset": "ultrafast"}
        stream: Any = container.add_stream("libx264", rate=STEPS_PER_SECOND, options=options)
        codec = stream.codec_context
        codec.height, codec.width = first.shape[:2]  # the pixel format is yuv420p by default
        codec.colorspace, codec.color_range = _SMPTE170M, _LIMITED_RANGE
        codec.color_primaries, codec.color_trc = _BT709, _SRGB
        codec.thread_type = "FRAME"

        def encode(frame: np.ndarray) -> None:
            planes: Any = cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_numpy_buffer(planes, "yuv420p")))

        # One frame is encoded while the next is drawn.
        with ThreadPoolExecutor(1) as encoder:
            pending = encoder.submit(encode, first)
            for frame in frames:
                pending.result()
                pending = encoder.submit(encode, frame)
            pending.result()
        container.mux(stream.encode())


def write_gif(draw: Frames, path: Path) -> None:
    """With one palette for the whole clip, a frame need store only the pixels that changed."""
    import av

    (palette,) = _filtered("palettegen", "", islice(draw(), 0, None, _PALETTE_EVERY))
    frames = _filtered("paletteuse", "dither=none", draw(), palette)
    first = next(frames)
    with av.open(str(path), "w", "gif") as container:
        stream: Any = container.add_stream("gif", rate=STEPS_PER_SECOND)
        codec = stream.codec_context
        codec.height, codec.width, codec.format = first.height, first.width, first.format
        for frame in chain([first], frames, [None]):
            container.mux(stream.encode(frame))


def _filtered(
    name: str, options: str, frames: Iterator[np.ndarray], palette: Any = None
) -> Iterator[Any]:
    """What one of FFmpeg's filters makes of the frames, and of the palette if it takes one."""
    import av.filter

    first, tick = next(frames), Fraction(1, STEPS_PER_SECOND)
    graph = av.filter.Graph()
    step, sink = graph.add(name, options or None), graph.add("buffersink")
    source = graph.add_buffer(None, first.shape[1], first.shape[0], "rgb24", time_base=tick)
    graph.link_nodes(source, step, sink)
    if palette:
        colours = graph.add_buffer(
            None, palette.width, palette.height, palette.format, time_base=tick
        )
        colours.link_to(step, 0, 1)
    graph.configure()
    if palette:
        colours.push(palette)
        colours.push(None)
    for index, pixels in enumerate(chain([first], frames, [None])):
        frame = None
        if pixels is not None:
            frame = av.VideoFrame.from_numpy_buffer(pixels, "rgb24")
            frame.pts, frame.time_base = index, tick
        source.push(frame)
        with suppress(BlockingIOError, EOFError):  # the filter has no more to give for now
            while True:
                yield sink.pull()
