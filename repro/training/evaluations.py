"""A run's evaluations: when they are due, how many episodes each may play, and their scores."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from statistics import fmean
from typing import Any

from repro import schedules
from repro.agents.agent import Agent
from repro.agents.policies import Policy
from repro.agents.run_files import Score
from repro.atari.games import FRAMES_PER_STEP
from repro.config.settings import Settings
from repro.evaluation import Evaluation, play_episodes
from repro.system.hardware import choose_dtype

POINTS = 10
MOST_EPISODES = 10

# The budget is counted in steps, so that a seed always gives the same evaluations. These shares of
# the training steps keep them under a tenth of the time. An actor-critic's steps are cheaper.
_SHARE_OF_STEPS = {"q-learning": 0.08, "actor-critic": 0.05}
_START_UP_STEPS = 150  # what starting an episode's emulator costs
_FIRST_GUESS_STEPS = 500


class Evaluations:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.scores: list[Score] = []
        self.latest: Evaluation | None = None
        self._last_chance = (0, 0.0)  # the frames and seconds at which one was last due
        self._final_frames = 0
        self._steps_spent = 0

    def due(self, frames: int, seconds: float) -> bool:
        """Whether the run has passed a multiple of its period, or else a tenth of its budget."""
        settings = self._settings
        if not settings.eval_episodes:
            return False
        if settings.eval_period_frames:
            return schedules.crossed(settings.eval_period_frames, self._last_chance[0], frames)
        return self._points(frames, seconds) > self._points(*self._last_chance)

    def _points(self, frames: int, seconds: float) -> int:
        by_frames = frames * POINTS // limit if (limit := self._settings.frames) else 0
        by_time = seconds * POINTS / 60 / minutes if (minutes := self._settings.minutes) else 0
        return int(max(by_frames, by_time))

    def owes_final(self, frames: int) -> bool:
        return self._settings.eval_episodes > 0 and self._final_frames < frames

    def _affordable_episodes(self, frames: int) -> int:
        """Episodes are always played whole, so one long one is paid for by skipping the next."""
        share, latest = _SHARE_OF_STEPS[self._settings.kind.learner], self.latest
        length = latest.steps_played / len(latest.scores) if latest else _FIRST_GUESS_STEPS
        allowance = share * frames / FRAMES_PER_STEP - self._steps_spent
        return min(MOST_EPISODES, max(0, int(allowance / (length + _START_UP_STEPS))))

    def play(
        self,
        agent: Agent,
        seconds: float,
        final: bool,
        interrupted: Callable[[], bool],
        progress: bool,
    ) -> Evaluation | None:
        """Evaluate `agent`. None if no episode is affordable, or if it is interrupted."""
        settings, frames, result = self._settings, agent.frames, None
        in_full = final or settings.eval_period_frames
        if episodes := settings.eval_episodes if in_full else self._affordable_episodes(frames):
            policy = Policy(agent, dtype=choose_dtype(settings.precision, agent.device))
            # Never a small seed: `dueling evaluate` must judge the best weights on fresh episodes.
            seed = (settings.seed + 1) * 2**40 + frames
            result = play_episodes(policy, episodes, seed, settings.threads, progress, interrupted)
            if result is None:
                return None
            self.scores = [row for row in self.scores if row.frames != frames]
            self.scores += [Score(frames, seconds, score) for score in result.scores]
            self.latest = result
            if final:
                self._final_frames = frames
            else:
                self._steps_spent += result.steps_played + episodes * _START_UP_STEPS
        self._last_chance = (frames, seconds)
        return result

    def latest_is_best(self) -> bool:
        by_frames: dict[int, list[float]] = {}
        for row in self.scores:
            by_frames.setdefault(row.frames, []).append(row.score)
        means = [fmean(scores) for scores in by_frames.values()]
        return means[-1] == max(means)

    def state(self) -> dict[str, Any]:
        return {
            "scores": self.scores,
            "latest": asdict(self.latest) if self.latest else None,
            "last_chance": self._last_chance,
            "final_frames": self._final_frames,
            "steps_spent": self._steps_spent,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.scores = [Score(*row) for row in state["scores"]]
        self.latest = Evaluation(**state["latest"]) if state["latest"] else None
        self._last_chance = tuple(state["last_chance"])
        self._final_frames, self._steps_spent = state["final_frames"], state["steps_spent"]
