"""Runs from Stable-Baselines3's monitor files and evaluations.npz, with the RL Zoo's settings."""

import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from analysis.comparison.reading.log_names import env_of, recipe_by_name, seed_of
from analysis.comparison.runs import FRAMES, Run, no_episodes
from repro.agents.tables import read_columns
from repro.atari.games import FRAMES_PER_STEP
from repro.system.errors import UserError

MONITOR, EVALUATIONS = "monitor.csv", "evaluations.npz"
LIBRARY = "SB3"


def read_monitors(
    place: Path, name: str, monitors: Sequence[Path], results: Path | None, game: str | None
) -> Run:
    """One run, from a monitor file for each of its envs and its evaluations."""
    arguments, settings = (_zoo_settings(place, file) for file in ("args.yml", "config.yml"))
    headers = [_header(path) for path in monitors]
    recorded = {str(header.get("env_id")) for header in headers} - {"None"}
    if len(recorded) > 1:
        raise UserError("Its monitor files are of different games. Give each run its own folder.")
    game, variant = env_of(next(iter(recorded), arguments.get("env")), place, game)
    envs = [read_columns(path, ("r", "l", "t")) for path in monitors]
    evaluations = _evaluations(results) if results else no_episodes()
    steps = evaluations[:, FRAMES].max(initial=0)
    lengths = sum(env[:, 1].sum() for env in envs)

    # A monitor inside the Atari wrappers counts the env's own steps, of which an agent's takes 4.
    inside = lengths >= 2 * steps if steps and lengths else bool(recorded)
    skip = 1 if "NoFrameskip" in variant else FRAMES_PER_STEP
    if not variant:
        skip = 1 if inside else FRAMES_PER_STEP
    per_length = skip if inside else FRAMES_PER_STEP
    per_step = FRAMES_PER_STEP * (skip if inside and steps and lengths else 1)
    remarks = [f"A step is taken as {per_step} frames."] if len(evaluations) else []
    if envs:
        unit = "frames" if per_length == 1 else f"steps of {per_length} frames"
        remarks.append(f"Its monitor is taken to count {unit}.")
    if envs and not inside:
        remarks.append("Outside the Atari wrappers, a monitor's scores are clipped and per life.")

    evaluations[:, FRAMES] *= per_step
    # The envs step together, so the run has taken as many steps in each as in this one.
    tables = [
        np.column_stack([env[:, 1].cumsum() * per_length * len(envs), env[:, 2], env[:, 0]])
        for env in envs
    ]
    episodes = np.concatenate([no_episodes(), *tables])
    episodes = episodes[np.argsort(episodes[:, FRAMES], kind="stable")]
    recipe = recipe_by_name(place, LIBRARY, game)
    if "algo" in arguments:
        recipe = {**settings, "agent": f"{LIBRARY} {arguments['algo']}"}
    seed = arguments.get("seed", "")
    return Run(
        name,
        place,
        game,
        int(seed) if seed.isdecimal() else seed_of(place),
        recipe | ({"environment": variant} if variant else {}),
        int(np.concatenate([episodes, evaluations])[:, FRAMES].max(initial=0)),
        episodes,
        evaluations,
        max(1, len(envs)),
        library=LIBRARY,
        remarks=tuple(remarks),
    )


def _header(path: Path) -> dict[str, Any]:
    """The JSON in a monitor file's first line. A spreadsheet may have mangled it."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        line = file.readline()
    try:
        return dict(json.loads(line.removeprefix("#")))
    except (ValueError, TypeError):
        return {}


def _evaluations(path: Path) -> np.ndarray:
    """A table of episodes that counts steps, not yet frames."""
    try:
        with np.load(path, allow_pickle=False) as file:
            steps, scores = file["timesteps"], file["results"]
        steps = np.repeat(steps, scores.shape[1])
        table = np.column_stack([steps, np.full(len(steps), np.nan), scores.ravel()]).astype(float)
    except (ValueError, KeyError, IndexError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path.name} holds no plain arrays of timesteps and results.") from error
    table = table[np.isfinite(table[:, -1])]
    return table[np.argsort(table[:, FRAMES], kind="stable")]


def _zoo_settings(place: Path, name: str) -> dict[str, str]:
    """The RL Zoo writes these with a tag that names Python code. BaseLoader reads text alone."""
    path = next(place.glob(f"*/{name}"), None)
    if path is None:
        return {}
    try:
        content = yaml.load(path.read_bytes(), yaml.BaseLoader)
        pairs = dict(content if isinstance(content, dict) else content[0])
    except (yaml.YAMLError, ValueError, TypeError, IndexError) as error:
        raise UserError(f"{name} is not as the RL Zoo writes it.") from error
    return {str(key): str(value) for key, value in pairs.items()}
