"""Every training setting, with its help and its limits. The defaults are the paper's."""

import math
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from functools import partial
from typing import Any, Literal, NamedTuple

from repro.atari.games import FRAMES_PER_STEP, STACK, Game
from repro.config.kinds import AGENT_KINDS, AgentKind, agents_with
from repro.system.errors import UserError, check_types

AGENTS = tuple(AGENT_KINDS)
Q_AGENTS = agents_with("q-learning")
ACTOR_CRITICS = agents_with("actor-critic")


class Condition(NamedTuple):
    """What the other settings must be for a setting to have an effect."""

    holds: Callable[["Settings"], bool]
    otherwise: str


_PRIORITIZED = Condition(lambda s: s.prioritized, "without --prioritized")
_UNPRIORITIZED = Condition(lambda s: not s.prioritized, "with --prioritized")
_NATURE_ENCODER = Condition(lambda s: s.encoder == "nature", "on a plug-in's encoder")
_ANNEALING = Condition(
    lambda s: bool(s.final_learning_rate or (s.final_n_step and s.agent in Q_AGENTS)),
    "while neither the learning rate nor n_step is annealed",
)


def _setting(
    default: Any,
    help: str,
    low: float = 0,
    high: float = math.inf,
    *,
    free: bool = False,
    agents: tuple[str, ...] = AGENTS,
    needs: Condition | None = None,
) -> Any:
    """A `free` setting may change when a run resumes, because it is no part of the recipe."""
    about = {"help": help, "low": low, "high": high, "free": free, "agents": agents, "needs": needs}
    return field(default=default, metadata=about)


_q_setting = partial(_setting, agents=Q_AGENTS)
_dueling_setting = partial(_setting, agents=agents_with("dueling"))
_priority_setting = partial(_q_setting, needs=_PRIORITIZED)
_policy_setting = partial(_setting, agents=ACTOR_CRITICS)
_ppo_setting = partial(_setting, agents=("ppo",))
_free_setting = partial(_setting, free=True)


@dataclass(frozen=True)
class Settings:
    """The defaults are the tuned Double DQN that Wang et al. (2016) build on. Presets add to them.

    Anything that the paper lacks is off by default. Schedules count frames from the run's start.
    """

    game: str = _setting("pong", "The game to train on.")
    agent: Literal["dueling", "dqn", "ddqn", "a2c", "ppo"] = _setting(
        "dueling",
        "dueling has two streams and the Double DQN target, dqn one stream and the regular target, "
        "and ddqn one stream and the Double DQN target. a2c and ppo are actor-critics with GAE.",
    )
    preset: Literal["fast", "paper"] = _setting(
        "paper", "The paper's own settings, or those with additions that learn much sooner."
    )
    seed: int = _setting(0, "The same seed on the same machine gives the same weights.")
    frames: int | None = _free_setting(
        200_000_000, "Stop once the run has this many frames, counting earlier sittings.", 1
    )
    minutes: float | None = _free_setting(
        None,
        "Stop after this much training, counting earlier sittings but not evaluations. Without "
        "--frames, time is the only limit.",
        1e-3,
    )
    start_from: str | None = _setting(
        None, "Start from the network of this checkpoint, run folder or shipped agent."
    )

    sticky_actions: float = _setting(
        0.0, "The probability that a frame repeats the previous action.", 0, 1
    )
    max_noops: int = _setting(30, "An episode starts with fewer no-op frames than this, at random.")
    max_episode_frames: int = _setting(108_000, "An episode is cut off after this many frames.")
    full_action_space: bool = _setting(False, "Offer all 18 actions instead of the game's own set.")
    mode: int | None = _setting(None, "Play this variation of the game instead of its default.")
    difficulty: int | None = _setting(None, "Set the console's difficulty switches.")
    clip_rewards: bool = _setting(True, "Learn from rewards clipped to ±1. Scores stay raw.")
    life_loss_terminal: bool = _setting(
        True, "Treat a lost life as a terminal state in the targets. The episode goes on."
    )

    encoder: str = _setting("nature", "nature is the paper's CNN. A plug-in can add others.")
    aggregator: str = _dueling_setting(
        "mean",
        "How V and A are joined into Q: mean (eq. 9), max (eq. 8), naive (eq. 7) or a plug-in's.",
    )
    stream_width: int = _setting(512, "The number of hidden units in each stream.", 1, 16_384)
    shared_bias: bool = _q_setting(False, "Give all actions' outputs one bias.")
    centre_inputs: bool = _setting(
        False,
        "Subtract the mean frame of the initial random play and rescale, instead of dividing by "
        "255.",
    )
    zero_sum_filters: bool = _setting(
        False, "Make each filter of the first convolution sum to zero.", needs=_NATURE_ENCODER
    )
    initialisation: Literal["he", "he-full", "uniform"] = _setting(
        "he-full",
        "How the initial weights are drawn. he-full is He initialisation, he is the same with "
        "small output layers, and uniform is DeepMind's.",
    )
    rescale_gradient: bool = _dueling_setting(
        True, "Scale the two streams' gradient by 1/√2 where it enters the encoder."
    )
    advantage_gain: float = _q_setting(
        1.0,
        "Multiply the part of the gradient that differs between actions by this, below the "
        "output layer.",
        1e-3,
        1e3,
    )

    discount: float = _setting(0.99, "The discount γ for one step of 4 frames.", 0, 1)
    n_step: int = _q_setting(1, "The number of rewards summed before bootstrapping.", 1, 100)
    final_n_step: int | None = _q_setting(
        None, "Anneal --n-step to this value. A preset's value never exceeds --n-step.", 1, 100
    )
    learning_rate: float = _setting(2.5e-4, "The optimiser's initial learning rate.", 1e-12)
    final_learning_rate: float | None = _setting(
        None,
        "Anneal the learning rate to this value. A preset's value never exceeds --learning-rate.",
        1e-12,
    )
    anneal_start_frames: int = _setting(
        200_000, "The frame at which annealing starts.", needs=_ANNEALING
    )
    anneal_end_frames: int = _setting(
        2_000_000, "The frame at which annealing reaches the final values.", needs=_ANNEALING
    )
    early_argmax: bool = _setting(
        False,
        "Take Double DQN's argmax when a batch is drawn, just before its update, so that another "
        "core can do it.",
        agents=agents_with("double"),
    )
    loss: str = _q_setting(
        "huber", "The loss on the TD error, summed over a batch: huber, squared or a plug-in's."
    )
    optimizer: Literal["adam", "rmsprop"] = _setting(
        "rmsprop", "adam is AdamW, and rmsprop is DeepMind's centred RMSProp."
    )
    optimizer_epsilon: float = _setting(
        0.01, "The optimiser's ε. Adam adds it outside the square root, and RMSProp inside.", 1e-30
    )
    weight_decay: float = _setting(0.0, "Decoupled weight decay, as in AdamW.")
    max_gradient_norm: float = _setting(10.0, "Clip the gradient to this norm; 0 does not clip.")
    average_frames: int = _q_setting(
        0,
        "Save a moving average of the weights over this many frames in checkpoints; 0 saves the "
        "latest weights.",
    )
    batch_size: int = _setting(
        32, "The number of transitions in one update.", 1, 16_384, agents=(*Q_AGENTS, "ppo")
    )
    update_period_frames: int = _q_setting(16, "The number of frames between updates.", 1)
    target_period_frames: int = _q_setting(
        120_000, "The number of frames between copies to the target network.", 1
    )
    replay_capacity: int = _q_setting(1_000_000, "The number of transitions in the replay.", 1)
    recency: float = _q_setting(
        0.0,
        "Favour recent transitions: the newest share s of the replay gets s^(1/(1+recency)) of "
        "the draws, so 0 is uniform.",
        0,
        10,
        needs=_UNPRIORITIZED,
    )
    prioritized: bool = _q_setting(False, "Use rank-based prioritised replay.")
    priority_exponent: float = _priority_setting(
        0.7, "The exponent α: the transition of rank k is drawn in proportion to k^-α.", 0, 10
    )
    importance_exponent: float = _priority_setting(
        0.5, "The initial exponent β of the importance-sampling weights.", 0, 1
    )
    importance_anneal_frames: int = _priority_setting(
        200_000_000, "The frame at which β reaches 1.", 1
    )
    learning_starts_frames: int = _setting(
        200_000, "The number of frames of random play before learning starts."
    )
    final_epsilon: float = _q_setting(0.01, "The final probability of a random action.", 0, 1)
    epsilon_decay_frames: int = _q_setting(
        4_000_000, "Epsilon falls from 1 over this many frames, once learning has started.", 1
    )
    longest_random_steps: int = _q_setting(
        1,
        "While epsilon is falling, hold a random action for a heavy-tailed number of steps, up "
        "to this many.",
        1,
        10**6,
    )
    envs: int = _setting(16, "The number of environments played side by side.", 1, 1024)
    stagger_frames: int = _setting(
        13_312,
        "Put the environments out of phase, by cutting one episode of each at its own share of "
        "this many frames, which is a day of Enduro. 0 keeps them in step.",
    )

    gae_lambda: float = _policy_setting(0.95, "GAE's λ: 0 is one-step TD, 1 is Monte Carlo.", 0, 1)
    rollout_steps: int = _policy_setting(
        20, "The number of steps that each environment takes in one rollout.", 1, 4096
    )
    entropy_weight: float = _policy_setting(0.01, "The weight of the entropy bonus in the loss.")
    value_weight: float = _policy_setting(0.5, "The weight of the critic's squared error.")
    normalize_advantages: bool = _policy_setting(
        True, "Normalise each rollout's advantages to mean 0 and standard deviation 1."
    )
    epochs: int = _ppo_setting(3, "The number of passes over each rollout.", 1, 100)
    clip_range: float = _ppo_setting(0.2, "How far the probability ratio may move from 1.", 1e-6)

    device: str = _free_setting("auto", "A torch device. auto is CUDA where present, else the CPU.")
    precision: Literal["auto", "bfloat16", "float32"] = _free_setting(
        "auto", "auto is bfloat16 on a processor that supports it natively, and float32 elsewhere."
    )
    compile: bool = _free_setting(
        True,
        "On CUDA, run a Q-agent's passes as CUDA graphs. On a CPU that has a C++ compiler, fuse "
        "RMSProp with torch.compile.",
    )
    threads: int | None = _free_setting(
        None, "The number of cores to use; all by default.", 1, 1024
    )
    save_period_seconds: float = _free_setting(240.0, "The time between saves.", 1e-3)
    eval_period_frames: int | None = _free_setting(
        None,
        "Play --eval-episodes at every multiple of this many frames. Without it, the run has "
        "about ten short evaluations, which take under a tenth of its time.",
        1,
    )
    eval_episodes: int = _free_setting(
        10, "The number of episodes in the final evaluation; 0 turns all evaluations off."
    )
    first_snapshot_frames: int = _free_setting(
        125_000, "Keep a snapshot of the weights at this frame, and at every doubling of it.", 1
    )

    def __post_init__(self) -> None:
        check_types(self)
        for setting in fields(self):
            _check_range(setting, getattr(self, setting.name))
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
        smallest = 2 * (self.longest_n_step + STACK) * self.envs
        if self.replay_capacity < smallest:
            raise UserError(
                f"replay_capacity must be at least {smallest} for {self.envs} envs and this n_step."
            )
        if self.max_episode_frames <= self.longest_n_step * FRAMES_PER_STEP:
            raise UserError(
                f"An episode of {self.max_episode_frames} frames holds no return of "
                f"{self.longest_n_step} steps. Raise --max-episode-frames, or lower --n-step."
            )

    @property
    def kind(self) -> AgentKind:
        return AGENT_KINDS[self.agent]

    @property
    def longest_n_step(self) -> int:
        return max(self.n_step, self.final_n_step or 1)

    @property
    def frames_per_round(self) -> int:
        """A round is one step of every environment."""
        return self.envs * FRAMES_PER_STEP

    def share_spent(self, frames: int, seconds: float) -> float:
        """How far a run has come towards the nearer of its budgets, from 0 to 1."""
        shares = frames / (self.frames or math.inf), seconds / 60 / (self.minutes or math.inf)
        return min(1.0, max(shares))

    def rules(self) -> Game:
        return Game(
            self.game,
            self.sticky_actions,
            self.max_noops,
            self.max_episode_frames,
            self.full_action_space,
            self.mode,
            self.difficulty,
        )

    def why_idle(self, name: str) -> str | None:
        """Why a setting has no effect beside the others, or None if it has one."""
        about = FIELDS[name].metadata
        if self.agent not in about["agents"]:
            return f"on {self.agent}, only on {' and '.join(about['agents'])}"
        needs = about["needs"]
        return needs.otherwise if needs and not needs.holds(self) else None

    def in_effect(self) -> dict[str, Any]:
        """The settings that have an effect on this run."""
        return {name: getattr(self, name) for name in FIELDS if not self.why_idle(name)}

    def recipe(self) -> dict[str, Any]:
        """The settings that decide what is learned. A resumed run must keep them."""
        return {n: value for n, value in self.in_effect().items() if not FIELDS[n].metadata["free"]}


FIELDS = {setting.name: setting for setting in fields(Settings)}


def flag_for(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check_range(setting: Field[Any], value: Any) -> None:
    low, high = setting.metadata["low"], setting.metadata["high"]
    if type(value) in (int, float) and not (low <= value <= high and value != math.inf):
        allowed = f"from {low} to {high}" if high < math.inf else f"at least {low}"
        raise UserError(f"{setting.name} must be {allowed}, not {value}.")
