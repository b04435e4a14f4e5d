"""How each library makes a frame of a step's last two screens, and how it begins a life.

The differences look small, but an agent knows only the frames that it was trained on.
"""

from dataclasses import dataclass
from typing import Literal

Operation = Literal["maximum", "grey", "shrink", "shrink bilinearly"]


@dataclass(frozen=True)
class Preprocessing:
    """One library's usual training wrappers. The defaults are those of OpenAI Baselines."""

    # In order. Without "grey", they start from the emulator's own grey screens.
    operations: tuple[Operation, ...] = ("maximum", "grey", "shrink")
    fewest_noops: int = 1
    # What `Game.fire_at_start` does: these actions are played, a step each, before the agent acts.
    # With none, FIRE takes the place of the agent's first action in each life.
    opening: tuple[int, ...] = (1, 2)
    # What `Game.restart_each_life` does: frames of NOOP, and whether the stack then starts anew.
    idle_frames: int = 4
    empties_stack: bool = True
    # The switches of `Game` that are on unless the user says otherwise.
    usual: tuple[str, ...] = ()

    @property
    def in_colour(self) -> bool:
        return "grey" in self.operations


PREPROCESSING = {
    "ale": Preprocessing(("maximum", "shrink"), fewest_noops=0, opening=()),
    "stable-baselines3": Preprocessing(usual=("fire_at_start", "restart_each_life")),
    "cleanrl": Preprocessing(
        ("maximum", "shrink", "grey"),
        usual=("fire_at_start", "repeat_first_frame", "restart_each_life"),
    ),
    "pfrl": Preprocessing(usual=("repeat_first_frame", "restart_each_life")),
    "tianshou": Preprocessing(
        opening=(1,), usual=("fire_at_start", "repeat_first_frame", "restart_each_life")
    ),
    "kaixhin": Preprocessing(
        ("shrink bilinearly", "maximum"),
        fewest_noops=0,
        idle_frames=1,
        empties_stack=False,
        usual=("restart_each_life",),
    ),
}
