"""A run, whatever wrote it: a recipe, a game, a seed, and scores against frames."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

SAME_BUDGET = 0.02  # runs end on a whole rollout, so budgets within this share count as equal
WINDOW_EPISODES, WINDOW_SHARE = 10, 0.05
FRAMES, SECONDS, SCORE = range(3)  # the columns of a table of episodes

Basis = Literal["evaluation", "training"]


def no_episodes() -> np.ndarray:
    return np.empty((0, 3))


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    place: Path | None
    game: str
    seed: int | None  # None where it is not recorded
    recipe: dict[str, Any]  # `agent`, and every setting but the game and the seed
    frames: int  # how far it trained; 0 where that is not recorded
    episodes: np.ndarray = field(default_factory=no_episodes)
    evaluations: np.ndarray = field(default_factory=no_episodes)
    envs: int = 1
    minutes: float | None = None  # the time limit that ended it, if one did
    card: dict[str, Any] = field(default_factory=dict)  # more about its last evaluation
    weights: int | None = None
    cores: int | None = None  # where it was held to a number
    best_score: float | None = None
    library: str = ""  # that wrote it, for another library's log
    averaged: bool = False  # its rows are means over episodes, not single ones
    remarks: tuple[str, ...] = ()  # whatever had to be assumed in reading it

    @cached_property
    def evaluation_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The frames at which it was evaluated, and its mean score at each."""
        frames, index = np.unique(self.evaluations[:, FRAMES], return_inverse=True)
        return frames, np.bincount(index, self.evaluations[:, SCORE]) / np.bincount(index)

    def has(self, basis: Basis) -> bool:
        if basis == "evaluation":
            return len(self.evaluations) > 0
        return len(self.episodes) >= self._shortest + self.envs

    @property
    def _shortest(self) -> int:
        """The number of episodes that were the first to end only because they were short."""
        return self.envs // 2

    def reach(self, basis: Basis) -> int:
        """The last frames at which it has a score."""
        return int(self.evaluations[-1, FRAMES]) if basis == "evaluation" else self.frames

    def evaluated_near(self, frames: float) -> float | None:
        """The frames of its evaluation at this budget. The last, which plays most, is preferred."""
        known = self.evaluation_curve[0]
        for found in (known[-1], known[np.abs(known - frames).argmin()]):
            if abs(found - frames) <= SAME_BUDGET * frames:
                return float(found)
        return None

    def evaluation_episodes(self, frames: float) -> np.ndarray:
        """The scores of the episodes that were played at this budget, if any."""
        found = self.evaluated_near(frames)
        return self.evaluations[self.evaluations[:, FRAMES] == found, SCORE]

    def score(self, basis: Basis, frames: float, widest_gap: float = 0.5) -> float:
        """Its score at a budget, or NaN.

        Between two evaluations, it is read from the line that joins them, provided that they are
        no further apart than `widest_gap` of the budget.
        """
        if basis == "training":
            return float(self.training_scores([frames])[0])
        known, means = self.evaluation_curve
        found = self.evaluated_near(frames)
        after = np.searchsorted(known, frames)
        close = 0 < after < len(known) and known[after] - known[after - 1] <= widest_gap * frames
        if found is None and not close:
            return np.nan
        return float(np.interp(frames if found is None else found, known, means))

    def training_scores(self, frames: npt.ArrayLike) -> np.ndarray:
        """The mean score of the latest training episodes, at each of these frames.

        Envs start together, so the first episodes to end are the short ones, which score little.
        Those are skipped, and no mean is over fewer episodes than there are envs.
        """
        frames, ends = np.asarray(frames, float), self.episodes[:, FRAMES]
        last = np.searchsorted(ends, frames, side="right")
        first = np.searchsorted(ends, frames * (1 - WINDOW_SHARE), side="right")
        fewest = 1 if self.averaged else max(WINDOW_EPISODES, self.envs)
        first = np.minimum(first, last - fewest).clip(self._shortest).clip(None, last)
        sums = np.concatenate([[0], self.episodes[:, SCORE].cumsum()])
        means = (sums[last] - sums[first]) / np.maximum(last - first, 1)
        return np.where(last >= self._shortest + self.envs, means, np.nan)

    def seconds_at(self, frames: npt.ArrayLike) -> np.ndarray:
        """The time that it took to reach these frames. Past its last episode, at its mean pace."""
        ends, seconds = self.episodes[:, FRAMES], self.episodes[:, SECONDS]
        frames = np.asarray(frames, float)
        beyond = (frames - ends[-1]).clip(0) * seconds[-1] / max(ends[-1], 1)
        return np.interp(frames, ends, seconds) + beyond

    def until(self, frames: int) -> "Run":
        """The run as it would be had it been stopped at these frames."""
        limit = frames * (1 + SAME_BUDGET)
        if self.frames <= limit:
            return self
        last = self.evaluated_near(frames) if self.has("evaluation") else None
        return replace(
            self,
            frames=frames,
            episodes=self.episodes[self.episodes[:, FRAMES] <= frames],
            evaluations=self.evaluations[self.evaluations[:, FRAMES] <= (last or frames)],
            minutes=None,
            card={},
            best_score=None,
        )


def evaluated_before(runs: Iterable[Run], end: float, most: int) -> np.ndarray:
    """Up to `most` of the frames before `end` at which any of these runs was evaluated."""
    frames = np.unique(np.concatenate([run.evaluation_curve[0] for run in runs]))
    frames = frames[frames < (1 - SAME_BUDGET) * end]
    # Of those that lie as good as together, the last is one that all their runs have reached.
    frames = frames[np.diff(frames, append=np.inf) > frames / 1000]
    return frames[:: 1 + len(frames) // most]
