"""A user's own network as an agent."""

import copy
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from repro.agents.agent import Agent
from repro.atari.emulator import Emulator
from repro.atari.games import OBSERVATION_SHAPE, Game, make_game
from repro.importing import module_trials
from repro.importing.module_outputs import Outputs, Reading, choose_reading, tensors_in
from repro.networks import Architecture, Network, Streams
from repro.system.errors import UserError

log = logging.getLogger(__name__)

_drawing = threading.Lock()  # torch has one random state, and evaluation runs on two threads


class ModuleNetwork(Network):
    """Gives a user's module the frames that it expects, and reads its output as `Streams`."""

    def __init__(self, module: nn.Module, reading: Reading, count: int, input_scale: float) -> None:
        super().__init__(Architecture(count, reading.heads))
        self.module, self.reading, self.input_scale = module, reading, input_scale
        self.one_at_a_time = False  # for a module whose rows would otherwise affect each other
        self.fixed_draws = False  # for a module that draws random numbers

    def forward(self, frames: Tensor) -> Streams:
        if self.one_at_a_time and len(frames) > 1:
            return Streams.joined([self.forward(row) for row in frames.split(1)])
        if not self.fixed_draws:
            return self._read(frames)
        with _drawing, _seeded(frames.device):
            return self._read(frames)

    def _read(self, frames: Tensor) -> Streams:
        output = _call(self.module, frames, self.input_scale)
        return self.reading.streams([part.float() for part in tensors_in(output)], len(frames))

    def __deepcopy__(self, memo: dict[int, Any]) -> "ModuleNetwork":
        twin = memo[id(self)] = object.__new__(ModuleNetwork)
        vars(twin).update(copy.deepcopy(vars(self), _with_results_detached(self, memo)))
        return twin


def agent_from_module(
    module: nn.Module,
    game: str,
    *,
    outputs: Outputs | None = None,
    support: Tensor | np.ndarray | Sequence[float] | None = None,
    aggregator: str | None = None,
    input_scale: float | None = None,
    discount: float = 0.99,
    name: str = "",
    **rules: Any,
) -> Agent:
    """An agent that holds a copy of `module`, which takes float frames [B, 4, 84, 84].

    Args:
        module: It returns Q, a pair (V, A), `Streams`, an actor-critic's policy and V, or a
            distribution over returns.
        game: The game that it was trained on.
        outputs: What it returns, where the shapes do not tell.
        support: The returns that a distribution's probabilities or logits stand for.
        aggregator: How a pair (V, A) gives Q: "mean", which is the default, "max" or "naive".
        input_scale: What the pixels are multiplied by. The default is 1/255, or 1 for a module
            that is seen to divide them itself and under Tianshou's preprocessing.
        discount: The γ that it was trained with.
        name: Its name in pictures and reports.
        rules: Fields of `Game`, such as `preprocessing="cleanrl"` or `full_action_space=True`.
    """
    if not isinstance(module, nn.Module):
        raise UserError(f"Give a torch.nn.Module, not a {type(module).__name__}.")
    played, returns = make_game(game, **rules), _checked_support(support)
    check_input_scale(input_scale)
    if input_scale is None and (isinstance(module, Network) or played.preprocessing == "tianshou"):
        input_scale = 1.0  # these take pixels from 0 to 255, with no division that could be seen
    with torch.inference_mode(False), torch.enable_grad():
        module = _copied(module)
        device = next(module.parameters(), torch.empty(0)).device
        count, frames = _trial_frames(played, device)
        with torch.random.fork_rng(devices=_gpus(device)), module_trials.exact_convolutions():
            with _blaming_the_module():
                if input_scale is None:
                    divides = module_trials.divides_its_input(_caller(module, 1), frames[:1])
                    input_scale = 1.0 if divides else 1 / 255
                output = _call(module, frames[:1].clone().requires_grad_(), input_scale)
            reading = choose_reading(output, count, outputs, returns, aggregator)
            network = ModuleNetwork(module, reading, count, float(input_scale))
            with _blaming_the_module():
                _fit(network, frames)
    return Agent(network, played, kind="module", discount=float(discount), name=name)


def check_input_scale(input_scale: float | None) -> None:
    if input_scale is not None and not 0 < input_scale < float("inf"):
        raise UserError(f"input_scale must be a positive number, such as 1, not {input_scale}.")


def _fit(network: ModuleNetwork, frames: Tensor) -> None:
    """Try all that the analyses will ask of the module, and run it in a way that gives them it."""
    module_trials.require_finite(network, frames)
    if module_trials.draws_at_random(network, frames):
        network.fixed_draws = network.one_at_a_time = True
        log.warning(
            "The module draws random numbers. So that maps show the frames' effect and not the "
            "noise, it makes the same draws for every observation, one at a time, which is slower."
        )
    module_trials.require_repeatable(network, frames)
    module_trials.require_gradients(network, frames)
    if not network.one_at_a_time and not module_trials.rows_are_independent(network, frames):
        network.one_at_a_time = True
        log.warning(
            "The module does not treat a batch as separate observations. A usual cause is "
            "a.mean() in place of a.mean(dim=1, keepdim=True). It is run on one observation at a "
            "time, which is exact but slower."
        )


def _call(module: nn.Module, frames: Tensor, input_scale: float) -> Any:
    # The frames are contiguous because many modules flatten with `view`.
    return module((frames.float() * input_scale).contiguous())


def _caller(module: nn.Module, input_scale: float) -> Callable[[Tensor], Any]:
    return lambda frames: _call(module, frames, input_scale)


def _copied(module: nn.Module) -> nn.Module:
    module = getattr(module, "_orig_mod", module)  # what torch.compile wraps
    try:
        return copy.deepcopy(module, _with_results_detached(module, {})).float().eval()
    except Exception as error:
        raise UserError(f"The module cannot be copied with copy.deepcopy: {error}") from error


def _with_results_detached(module: nn.Module, memo: dict[int, Any]) -> dict[int, Any]:
    """`deepcopy` refuses results that a layer keeps from its last pass, as `weight_norm` does."""
    for layer in module.modules():
        for kept in vars(layer).values():
            if isinstance(kept, Tensor) and not kept.is_leaf:
                memo[id(kept)] = kept.detach().clone()
    return memo


def _checked_support(support: Tensor | np.ndarray | Sequence[float] | None) -> Tensor | None:
    if support is None:
        return None
    returns = torch.as_tensor(support).detach().float().flatten().tolist()
    if len(returns) < 2 or not np.isfinite(returns).all():
        raise UserError("support must list finite returns, such as torch.linspace(-10, 10, 51).")
    with torch.inference_mode(False):
        return torch.tensor(returns)


def _trial_frames(game: Game, device: torch.device) -> tuple[int, Tensor]:
    """The number of actions, and three observations: one of play, one of noise and a black one."""
    rng = np.random.default_rng(0)
    emulator = Emulator(replace(game, max_episode_frames=1000), rng)
    for action in rng.integers(emulator.action_count, size=20).tolist():
        emulator.step(action)
    noise = rng.integers(256, size=OBSERVATION_SHAPE)
    frames = np.array([emulator.observation, noise, np.zeros_like(noise)], np.float32)
    return emulator.action_count, torch.from_numpy(frames).to(device)


def _gpus(device: torch.device) -> list[torch.device]:
    return [device] if device.type == "cuda" else []


@contextmanager
def _seeded(device: torch.device) -> Iterator[None]:
    with torch.random.fork_rng(devices=_gpus(device)):
        torch.default_generator.manual_seed(0)
        for gpu in _gpus(device):
            torch.cuda.default_generators[gpu.index].manual_seed(0)
        yield


@contextmanager
def _blaming_the_module() -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[-300:]
        raise UserError(
            "The module must take float frames [B, 4, 84, 84], also when B is 1 and when they "
            f"require gradients. It raised {type(error).__name__}: {cause}"
        ) from error
