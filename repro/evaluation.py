"""Scores by the paper's protocol: whole episodes, raw scores, up to 30 no-ops."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from repro.agents.agent import EVALUATION_EPSILON, Agent, sample
from repro.agents.checkpoints import load_agent
from repro.agents.policies import Policy
from repro.atari.games import FRAMES_PER_STEP, game_title
from repro.atari.vector import Step, VectorEmulator
from repro.config.kinds import LABELS
from repro.config.plugins import takes_plugin
from repro.config.presets import parse_choices
from repro.networks import Streams
from repro.scores import action_gaps, human_normalized
from repro.system.counts import format_count
from repro.system.errors import UserError, require_at_least
from repro.system.hardware import choose_dtype, torch_threads, usable_cores
from repro.system.notebook import facts_table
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
    cut_off: int  # how many episodes the frame cap ended before the game did
    sticky_actions: float
    max_episode_frames: int
    mode: int | None
    difficulty: int | None
    greedy: bool

    @property
    def mean(self) -> float:
        return float(np.mean(self.scores))

    @property
    def human_normalized(self) -> float | None:
        return human_normalized(self.game, self.mean)

    def summary(self) -> str:
        count = len(self.scores)
        cut_off = f" ({self.cut_off} of {count} episodes cut off)" if self.cut_off else ""
        return f"a mean of {self.mean:,.1f} over {count} episode{'s' * (count > 1)}{cut_off}"

    def _repr_html_(self) -> str:
        normalized = self.human_normalized
        facts = {
            "Score": self.summary(),
            "Lowest and highest score": f"{min(self.scores):,g} and {max(self.scores):,g}",
            "Human-normalised score": None if normalized is None else f"{normalized:.0%}",
            "Mean predicted value": f"{self.predicted_value:.2f}",
            "Mean return obtained": f"{self.obtained_return:.2f}",
        }
        return facts_table(f"Evaluation on {game_title(self.game)}", facts)

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "mean": self.mean, "human_normalized": self.human_normalized}


class _Lane:
    """An emulator's share of the episodes, fixed up front: the first to finish would be short.

    It stops when its share is played, so that a long episode elsewhere costs no idle steps here.
    """

    def __init__(self, episodes: int, rng: np.random.Generator) -> None:
        self.episodes, self.rng = episodes, rng
        self.scores: list[float] = []
        self.steps = self.cut_off = 0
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
        if step.last_observations is not None and not step.game_over[0]:  # a time limit bootstraps
            self.cut_off += 1
            self.obtained += self._reach * _predictions(agent.streams(step.last_observations))[0]
            self._reach = 0.0


def _predictions(streams: Streams) -> list[float]:
    return (streams.value if streams.q is None else streams.q.amax(dim=-1)).tolist()


@takes_plugin
def evaluate(
    agent: Agent | str | Path,
    episodes: int = 30,
    *,
    seed: int = 0,
    epsilon: float = EVALUATION_EPSILON,
    sticky_actions: float | None = None,
    max_episode_frames: int | None = None,
    mode: int | None = None,
    difficulty: int | None = None,
    greedy: bool = False,
    precision: str = "auto",
    threads: int | None = None,
    progress: bool = False,
) -> Evaluation:
    """Play whole episodes, by the rules that the agent was trained with unless others are given.

    With `greedy`, an actor-critic takes its likeliest action instead of sampling one.
    """
    require_at_least(1, episodes=episodes)
    require_at_least(0, seed=seed)
    if not 0 <= epsilon <= 1:
        raise UserError(f"epsilon must be from 0 to 1, not {epsilon}.")
    agent = load_agent(agent)
    rules = {
        "sticky_actions": sticky_actions,
        "max_episode_frames": max_episode_frames,
        "mode": mode,
        "difficulty": difficulty,
    }
    game = replace(agent.game, **parse_choices({n: v for n, v in rules.items() if v is not None}))
    dtype = choose_dtype(precision, agent.device)
    policy = Policy(replace(agent, game=game), float(epsilon), dtype, greedy)
    result = play_episodes(policy, int(episodes), int(seed), threads, progress)
    assert result is not None
    return result


def play_episodes(
    policy: Policy,
    episodes: int,
    seed: int,
    threads: int | None,
    progress: bool,
    interrupted: Callable[[], bool] = lambda: False,
) -> Evaluation | None:
    """The evaluation of `policy`, or None if it is `interrupted` first."""
    agent = policy.agent
    rngs = np.random.default_rng(seed).spawn(min(episodes, _LANES))
    lanes = [_Lane(len(range(i, episodes, len(rngs))), rng) for i, rng in enumerate(rngs)]
    stop = threading.Event()
    # Two groups of lanes, so that one is emulated while the network answers the other. Other
    # devices, such as Apple's MPS, cannot be used from two threads at once.
    cores = threads or usable_cores()
    two_groups = cores > 1 and agent.device.type in ("cpu", "cuda")
    groups = [lanes[::2], lanes[1::2]] if two_groups else [lanes]
    with (
        torch_threads(max(1, cores // 2)),
        ThreadPoolExecutor(len(groups)) as pool,
        # Episodes end in bunches, so their pace does not tell the time left.
        Progress(f"Evaluating {agent.name}", progress, steady=False) as bar,
    ):
        jobs = [pool.submit(_play, policy, group, stop) for group in groups]
        try:
            while wait(jobs, timeout=0.25).not_done:
                if interrupted():
                    return None
                done = sum(len(lane.scores) for lane in lanes)
                frames = format_count(FRAMES_PER_STEP * sum(lane.steps for lane in lanes))
                bar.update(done / episodes, f"{done} of {episodes} episodes, {frames} frames")
        finally:
            stop.set()
        for job in jobs:
            job.result()
    return _summed(lanes, policy, seed)


def _play(policy: Policy, lanes: list[_Lane], stop: threading.Event) -> None:
    playing = {lane: VectorEmulator(policy.agent.game, 1, lane.rng) for lane in lanes}
    while playing and not stop.is_set():
        streams, probabilities = policy([env.observations[0] for env in playing.values()])
        for (lane, env), row in zip(playing.items(), probabilities, strict=True):
            env.send(sample(row[None], lane.rng))
        gaps = action_gaps(streams.advantage.cpu().numpy()).tolist()
        seen = zip(list(playing.items()), _predictions(streams), gaps, strict=True)
        for (lane, env), value, gap in seen:
            lane.note(value, gap, env.receive(), policy.agent)
            if len(lane.scores) == lane.episodes:
                del playing[lane]


def _summed(lanes: list[_Lane], policy: Policy, seed: int) -> Evaluation:
    agent, game, steps = policy.agent, policy.agent.game, sum(lane.steps for lane in lanes)
    has_q = LABELS[agent.heads].has_q
    return Evaluation(
        game=game.name,
        scores=[score for lane in lanes for score in lane.scores],
        frames_trained=agent.frames,
        epsilon=policy.epsilon,
        seed=seed,
        steps_played=steps,
        predicted_value=sum(lane.predicted for lane in lanes) / steps,
        obtained_return=sum(lane.obtained for lane in lanes) / steps,
        action_gap=sum(lane.gaps for lane in lanes) / steps if has_q else None,
        cut_off=sum(lane.cut_off for lane in lanes),
        sticky_actions=game.sticky_actions,
        max_episode_frames=game.max_episode_frames,
        mode=game.mode,
        difficulty=game.difficulty,
        greedy=policy.greedy or has_q,
    )
