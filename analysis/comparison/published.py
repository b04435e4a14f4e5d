"""Scores that others have published. repro/data/SOURCES.md gives the credit."""

import csv
from functools import cache
from typing import NamedTuple

import numpy as np

from analysis.comparison.runs import SAME_BUDGET
from repro.scores import DATA, paper_scores

PAPER_FRAMES = 200_000_000
# The paper's columns, each with the name that it has here and the name that the paper gives it.
PAPER_AGENTS = {
    "dqn": ("regular DQN", "Nature DQN"),
    "ddqn": ("Double DQN", "Single"),
    "duel": ("dueling DQN", "Duel Clip"),
    "prior": ("Double DQN, prioritised replay", "Prior. Single"),
    "prior_duel": ("dueling DQN, prioritised replay", "Prior. Duel Clip"),
}
DOPAMINE_DQN = "Dopamine DQN, Adam"
_NAMES = {
    "dopamine_dqn_rmsprop": "Dopamine DQN, RMSProp",
    "dopamine_dqn_adam": DOPAMINE_DQN,
    "dopamine_quantile": "Dopamine QR-DQN",
    "dopamine_iqn": "Dopamine IQN",
    "dopamine_rainbow": "Dopamine Rainbow",
    "nnabla_dqn": "nnabla-rl DQN",
    "nnabla_ddqn": "nnabla-rl Double DQN",
    "tianshou_ddqn_3step": "Tianshou 3-step Double DQN",
}


class Published(NamedTuple):
    name: str
    in_training: bool
    frames: np.ndarray
    scores: np.ndarray


@cache
def _points() -> dict[tuple[str, str], list[dict[str, str]]]:
    points: dict[tuple[str, str], list[dict[str, str]]] = {}
    with (DATA / "learning_curves.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            points.setdefault((row["game"], row["agent"]), []).append(row)
    return points


def published_curves(game: str, frames: float) -> list[Published]:
    """Each published curve of a game, as far as these frames."""
    curves = []
    for agent, name in _NAMES.items():
        rows = _points().get((game, agent), [])
        if rows := [row for row in rows if int(row["frames"]) <= (1 + SAME_BUDGET) * frames]:
            columns = np.array([(row["frames"], row["mean_score"]) for row in rows], float).T
            curves.append(Published(name, rows[0]["score_type"] == "train", *columns))
    return curves


def published_scores(game: str, frames: float) -> list[tuple[str, float | None, float]]:
    """Name, frames and score: each curve's last point within these frames, then the paper's."""
    found: list[tuple[str, float | None, float]] = [
        (curve.name, curve.frames[-1], curve.scores[-1]) for curve in published_curves(game, frames)
    ]
    if paper := paper_scores().get(game):
        for column, (name, theirs) in PAPER_AGENTS.items():
            found.append((f"The paper's {name} (“{theirs}”)", PAPER_FRAMES, paper[column]))
        found += [("Random play", None, paper["random"]), ("Human", None, paper["human"])]
    return found
