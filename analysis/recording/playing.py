"""Making a recording: one agent plays, and every agent's streams and maps are kept."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analysis.maps.attribution import Action, ask, saliency
from analysis.maps.methods import find_method, find_methods
from analysis.recording.spool import CHUNK
from analysis.recording.storage import Clip, Recording, Viewer, column
from repro.agents.agent import Agent, sample
from repro.agents.checkpoints import load_agent
from repro.atari.emulator import Emulator
from repro.speed.tuned_layers import stack_channels_last, tuned
from repro.system.errors import UserError, require_at_least
from repro.system.hardware import torch_threads
from repro.system.progress import Progress

AgentSource = Agent | str | Path


class Moment(NamedTuple):
    """One row of a recording, under the names of its arrays."""

    screens: np.ndarray
    observations: np.ndarray
    ram: np.ndarray
    lives: int
    scores: float  # so far in this game
    actions: int
    rewards: float
    ended: bool


def play(agent: Agent, seed: int) -> Iterator[Moment]:
    """Game after game, with the policy of an evaluation."""
    rng = np.random.default_rng(seed)
    emulator, network = Emulator(agent.game, rng), tuned(agent.network)
    score = 0.0
    while True:
        state = (emulator.screen, emulator.observation, emulator.ram, emulator.lives, score)
        with torch_threads(1):  # on a busy machine, threads for one observation only wait
            streams = network(stack_channels_last(emulator.observation[None], agent.device))
        action = int(sample(agent.policy(streams.advantage.cpu().numpy()), rng)[0])
        reward = emulator.step(action)
        yield Moment(*state, action, reward, emulator.ended)
        score += reward
        if emulator.ended:
            emulator.reset()
            score = 0.0


def one_game(agent: Agent, seed: int) -> Iterator[Moment]:
    for moment in play(agent, seed):
        yield moment
        if moment.ended:
            return


def sampled_observations(agent: Agent, count: int, steps: int, seed: int) -> np.ndarray:
    """`count` of the first `steps` observations, drawn at random."""
    chosen = set(np.random.default_rng(seed).choice(steps, count, replace=False).tolist())
    moments = enumerate(islice(play(agent, seed), max(chosen) + 1))
    return np.array([moment.observations for step, moment in moments if step in chosen])


def record(
    agents: AgentSource | Sequence[AgentSource],
    steps: int = 450,
    *,
    start: int = 0,
    seed: int = 0,
    method: str | Sequence[str] | None = "jacobian",
    action: Action = None,
    versus: Action = None,
    progress: bool = False,
) -> Recording:
    """Record `steps` steps, after `start` unrecorded ones. A new game follows one that ends.

    The first agent plays, and the others are shown the same frames. `method` may be several, or
    None for no maps.
    """
    require_at_least(1, steps=steps)
    require_at_least(0, start=start)
    methods = [] if method is None else find_methods(method)
    loaded = load_agents(agents)
    player = loaded[0]
    question = ask(player, action, versus, seed)
    names = dict(enumerate(player.action_names))
    moments = play(player, seed)
    first = next(moments)
    moments = chain([first], moments)
    clip = Clip(
        player.game.name,
        list(player.action_names),
        [Viewer(agent.name, agent.heads) for agent in loaded],
        steps,
        list(first.screens.shape),
        start,
        seed,
        methods,
        *(None if index is None else names[index] for index in (question.action, question.versus)),
    )
    recording = Recording(clip)
    recording.spool.create(clip.layout())
    with Progress("Recording", progress) as bar:
        for skipped, _ in enumerate(islice(moments, start)):
            bar.update(skipped / (start + steps))
        for row in range(0, steps, CHUNK):
            chunk = zip(*islice(moments, min(CHUNK, steps - row)), strict=True)
            arrays = dict(zip(Moment._fields, map(np.array, chunk), strict=True))
            for viewer, agent in enumerate(loaded):
                seen = _view(agent, arrays["observations"], clip)
                arrays |= {column(name, viewer): array for name, array in seen.items()}
            for name, array in arrays.items():
                recording.spool.write(name, row, array)
            bar.update((start + row + CHUNK) / (start + steps))
    return recording


def load_agents(agents: AgentSource | Sequence[AgentSource], device: str = "auto") -> list[Agent]:
    """One agent or several, all of one game."""
    sources = [agents] if isinstance(agents, AgentSource) else agents
    loaded = [load_agent(source, device) for source in sources]
    if not loaded:
        raise UserError("Name at least one agent. `dueling list` shows the shipped ones.")
    first = loaded[0]
    for other in loaded[1:]:
        if other.game.name != first.game.name:
            raise UserError(
                f"{first.name} plays {first.game.title} and {other.name} plays "
                f"{other.game.title}. Agents that share frames must be of one game."
            )
        if other.action_names != first.action_names:
            raise UserError(f"{first.name} and {other.name} were trained on different action sets.")
    return loaded


def _view(agent: Agent, observations: np.ndarray, clip: Clip) -> dict[str, np.ndarray]:
    parts = zip(("value_stream", "advantage_stream", "q"), agent.streams(observations), strict=True)
    seen = {name: part.cpu().numpy() for name, part in parts if part is not None}
    for method in clip.methods:
        maps = saliency(
            agent, observations, method, action=clip.action, versus=clip.versus, seed=clip.seed
        )
        seen |= {n + clip.suffix(method): getattr(maps, n) for n in find_method(method).streams}
    return seen
