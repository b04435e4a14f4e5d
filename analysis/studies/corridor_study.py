"""The paper's policy-evaluation experiment, the three aggregators, and GAE where truth is exact."""

import operator
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from analysis.reporting.intervals import Estimate, mean_estimate
from analysis.reporting.pages import write_page, write_table
from analysis.reporting.plots import embedded, save_figure
from analysis.studies import corridor_plots, lesson_figures
from analysis.studies.corridor_claim import (
    ACTION_COUNTS,
    CHOICES,
    Claim,
    Setup,
    Trial,
    geometric_estimate,
    judge,
    log_error,
    run_trial,
)
from analysis.studies.lambdas import LambdaStudy, Rollouts, draw_errors, lambda_errors, write_errors
from analysis.studies.lesson_figures import FORMULAS
from analysis.studies.workers import Workers
from repro.agents.agent import sample
from repro.corridors import EPSILON, Corridor, build_corridor
from repro.policy_evaluation import CHECK_PERIOD, OPTIMIZERS, History
from repro.system.errors import UserError, require_at_least
from repro.system.files import check_output
from repro.system.notebook import ShownPath

AGGREGATOR_ACTIONS = 10
MOST_SEEDS = 200
GAE_EPSILON, CRITIC_NOISE, GAE_ROLLOUTS, GAE_HORIZON = 0.5, 0.05, 32, 100


def corridor(
    out: str | Path,
    *,
    choices: str | Sequence[str] = ("episodes",),
    seeds: int = 10,
    iterations: int = 5000,
    seed: int = 0,
    progress: bool = False,
) -> Path:
    """Write report.html, which it returns, with its plots, two slides and its numbers as CSV.

    `choices` names the set-ups to try beside the baseline, or is "all".
    """
    out, chosen = Path(out), _chosen(choices)
    require_at_least(2, seeds=seeds)
    require_at_least(100, iterations=iterations)
    require_at_least(0, seed=seed)
    if seeds > MOST_SEEDS:
        raise UserError(f"seeds must be at most {MOST_SEEDS}, not {seeds}.")
    check_output(out / "report.html", [".html"])
    setups = [(choice, optimizer) for choice in chosen for optimizer in OPTIMIZERS]
    by_aggregator = {kind: Trial("baseline", "Adam", kind, AGGREGATOR_ACTIONS) for kind in FORMULAS}
    trials = [
        Trial(*s, kind, n) for s in setups for n in ACTION_COUNTS for kind in ("single", "mean")
    ]
    trials += [trial for trial in by_aggregator.values() if trial not in trials]
    run = partial(run_trial, seeds=seeds, iterations=iterations, seed=seed)
    learned = Workers(lambda: run).map(operator.call, trials, "Training on the corridor", progress)
    histories = dict(zip(trials, learned, strict=True))
    claims = [judge(*setup, histories) for setup in setups]
    aggregators = {kind: histories[trial] for kind, trial in by_aggregator.items()}
    lambdas = exact_lambda_errors(np.random.default_rng(seed))
    _write_tables(out, histories, claims, lambdas)
    value_plot, q_plot = corridor_plots.draw_aggregators(aggregators)
    return write_page(
        out / "report.html",
        "corridor.html",
        seeds=seeds,
        iterations=iterations,
        baseline=Setup(),
        optimizers=OPTIMIZERS,
        epsilon=EPSILON,
        check_period=CHECK_PERIOD,
        action_counts=ACTION_COUNTS,
        claims=claims,
        untried=len(CHOICES) - len(chosen),
        corridor_plot=embedded(
            corridor_plots.draw_corridor(build_corridor(5)), out / "corridor.png"
        ),
        lead_plots=[
            embedded(corridor_plots.draw_leads(claims, name), out / f"leads-{name.lower()}.png")
            for name in OPTIMIZERS
        ],
        curve_plots=[
            embedded(
                corridor_plots.draw_curves(claim, histories),
                out / f"curves-{claim.choice}-{claim.optimizer.lower()}.png",
            )
            for claim in claims
        ],
        formulas=FORMULAS,
        aggregator_actions=AGGREGATOR_ACTIONS,
        aggregators={kind: _summary(history) for kind, history in aggregators.items()},
        value_plot=embedded(value_plot, out / "aggregators-value.png"),
        q_plot=embedded(q_plot, out / "aggregators-q.png"),
        gae=(GAE_EPSILON, CRITIC_NOISE, GAE_ROLLOUTS, GAE_HORIZON),
        lambdas=lambdas,
        lambda_plot=embedded(draw_errors(lambdas), out / "lambda.png"),
        **_lecture_points(out, seed),
    )


def gae_figure(out: str | Path, *, seed: int = 0) -> Path:
    """Draw GAE's bias and variance against λ in the corridor, as PNG, PDF or SVG."""
    out = lesson_figures.checked(out, seed)
    save_figure(draw_errors(exact_lambda_errors(np.random.default_rng(seed))), out)
    return ShownPath(out)


def _chosen(choices: str | Sequence[str]) -> list[str]:
    names = [choices] if isinstance(choices, str) else list(choices)
    for name in names:
        if name not in (*CHOICES, "all"):
            raise UserError(
                f"There is no choice {name!r}. Give all, or any of {', '.join(CHOICES)}."
            )
    return [name for name in CHOICES if name in ("baseline", *names) or "all" in names]


def _lecture_points(out: Path, seed: int) -> dict[str, Any]:
    """Write the two slides, and give the page the same results as panels."""
    shifted, moves = lesson_figures.shifted_runs(seed), lesson_figures.one_update(seed)
    lesson_figures.save_identifiability(shifted, out / "identifiability.png")
    lesson_figures.save_update(moves, out / "update.png")
    return {
        "shift_plots": {
            kind: embedded(corridor_plots.draw_shift(kind, history), out / f"shift-{kind}.png")
            for kind, history in shifted.items()
        },
        "update_plots": [
            embedded(corridor_plots.draw_update(kind, parts), out / f"update-{kind}.png")
            for kind, parts in moves.items()
        ],
        "others": {k: mean_estimate(lesson_figures.others_share(m)) for k, m in moves.items()},
    }


def _write_tables(
    out: Path, histories: dict[Trial, History], claims: list[Claim], lambdas: LambdaStudy
) -> None:
    write_errors(lambdas, out / "lambda.csv")
    write_table(
        out / "summary.csv",
        ["network", "actions", "optimizer", "measure", "mean", "low", "high", "choice"],
        (
            [trial.network, trial.actions, trial.optimizer, measure, *estimate, trial.choice]
            for trial, history in histories.items()
            for measure, estimate in _summary(history).items()
        ),
    )
    measures = [*(f"lead at {count} actions" for count in ACTION_COUNTS), "growth"]
    write_table(
        out / "claim.csv",
        ["choice", "optimizer", "verdict", "measure", "mean", "low", "high"],
        (
            [claim.choice, claim.optimizer, claim.verdict, measure, *estimate]
            for claim in claims
            for measure, estimate in zip(measures, [*claim.leads, claim.growth], strict=True)
        ),
    )


def _summary(history: History) -> dict[str, Estimate]:
    """Geometric means over seeds, with their intervals. There are none if a seed diverged."""
    logs = np.log(history.squared_errors)
    last = slice(-max(1, len(logs) // 10), None)
    finite = np.isfinite(logs).all()
    with np.errstate(invalid="ignore", divide="ignore"):
        by_seed = {
            "error over the run": log_error(history),
            "error at the end": logs[last].mean(axis=0),
            "V stream's error": np.log(history.value_errors[last].mean(axis=0)),
            "unsteadiness": np.log(np.diff(logs[len(logs) // 2 :], axis=0).std(axis=0)),
        }
    return {name: geometric_estimate(np.where(finite, x, np.nan)) for name, x in by_seed.items()}


def exact_lambda_errors(
    rng: np.random.Generator, critic_noise: float = CRITIC_NOISE
) -> LambdaStudy:
    """The critic is V^π with a fixed random error in each state."""
    world = build_corridor(5, GAE_EPSILON)
    critic = world.values + rng.normal(0, critic_noise, len(world.values))
    truth = (world.q - world.values[:, None])[..., None]
    return lambda_errors(_roll_out(world, critic, rng), world.policy, world.rules.discount, truth)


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
