"""Scores at 2M frames against Dopamine's at 4M: `python -m benchmarks.shares FOLDER`.

A share is a score's gain over random play, divided by that of Dopamine's best agent on the game.
Dopamine publishes the mean training score over each million frames, so ours is also given that way.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tyro

from analysis.comparison.arms import make_arms
from analysis.comparison.published import published_curves
from analysis.comparison.reading.folders import Finder
from analysis.comparison.runs import FRAMES, SCORE, Run
from repro.scores import paper_scores

OUR_FRAMES, PUBLISHED_FRAMES = 2_000_000, 4_000_000
_WINDOW_FRAMES = 1_000_000


def training_score(run: Run) -> float:
    ends = run.episodes[:, FRAMES]
    return run.episodes[(ends > OUR_FRAMES - _WINDOW_FRAMES) & (ends <= OUR_FRAMES), SCORE].mean()


def scores(seeds: Sequence[Run]) -> np.ndarray:
    """The seeds' mean score in evaluation, and in training."""
    return np.mean([(run.score("evaluation", OUR_FRAMES), training_score(run)) for run in seeds], 0)


def best_published(game: str) -> float:
    curves = published_curves(game, PUBLISHED_FRAMES)
    return max(curve.scores[-1] for curve in curves if curve.in_training)


def shares(game: str, scores: np.ndarray) -> np.ndarray:
    random = paper_scores()[game]["random"]
    return (scores - random) / (best_published(game) - random)


def main(folder: Path, /) -> None:
    """Print each agent's scores and shares on every game in FOLDER, and its median shares.

    Args:
        folder: A folder of runs, which should have had sticky actions, as Dopamine's did.
    """
    runs = [run for run in Finder().read([folder]) if run.frames >= OUR_FRAMES]
    for arm in make_arms(runs, {}, []):
        print(f"{arm.label}\n  {'game':16} seeds  Dopamine  evaluation (share)    training (share)")
        found = []
        for game, seeds in arm.games.items():
            ours = scores(seeds)
            found.append(shares(game, ours))
            cells = (f"{s:13,.1f} ({share:.2f})" for s, share in zip(ours, found[-1], strict=True))
            print(f"  {game:16} {len(seeds):5}{best_published(game):10,.1f}{''.join(cells)}")
        print(f"  {'median':32}", *(f"{share:18.2f} " for share in np.median(found, axis=0)))


if __name__ == "__main__":
    tyro.cli(main)
