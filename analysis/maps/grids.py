"""Spreading a coarse grid of scores over the 84x84 pixels that it stands for."""

import numpy as np
import torch
from torch import Tensor

from repro.atari.games import SIDE


def interpolation(centres: np.ndarray) -> Tensor:
    """[cells, 84]: each cell's weight at each pixel, linear between the cells' true centres."""
    rows = [np.interp(np.arange(SIDE), centres, cell) for cell in np.eye(len(centres))]
    return torch.tensor(np.array(rows), dtype=torch.float32)


def spread(grid: Tensor, weights: Tensor) -> Tensor:
    """[..., cells, cells] -> [..., 84, 84], by `weights` [cells, 84] along each axis."""
    weights = weights.to(grid.device)
    return weights.T @ grid @ weights
