"""What a map explains: the value, and one action's advantage or its lead over another."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from repro.networks import Streams
from repro.returns import of_action
from repro.system.errors import UserError

# Float frames [B, 4, 84, 84] -> the value map, if there is one, and the advantage map [B, 84, 84].
Explain = Callable[[Tensor], tuple[Tensor | None, Tensor]]


class NotApplicable(UserError):
    """A saliency method is not defined for this network, although other methods may be."""


@dataclass(frozen=True)
class Question:
    action: int | None = None  # None stands for each observation's greedy action
    versus: int | None = None
    seed: int = 0
    layer: str | None = None  # the layer that Grad-CAM reads; None is the last feature map

    def actions(self, advantage: Tensor) -> Tensor:
        """The action to explain in each row of the unperturbed advantages [B, actions]."""
        greedy = advantage.argmax(dim=-1)
        return greedy if self.action is None else torch.full_like(greedy, self.action)

    def lead(self, streams: Streams, actions: Tensor) -> Tensor:
        """The number that the advantage map explains, [B]: A(action), less any A(versus)."""
        lead = of_action(streams.advantage, actions)
        return lead if self.versus is None else lead - streams.advantage[:, self.versus]

    def outputs(self, streams: Streams) -> tuple[Tensor, Tensor]:
        """The numbers that the two maps explain, each [B], for unperturbed streams."""
        return streams.value, self.lead(streams, self.actions(streams.advantage))
