"""Every training setting, with its help and its limits."""

import math
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, Literal

from repro.atari.games import FRAMES_PER_STEP, STACK, Game
from repro.system.errors import UserError

Q_AGENTS = ("dueling", "dqn", "ddqn")
ACTOR_CRITICS = ("a2c", "ppo")
AGENTS = Q_AGENTS + ACTOR_CRITICS


def _setting(
    default: Any,
    help: str,
    low: float = 0,
    high: float = math.inf,
    *,
    free: bool = False,
    agents: tuple[str, ...] = AGENTS,
) -> Any:
    """A `free` setting may change when a run resumes: it is no part of the recipe."""
    about = {"help": help, "low": low, "high": high, "free": free, "agents": agents}
    return field(default=default, metadata=about)


_q_setting = partial(_setting, agents=Q_AGENTS)
_policy_setting = partial(_setting, agents=ACTOR_CRITICS)
_ppo_setting = partial(_setting, agents=("ppo",))


@dataclass(frozen=True)
class Settings:
    """The defaults are a Q-agent's `fast` preset. Schedules count frames from the run's start."""

    game: str = _setting("pong", "The game.")
    agent: Literal["dueling", "dqn", "ddqn", "a2c", "ppo"] = _setting(
        "dueling",
        "dueling: two streams and the Double DQN target. dqn: one stream and the regular target. "
        "ddqn: one stream and the Double DQN target. a2c, ppo: actor-critics with GAE.",
    )
    preset: Literal["fast", "paper"] = _setting("fast", "The settings to start from.")
    seed: int = _setting(0, "The same seed on the same machine gives the same weights.")
    frames: int | None = _setting(
        10_000_000, "Stop at this many frames, resumes included.", 1, free=True
    )
    minutes: float | None = _setting(
        None, "Stop after this long, resumes included. Alone, it lifts --frames.", 1e-3, free=True
    )

    sticky_actions: float = _setting(0.0, "Chance that a frame repeats the last action.", 0, 1)
    max_noops: int = _setting(30, "Limit on the no-op frames that start a game.")
    max_episode_frames: int = _setting(108_000, "A game is cut off after this many frames.")
    full_action_space: bool = _setting(False, "Offer all 18 actions, not the game's own set.")
    clip_rewards: bool = _setting(True, "Learn from rewards clipped to ±1. Scores stay raw.")
    life_loss_terminal: bool = _setting(True, "A lost life zeroes the discount; the game goes on.")

    aggregator: Literal["mean", "max", "naive"] = _setting(
        "mean", "How a dueling network joins V and A: eq. 9, 8 or 7.", agents=("dueling",)
    )
    stream_width: int = _setting(512, "Hidden units in each stream.", 1, 16_384)
    shared_bias: bool = _q_setting(False, "One bias for all actions' outputs.")
    centre_inputs: bool = _setting(
        True, "Subtract the mean frame of the first random play, instead of dividing by 255."
    )
    zero_sum_filters: bool = _setting(True, "Make each filter of the first layer sum to zero.")
    initialisation: Literal["he", "he-full", "uniform"] = _setting(
        "he",
        "How the first weights are drawn. he: He's, with small output layers. he-full: He's "
        "throughout. uniform: DeepMind's.",
    )
    rescale_gradient: bool = _q_setting(
        False, "Scale the two streams' gradient by 1/√2 where it enters the encoder."
    )
    advantage_gain: float = _q_setting(
        10.0,
        "Scale the part of the gradient that tells actions apart, below the output layer.",
        1e-3,
        1e3,
    )

    discount: float = _setting(0.99, "γ, for one step of 4 frames.", 0, 1)
    n_step: int = _q_setting(12, "Rewards summed before bootstrapping, at first.", 1, 100)
    final_n_step: int | None = _q_setting(3, "What n_step anneals to.", 1, 100)
    learning_rate: float = _setting(5e-4, "The optimiser's step size, at first.", 1e-12)
    final_learning_rate: float | None = _setting(1.25e-4, "What learning_rate anneals to.", 1e-12)
    anneal_start_frames: int = _setting(200_000, "When n_step and learning_rate start to move.")
    anneal_end_frames: int = _setting(2_000_000, "When they reach their final values.")
    early_argmax: bool = _q_setting(
        True, "Take Double DQN's argmax one round before its update, on the core that collects."
    )
    loss: Literal["squared", "huber"] = _q_setting(
        "squared", "Of the TD error, summed over a batch."
    )
    optimizer: Literal["adam", "rmsprop"] = _setting("adam", "rmsprop is DeepMind's centred one.")
    optimizer_epsilon: float = _setting(
        1e-3, "Adam adds it outside the root, RMSProp inside.", 1e-30
    )
    weight_decay: float = _setting(0.1, "Decoupled weight decay, times the learning rate.")
    max_gradient_norm: float = _setting(0.0, "Clip the gradient to this norm; 0 does not clip.")
    average_frames: int = _q_setting(
        200_000,
        "Checkpoints hold a moving average of the weights over this many frames; 0 for none.",
    )
    batch_size: int = _setting(
        64, "Transitions in one update.", 1, 16_384, agents=(*Q_AGENTS, "ppo")
    )
    update_period_frames: int = _q_setting(128, "Frames from one update to the next.", 1)
    target_period_frames: int = _q_setting(6_400, "Frames between copies to the target network.", 1)
    replay_capacity: int = _q_setting(1_000_000, "Transitions in the replay.", 1)
    recency: float = _q_setting(
        2.0,
        "Favour new transitions: the newest share s gets s^(1/(1+recency)) of the draws.",
        0,
        10,
    )
    prioritized: bool = _q_setting(False, "Draw by the rank of the TD error, instead of recency.")
    priority_exponent: float = _q_setting(0.7, "Rank k is drawn in proportion to k^-this.", 0, 10)
    importance_exponent: float = _q_setting(0.5, "How far weights undo priorities, at first.", 0, 1)
    importance_anneal_frames: int = _q_setting(10_000_000, "When that exponent reaches 1.", 1)
    learning_starts_frames: int = _setting(20_000, "Frames of random play before learning.")
    final_epsilon: float = _q_setting(0.01, "Where the chance of a random action ends.", 0, 1)
    epsilon_decay_frames: int = _q_setting(
        180_000, "Frames, from the start of learning, over which it falls from 1.", 1
    )
    longest_random_steps: int = _q_setting(
        100,
        "Until epsilon settles, a random action is held for a heavy-tailed number of steps, "
        "up to this many.",
        1,
        10**6,
    )
    envs: int = _setting(32, "Games played side by side.", 1, 1024)

    gae_lambda: float = _policy_setting(0.95, "λ: 0 is one-step TD, 1 is Monte Carlo.", 0, 1)
    rollout_steps: int = _policy_setting(20, "Steps of every env between lessons.", 1, 4096)
    entropy_weight: float = _policy_setting(0.01, "Of the policy's entropy in the loss.")
    value_weight: float = _policy_setting(0.5, "Of the critic's squared error in the loss.")
    normalize_advantages: bool = _policy_setting(True, "To mean 0 and deviation 1 in a rollout.")
    epochs: int = _ppo_setting(3, "Passes over each rollout.", 1, 100)
    clip_range: float = _ppo_setting(0.2, "How far the probability ratio may move from 1.", 1e-6)

    device: str = _setting("auto", "A torch device. auto: CUDA where present.", free=True)
    precision: Literal["auto", "bfloat16", "float32"] = _setting(
        "auto", "auto: bfloat16 on a processor that has it, else float32.", free=True
    )
    compile: bool = _setting(
        True,
        "On CUDA, replay a Q-agent's passes as graphs. On a CPU that has a C++ compiler, fuse "
        "RMSProp with torch.compile.",
        free=True,
    )
    threads: int | None = _setting(None, "Cores to use. Default: all.", 1, 1024, free=True)
    save_period_seconds: float = _setting(240.0, "Time between saves.", 1e-3, free=True)
    eval_period_frames: int = _setting(4_000_000, "Frames between evaluations.", 1, free=True)
    eval_episodes: int = _setting(
        4, "Games in each evaluation, and at the end; 0 for none.", free=True
    )
    first_snapshot_frames: int = _setting(
        125_000, "A snapshot is kept here, and at every doubling.", 1, free=True
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            _check(setting.name, getattr(self, setting.name), setting.type, setting.metadata)
        self.rules()
        if self.frames is None and self.minutes is None:
            raise UserError("Give --frames or --minutes, so that the run has an end.")
        if self.anneal_end_frames < self.anneal_start_frames:
            raise UserError("anneal_end_frames must not come before anneal_start_frames.")
        if self.agent in Q_AGENTS:
            self._check_replay()
        elif self.preset == "paper":
            raise UserError(f"The paper has no {self.agent} agent. Leave out --preset paper.")

    def _check_replay(self) -> None:
        if self.target_period_frames < self.frames_per_round:
            raise UserError(
                f"target_period_frames must be at least {self.frames_per_round}, one step of all "
                f"{self.envs} envs. Raise it, or lower --envs."
            )
        smallest = 2 * (max(self.n_step, self.final_n_step or 1) + STACK) * self.envs
        if self.replay_capacity < smallest:
            raise UserError(
                f"replay_capacity must be at least {smallest} for {self.envs} envs and this n_step."
            )

    def rules(self) -> Game:
        return Game(
            self.game,
            self.sticky_actions,
            self.max_noops,
            self.max_episode_frames,
            self.full_action_space,
        )

    @property
    def frames_per_round(self) -> int:
        """One round is one step of every env."""
        return self.envs * FRAMES_PER_STEP

    def recipe(self) -> dict[str, Any]:
        """The settings that a resumed run must keep."""
        return {
            setting.name: getattr(self, setting.name)
            for setting in fields(self)
            if self.agent in setting.metadata["agents"] and not setting.metadata["free"]
        }


def kinds_of(annotation: Any) -> tuple[Any, ...]:
    """The members of a union, or the one type."""
    is_union = isinstance(annotation, types.UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


def _check(name: str, value: Any, annotation: Any, limits: Mapping[str, Any]) -> None:
    kinds = kinds_of(annotation)
    if typing.get_origin(annotation) is Literal:
        if value not in typing.get_args(annotation):
            options = ", ".join(typing.get_args(annotation))
            raise UserError(f"{name} must be one of {options}, not {value!r}.")
    elif type(value) not in kinds and not (type(value) is int and float in kinds):
        raise UserError(f"{name} must be of type {kinds[0].__name__}, not {value!r}.")
    elif type(value) in (int, float):
        low, high = limits["low"], limits["high"]
        if not (math.isfinite(value) and low <= value <= high):
            allowed = f"from {low} to {high}" if high < math.inf else f"at least {low}"
            raise UserError(f"{name} must be {allowed}, not {value}.")
