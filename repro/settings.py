"""Every training setting, with its help and its limits, and the two presets."""

import difflib
import math
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from repro.counts import parse_count
from repro.errors import UserError
from repro.games import FRAMES_PER_STEP, STACK, Game, resolve_game


def _setting(
    default: Any, help: str, low: float = 0, high: float = math.inf, *, free: bool = False
) -> Any:
    """A `free` setting may change when a run resumes: it is no part of the recipe."""
    return field(default=default, metadata={"help": help, "low": low, "high": high, "free": free})


@dataclass(frozen=True)
class Settings:
    """The defaults are the `fast` preset. Schedules are in frames from the start of the run."""

    game: str = _setting("pong", "The game.")
    agent: Literal["dueling", "dqn", "ddqn"] = _setting(
        "dueling",
        "dueling: two streams and the Double DQN target. dqn: one stream and the regular target. "
        "ddqn: one stream and the Double DQN target.",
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
        "mean", "How a dueling network joins V and A: eq. 9, 8 or 7."
    )
    stream_width: int = _setting(512, "Hidden units in each stream.", 1, 16_384)
    shared_bias: bool = _setting(False, "One bias for all actions' outputs.")
    centre_inputs: bool = _setting(
        True, "Subtract the mean frame of the first random play, instead of dividing by 255."
    )
    zero_sum_filters: bool = _setting(True, "Make each filter of the first layer sum to zero.")
    initialisation: Literal["he", "uniform"] = _setting("he", "How the first weights are drawn.")
    rescale_gradient: bool = _setting(
        False, "Scale the two streams' gradient by 1/√2 where it enters the encoder."
    )

    discount: float = _setting(0.99, "γ, for one step of 4 frames.", 0, 1)
    n_step: int = _setting(10, "Rewards summed before bootstrapping, at first.", 1, 100)
    final_n_step: int | None = _setting(4, "What n_step anneals to.", 1, 100)
    learning_rate: float = _setting(5e-4, "The optimiser's step size, at first.", 1e-12)
    final_learning_rate: float | None = _setting(1.25e-4, "What learning_rate anneals to.", 1e-12)
    anneal_start_frames: int = _setting(200_000, "When n_step and learning_rate start to move.")
    anneal_end_frames: int = _setting(4_000_000, "When they reach their final values.")
    early_argmax: bool = _setting(
        True, "Take Double DQN's argmax one round before its update, on the core that collects."
    )
    loss: Literal["squared", "huber"] = _setting("squared", "Of the TD error, summed over a batch.")
    optimizer: Literal["adam", "rmsprop"] = _setting("adam", "rmsprop is DeepMind's centred one.")
    optimizer_epsilon: float = _setting(
        5e-3, "Adam adds it outside the root, RMSProp inside.", 1e-30
    )
    weight_decay: float = _setting(0.1, "Decoupled weight decay, times the learning rate.")
    max_gradient_norm: float = _setting(0.0, "Clip the gradient to this norm; 0 does not clip.")
    average_frames: int = _setting(
        200_000,
        "Checkpoints hold a moving average of the weights over this many frames; 0 for none.",
    )
    batch_size: int = _setting(64, "Transitions in one update.", 1, 16_384)
    update_period_frames: int = _setting(128, "Frames from one update to the next.", 1)
    target_period_frames: int = _setting(6_400, "Frames between copies to the target network.", 1)
    replay_capacity: int = _setting(1_000_000, "Transitions in the replay.", 1)
    recency: float = _setting(
        2.0,
        "Favour new transitions: the newest share s gets s^(1/(1+recency)) of the draws.",
        0,
        10,
    )
    learning_starts_frames: int = _setting(20_000, "Frames of random play before learning.")
    final_epsilon: float = _setting(0.01, "Where the chance of a random action ends.", 0, 1)
    epsilon_decay_frames: int = _setting(
        180_000, "Frames, from the start of learning, over which it falls from 1.", 1
    )
    longest_random_steps: int = _setting(
        100,
        "A random action is held for a heavy-tailed number of steps, up to this many.",
        1,
        10**6,
    )
    envs: int = _setting(32, "Games played side by side.", 1, 1024)

    device: str = _setting("auto", "A torch device. auto: CUDA where present.", free=True)
    precision: Literal["auto", "bfloat16", "float32"] = _setting(
        "auto", "auto: bfloat16 on a processor that has it, else float32.", free=True
    )
    compile: bool = _setting(
        True, "Fuse RMSProp with torch.compile, on a CPU that has a C++ compiler.", free=True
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
        if self.agent != "dueling" and self.aggregator != "mean":
            raise UserError(f"--aggregator needs --agent dueling: {self.agent} has one stream.")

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
        return {s.name: getattr(self, s.name) for s in fields(self) if not s.metadata["free"]}


# Wang et al. (2016), and the tuned Double DQN that it builds on. docs/paper.md has the choices
# made where the paper is silent.
PAPER: dict[str, Any] = {
    "frames": 200_000_000,
    "centre_inputs": False,
    "zero_sum_filters": False,
    "initialisation": "uniform",
    "rescale_gradient": True,
    "recency": 0.0,
    "n_step": 1,
    "final_n_step": None,
    "learning_rate": 2.5e-4,
    "final_learning_rate": None,
    "early_argmax": False,
    "loss": "huber",
    "optimizer": "rmsprop",
    "optimizer_epsilon": 0.01,
    "weight_decay": 0.0,
    "max_gradient_norm": 10.0,
    "average_frames": 0,
    "batch_size": 32,
    "update_period_frames": 16,
    "target_period_frames": 120_000,
    "replay_capacity": 1_000_000,
    "learning_starts_frames": 200_000,
    "final_epsilon": 0.01,
    "epsilon_decay_frames": 4_000_000,
    "longest_random_steps": 1,
    "envs": 16,
    "eval_period_frames": 1_000_000,
    "eval_episodes": 10,
}
_PAPER_BY_AGENT: dict[str, dict[str, Any]] = {
    "dueling": {"learning_rate": 2e-4},  # "slightly lower"
    "ddqn": {"shared_bias": True},
}


def make_settings(choices: Mapping[str, Any]) -> Settings:
    """The chosen preset, with every other choice laid over it."""
    known = {setting.name: setting.type for setting in fields(Settings)}
    chosen = dict(choices)
    for name, value in choices.items():
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean {near[0]}?" if near else ""
            raise UserError(f"There is no setting {name!r}.{hint}")
        if int in kinds_of(known[name]) and type(value) in (str, float):
            chosen[name] = parse_count(str(value))
    if isinstance(chosen.get("game"), str):
        chosen["game"] = resolve_game(chosen["game"])
    if chosen.get("minutes") is not None:
        chosen.setdefault("frames", None)
    if chosen.get("preset") == "paper":
        chosen = PAPER | _PAPER_BY_AGENT.get(str(chosen.get("agent", Settings.agent)), {}) | chosen
    return Settings(**chosen)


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
