"""Making a recording: one agent plays, and every agent's streams and maps are kept."""

import operator
from collections.abc import Sequence
from dataclasses import asdict
from itertools import islice

import numpy as np

from analysis.maps.attribution import Action, ask, saliency
from analysis.maps.methods import find_method, layer_for, methods_or_none
from analysis.recording.moments import SEARCH_STEPS, search
from analysis.recording.player import AgentSource, Moment, Player
from analysis.recording.spool import CHUNK
from analysis.recording.stakes import stakes
from analysis.recording.storage import Clip, Recording, Viewer, column
from repro.agents.agent import Agent
from repro.agents.checkpoints import load_agent
from repro.atari.emulator import picture
from repro.atari.games import Game
from repro.atari.onlookers import Onlooker
from repro.config.plugins import takes_plugin
from repro.system.errors import UserError, require_at_least
from repro.system.progress import Progress

_SCALE_STEPS = 64


@takes_plugin
def record(
    agents: AgentSource | Sequence[AgentSource],
    steps: int = 450,
    *,
    start: int = 0,
    seed: int = 0,
    method: str | Sequence[str] | None = "jacobian",
    action: Action = None,
    versus: Action = None,
    layer: str | None = None,
    stakes_every: int = 0,
    centre_on_stakes: bool = False,
    search_steps: int = SEARCH_STEPS,
    progress: bool = False,
) -> Recording:
    """Record `steps` steps, after `start` unrecorded ones. A new episode follows one that ends.

    The first agent plays, and the others are shown the same frames. `method` may be several, or
    None for no maps. The stakes are measured at one step in `stakes_every`, unless that is 0.
    `centre_on_stakes` moves the clip so that its middle is the most pressing of the
    `search_steps` steps from `start`.
    """
    steps, start, seed, stakes_every = map(operator.index, (steps, start, seed, stakes_every))
    require_at_least(1, steps=steps, search_steps=search_steps)
    require_at_least(0, start=start, stakes_every=stakes_every)
    methods = methods_or_none(method)
    layers = layer_for(methods, layer)
    loaded = load_agents(agents)
    first = loaded[0]
    question, names = ask(first, action, versus, seed), first.action_names
    if centre_on_stakes:
        start = max(
            0, search(first, seed, start, search_steps, progress).pressing.step - steps // 2
        )
    player = Player(first, np.random.default_rng(seed))
    clip = Clip(
        game=first.game.name,
        action_names=list(names),
        viewers=[Viewer(agent.name, agent.heads) for agent in loaded],
        steps=steps,
        screen_shape=list(player.emulator.screen.shape),
        start=start,
        seed=seed,
        methods=methods,
        action=None if question.action is None else names[question.action],
        versus=None if question.versus is None else names[question.versus],
        stakes_every=stakes_every,
        rules=asdict(first.game),
    )
    recording, moments = Recording(clip), player.play()
    # An imported agent may preprocess the same screens in another way than the player does.
    onlookers = [Onlooker(agent.game, first.game) for agent in loaded]
    with Progress("Recording", progress) as bar:
        for skipped, moment in enumerate(islice(moments, start)):
            clip.earlier_actions.append(moment.action)
            for onlooker in onlookers:
                onlooker.observe(moment.position)
            bar.update(skipped / (start + steps))
        for row in range(0, steps, CHUNK):
            chunk = list(islice(moments, min(CHUNK, steps - row)))
            arrays = _played(loaded[0].game, chunk)
            for viewer, agent in enumerate(loaded):
                observations = np.array([onlookers[viewer].observe(m.position) for m in chunk])
                seen = _view(agent, observations, clip, layers)
                arrays |= {column(name, viewer): array for name, array in seen.items()}
            if stakes_every:
                measured = slice(-row % stakes_every, None, stakes_every)
                arrays["stakes"] = np.full(len(chunk), np.nan)
                arrays["stakes"][measured] = stakes(player, [m.position for m in chunk[measured]])
            for name, array in arrays.items():
                recording.spool.write(name, row, array)
            bar.update((start + row + CHUNK) / (start + steps))
    return recording


def revisit(
    player: Player, steps: Sequence[int], length: int, progress: bool
) -> tuple[list[tuple[Moment, ...]], np.ndarray]:
    """Play `length` steps. Give `Player.recent` at each of `steps`, and observations spread evenly.

    Those observations set the scale of the maps, so that a quiet moment looks quiet.
    """
    spread = set(np.linspace(0, length - 1, _SCALE_STEPS).astype(int).tolist())
    found, observations = {}, []
    with Progress("Playing", progress) as bar:
        for step, moment in enumerate(islice(player.play(), length)):
            bar.update(step / length)
            if step in steps:
                found[step] = player.recent
            if step in spread:
                observations.append(moment.position.observation)
    return [found[step] for step in steps], np.array(observations)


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


def _played(game: Game, moments: list[Moment]) -> dict[str, np.ndarray]:
    columns = {
        "screens": [picture(game, moment.position.screens) for moment in moments],
        "observations": [moment.position.observation for moment in moments],
        "ram": [moment.ram for moment in moments],
        "lives": [moment.lives for moment in moments],
        "scores": [moment.score for moment in moments],
        "actions": [moment.action for moment in moments],
        "rewards": [moment.outcome.reward for moment in moments],
        "ended": [moment.outcome.ended for moment in moments],
    }
    return {name: np.array(rows) for name, rows in columns.items()}


def _view(
    agent: Agent, observations: np.ndarray, clip: Clip, layers: dict[str, str | None]
) -> dict[str, np.ndarray]:
    parts = zip(("value_stream", "advantage_stream", "q"), agent.streams(observations), strict=True)
    seen = {name: part.cpu().numpy() for name, part in parts if part is not None}
    for method, layer in layers.items():
        maps = saliency(
            agent,
            observations,
            method,
            action=clip.action,
            versus=clip.versus,
            seed=clip.seed,
            layer=layer,
        )
        seen |= {n + clip.suffix(method): getattr(maps, n) for n in find_method(method).streams}
    return seen
