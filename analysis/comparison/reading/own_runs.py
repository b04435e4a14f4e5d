"""Runs from this toolkit's run folders, and from agents that play on the spot."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors

import repro
from analysis.comparison.recipes import count_weights
from analysis.comparison.runs import FRAMES, SAME_BUDGET, SECONDS, Run, no_episodes
from repro.agents import run_files
from repro.config.presets import make_settings
from repro.config.settings import Settings
from repro.system.errors import UserError
from repro.training.ownership import read_config

if TYPE_CHECKING:
    from repro.agents.agent import Agent


def read_run(folder: Path, name: str, files: Mapping[str, Path], best: bool, progress: bool) -> Run:
    """`files` are the folder's, by their names in lower case."""
    config = files[run_files.CONFIG]
    stored = run_files.read_json(config)
    if lacking := [key for key in ("game", "agent") if key not in stored]:
        raise UserError(
            f"{config} does not name the run's {' or '.join(lacking)}. Restore that line."
        )
    settings = make_settings({}, read_config(config))
    episodes, evaluations = (
        run_files.read_score_table(files[log]) if log in files else no_episodes()
        for log in (run_files.EPISODES, run_files.EVALUATIONS)
    )
    card = run_files.read_card(folder) if (folder / run_files.CARD).is_file() else {}
    if card and not len(evaluations):
        evaluations = _played(card)
    if card and card["frames_trained"] != evaluations[:, FRAMES].max(initial=0):
        card = {}
    both = np.concatenate([episodes, evaluations])
    seconds = np.nanmax(both[:, SECONDS], initial=0)
    timed_out = settings.minutes and seconds >= 60 * settings.minutes * (1 - SAME_BUDGET)
    played = best and run_files.BEST in files
    recipe = _recipe(settings)
    return Run(
        name,
        folder,
        settings.game,
        stored.get("seed"),
        recipe,
        int(both[:, FRAMES].max(initial=0)),
        episodes,
        evaluations,
        settings.envs,
        settings.minutes if timed_out else None,
        card,
        count_weights(settings.game, recipe) or _stored_weights(files.get(run_files.LATEST)),
        settings.threads,
        repro.evaluate(files[run_files.BEST], progress=progress).mean if played else None,
    )


def play(source: "Path | Agent", progress: bool) -> Run:
    """A checkpoint has no curves, so it is evaluated now."""
    agent = repro.load_agent(source)
    seed = agent.seed
    if agent.settings:
        settings = make_settings({}, agent.settings)
        recipe, seed = _recipe(settings), settings.seed
    else:
        # Nothing but their names tells one of the user's own modules from another.
        known = {"agent": agent.name, "origin": agent.origin}
        if agent.origin:
            told = agent.kind in agent.origin.lower()
            known["agent"] = agent.origin if told else f"{agent.origin} {agent.kind}"
        known |= asdict(agent.network.architecture) | asdict(agent.game)
        recipe = {k: v for k, v in known.items() if k not in ("name", "action_count")}
        recipe["discount"] = agent.discount
    card = repro.evaluate(agent, progress=progress).as_dict()
    return Run(
        agent.name,
        source if isinstance(source, Path) else None,
        agent.game.name,
        seed,
        recipe,
        agent.frames,
        evaluations=_played(card),
        card=card,
        weights=sum(weight.numel() for weight in agent.network.parameters()),
    )


def _recipe(settings: Settings) -> dict[str, Any]:
    return {
        name: value for name, value in settings.recipe().items() if name not in ("game", "seed")
    }


def _played(card: Mapping[str, Any]) -> np.ndarray:
    rows = [(card["frames_trained"], np.nan, score) for score in card["scores"]]
    return np.array(rows, float).reshape(-1, 3)


def _stored_weights(checkpoint: Path | None) -> int | None:
    """The size of a network from its checkpoint's header, so that its plug-in is not needed."""
    if checkpoint is None:
        return None
    try:
        with safetensors.safe_open(checkpoint, "np") as file:
            names = [name for name in file.keys() if name.endswith(("weight", "bias"))]  # noqa: SIM118
            return sum(math.prod(file.get_slice(name).get_shape()) for name in names)
    except safetensors.SafetensorError:  # the scores can be compared without it
        return None
