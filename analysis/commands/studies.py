"""The subcommands that run the corridor and the advantage study. Each is a thin call."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import analysis
import repro
from analysis.commands.pictures import OneAgent
from repro.commands.flags import Count, OptionalCount


def corridor(out: Path, seeds: Count = 10, iterations: Count = 5000, seed: int = 0) -> None:
    """Run the paper's policy-evaluation experiment, and study the aggregators and GAE on it.

    Args:
        out: A folder for report.html, its plots and its CSV files.
        seeds: How many of each network are trained.
        iterations: Updates of each network.
        seed: Fixes the weights and the samples.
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
    """Hold an agent's learned advantage against GAE and against rollouts.

    Args:
        agent: A shipped name, a checkpoint file or a run folder.
        out: A folder for report.html, its plots and its CSV files.
        epsilon: The studied policy's chance of a random action.
        states: States at which every action is tried. Without it, 180 over the actions' number.
        rollouts: Rollouts after each action.
        horizon: Steps in a rollout. The agent's own value stands in for the rest.
        n_step: Of the n-step estimate along the game.
        gae_lambda: Of the GAE estimate along the game.
        seed: Fixes the game and the rollouts.
        device: A torch device. auto: CUDA where present.
    """
    options = dict(locals())
    options["agent"] = repro.load_agent(agent, options.pop("device"))
    print(analysis.advantage(**options, progress=True))


COMMANDS: dict[str, Callable[..., Any]] = {
    "corridor": corridor,
    "advantage": advantage,
}
