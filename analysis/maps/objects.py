"""Object removal: take each object out of all four frames, and paint it with the change."""

import numpy as np
import torch
from torch import Tensor

from analysis.maps.segmentation import find_objects
from analysis.questions import Explain, Question
from repro.networks import Network, Streams
from repro.speed.transfers import stack_channels_last
from repro.speed.tuned_layers import tuned

_CHUNK = 64  # altered observations in one pass of the network


def objects(network: Network, question: Question) -> Explain:
    """|change| of V, and the root mean square change of the advantages.

    If the question names an action, the second is the |change| of that action's advantage.
    """
    network = tuned(network)

    def effects(plain: Streams, removed: Streams) -> Tensor:
        change = removed.advantage - plain.advantage
        if question.action is not None or question.versus is not None:
            actions = question.actions(plain.advantage)
            lead = question.lead(removed, actions.expand(len(change)))
            change = (lead - question.lead(plain, actions))[:, None]
        return torch.stack(
            [(removed.value - plain.value).abs(), change.square().mean(dim=1).sqrt()]
        )

    def one_observation(frames: np.ndarray, device: torch.device) -> Tensor:
        labels, backgrounds, count = find_objects(frames)
        altered = [np.where(labels == label, backgrounds, frames) for label in range(1, count + 1)]
        batch = stack_channels_last([frames, *altered], device)
        streams = Streams.joined([network(chunk) for chunk in batch.split(_CHUNK)])
        scores = effects(streams.rows(slice(1)), streams).cpu()  # the first, 0, is the scenery's
        return scores[:, torch.from_numpy(last_seen(labels))]

    @torch.no_grad()
    def explain(frames: Tensor) -> tuple[Tensor, Tensor]:
        pixels = frames.to("cpu", torch.uint8).contiguous().numpy()
        maps = torch.stack([one_observation(one, frames.device) for one in pixels])
        return maps[:, 0], maps[:, 1]

    return explain


def last_seen(labels: np.ndarray) -> np.ndarray:
    """[84, 84]: each object where it lies in the newest frame that has it."""
    placed = labels[-1].astype(np.int64)
    for older in labels[-2::-1]:
        placed = np.where((placed == 0) & ~np.isin(older, placed), older, placed)
    return placed
