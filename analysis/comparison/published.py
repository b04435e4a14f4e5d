"""Learning curves that others have published. repro/data/SOURCES.md gives the credit."""

import csv
from functools import cache
from typing import NamedTuple

from repro.scores import DATA

_NNABLA = "3 seeds, evaluated at epsilon 0.05, Nature settings, no sticky actions"
_DOPAMINE = "5 seeds, training scores, sticky actions 0.25"
_SOURCES = {
    "nnabla_dqn": ("nnabla-rl DQN", _NNABLA),
    "nnabla_ddqn": ("nnabla-rl Double DQN", _NNABLA),
    "dopamine_dqn_rmsprop": ("Dopamine DQN, RMSProp", _DOPAMINE),
    "dopamine_dqn_adam": ("Dopamine DQN, Adam", _DOPAMINE),
    "tianshou_ddqn_3step": (
        "Tianshou 3-step Double DQN",
        "10 seeds, evaluated at epsilon 0.005, no sticky actions",
    ),
}


class Curve(NamedTuple):
    name: str
    protocol: str
    frames: list[int]
    scores: list[float]


@cache
def published_curves(game: str) -> list[Curve]:
    curves: dict[str, Curve] = {}
    with (DATA / "learning_curves.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["game"] == game:
                curve = curves.setdefault(row["agent"], Curve(*_SOURCES[row["agent"]], [], []))
                curve.frames.append(int(row["frames"]))
                curve.scores.append(float(row["mean_score"]))
    return list(curves.values())
