"""The one way in which an agent plays a single emulator: straight on, or branching by action."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from repro.agents.agent import EVALUATION_EPSILON, Agent, chosen_by, sample
from repro.agents.policies import Policy
from repro.atari.emulator import Emulator, Position
from repro.atari.games import STACK
from repro.system.hardware import torch_threads

AgentSource = Agent | str | Path

_Lane = tuple[int, ...]  # a rollout's start, first action and number


class View(NamedTuple):
    """What an agent makes of a batch of states."""

    policy: np.ndarray
    values: np.ndarray  # the policy's expected Q, which is not a dueling network's V stream
    advantages: np.ndarray | None  # Q less that value. An actor-critic has none

    def row(self, index: int) -> "View":
        rows = slice(index, index + 1)
        advantages = None if self.advantages is None else self.advantages[rows]
        return View(self.policy[rows], self.values[rows], advantages)


class Outcome(NamedTuple):
    """What followed one action."""

    position: Position
    reward: float  # raw
    life_lost: bool
    game_over: bool
    ended: bool  # by game over or by the frame cap


class Moment(NamedTuple):
    """One step of play: a state, the action that was played in it, and what followed."""

    position: Position
    ram: np.ndarray
    lives: int
    score: float  # so far in this episode
    view: View
    action: int
    outcome: Outcome


class Branches(NamedTuple):
    """Each is [steps, starts, actions, rollouts], and zero once its rollout has stopped."""

    rewards: np.ndarray  # raw
    life_lost: np.ndarray
    game_over: np.ndarray
    ended: np.ndarray
    values: np.ndarray  # one step longer, as in `View`. They are 0 while the first action is held


class Player:
    """An agent at an emulator. Its policy has the chance `epsilon` of a random action."""

    def __init__(
        self, agent: Agent, rng: np.random.Generator, epsilon: float = EVALUATION_EPSILON
    ) -> None:
        self.agent, self.rng = agent, rng
        self.emulator, self._policy = Emulator(agent.game, rng), Policy(agent, epsilon)
        self.position, self._score, self._under_way = self.emulator.save(), 0.0, False
        # The last moment played, after those of its episode whose steps made its observation.
        self.recent: tuple[Moment, ...] = ()

    def view(self, observations: Sequence[np.ndarray]) -> View:
        with torch_threads(1):  # the batches are small, and the emulator takes most of the time
            streams, policy = self._policy(observations)
        if streams.q is None:
            return View(policy, streams.value.cpu().double().numpy(), None)
        q = streams.q.cpu().double().numpy()
        values = (policy * q).sum(axis=1)
        return View(policy, values, q - values[:, None])

    def advance(self, view: View | None = None) -> Moment:
        """Play the next step. The emulator is free for other uses between steps.

        `view` is that of `self.position`, from a caller that has it already.
        """
        emulator = self.emulator
        emulator.restore(self.position)
        state = (self.position, emulator.ram, emulator.lives, self._score)
        view = view or self.view([self.position.observation])
        # `Recording.emulator` repeats this one draw a step, to get the same later episodes.
        outcome = self._step(int(sample(view.policy, self.rng)[0]))
        moment = Moment(*state, view, emulator.played_action, outcome)
        self.position, self._score = outcome.position, self._score + outcome.reward
        self.recent = (*self.recent[-STACK:], moment) if self._under_way else (moment,)
        self._under_way = not outcome.ended
        if outcome.ended:
            emulator.reset()
            self.position, self._score = emulator.save(), 0.0
        return moment

    def play(self) -> Iterator[Moment]:
        """Step after step without end. A new episode follows one that ends."""
        while True:
            yield self.advance()

    def branch(
        self,
        starts: Sequence[Position],
        rng: np.random.Generator,
        *,
        steps: int,
        rollouts: int = 1,
        hold: int = 1,
        stop_at_lost_life: bool = True,
    ) -> Branches:
        """From each start, hold each action for `hold` steps, and then follow the policy.

        Rollout r draws the same random numbers after every action, which steadies the differences
        between actions. Rollouts that stand in the same position and act alike share one step.
        """
        shape = (len(starts), self.emulator.action_count, rollouts)
        rewards, values = np.zeros((steps, *shape)), np.zeros((steps + 1, *shape))
        life_lost, game_over, ended = np.zeros((3, steps, *shape), np.bool_)
        draws = rng.random((steps, rollouts, 1))
        seeds = rng.integers(1, 2**31, size=rollouts) * bool(self.agent.game.sticky_actions)
        at = {
            lane: starts[lane[0]]._replace(sticky_seed=int(seeds[lane[2]]))
            for lane in np.ndindex(shape)
        }
        for step in range(steps + 1):
            positions, places = _distinct(at)
            if step == 0 or step >= hold:
                view = self.view([position.observation for position in positions])
                for lane, place in places.items():
                    values[step][lane] = view.values[place]
            if step == steps:
                break
            chosen = chosen_by(draws[step], view.policy)  # [rollouts, positions]
            outcomes, at = dict[tuple[int, int], Outcome](), {}
            for lane, place in places.items():
                if step and ended[step - 1][lane]:  # at the frame cap: it stayed for its value
                    continue
                action = int(lane[1] if step < hold else chosen[lane[2], place])
                if (place, action) not in outcomes:
                    self.emulator.restore(positions[place])
                    outcomes[place, action] = self._step(action)
                outcome, cell = outcomes[place, action], (step, *lane)
                rewards[cell], life_lost[cell], game_over[cell], ended[cell] = outcome[1:]
                if not (outcome.game_over or (outcome.life_lost and stop_at_lost_life)):
                    at[lane] = outcome.position
            if not at:
                break
        return Branches(rewards, life_lost, game_over, ended, values)

    def _step(self, action: int) -> Outcome:
        emulator = self.emulator
        lives = emulator.lives
        reward = emulator.step(action)
        life_lost = emulator.lives < lives
        return Outcome(emulator.save(), reward, life_lost, emulator.game_over, emulator.ended)


def episodes_together(players: Sequence[Player]) -> Iterator[tuple[int, Moment]]:
    """One episode by each of an agent's players, as (player's index, moment).

    They keep in step, since one pass of the network for all is several times cheaper.
    """
    playing = list(range(len(players)))
    while playing:
        views = players[0].view([players[index].position.observation for index in playing])
        for row, index in enumerate(playing.copy()):
            moment = players[index].advance(views.row(row))
            yield index, moment
            if moment.outcome.ended:
                playing.remove(index)


class Reservoir[Item]:
    """An even sample of at most `size` items from an episode whose length is not known yet."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.items: list[Item] = []
        self._size, self._rng, self._offered = size, rng, 0

    def offer(self, item: Item) -> None:
        self._offered += 1
        if len(self.items) < self._size:
            self.items.append(item)
        elif (place := self._rng.integers(self._offered)) < self._size:
            self.items[place] = item


def _distinct(at: dict[_Lane, Position]) -> tuple[list[Position], dict[_Lane, int]]:
    """The positions that differ, and each rollout's place among them.

    Many actions do the same thing in a given state, so branches often run together again.
    """
    seen: dict[object, int] = {}
    distinct, places = list[Position](), {}
    for lane, position in at.items():
        sticky = position.sticky_seed and (position.sticky_seed, position.held)
        key = (position.state.serialize(), position.observation.tobytes(), sticky)
        places[lane] = seen.setdefault(key, len(seen))
        if len(seen) > len(distinct):
            distinct.append(position)
    return distinct, places
