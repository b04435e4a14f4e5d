"""Writing RGB frames as H.264 or GIF, one at a time, at the speed of the game."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from repro.atari.games import STEPS_PER_SECOND

_SMPTE170M = 6  # FFmpeg's name for the BT.601 matrix, which is the one OpenCV converts by
_BT709, _SRGB, _LIMITED_RANGE = 1, 13, 1


def write_mp4(frames: Iterator[np.ndarray], path: Path) -> None:
    import av  # beside OpenCV's own FFmpeg, so loaded only to write

    first = next(frames)
    with av.open(str(path), "w", "mp4", options={"movflags": "+faststart"}) as container:
        options = {"crf": "18", "preset": "ultrafast"}
        stream: Any = container.add_stream("libx264", rate=STEPS_PER_SECOND, options=options)
        stream.height, stream.width, stream.pix_fmt = *first.shape[:2], "yuv420p"
        codec = stream.codec_context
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


def write_gif(frames: Iterator[np.ndarray], path: Path) -> None:
    import av

    first = next(frames)
    height, width = first.shape[:2]
    tick = Fraction(1, STEPS_PER_SECOND)
    # A palette for each frame keeps memory flat, and follows a game from day into night.
    graph = av.filter.Graph()
    source = graph.add_buffer(width=width, height=height, format="rgb24", time_base=tick)
    split = graph.add("split")
    choose = graph.add("palettegen", "stats_mode=single")
    apply = graph.add("paletteuse", "new=1:dither=none")
    source.link_to(split)
    split.link_to(apply, 0, 0)
    split.link_to(choose, 1, 0)
    choose.link_to(apply, 0, 1)
    apply.link_to(graph.add("buffersink"))
    graph.configure()
    with av.open(str(path), "w", "gif") as container:
        stream: Any = container.add_stream("gif", rate=STEPS_PER_SECOND)
        stream.height, stream.width, stream.pix_fmt = height, width, "pal8"
        for index, pixels in enumerate(chain([first], frames)):
            frame = av.VideoFrame.from_numpy_buffer(pixels, "rgb24")
            frame.pts, frame.time_base = index, tick
            graph.push(frame)
            container.mux(stream.encode(graph.pull()))
        container.mux(stream.encode())
