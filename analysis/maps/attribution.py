"""One interface to every saliency method. It gives numbers; drawing them is done elsewhere."""

import pkgutil
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from analysis.maps.methods import find_method, layer_for
from analysis.maps.previews import preview
from analysis.questions import Question
from repro.agents.agent import Agent, check_observations
from repro.agents.checkpoints import load_agent
from repro.atari.games import SIDE
from repro.config.plugins import takes_plugin
from repro.speed.runtime import keep_freed_memory
from repro.system.errors import UserError, require_at_least

Action = int | str | None


class Maps(NamedTuple):
    """Unscaled, non-negative float32 maps [B, 84, 84]. SARFA has no value map."""

    value: np.ndarray | None
    advantage: np.ndarray

    def _repr_png_(self) -> bytes | None:
        return preview(self.value, self.advantage)


@takes_plugin
def saliency(
    agent: Agent | str | Path,
    observations: np.ndarray | Tensor,
    method: str = "jacobian",
    *,
    action: Action = None,
    versus: Action = None,
    seed: int = 0,
    layer: str | None = None,
    batch_size: int = 64,
) -> Maps:
    """Where each stream looks in uint8 observations [B, 4, 84, 84].

    The advantage map explains the greedy action, or `action` (a name or an index), or why that
    rather than `versus`. `seed` fixes SmoothGrad's noise. `layer` names the layer that Grad-CAM
    reads, as `named_modules()` does. `batch_size` changes only the speed.
    """
    chosen = find_method(method)
    layer_for([method], layer)
    require_at_least(1, batch_size=batch_size)
    frames = check_observations(observations)
    agent = load_agent(agent)
    question = ask(agent, action, versus, seed, layer)
    explain = pkgutil.resolve_name(chosen.function)
    keep_freed_memory()
    maps = np.zeros((2, len(frames), SIDE, SIDE), np.float32)
    # A GPU rounds convolutions to TF32 by default, which moves a gradient map by about 1%.
    exact = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    with torch.inference_mode(False), torch.enable_grad(), exact:
        explain_batch = explain(agent.network, question)
        for start in range(0, len(frames), batch_size):
            rows = slice(start, start + batch_size)
            batch = frames[rows].to(agent.device, torch.float32, memory_format=torch.channels_last)
            for stream, result in zip(maps, explain_batch(batch), strict=True):
                if result is not None:
                    stream[rows] = result.detach().cpu().numpy()
    return Maps(maps[0] if chosen.has_value else None, maps[1])


def ask(
    agent: Agent, action: Action, versus: Action, seed: int = 0, layer: str | None = None
) -> Question:
    require_at_least(0, seed=seed)
    question = Question(_index(agent, action), _index(agent, versus), int(seed), layer)
    if versus is not None and question.action == question.versus:
        raise UserError("An action cannot be explained against itself. Name two different ones.")
    return question


def _index(agent: Agent, action: Action) -> int | None:
    if action is None:
        return None
    names = agent.action_names
    if isinstance(action, str) and action.upper() in names:
        return names.index(action.upper())
    numbered = isinstance(action, Integral) or (isinstance(action, str) and action.isdecimal())
    if numbered and 0 <= int(action) < len(names):
        return int(action)
    raise UserError(f"{agent.game.title} has no action {action!r}. It has {', '.join(names)}.")
