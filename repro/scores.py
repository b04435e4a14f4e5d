"""The paper's measures: its table of scores, its normalisations and the action gap."""

import csv
from functools import cache
from pathlib import Path

import numpy as np

from repro.atari.emulator import action_names
from repro.atari.games import Game

DATA = Path(__file__).parent / "data"

PAPER_AGENTS = {
    "dqn": "Nature DQN",
    "ddqn": "Single",
    "duel": "Duel Clip",
    "prior": "Prior. Single",
    "prior_duel": "Prior. Duel Clip",
}


@cache
def paper_scores() -> dict[str, dict[str, float]]:
    """Table 2 (no-op starts, 200M frames), by game: `random`, `human` and `PAPER_AGENTS`."""
    with (DATA / "paper_scores_noop.csv").open(encoding="utf-8") as file:
        return {
            row.pop("game"): {name: float(score) for name, score in row.items()}
            for row in csv.DictReader(file)
        }


def action_count(game: str, full_action_space: bool = False) -> int:
    """The size of a game's action set. Only a game outside the paper's 57 has to be started."""
    if game in paper_scores() and not full_action_space:
        return int(paper_scores()[game]["ale_actions"])
    return 18 if full_action_space else len(action_names(Game(game)))


def human_normalized(game: str, score: float) -> float | None:
    """(agent - random) / (human - random), or None for a game that the paper did not play."""
    paper = paper_scores().get(game)
    if paper is None:
        return None
    return (score - paper["random"]) / (paper["human"] - paper["random"])


def improvement(game: str, score: float, baseline: float) -> float:
    """Eq. 10: (agent - baseline) / (max(human, baseline) - random)."""
    paper = paper_scores()[game]
    return (score - baseline) / (max(paper["human"], baseline) - paper["random"])


def action_gaps(advantages: np.ndarray) -> np.ndarray:
    """The best action's lead over the second best. [T, actions] -> [T]."""
    second, best = np.sort(advantages, axis=1)[:, -2:].T
    return best - second
