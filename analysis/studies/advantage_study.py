"""The advantage that an agent has learned, against estimates from returns and against rollouts."""

import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure

from analysis.recording.player import AgentSource
from analysis.recording.stakes import BATCH, HORIZON_STEPS
from analysis.reporting.pages import write_page, write_table
from analysis.reporting.plots import COLOURS, GREY, embedded, legend_below, panel
from analysis.studies.agreement import (
    Agreement,
    agreement,
    correlation,
    tied,
    without_rounding_noise,
)
from analysis.studies.evidence import FEWEST_STATES
from analysis.studies.lambdas import (
    LambdaStudy,
    Rollouts,
    draw_errors,
    lambda_errors,
    relative,
    write_errors,
)
from analysis.studies.rollouts import Episode, Sampler, Start
from analysis.studies.workers import Workers
from repro import returns
from repro.agents.agent import Agent
from repro.agents.checkpoints import load_agent
from repro.config.plugins import loaded_files, takes_plugin
from repro.system.errors import UserError, require_at_least
from repro.system.files import check_output
from repro.system.progress import Progress

MOST_ROLLOUT_STEPS = 40_000_000
AT_RANDOM, HIGH_STAKES = "random", "stakes"
_TITLES = {AT_RANDOM: "States drawn at random", HIGH_STAKES: "States where actions matter"}
_LAMBDA_FILES = {AT_RANDOM: "lambda", HIGH_STAKES: "lambda-stakes"}
_STATE_ACTIONS = 180  # tried by default in each draw, so that every game takes about as long
_CANDIDATES_A_STATE, _MOST_CANDIDATES = 15, 1000
_SHOWN_STEPS = 200


class Draw(NamedTuple):
    """What the rollouts found at one set of states. The arrays are [states, actions]."""

    steps: list[int]
    policy: np.ndarray
    learned: np.ndarray | None  # an actor-critic has none
    measured: np.ndarray
    standard_error: np.ndarray
    agreement: Agreement | None
    repeatability: Agreement  # of half of the rollouts with the other half
    lambdas: LambdaStudy

    @property
    def ties(self) -> int:
        return int(tied(self.measured).sum())

    @property
    def sizes(self) -> dict[str, float | None]:
        """Root mean squares."""
        parts = {name: getattr(self, name) for name in ("learned", "measured", "standard_error")}
        return {n: None if x is None else float(np.sqrt(np.mean(x**2))) for n, x in parts.items()}


@takes_plugin
def advantage(
    agent: AgentSource,
    out: str | Path,
    *,
    epsilon: float = 0.05,
    states: int | None = None,
    rollouts: int = 8,
    horizon: int = 100,
    n_step: int = 10,
    gae_lambda: float = 0.95,
    seed: int = 0,
    progress: bool = False,
) -> Path:
    """Write report.html, which it returns, with its plots and their numbers as CSV.

    The policy studied takes a random action with chance `epsilon`. From one episode, `states`
    states are drawn at random, and up to as many where actions matter. At each, every action is
    followed by `rollouts` rollouts of `horizon` steps.
    """
    out, loaded = Path(out), _on_cpu(load_agent(agent))
    names = loaded.action_names
    states = _STATE_ACTIONS // len(names) if states is None else states
    require_at_least(2, states=states, rollouts=rollouts)
    require_at_least(1, horizon=horizon, n_step=n_step)
    require_at_least(0, seed=seed)
    if not 0 <= gae_lambda <= 1:
        raise UserError(f"gae_lambda must be from 0 to 1, not {gae_lambda}.")
    if not 0 < epsilon <= 1:
        raise UserError("epsilon must be above 0 and at most 1: a greedy rollout has no variance.")
    if (work := 2 * int(states) * len(names) * int(rollouts) * int(horizon)) > MOST_ROLLOUT_STEPS:
        raise UserError(
            f"That is {work:,} steps of rollouts, and the limit is {MOST_ROLLOUT_STEPS:,}. "
            "Lower --states, --rollouts or --horizon."
        )
    check_output(out / "report.html", [".html"])

    workers = Workers(lambda: Sampler(loaded, epsilon, np.random.default_rng(seed)), loaded_files())
    candidates = max(states, min(_CANDIDATES_A_STATE * states, _MOST_CANDIDATES))
    with Progress("Playing an episode", progress):
        episode = workers.tool.whole_episode(states + candidates)
    searched = episode.starts[states:]
    starts = {
        AT_RANDOM: episode.starts[:states],
        HIGH_STAKES: _where_actions_matter(workers, searched, states, progress),
    }
    branch = partial(Sampler.branch, rollouts=rollouts, horizon=horizon)
    tried = workers.map(branch, [*starts[AT_RANDOM], *starts[HIGH_STAKES]], "Rolling out", progress)
    first = len(starts[AT_RANDOM])
    draws = {
        kind: measure(workers.tool, starts[kind], branches, loaded.discount)
        for kind, branches in ((AT_RANDOM, tried[:first]), (HIGH_STAKES, tried[first:]))
        if branches
    }
    series = along_the_episode(episode, loaded.discount, n_step, gae_lambda)
    _write_tables(out, names, episode, series, draws)
    own = episode.own_advantages
    return write_page(
        out / "report.html",
        "advantage.html",
        agent=loaded,
        episode=episode,
        epsilon=epsilon,
        rollouts=rollouts,
        horizon=horizon,
        seed=seed,
        draws=draws,
        titles=_TITLES,
        searched=len(searched),
        stakes_steps=HORIZON_STEPS,
        fewest=FEWEST_STATES,
        estimators={
            name: (values.std(), None if own is None else correlation(own, values))
            for name, values in series.items()
            if name != "learned"
        },
        episode_plots={
            name: embedded(_draw_estimate(name, series, episode), out / f"episode-{index}.png")
            for index, name in enumerate(series)
            if name != "learned"
        },
        state_plots=[
            embedded(_draw_states(kind, draw), out / f"states-{kind}.png")
            for kind, draw in draws.items()
            if own is not None
        ],
        lambda_plots=[
            embedded(draw_errors(draw.lambdas, _TITLES[kind]), out / f"{_LAMBDA_FILES[kind]}.png")
            for kind, draw in draws.items()
        ],
    )


def _on_cpu(agent: Agent) -> Agent:
    """The emulator sets the pace, and a GPU would have to hold a copy of torch for each core."""
    if agent.device.type == "cpu":
        return agent
    return replace(agent, network=copy.deepcopy(agent.network).cpu())


def _where_actions_matter(
    workers: Workers[Sampler], candidates: list[Start], most: int, progress: bool
) -> list[Start]:
    """Those of the highest stakes, if they have any. The rule reads no value of the agent's."""
    batches = [candidates[first : first + BATCH] for first in range(0, len(candidates), BATCH)]
    found = workers.map(Sampler.stakes, batches, "Finding states where actions matter", progress)
    stakes = np.concatenate([[], *found])
    highest = np.argsort(-stakes, kind="stable")[:most]
    return [candidates[index] for index in highest if stakes[index] > 0]


def measure(sampler: Sampler, starts: list[Start], branches: list[Rollouts], gamma: float) -> Draw:
    tried = Rollouts(*(np.stack(parts, axis=1) for parts in zip(*branches, strict=True)))
    policy, _, learned = sampler.view([start.position.observation for start in starts])
    samples = relative(tried.first_advantages(gamma, 1.0), policy)
    samples = without_rounding_noise(samples, tried.values)
    measured = samples.mean(axis=-1)
    return Draw(
        [start.step for start in starts],
        policy,
        learned,
        measured,
        samples.std(axis=-1, ddof=1) / np.sqrt(samples.shape[-1]),
        None if learned is None else agreement(learned, measured),
        agreement(samples[..., ::2].mean(axis=-1), samples[..., 1::2].mean(axis=-1)),
        lambda_errors(tried, policy, gamma, samples),
    )


def along_the_episode(episode: Episode, gamma: float, n: int, lam: float) -> dict[str, np.ndarray]:
    """Each estimate of the advantage of the actions that were taken."""
    rewards, values, terminated, truncated = map(torch.from_numpy, episode.path)
    path = (rewards, values[:-1], values[1:], terminated, truncated)
    estimates = {
        "one-step TD": returns.td_errors(*path[:-1], gamma),
        f"{n}-step": returns.n_step_advantages(*path, gamma, n),
        f"GAE, λ = {lam:g}": returns.gae(*path, gamma, lam),
        "Monte Carlo": returns.monte_carlo_advantages(*path, gamma),
    }
    own = {} if episode.own_advantages is None else {"learned": episode.own_advantages}
    return own | {name: estimate.numpy() for name, estimate in estimates.items()}


def _write_tables(
    out: Path,
    names: tuple[str, ...],
    episode: Episode,
    series: dict[str, np.ndarray],
    draws: dict[str, Draw],
) -> None:
    for kind, draw in draws.items():
        write_errors(draw.lambdas, out / f"{_LAMBDA_FILES[kind]}.csv")
    columns = {"reward": episode.path.rewards, "value": episode.path.values[:-1], **series}
    steps = range(len(episode.path.rewards))
    write_table(out / "game.csv", ["step", *columns], zip(steps, *columns.values(), strict=True))
    states = [(kind, draw, row) for kind, draw in draws.items() for row in range(len(draw.steps))]
    numbers = ["probability", "learned", "measured", "standard_error"]
    write_table(
        out / "states.csv",
        ["state", "action", *numbers, "drawn", "step"],
        (
            [
                state,
                name,
                *(
                    None if table is None else table[row, action]
                    for table in (draw.policy, draw.learned, draw.measured, draw.standard_error)
                ),
                kind,
                draw.steps[row],
            ]
            for state, (kind, draw, row) in enumerate(states)
            for action, name in enumerate(names)
        ),
    )


def _draw_estimate(name: str, series: dict[str, np.ndarray], episode: Episode) -> Figure:
    """The middle of the episode, on a scale that all the estimates share."""
    rewards = episode.path.rewards
    first = max(0, (len(rewards) - _SHOWN_STEPS) // 2)
    steps = np.arange(first, min(len(rewards), first + _SHOWN_STEPS))
    figure, axes = panel(name[0].upper() + name[1:], height=2.1)
    axes.plot(steps, series[name][steps], color=COLOURS[0], linewidth=1.3, label="Estimate")
    if "learned" in series:
        axes.plot(steps, series["learned"][steps], ":", color=COLOURS[1], label="Learned")
    rewarded, foot = steps[rewards[steps] != 0], axes.get_xaxis_transform()
    axes.plot(rewarded, 0 * rewarded + 0.04, "|", color="black", transform=foot, label="Reward")
    axes.update_datalim([(first, value) for values in series.values() for value in values[steps]])
    axes.margins(y=0.12)
    axes.set(xlabel="Step", ylabel="Advantage")
    return legend_below(figure)


def _draw_states(kind: str, draw: Draw) -> Figure:
    assert draw.learned is not None
    figure, axes = panel(_TITLES[kind])
    axes.errorbar(
        draw.learned.ravel(),
        draw.measured.ravel(),
        draw.standard_error.ravel(),
        fmt="o",
        markersize=3.5,
        color=COLOURS[0],
        ecolor="#bcd4e6",
        label="One action ± standard error",
    )
    axes.axline((0, 0), slope=1, color=GREY, linestyle=":", label="Perfect agreement")
    axes.set(xlabel="Learned advantage", ylabel="Measured advantage")
    return legend_below(figure)
