"""Choosing a calm and a pressing moment by their stakes. No rule here reads a map or a value."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from analysis.recording import enduro
from analysis.recording.player import AgentSource, Player
from analysis.recording.stakes import BATCH, EVERY, HOLD_STEPS, HORIZON_STEPS, stakes
from repro.agents.agent import Agent
from repro.agents.checkpoints import load_agent
from repro.atari.emulator import Position
from repro.atari.games import STACK
from repro.config.plugins import takes_plugin
from repro.system.errors import require_at_least
from repro.system.progress import Progress

SEARCH_STEPS = 700

_MEASURE = (
    f"Stakes: each action is held for {HOLD_STEPS} steps, the agent plays on to {HORIZON_STEPS}, "
    "and the best sum of clipped rewards and lost lives is compared with the mean."
)


class Choice(NamedTuple):
    step: int
    title: str
    stakes: float | None = None


class Choices(NamedTuple):
    calm: Choice
    pressing: Choice
    rule: str


class _Candidate(NamedTuple):
    step: int
    position: Position
    calm: bool
    pressing: bool


@takes_plugin
def choose_moments(
    agent: AgentSource, seed: int = 0, *, steps: int = SEARCH_STEPS, progress: bool = False
) -> tuple[int, int]:
    """The figure's calm and pressing steps, counted as in a video with the same seed."""
    calm, pressing, _ = search(load_agent(agent), seed, 0, steps, progress)
    return calm.step, pressing.step


def search(agent: Agent, seed: int, start: int, steps: int, progress: bool) -> Choices:
    """The steps with the lowest and the highest stakes, among `steps` steps from `start`.

    In Enduro the first must show cars far off, and the second a car that will be hit unless the
    player steers. An agent that never meets both gets the rule of every other game.
    """
    require_at_least(1, steps=steps)
    require_at_least(0, start=start, seed=seed)
    if agent.game.name == "enduro":
        calm, pressing = _measured(agent, seed, start, steps, progress, by_cars=True)
        if calm and pressing:
            rule = (
                "The moments have the lowest stakes with cars far off, and the highest with a car "
                f"that will be hit unless the agent steers. {_MEASURE}"
            )
            return Choices(*pick(calm, pressing, "Cars far off", "On a collision course"), rule)
    calm, pressing = _measured(agent, seed, start, steps, progress, by_cars=False)
    rule = f"The moments have the lowest and the highest stakes of every {EVERY}th step. {_MEASURE}"
    if not any(pressing.values()):
        tried = list(calm)
        thirds = [Choice(tried[len(tried) * part // 3], "No stakes", 0.0) for part in (1, 2)]
        rule = (
            "No action changed the outcome at any step that was tried, so the moments lie a third "
            f"and two thirds of the way through. {_MEASURE}"
        )
        return Choices(thirds[0], thirds[1], rule)
    return Choices(*pick(calm, pressing, "Low stakes", "High stakes"), rule)


def pick(
    calm: dict[int, float], pressing: dict[int, float], calm_title: str, pressing_title: str
) -> tuple[Choice, Choice]:
    """From the stakes by step. Of equally calm steps, the one nearest a second before is taken."""
    high = max(pressing, key=lambda step: (pressing[step], -step))
    low = min(calm, key=lambda step: (step == high, calm[step], abs(step - (high - HORIZON_STEPS))))
    return Choice(low, calm_title, calm[low]), Choice(high, pressing_title, pressing[high])


def _measured(
    agent: Agent, seed: int, start: int, steps: int, progress: bool, *, by_cars: bool
) -> tuple[dict[int, float], dict[int, float]]:
    """The stakes by step, of the steps that may be the calm moment and of the others."""
    player = Player(agent, np.random.default_rng(seed))
    calm, pressing = dict[int, float](), dict[int, float]()
    candidates = _candidates(player, start, steps, by_cars)
    with Progress("Measuring the stakes", progress) as bar:
        while batch := list(islice(candidates, BATCH)):
            found = stakes(player, [candidate.position for candidate in batch])
            for candidate, level in zip(batch, found.tolist(), strict=True):
                calm |= {candidate.step: level} if candidate.calm else {}
                pressing |= {candidate.step: level} if candidate.pressing else {}
            bar.update((batch[-1].step - start) / steps)
    return calm, pressing


def _candidates(player: Player, start: int, steps: int, by_cars: bool) -> Iterator[_Candidate]:
    for step, moment in islice(enumerate(player.play()), start, start + steps):
        calm = pressing = (step - start) % EVERY == 0
        if by_cars:
            pressing = enduro.threatening_car(player.emulator, moment.position) is not None
            seen = np.array([earlier.ram for earlier in player.recent[-STACK:]])
            calm = calm and not pressing and enduro.cars_far_off(seen)
        if calm or pressing:
            yield _Candidate(step, moment.position, calm, pressing)
