"""An agent's game as a Gymnasium environment, with the preprocessing that the agent expects."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded

from repro.agents.agent import Agent
from repro.agents.checkpoints import load_agent
from repro.atari.emulator import Emulator, action_names
from repro.atari.games import OBSERVATION_SHAPE, STEPS_PER_SECOND, Game
from repro.config.plugins import takes_plugin
from repro.system.errors import UserError


@takes_plugin
def make_env(agent: Agent | str | Path, *, render_mode: str | None = None) -> "AtariEnv":
    """The environment in which `agent.act` sees the frames that the agent was trained on.

    An episode lasts through all lives, and its rewards are the game's own, never clipped.
    """
    return AtariEnv(render_mode, **asdict(load_agent(agent, "cpu").game))


class AtariEnv(gymnasium.Env[np.ndarray, Any]):
    """Observations are uint8 [4, 84, 84], newest frame last. `info` holds `lives`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": STEPS_PER_SECOND}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **rules: Any) -> None:
        if render_mode not in (None, "rgb_array"):
            raise UserError(
                f'render_mode must be "rgb_array" or None, not {render_mode!r}. For a window, wrap '
                "the environment in gymnasium.wrappers.HumanRendering."
            )
        self.game, self.render_mode = Game(**rules), render_mode
        self.observation_space = gymnasium.spaces.Box(0, 255, OBSERVATION_SHAPE, np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(action_names(self.game)))
        self.spec = EnvSpec(
            f"dueling/{self.game.name}",
            f"{__name__}:{type(self).__name__}",
            kwargs={"render_mode": render_mode, **rules},
        )
        self._emulator: Emulator | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed if seed is None else int(seed))
        # Some cartridges remember earlier episodes, so a seed starts from a new emulator.
        if seed is not None or self._emulator is None:
            self._emulator = Emulator(self.game, self.np_random)
        else:
            self._emulator.reset()
        return self._emulator.observation.copy(), {"lives": self._emulator.lives}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        emulator = self._started()
        if not self.action_space.contains(action):
            raise UserError(
                f"{self.game.title}'s actions are the whole numbers from 0 to "
                f"{emulator.action_count - 1}, not {action!r}."
            )
        reward = emulator.step(int(action))
        cut_off = emulator.ended and not emulator.game_over
        info = {"lives": emulator.lives}
        return emulator.observation.copy(), reward, emulator.game_over, cut_off, info

    def render(self) -> Any:
        return self._started().screen if self.render_mode else None

    def get_action_meanings(self) -> list[str]:
        return list(action_names(self.game))

    def _started(self) -> Emulator:
        if self._emulator is None:
            raise ResetNeeded("Call reset() before step() or render().")
        return self._emulator
