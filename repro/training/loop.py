"""The training loop: collect, learn, log, evaluate, save."""

import logging
import math
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from repro import schedules
from repro.actor_critic import ActorCritic
from repro.agents import run_files
from repro.agents.agent import Agent
from repro.agents.checkpoints import save_agent
from repro.agents.run_files import Score
from repro.atari.emulator import action_names
from repro.atari.games import FRAMES_PER_STEP
from repro.atari.vector import VectorEmulator
from repro.config.presets import make_settings
from repro.config.settings import Q_AGENTS, Settings
from repro.evaluation import evaluate
from repro.learners import Learner
from repro.qlearning import QLearner
from repro.system.counts import format_count
from repro.system.errors import UserError
from repro.system.hardware import choose_device
from repro.system.progress import Progress
from repro.system.signals import signals_held
from repro.training.footprint import check_memory
from repro.training.model_cards import write_card
from repro.training.monitor import Monitor, recent_score
from repro.training.ownership import claim, read_config
from repro.training.resuming import ResumeStore
from repro.training.rounds import rounds, training_games

_REPORT_PERIOD_SECONDS = 1.0

log = logging.getLogger(__name__)


def train(
    game: str | None = None,
    out: str | Path | None = None,
    *,
    config: str | Path | None = None,
    progress: bool = False,
    **choices: Any,
) -> Path:
    """Train an agent, or resume the run in `out`, and return the run's folder.

    `choices` are fields of `Settings`, laid over `config` (a run's config.json) or the preset.
    Ctrl-C and SIGTERM save the run before they take effect.
    """
    started = time.monotonic()
    saved = read_config(Path(config)) if config else {}
    if "frames" in choices or "minutes" in choices:
        saved = {name: value for name, value in saved.items() if name not in ("frames", "minutes")}
    if saved and choices.get("preset", saved.get("preset")) != saved.get("preset"):
        raise UserError("A config already holds every setting. Give --config or --preset.")
    choices = saved | choices | ({"game": game} if game is not None else {})
    if "game" not in choices:
        raise UserError("Name a game, such as pong. `dueling list` shows them all.")
    settings = make_settings(choices)
    choose_device(settings.device)
    check_memory(settings)
    name = f"{settings.game}-{settings.agent}-{settings.preset}-seed{settings.seed}"
    folder = Path(out) if out is not None else Path("runs", name)
    with claim(folder, settings):
        _Run(settings, folder, started, progress).finish()
    return folder


def make_learner(settings: Settings, rng: np.random.Generator) -> Learner:
    learner = QLearner if settings.agent in Q_AGENTS else ActorCritic
    return learner(settings, len(action_names(settings.rules())), rng)


class _Run:
    def __init__(self, settings: Settings, folder: Path, started: float, progress: bool) -> None:
        self.settings, self.folder, self.progress = settings, folder, progress
        self.rng = np.random.default_rng(settings.seed)
        self.learner = make_learner(settings, self.rng)
        self.store = ResumeStore(folder / run_files.RESUME)
        self.episodes: list[Score] = []
        self.evaluations: list[Score] = []
        self.started = started
        if self.store.exists():
            self._restore()

    @property
    def frames(self) -> int:
        return self.learner.frames

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def _finished(self) -> bool:
        frames, minutes = self.settings.frames or math.inf, self.settings.minutes or math.inf
        return self.frames >= frames or (self.frames > 0 and self.seconds >= 60 * minutes)

    def finish(self) -> None:
        """Train in stretches. Each ends with a save, and then with an evaluation if one is due."""
        settings = self.settings
        games = None
        with closing(Monitor(self.folder / run_files.EVENTS, settings, self.frames)) as monitor:
            while True:
                finished = self._finished()
                if self._evaluation_due() or (finished and self._evaluated_frames() < self.frames):
                    self._evaluate(monitor)
                    continue
                if finished:
                    break
                games = games or training_games(settings, self.rng)
                with signals_held() as signals:
                    self._train_stretch(games, monitor, signals)
                    self._log_metrics(monitor, {})
                    self._save()
                    if signals:
                        log.info("Saved %s. The same command resumes it.", self._describe())
        log.info("Finished %s.", self._describe())

    def _train_stretch(self, games: VectorEmulator, monitor: Monitor, signals: list[int]) -> None:
        save_at = self.seconds + self.settings.save_period_seconds
        report_at = 0.0
        title = f"{self.settings.rules().title} {self.settings.agent}"
        with rounds(self.learner, games) as play_round, Progress(title, self.progress) as bar:
            while True:
                before = self.frames
                for score in play_round().scores.tolist():
                    self.episodes.append(Score(self.frames, self.seconds, score))
                    monitor.log(self.frames, {"charts/episodic_return": score})
                if self.seconds >= report_at:
                    report_at = self.seconds + _REPORT_PERIOD_SECONDS
                    rate = monitor.frames_per_second(self.frames, self.seconds)
                    self._log_metrics(monitor, {"charts/SPS": rate / FRAMES_PER_STEP})
                    monitor.show(bar, self.frames, self.seconds, rate, recent_score(self.episodes))
                if self._doublings(self.frames) > self._doublings(before):
                    path = self.folder / run_files.SNAPSHOTS / f"{self.frames:010d}.safetensors"
                    save_agent(self._agent(), path, half=True)
                if signals or self.seconds >= save_at or self._evaluation_due() or self._finished():
                    return

    def _doublings(self, frames: int) -> int:
        return (frames // self.settings.first_snapshot_frames).bit_length()

    def _log_metrics(self, monitor: Monitor, more: dict[str, float]) -> None:
        metrics = self.learner.take_metrics()
        if not all(map(math.isfinite, metrics.values())):
            raise self._diverged()
        monitor.log(self.frames, metrics | more)

    def _diverged(self) -> UserError:
        return UserError(
            f"Training diverged at {format_count(self.frames)} frames: the loss is not finite. "
            f"Whatever {self.folder} had saved is kept. Try a lower --learning-rate."
        )

    def _agent(self) -> Agent:
        settings = self.settings
        if not all(weight.isfinite().all() for weight in self.learner.weights.master.parameters()):
            raise self._diverged()
        return Agent(
            self.learner.network,
            settings.rules(),
            settings.agent,
            settings.discount,
            self.frames,
            asdict(settings),
        )

    def _evaluated_frames(self) -> float:
        """Where the last evaluation took place. With evaluations off, none is ever owed."""
        if not self.settings.eval_episodes:
            return math.inf
        return self.evaluations[-1].frames if self.evaluations else 0

    def _evaluation_due(self) -> bool:
        last = int(min(self._evaluated_frames(), self.frames))
        return schedules.crossed(self.settings.eval_period_frames, last, self.frames)

    def _evaluate(self, monitor: Monitor) -> None:
        settings, agent = self.settings, self._agent()
        result = evaluate(
            agent,
            settings.eval_episodes,
            # Never a small seed: `dueling evaluate` must judge the best snapshot on fresh games.
            seed=(settings.seed + 1) * 2**40 + self.frames,
            precision=settings.precision,
            threads=settings.threads,
            progress=self.progress,
        )
        earlier: dict[int, list[float]] = {}
        for row in self.evaluations:
            earlier.setdefault(row.frames, []).append(row.score)
        if all(result.mean >= fmean(scores) for scores in earlier.values()):
            save_agent(agent, self.folder / run_files.BEST)
        self.evaluations += [Score(self.frames, self.seconds, score) for score in result.scores]
        write_card(self.folder, settings, result)
        run_files.write_scores(self.folder / run_files.EVALUATIONS, self.evaluations)
        monitor.log(self.frames, {"eval/episodic_return": result.mean})
        frames = format_count(self.frames)
        log.info("At %s frames: %.1f over %d games.", frames, result.mean, len(result.scores))

    def _save(self) -> None:
        agent = self._agent()
        episodes = torch.tensor(self.episodes, dtype=torch.float64).reshape(-1, len(Score._fields))
        facts = {"seconds": self.seconds, "rng": self.rng.bit_generator.state}
        self.store.save({**self.learner.state(), "episodes": episodes}, facts, self.learner.replay)
        self._publish(agent)

    def _publish(self, agent: Agent) -> None:
        """Write the files for people. They follow the saved state, and never run ahead of it."""
        save_agent(agent, self.folder / run_files.LATEST)
        run_files.write_scores(self.folder / run_files.EPISODES, self.episodes)

    def _restore(self) -> None:
        tensors, facts = self.store.load(self.learner.replay)
        self.learner.restore(tensors)
        self.rng.bit_generator.state = facts["rng"]
        self.episodes = [Score(int(f), s, score) for f, s, score in tensors["episodes"].tolist()]
        seconds = facts["seconds"]
        if (self.folder / run_files.EVALUATIONS).exists():
            self.evaluations = run_files.read_scores(self.folder / run_files.EVALUATIONS)
            seconds = max([seconds, *(row.seconds for row in self.evaluations)])
        self.started -= seconds
        self._publish(self._agent())
        log.info("Resuming %s.", self._describe())

    def _describe(self) -> str:
        return f"{self.folder} at {format_count(self.frames)} frames"
