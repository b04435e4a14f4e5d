"""Scores by the paper's protocol: whole games, raw scores, up to 30 no-ops."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from repro.agents.agent import EVALUATION_EPSILON, Agent, sample
from repro.agents.checkpoints import load_agent
from repro.atari.games import FRAMES_PER_STEP
from repro.atari.vector import Step, VectorEmulator
from repro.config.kinds import LABELS
from repro.networks import Streams
from repro.scores import action_gaps, human_normalized
from repro.speed.tuned_layers import stack_channels_last, tuned
from repro.system.counts import format_count
from repro.system.errors import UserError, require_at_least
from repro.system.hardware import choose_dtype, torch_threads, usable_cores
from repro.system.progress import Progress

_LANES = 16


@dataclass(frozen=True)
class Evaluation:
    game: str
    scores: list[float]
    frames_trained: int
    epsilon: float
    seed: int
    steps_played: int
    # Means over all steps, in the rewards and discount that the agent was trained on.
    predicted_value: float  # max Q, or the critic's V
    obtained_return: float
    action_gap: float | None  # the best Q's lead over the second best

    @property
    def mean(self) -> float:
        return float(np.mean(self.scores))

    @property
    def human_normalized(self) -> float | None:
        return human_normalized(self.game, self.mean)

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "mean": self.mean, "human_normalized": self.human_normalized}


class _Lane:
    """An emulator with its share of the games, fixed up front: the first to finish would be short.

    It stops when its share is played, so that a long game elsewhere costs no idle steps here.
    """

    def __init__(self, episodes: int, rng: np.random.Generator) -> None:
        self.episodes, self.rng = episodes, rng
        self.scores: list[float] = []
        self.steps = 0
        self.predicted = self.obtained = self.gaps = 0.0  # sums over steps
        self._reach = 0.0  # the summed discount from every earlier state to this step

    def note(self, value: float, gap: float, step: Step, agent: Agent) -> None:
        rewards, life_lost = agent.training_signal(step.rewards, step.life_lost)
        self.scores += step.scores.tolist()
        self.steps += 1
        self.predicted += value
        self.gaps += gap
        self._reach += 1
        self.obtained += self._reach * float(rewards[0])
        self._reach *= 0 if life_lost[0] or step.game_over[0] else agent.discount
        if step.last_observations is not None:  # a time limit bootstraps
            self.obtained += self._reach * _predictions(agent.streams(step.last_observations))[0]
            self._reach = 0.0


def _predictions(streams: Streams) -> list[float]:
    return (streams.value if streams.q is None else streams.q.amax(dim=-1)).tolist()


def evaluate(
    agent: Agent | str | Path,
    episodes: int = 30,
    *,
    seed: int = 0,
    epsilon: float = EVALUATION_EPSILON,
    precision: str = "auto",
    threads: int | None = None,
    progress: bool = False,
) -> Evaluation:
    """Play `episodes` whole games."""
    require_at_least(1, episodes=episodes)
    require_at_least(0, seed=seed)
    if not 0 <= epsilon <= 1:
        raise UserError(f"epsilon must be from 0 to 1, not {epsilon}.")
    agent = load_agent(agent)
    game, device = agent.game, agent.device
    network = tuned(agent.network, choose_dtype(precision, device))
    rngs = np.random.default_rng(seed).spawn(min(episodes, _LANES))
    lanes = [_Lane(len(range(i, episodes, len(rngs))), rng) for i, rng in enumerate(rngs)]
    stop = threading.Event()

    def play(share: list[_Lane]) -> None:
        playing = {lane: VectorEmulator(game, 1, lane.rng) for lane in share}
        while playing and not stop.is_set():
            stacks = [games.observations[0] for games in playing.values()]
            streams = network(stack_channels_last(stacks, device))
            advantage = streams.advantage.cpu().numpy()
            policy = agent.policy(advantage, epsilon)
            for (lane, games), row in zip(playing.items(), policy, strict=True):
                games.send(sample(row[None], lane.rng))
            seen = zip(_predictions(streams), action_gaps(advantage).tolist(), strict=True)
            for (lane, games), (value, gap) in zip(list(playing.items()), seen, strict=True):
                lane.note(value, gap, games.receive(), agent)
                if len(lane.scores) == lane.episodes:
                    del playing[lane]

    # Two groups of lanes, so that one is emulated while the network answers the other.
    cores = threads or usable_cores()
    groups = [lanes[::2], lanes[1::2]] if cores > 1 else [lanes]
    with (
        torch_threads(max(1, cores // 2)),
        ThreadPoolExecutor(len(groups)) as pool,
        Progress(f"Evaluating {agent.name}", progress, steady=False) as bar,  # games end in bunches
    ):
        jobs = [pool.submit(play, group) for group in groups]
        try:
            while wait(jobs, timeout=0.25).not_done:
                done = sum(len(lane.scores) for lane in lanes)
                frames = format_count(FRAMES_PER_STEP * sum(lane.steps for lane in lanes))
                bar.update(done / episodes, f"{done} of {episodes} games, {frames} frames")
        finally:
            stop.set()
        for job in jobs:
            job.result()
    scores = [score for lane in lanes for score in lane.scores]
    steps = sum(lane.steps for lane in lanes)
    predicted, obtained, gap = (
        np.sum([(lane.predicted, lane.obtained, lane.gaps) for lane in lanes], axis=0) / steps
    ).tolist()
    gap = gap if LABELS[agent.heads].has_q else None
    return Evaluation(
        game.name, scores, agent.frames, epsilon, seed, steps, predicted, obtained, gap
    )
