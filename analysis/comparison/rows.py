"""The table of which all else is a view: one row for each arm on each game."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from analysis.comparison.arms import Arm
from analysis.comparison.budgets import Meeting, meet, why_absent
from analysis.comparison.runs import Run, evaluated_before
from repro.scores import human_normalized

_TRAINING_POINTS, _EVALUATION_POINTS = 120, 100


class Curve(NamedTuple):
    frames: np.ndarray
    scores: np.ndarray  # [seeds, frames]


def standard_error(values: np.ndarray) -> np.ndarray:
    """Of the mean over the first axis. A single value has none: NaN."""
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    return values.std(axis=0, ddof=1) / np.sqrt(len(values))


@dataclass(frozen=True, eq=False)
class Row:
    arm: Arm
    game: str
    meeting: Meeting  # of its own seeds

    @property
    def runs(self) -> list[Run]:
        return list(self.meeting.scores[0])

    @property
    def evaluated(self) -> bool:
        return self.meeting.basis == "evaluation"

    @property
    def seeds(self) -> np.ndarray:
        """Each seed's score, from evaluation where the arm has any."""
        return self.meeting.samples[0]

    @property
    def score(self) -> float:
        return float(self.seeds.mean())

    @property
    def normalized(self) -> float | None:
        return human_normalized(self.game, self.score)

    @property
    def error(self) -> float:
        """The score's standard error: over seeds, or over the episodes of a single seed."""
        return float(
            standard_error(self.seeds if len(self.runs) > 1 else self.played(self.runs[0]))
        )

    def played(self, run: Run) -> np.ndarray:
        """The evaluation episodes behind a run's score, where the log kept them."""
        if run.averaged or not self.evaluated:
            return np.empty(0)
        return run.evaluation_episodes(self.meeting.frames_of(run))

    @property
    def episodes(self) -> int:
        return sum(len(self.played(run)) for run in self.runs)

    def card(self, run: Run) -> dict[str, float]:
        """What else a run's last evaluation measured, if that is the one which this row shows."""
        shown = self.evaluated and run.evaluated_near(self.meeting.frames_of(run))
        return run.card if self.evaluated and shown == run.reach("evaluation") else {}

    def measured(self, name: str) -> float | None:
        return _mean_of_all(self.card(run).get(name) for run in self.runs)

    def error_of(self, name: str, less: str | None = None) -> float:
        """The standard error over seeds of what was measured, or of the difference of two."""
        if self.measured(name) is None:
            return np.nan
        cards = map(self.card, self.runs)
        return float(standard_error(np.array([c[name] - (c[less] if less else 0) for c in cards])))

    @property
    def cut_off(self) -> int:
        """The number of its episodes that hit the frame cap."""
        return int(sum(self.card(run).get("cut_off", 0) for run in self.runs))

    @property
    def best_score(self) -> float | None:
        return _mean_of_all(run.best_score for run in self.runs)

    @cached_property
    def evaluation_curve(self) -> Curve | None:
        """It ends at the row's score."""
        if not self.evaluated:
            return None
        frames = evaluated_before(self.runs, self.meeting.frames, _EVALUATION_POINTS)
        scores = [[run.score("evaluation", at, np.inf) for at in frames] for run in self.runs]
        whole = np.column_stack([np.array(scores), self.seeds])
        return _where_known(np.append(frames, self.meeting.frames), whole)

    @cached_property
    def trained(self) -> list[Run]:
        """Its runs that have a training curve."""
        runs = [run for run in self.runs if run.has("training")]
        end = min((run.frames for run in runs), default=0)
        return [run for run in runs if np.isfinite(run.score("training", end))]

    @cached_property
    def training_curve(self) -> Curve | None:
        """It ends at the frames that all those runs have reached."""
        if not self.trained:
            return None
        frames = np.linspace(0, min(run.frames for run in self.trained), _TRAINING_POINTS + 1)
        return _where_known(frames, np.array([run.training_scores(frames) for run in self.trained]))

    def minutes_at(self, frames: np.ndarray) -> np.ndarray:
        """The mean time that those runs took to reach these frames."""
        if not self.trained:
            return np.full(len(frames), np.nan)
        return np.mean([run.seconds_at(frames) for run in self.trained], axis=0) / 60

    @property
    def training_seeds(self) -> np.ndarray:
        return self.training_curve.scores[:, -1] if self.training_curve else np.empty(0)

    @property
    def training_score(self) -> float | None:
        return _mean_of_all(self.training_seeds)

    @property
    def training_error(self) -> float:
        return float(standard_error(self.training_seeds))


def _where_known(frames: np.ndarray, scores: np.ndarray) -> Curve:
    known = np.isfinite(scores).all(axis=0)
    return Curve(frames[known], scores[:, known])


def _mean_of_all(values: Iterable[float | None]) -> float | None:
    """None unless every seed has a value, so that one seed's never stands for the row."""
    values = list(values)
    return None if not values or None in values else fmean(values)  # type: ignore[arg-type]


def make_rows(arms: Sequence[Arm], left_out: list[str]) -> dict[str, list[Row]]:
    """By game. Each run that takes no part is added to `left_out`."""
    rows: dict[str, list[Row]] = {}
    for arm in arms:
        for game, runs in arm.games.items():
            meeting = meet([runs])
            if meeting:
                rows.setdefault(game, []).append(Row(arm, game, meeting))
            absent = [run for run in runs if not meeting or run not in meeting.scores[0]]
            left_out += [f"{run.name}: {why_absent(run, meeting)}" for run in absent]
    return rows
