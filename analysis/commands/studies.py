"""The subcommands that run the corridor and the advantage study. Each is a thin call."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import analysis
import repro
from analysis.commands.pictures import OneAgent
from repro.commands.flags import Count, OptionalCount


def corridor(
    out: Path,
    choices: tuple[str, ...] = ("episodes",),
    seeds: Count = 10,
    iterations: Count = 5000,
    seed: int = 0,
) -> None:
    """Run the paper's corridor experiment, and draw identifiability, one update and GAE on it.

    Args:
        out: A folder for report.html, its plots, two slides and its CSV files.
        choices: The set-ups to try beside the baseline. Give all, or any of large-rewards,
            step-cost, long-discount, coordinates, small-batch, policy-actions and episodes.
        seeds: How many networks of each kind are trained.
        iterations: How many updates each network gets.
        seed: Fixes the first weights and the transitions that are drawn.
    """
    print(analysis.corridor(**locals(), progress=True))


def advantage(
    agent: OneAgent,
    /,
    out: Path,
    epsilon: float = 0.05,
    states: OptionalCount = None,
    rollouts: Count = 8,
    horizon: Count = 100,
    n_step: Count = 10,
    gae_lambda: float = 0.95,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """Compare an agent's learned advantage with what its actions really bring, and with GAE.

    Args:
        agent: A shipped name, a checkpoint file or a run folder.
        out: A folder for report.html, its plots and its CSV files.
        epsilon: The chance of a random action in the policy that is studied.
        states: How many states are drawn at random, and at most how many where actions matter.
            Every action is tried at each. The default is 180 divided by the number of actions.
        rollouts: How many times the policy plays on after each action.
        horizon: The steps in a rollout. The agent's own value stands in for the rest.
        n_step: The n of the n-step estimate that is drawn along the episode.
        gae_lambda: The λ of the GAE estimate that is drawn along the episode.
        seed: Fixes the episode and the rollouts.
        device: The torch device that the agent is loaded on. The rollouts run on the CPU's cores,
            since the emulator sets their pace.
    """
    options = dict(locals())
    options["agent"] = repro.load_agent(agent, options.pop("device"))
    print(analysis.advantage(**options, progress=True))


COMMANDS: dict[str, Callable[..., Any]] = {
    "corridor": corridor,
    "advantage": advantage,
}
