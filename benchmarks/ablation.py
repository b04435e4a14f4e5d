"""Which of `fast`'s choices pay: `python -m benchmarks.ablation FOLDER`.

Eight runs a game test seven choices at once, as a fractional factorial design (Box and Hunter,
1961). Each choice is changed in four runs and kept in four, and each of those fours is split evenly
on every other choice. A difference of two means of four has half the noise of one run against
another, but it also takes in the interactions of three pairs of other choices.
"""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import tyro

from repro.agents import run_files
from repro.commands.flags import Count
from repro.config.settings import flag_for
from repro.sweeps.local_jobs import Job, run_here
from repro.sweeps.plans import is_done
from repro.system.hardware import usable_cores
from repro.training.requests import settings_for

# Each setting's value when kept, and when changed. Both are stated, since the preset may move.
CHOICES: list[dict[str, tuple[Any, Any]]] = [
    {"advantage_gain": (10.0, 1.0)},
    {"weight_decay": (0.1, 0.7)},
    {"recency": (2.0, 0.0)},
    {"zero_sum_filters": (True, False)},
    {"loss": ("squared", "huber"), "rescale_gradient": (False, True)},
    {"update_period_frames": (128, 256)},
    {"learning_rate": (5e-4, 2.5e-4)},
]
# CHANGED[run, choice]: the columns of a Hadamard matrix, less the constant one.
CHANGED = np.array([[(run & c).bit_count() % 2 for c in range(1, 8)] for run in range(8)], bool)
FIRST_SEED = 100


def folder_of(out: Path, game: str, run: int) -> Path:
    return out / f"{game}-run{run}"


def choices_of(run: int) -> dict[str, Any]:
    pairs = zip(CHOICES, CHANGED[run].tolist(), strict=True)
    own = {name: values[changed] for choice, changed in pairs for name, values in choice.items()}
    return own | {"seed": FIRST_SEED + run, "sticky_actions": 0.25}


def effects(scores: np.ndarray) -> np.ndarray:
    """For each choice, the mean score of the runs that change it, less that of the others."""
    return np.array([scores[changed].mean() - scores[~changed].mean() for changed in CHANGED.T])


def standard_error(effects: np.ndarray) -> float:
    """Lenth's (1989) estimate, which takes the smaller effects for noise."""
    sizes = np.abs(effects)
    return 1.5 * float(np.median(sizes[sizes <= 2.5 * 1.5 * np.median(sizes)]))


def train(out: Path, games: Iterable[str], frames: int, episodes: int) -> None:
    budget = {"frames": frames, "eval_episodes": episodes, "eval_period_frames": frames}
    jobs = []
    for game in games:
        for run in range(len(CHANGED)):
            folder = folder_of(out, game, run)
            choices = choices_of(run) | budget | {"game": game, "threads": 1}
            jobs.append(Job(settings_for(folder, choices), folder))
    with closing(run_here([job for job in jobs if not is_done(job)], usable_cores())) as endings:
        for job, error in filter(None, endings):
            print(job.folder, f"failed: {error}" if error else "is done.", flush=True)


def print_effects(out: Path, game: str) -> None:
    cards = [run_files.read_card(folder_of(out, game, run)) for run in range(len(CHANGED))]
    budgets = [card["frames_trained"] for card in cards]
    if len(set(budgets)) > 1:
        raise SystemExit(f"The runs of {game} differ in length. Train them to {max(budgets)}.")
    scores = np.array([np.mean(card["scores"]) for card in cards])
    found = effects(scores)
    print(f"{game} at {budgets[0]:,} frames:", ", ".join(f"{score:.1f}" for score in scores))
    for choice, effect in zip(CHOICES, found, strict=True):
        change = ", ".join(f"{flag_for(n)} from {old} to {new}" for n, (old, new) in choice.items())
        print(f"  {effect:+8.1f}  {change}")
    print(f"  {standard_error(found):8.1f}  is the standard error of each")


def main(
    folder: Path, /, games: tuple[str, ...] = (), frames: Count = 1_000_000, episodes: int = 16
) -> None:
    """Print each choice's effect on the final score, for every game that has runs in FOLDER.

    Args:
        folder: The folder of the runs.
        games: Train these games' runs first. The same command resumes them.
        frames: The length of each run.
        episodes: The number of episodes in each run's evaluation.
    """
    train(folder, games, frames, episodes)
    for first in sorted(folder.glob("*-run0")):
        print_effects(folder, first.name.removesuffix("-run0"))


if __name__ == "__main__":
    tyro.cli(main)
