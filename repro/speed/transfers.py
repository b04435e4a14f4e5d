"""Getting batches of frames to the device quickly."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from repro.atari.games import SIDE, STACK


def stack_channels_last(
    stacks: np.ndarray | Sequence[Iterable[np.ndarray]], device: torch.device
) -> Tensor:
    """Stacks of four frames -> uint8 [B, 4, 84, 84] on `device`, channels last in memory.

    OpenCV interleaves bytes several times faster than torch or numpy do.
    """
    shape = (len(stacks), SIDE, SIDE, STACK)
    batch = torch.empty(shape, dtype=torch.uint8, pin_memory=device.type == "cuda")
    for stack, target in zip(stacks, batch.numpy(), strict=True):
        cv2.merge(list(stack), target)
    return to_device(batch, device).permute(0, 3, 1, 2)


def to_device(data: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Copy without making a CUDA device wait."""
    tensor = torch.as_tensor(data)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
