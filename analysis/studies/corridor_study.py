"""The paper's policy-evaluation experiment, the three aggregators, and GAE where truth is exact."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.reporting.intervals import Estimate, mean_estimate, mean_interval
from analysis.reporting.pages import write_page, write_table
from analysis.reporting.plots import COLOURS, embedded, tidy
from analysis.studies.lambdas import Errors, Rollouts, draw_errors, lambda_errors, write_errors
from repro import policy_evaluation
from repro.agents.agent import sample
from repro.corridors import ACTION_NAMES, DISCOUNT, Corridor, build_corridor
from repro.networks import AGGREGATORS
from repro.policy_evaluation import (
    OPTIMIZERS,
    Learning,
    SmallNetworks,
    evaluate_policy,
    update_reach,
)
from repro.system.errors import UserError, require_at_least
from repro.system.files import check_output
from repro.system.hardware import torch_threads
from repro.system.progress import Progress

ACTION_COUNTS = (5, 10, 20)
AGGREGATOR_ACTIONS = 10
MOST_SEEDS = 200
GAE_EPSILON, CRITIC_NOISE, GAE_ROLLOUTS, GAE_HORIZON = 0.5, 0.05, 32, 100
_TAKEN = ACTION_NAMES.index("right")
_COLOURS = {"single": COLOURS[1], "mean": COLOURS[0], "max": COLOURS[2], "naive": COLOURS[3]}

_Learned = dict[tuple[str, int, str], Learning]  # by network, number of actions and optimiser


def corridor(
    out: str | Path,
    *,
    seeds: int = 10,
    iterations: int = 5000,
    seed: int = 0,
    progress: bool = False,
) -> Path:
    """Write report.html, which it returns, with its plots and their numbers as CSV."""
    out = Path(out)
    require_at_least(2, seeds=seeds)
    require_at_least(100, iterations=iterations)
    require_at_least(0, seed=seed)
    if seeds > MOST_SEEDS:
        raise UserError(f"seeds must be at most {MOST_SEEDS}, not {seeds}.")
    check_output(out / "report.html", [".html"])
    trials = [(k, n, by) for by in OPTIMIZERS for n in ACTION_COUNTS for k in ("single", "mean")]
    trials += [(kind, AGGREGATOR_ACTIONS, "Adam") for kind in ("max", "naive")]
    learned: _Learned = {}
    with torch_threads(1), Progress("Corridor", progress) as bar:
        for index, (kind, count, by) in enumerate(trials):
            bar.update(index / len(trials))
            world = build_corridor(count)
            networks = SmallNetworks(kind, world, seeds, seed)
            learned[kind, count, by] = evaluate_policy(world, networks, iterations, seed, by)
        reach = {
            k: update_reach(learned[k, 5, "Adam"].networks, _TAKEN) for k in ("single", "mean")
        }
    errors = exact_lambda_errors(np.random.default_rng(seed))
    rows = {trial: _summary(learning) for trial, learning in learned.items()}
    write_errors(errors, out / "lambda.csv")
    write_table(
        out / "summary.csv",
        ["network", "actions", "optimizer", "measure", "mean", "low", "high"],
        ([*trial, name, *numbers] for trial, row in rows.items() for name, numbers in row.items()),
    )
    return write_page(
        out / "report.html",
        "corridor.html",
        seeds=seeds,
        iterations=iterations,
        learning=policy_evaluation,
        discount=DISCOUNT,
        rows=rows,
        actions_plot=embedded(_draw_actions(learned), out / "actions.png"),
        aggregators_plot=embedded(_draw_aggregators(learned), out / "aggregators.png"),
        update_plot=embedded(_draw_update(reach), out / "update.png"),
        reach={kind: np.delete(shares, _TAKEN, axis=1).mean() for kind, shares in reach.items()},
        gae=(GAE_EPSILON, CRITIC_NOISE, GAE_ROLLOUTS, GAE_HORIZON),
        lambda_plot=embedded(draw_errors(errors), out / "lambda.png"),
    )


def exact_lambda_errors(
    rng: np.random.Generator, critic_noise: float = CRITIC_NOISE
) -> list[Errors]:
    """The critic is V^π with a fixed random error in each state."""
    world = build_corridor(5, GAE_EPSILON)
    critic = world.values + rng.normal(0, critic_noise, len(world.values))
    truth = (world.q - world.values[:, None])[..., None]
    return lambda_errors(_roll_out(world, critic, rng), world.policy, DISCOUNT, truth)


def _roll_out(world: Corridor, critic: np.ndarray, rng: np.random.Generator) -> Rollouts:
    states, actions, _ = np.indices((*world.q.shape, GAE_ROLLOUTS))
    rewards, values, terminated = [], [critic[states]], []
    for _ in range(GAE_HORIZON):
        rewards.append(world.rewards[states, actions])
        terminated.append(world.terminated[states, actions])
        states = world.next_states[states, actions]
        actions = sample(world.policy[states.ravel()], rng).reshape(states.shape)
        values.append(critic[states])
    ends = np.array(terminated)
    return Rollouts(np.array(rewards), np.array(values), ends, np.zeros_like(ends))


def _summary(learning: Learning) -> dict[str, Estimate]:
    """Means over seeds with their intervals. Errors are averaged in logarithms."""
    logs = np.log(learning.squared_errors)
    last = slice(-max(1, len(logs) // 10), None)
    return {
        "error over the run": Estimate(*np.exp(mean_estimate(logs.mean(axis=0)))),
        "error at the end": Estimate(*np.exp(mean_estimate(logs[last].mean(axis=0)))),
        "V stream's error": mean_estimate(learning.value_errors[last].mean(axis=0)),
        "unsteadiness": mean_estimate(np.diff(logs[len(logs) // 2 :], axis=0).std(axis=0)),
    }


def _band(axes: Axes, x: np.ndarray, by_seed: np.ndarray, kind: str, label: str) -> None:
    low, middle, high = np.quantile(by_seed, [0, 0.5, 1], axis=1)
    axes.plot(x, middle, color=_COLOURS[kind], label=label, linewidth=1.4)
    axes.fill_between(x, low, high, color=_COLOURS[kind], alpha=0.18, linewidth=0)
    axes.set_xlabel("Iterations")
    tidy(axes)


def _draw_actions(learned: _Learned) -> Figure:
    figure = Figure(figsize=(10, 6), layout="constrained")
    grid = figure.subplots(len(OPTIMIZERS), len(ACTION_COUNTS), sharey="row")
    for row, by in zip(grid, OPTIMIZERS, strict=True):
        for axes, count in zip(row, ACTION_COUNTS, strict=True):
            for kind, label in (("single", "Single"), ("mean", "Dueling")):
                _, iterations, errors, _ = learned[kind, count, by]
                _band(axes, iterations, errors, kind, label)
            axes.set(title=f"{count} actions, {by}", xscale="log", yscale="log")
        row[0].set_ylabel("Σ (Q − Q^π)²")
    grid[0, 0].legend(frameon=False)
    return figure


def _draw_aggregators(learned: _Learned) -> Figure:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    by_state, by_time, steadiness = figure.subplots(1, 3)
    truth = build_corridor(AGGREGATOR_ACTIONS).values
    for kind in AGGREGATORS:
        networks, iterations, errors, value_errors = learned[kind, AGGREGATOR_ACTIONS, "Adam"]
        _band(by_state, np.arange(len(truth)), networks()[1].detach().numpy().T, kind, kind)
        _band(by_time, iterations, value_errors, kind, kind)
        _band(steadiness, iterations, errors, kind, kind)
    by_state.plot(truth, ":", color="black", label="true V^π")
    by_state.set(title="The V stream at the end", xlabel="State: left, crossbar, right")
    by_time.set(title="Its distance from V^π", yscale="log", ylabel="Root mean square")
    steadiness.set(title="How steadily Q trains", yscale="log", ylabel="Σ (Q − Q^π)²")
    handles, labels = by_state.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _draw_update(reach: dict[str, np.ndarray]) -> Figure:
    figure = Figure(figsize=(10, 3), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(ACTION_NAMES))
    for shift, kind, label in ((-0.19, "single", "Single"), (0.19, "mean", "Dueling")):
        mean, _, high = mean_interval(reach[kind])
        axes.bar(places + shift, mean, 0.36, yerr=high - mean, color=_COLOURS[kind], label=label)
    names = [name + " (taken)" * (index == _TAKEN) for index, name in enumerate(ACTION_NAMES)]
    axes.set_xticks(places, names)
    axes.set_ylabel("Move of Q, over the taken action's")
    axes.legend(frameon=False, loc="upper left", ncols=2)
    tidy(axes)
    return figure
