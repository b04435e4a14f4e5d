"""What one agent sees of an episode that another plays."""

import numpy as np

from repro.atari.emulator import Position, pushed
from repro.atari.games import Game
from repro.atari.preprocessing import PREPROCESSING

_FRAME_RULES = ("preprocessing", "repeat_first_frame", "restart_each_life")


class Onlooker:
    """Makes observations by the rules `own`, from screens of an episode under `played`."""

    def __init__(self, own: Game, played: Game) -> None:
        self._own = own
        self._alike = all(getattr(own, rule) == getattr(played, rule) for rule in _FRAME_RULES)
        self._restarts = own.restart_each_life and PREPROCESSING[own.preprocessing].empties_stack
        self._observation: np.ndarray | None = None

    def observe(self, position: Position) -> np.ndarray:
        """Its observation at `position`. It must be shown every step's position, in order."""
        if self._alike:
            return position.observation
        if position.frames == 0 or (position.new_life and self._restarts):
            self._observation = None
        self._observation = pushed(self._own, self._observation, position.screens)
        return self._observation
