"""The advantage that an agent has learned, against estimates from returns and against rollouts."""

import warnings
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy import stats

from analysis.recording.playing import AgentSource
from analysis.reporting.intervals import Estimate, mean_estimate, stratified_interval
from analysis.reporting.pages import write_page, write_table
from analysis.reporting.plots import COLOURS, GREY, embedded, tidy
from analysis.studies.lambdas import Rollouts, draw_errors, lambda_errors, relative, write_errors
from analysis.studies.rollouts import Episode, Sampler
from repro import returns
from repro.agents.checkpoints import load_agent
from repro.system.errors import UserError, require_at_least
from repro.system.files import check_output
from repro.system.progress import Progress

MOST_ROLLOUT_STEPS = 20_000_000
_STATE_ACTIONS = 180  # tried by default, so that every game takes about as long
_SHOWN_STEPS = 300
_TIED = 1e-6  # below this, two returns differ only by rounding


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

    The policy studied takes a random action with chance `epsilon`. From each of `states` states of
    one game, every action is followed by `rollouts` rollouts of `horizon` steps.
    """
    out, loaded = Path(out), load_agent(agent)
    names, gamma = loaded.action_names, loaded.discount
    states = _STATE_ACTIONS // len(names) if states is None else states
    require_at_least(2, states=states, rollouts=rollouts)
    require_at_least(1, horizon=horizon, n_step=n_step)
    require_at_least(0, seed=seed)
    if not 0 <= gae_lambda <= 1:
        raise UserError(f"gae_lambda must be from 0 to 1, not {gae_lambda}.")
    if not 0 < epsilon <= 1:
        raise UserError("epsilon must be above 0 and at most 1: a greedy rollout has no variance.")
    if (work := states * len(names) * rollouts * horizon) > MOST_ROLLOUT_STEPS:
        raise UserError(
            f"That is {work:,} steps of rollouts, and the limit is {MOST_ROLLOUT_STEPS:,}. "
            "Lower --states, --rollouts or --horizon."
        )
    check_output(out / "report.html", [".html"])
    player = Sampler(loaded, epsilon, np.random.default_rng(seed))
    with Progress("Rolling out", progress) as bar:
        game, branches = player.whole_episode(states), []
        for index, position in enumerate(game.positions):
            bar.update(index / len(game.positions), f"state {index + 1} of {len(game.positions)}")
            branches.append(player.branch(position, rollouts, horizon))
    tried = Rollouts(*(np.stack(parts, axis=1) for parts in zip(*branches, strict=True)))
    policy, _, learned = player.view([position.observation for position in game.positions])
    samples = relative(tried.first_advantages(gamma, 1.0), policy)
    measured, error = samples.mean(axis=-1), stats.sem(samples, axis=-1)
    errors = lambda_errors(tried, policy, gamma, samples)
    series = along_the_game(game, gamma, n_step, gae_lambda)

    write_errors(errors, out / "lambda.csv")
    columns = {"reward": game.path.rewards, "value": game.path.values[:-1], **series}
    steps = range(len(game.path.rewards))
    write_table(out / "game.csv", ["step", *columns], zip(steps, *columns.values(), strict=True))
    numbers = (policy, measured * np.nan if learned is None else learned, measured, error)
    write_table(
        out / "states.csv",
        ["state", "action", "probability", "learned", "measured", "standard_error"],
        ([s, names[a], *(n[s, a] for n in numbers)] for s, a in np.ndindex(measured.shape)),
    )
    own = game.own_advantages
    return write_page(
        out / "report.html",
        "advantage.html",
        agent=loaded,
        game=game,
        epsilon=epsilon,
        rollouts=rollouts,
        horizon=horizon,
        seed=seed,
        game_plot=embedded(_draw_game(series, game.path.rewards), out / "game.png"),
        estimators={
            name: (values.std(), None if own is None else _correlation(own, values))
            for name, values in series.items()
        },
        tied=int((np.ptp(measured, axis=1) < _TIED).sum()),
        spread=_rms(measured),
        standard_error=_rms(error),
        agreement=learned is not None and agreement(learned, samples),
        states_plot=learned is not None
        and embedded(_draw_states(learned, measured, error), out / "states.png"),
        errors=errors,
        lambda_plot=embedded(draw_errors(errors), out / "lambda.png"),
    )


def along_the_game(game: Episode, gamma: float, n: int, lam: float) -> dict[str, np.ndarray]:
    """Each estimate of the advantage of the actions that were taken."""
    rewards, values, terminated, truncated = map(torch.from_numpy, game.path)
    path = (rewards, values[:-1], values[1:], terminated, truncated)
    estimates = {
        "one-step TD": returns.td_errors(*path[:-1], gamma),
        f"{n}-step": returns.n_step_advantages(*path, gamma, n),
        f"GAE, λ = {lam:g}": returns.gae(*path, gamma, lam),
        "Monte Carlo": returns.monte_carlo_advantages(*path, gamma),
    }
    own = {} if game.own_advantages is None else {"learned": game.own_advantages}
    return own | {name: estimate.numpy() for name, estimate in estimates.items()}


def agreement(learned: np.ndarray, samples: np.ndarray) -> dict[str, Estimate]:
    """For [states, actions] and [states, actions, rollouts]. Intervals are across states.

    Half of the rollouts against the other half show how much agreement the noise leaves room for.
    """
    measured = samples.mean(axis=-1)
    halves = samples[..., ::2].mean(axis=-1), samples[..., 1::2].mean(axis=-1)
    return {
        "Learned against measured: correlation of values": _in_value(learned, measured),
        "Learned against measured: rank correlation within a state": _in_rank(learned, measured),
        "Half of the rollouts against the rest: correlation of values": _in_value(*halves),
        "Half of the rollouts against the rest: rank correlation": _in_rank(*halves),
        "Size of the learned advantage (root mean square)": Estimate(_rms(learned), np.nan, np.nan),
        "Learned less measured (root mean square)": Estimate(
            _rms(learned - measured), np.nan, np.nan
        ),
    }


def _in_value(a: np.ndarray, b: np.ndarray) -> Estimate:
    def statistic(states: np.ndarray, axis: int) -> np.ndarray:
        flat = (x[states.astype(int)].reshape(*states.shape[:-1], -1) for x in (a, b))
        return np.nan_to_num(_correlation(*flat))

    return stratified_interval(statistic, [np.arange(len(a))])


def _in_rank(a: np.ndarray, b: np.ndarray) -> Estimate:
    """A state where all actions tie has no ranks, and is left out."""
    ranks = (stats.rankdata((x / _TIED).round(), axis=1) for x in (a, b))
    return Estimate(*np.clip(mean_estimate(_correlation(*ranks)), -1, 1))


def _correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # NaN for a constant
        return stats.pearsonr(a, b, axis=-1).statistic


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _draw_game(series: dict[str, np.ndarray], rewards: np.ndarray) -> Figure:
    first = max(0, (len(rewards) - _SHOWN_STEPS) // 2)
    steps = np.arange(first, min(len(rewards), first + _SHOWN_STEPS))
    figure = Figure(figsize=(10, 1.25 * len(series) + 0.6), layout="constrained")
    grid = figure.subplots(len(series) + 1, sharex=True, height_ratios=[2] * len(series) + [1])
    for axes, (name, values) in zip(grid, series.items(), strict=False):
        axes.plot(steps, values[steps], color=COLOURS[name == "learned"], linewidth=1.1)
        if name != "learned" and "learned" in series:
            axes.plot(steps, series["learned"][steps], color=COLOURS[1], linewidth=0.8)
        axes.set_ylabel(name)
        tidy(axes)
    grid[-1].bar(steps, rewards[steps], width=1, color=GREY)
    grid[-1].set(ylabel="reward", xlabel=f"Step, of {len(rewards):,}")
    tidy(grid[-1])
    figure.align_ylabels()
    return figure


def _draw_states(learned: np.ndarray, measured: np.ndarray, error: np.ndarray) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    axes = figure.subplots()
    points = learned.ravel(), measured.ravel(), error.ravel()
    axes.errorbar(*points, fmt="o", markersize=3.5, color=COLOURS[0], ecolor="#bcd4e6")
    axes.axline((0, 0), slope=1, color=GREY, linestyle=":", label="perfect agreement")
    axes.set(xlabel="Learned advantage", ylabel="Measured advantage ± standard error")
    axes.legend(frameon=False)
    tidy(axes)
    return figure
