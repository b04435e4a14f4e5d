"""The training loop: play rounds, and in between log, evaluate and save."""

import logging
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from repro.agents import run_files
from repro.agents.agent import Agent
from repro.agents.checkpoints import write_agent
from repro.agents.run_files import Score
from repro.atari.games import FRAMES_PER_STEP
from repro.atari.resumable import ResumableEmulator
from repro.config.plugins import takes_plugin
from repro.config.settings import Settings
from repro.learners import State
from repro.speed.mixed_precision import prefixed, under
from repro.system.counts import format_count
from repro.system.errors import UserError
from repro.system.progress import Progress
from repro.system.signals import signals_held
from repro.training.evaluations import Evaluations
from repro.training.footprint import check_memory
from repro.training.model_cards import write_card
from repro.training.monitor import Monitor, Stopwatch
from repro.training.ownership import claim
from repro.training.requests import resolve_request
from repro.training.resuming import ResumeStore, damage_named
from repro.training.rounds import make_envs, make_learner, rounds
from repro.training.warm_start import start_from_checkpoint

_REPORT_PERIOD_SECONDS = 1.0

log = logging.getLogger(__name__)


@takes_plugin
def train(
    game: str | None = None,
    out: str | Path | None = None,
    *,
    config: str | Path | None = None,
    explicit: bool = False,
    progress: bool = False,
    **choices: Any,
) -> Path:
    """Train an agent, or resume the run in `out`, and return the run's folder.

    `choices` are fields of `Settings`. The others come from `config` (a run's config.json), then
    from the run in `out`, then from the preset, whose additions `explicit` leaves off. Ctrl-C,
    SIGTERM and SIGHUP save the run before they take effect.
    """
    clock = Stopwatch()
    choices |= {} if game is None else {"game": game}
    settings, folder = resolve_request(choices, out, config, explicit)
    check_memory(settings)
    with torch.inference_mode(False), torch.enable_grad():
        run = _Run(settings, folder, clock, progress)
        with claim(folder, settings):
            run.open()
            run.finish()
    return folder


class _Run:
    def __init__(self, settings: Settings, folder: Path, clock: Stopwatch, progress: bool) -> None:
        self.settings, self.folder, self.clock, self.progress = settings, folder, clock, progress
        self.title = f"{settings.rules().title} {settings.agent}"
        self.rng = np.random.default_rng(settings.seed)
        self.learner = make_learner(settings, self.rng)
        self.store = ResumeStore(folder / run_files.RESUME)
        self.episodes: list[Score] = []
        self.evaluations = Evaluations(settings)
        self.envs: ResumableEmulator | None = None
        self.in_progress: State = {}  # the saved episodes, until they are replayed
        self.saved_at = 0.0
        if settings.start_from and not self.store.exists():
            start_from_checkpoint(self.learner)

    @property
    def frames(self) -> int:
        return self.learner.frames

    def open(self) -> None:
        """Take up the saved state, if there is one. Nothing is written unless all of it loads."""
        if self.store.exists():
            self._restore()
        run_files.write_json(self.folder / run_files.CONFIG, asdict(self.settings))
        if self.store.exists():
            self._publish()
            log.info("Resuming %s.", self._describe())

    def finish(self) -> None:
        with closing(
            Monitor(self.folder / run_files.EVENTS, self.settings, self.frames)
        ) as monitor:
            while not self._finished():  # more than once only if a signal's handler returns
                self._train(monitor)
            if self.evaluations.owes_final(self.frames):
                self._evaluate(monitor, final=True, interrupted=lambda: False)
                with signals_held():
                    self._save()
        log.info("Finished %s.", self._describe())

    def _finished(self) -> bool:
        frames, minutes = self.settings.frames or math.inf, self.settings.minutes or math.inf
        return self.frames >= frames or (self.frames > 0 and self.clock.seconds >= 60 * minutes)

    def _train(self, monitor: Monitor) -> None:
        """Train until the budget is spent or a signal comes, and save."""
        envs = self.envs = self.envs or self._start_envs()
        self.saved_at = self.clock.seconds
        with signals_held() as signals:
            try:
                while not signals:
                    if self.frames and self.evaluations.due(self.frames, self.clock.seconds):
                        self._evaluate(monitor, final=False, interrupted=lambda: bool(signals))
                    else:
                        self._play_stretch(envs, monitor, signals)
                    if self._finished():
                        break
            except OSError:
                if not signals:  # after a hang-up, writing to the terminal fails
                    raise
            self._save()
            if signals:
                log.info("Saved %s. The same command resumes it.", self._describe())

    def _play_stretch(self, envs: ResumableEmulator, monitor: Monitor, signals: list[int]) -> None:
        """Play rounds until an evaluation is due, the budget is spent or a signal comes."""
        settings, report_at = self.settings, 0.0
        with rounds(self.learner, envs) as play_round, Progress(self.title, self.progress) as bar:
            while True:
                after = self.frames + settings.frames_per_round
                snapshot_due = self._doublings(after) > self._doublings(self.frames)
                if snapshot_due:
                    self._save_once()
                scores, seconds = play_round().scores.tolist(), self.clock.seconds
                for score in scores:
                    self.episodes.append(Score(self.frames, seconds, score))
                    monitor.log(self.frames, {"charts/episodic_return": score})
                if snapshot_due:
                    path = self.folder / run_files.SNAPSHOTS / f"{after:010d}.safetensors"
                    write_agent(self._agent(), path, half=True)
                stop = signals or self._finished() or self.evaluations.due(self.frames, seconds)
                save = seconds >= self.saved_at + settings.save_period_seconds
                if stop or save or seconds >= report_at:
                    report_at = seconds + _REPORT_PERIOD_SECONDS
                    rate = monitor.frames_per_second(self.frames, seconds)
                    self._log_metrics(monitor, {"charts/SPS": rate / FRAMES_PER_STEP})
                    monitor.show(bar, self.frames, seconds, rate, self.episodes)
                if save:
                    self._save()
                if stop:
                    return

    def _start_envs(self) -> ResumableEmulator:
        """New environments, or those of the saved run, replayed to where they stood."""
        if not self.store.exists():
            return make_envs(self.settings, self.rng)
        with self.clock.paused():
            if self.in_progress:
                saved = {name: t.numpy() for name, t in under("envs", self.in_progress).items()}
                envs = make_envs(self.settings, np.random.default_rng(0))  # the replay seeds them
                with Progress("Replaying the episodes in progress", self.progress) as bar:
                    for share in envs.replay(saved):
                        bar.update(share)
                if envs.stands_at(saved):
                    self.learner.take_up(under("learner", self.in_progress))
                    return envs
                log.warning("This emulator plays differently from the run's, so episodes restart.")
            envs = make_envs(self.settings, self.rng)
            envs.skip_to(self.frames // self.settings.frames_per_round)
            self.learner.take_up(None)
            return envs

    def _doublings(self, frames: int) -> int:
        return (frames // self.settings.first_snapshot_frames).bit_length()

    def _log_metrics(self, monitor: Monitor, more: dict[str, float]) -> None:
        metrics = self.learner.take_metrics()
        if not all(map(math.isfinite, metrics.values())):
            raise self._diverged()
        monitor.log(self.frames, metrics | more)

    def _diverged(self) -> UserError:
        retry = " and another --out" if self.store.exists() else ""
        return UserError(
            f"Training diverged at {format_count(self.frames)} frames: the loss is not finite. "
            f"Whatever {self.folder} had saved is kept. Try a lower --learning-rate{retry}."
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

    def _evaluate(self, monitor: Monitor, final: bool, interrupted: Callable[[], bool]) -> None:
        self._save_once()
        seconds = self.clock.seconds
        with self.clock.paused():
            result = self.evaluations.play(
                self._agent(), seconds, final, interrupted, self.progress
            )
            if result is not None:
                if self.evaluations.latest_is_best():
                    write_agent(self._agent(), self.folder / run_files.BEST)
                monitor.log(self.frames, {"eval/episodic_return": result.mean})
                log.info("At %s frames: %s.", format_count(self.frames), result.summary())

    def _save_once(self) -> None:
        """Call this before writing weights: a folder with weights and no state cannot go on."""
        if not self.store.exists():
            self._save()

    def _save(self) -> None:
        self._agent()  # refuses weights that are not finite
        if self.envs is not None:
            envs = {name: torch.from_numpy(array) for name, array in self.envs.state().items()}
            work = self.learner.work_in_hand()
            self.in_progress = prefixed("envs", envs) | prefixed("learner", work)
        episodes = torch.tensor(self.episodes, dtype=torch.float64).reshape(-1, len(Score._fields))
        tensors = {**self.learner.state(), "episodes": episodes}
        facts = {
            "frames": self.frames,
            "seconds": self.clock.seconds,
            "rng": self.rng.bit_generator.state,
            "evaluations": self.evaluations.state(),
        }
        tensors |= prefixed("in_progress", self.in_progress)
        self.store.save(tensors, facts, self.learner.replay)
        self._publish()
        self.saved_at = self.clock.seconds

    def _publish(self) -> None:
        """Write the files for people. They follow the saved state, and never run ahead of it."""
        folder, evaluations = self.folder, self.evaluations
        writes = {
            run_files.LATEST: lambda path: write_agent(self._agent(), path),
            run_files.EPISODES: lambda path: run_files.write_scores(path, self.episodes),
        }
        if evaluations.latest is not None:
            latest = evaluations.latest
            writes[run_files.CARD] = lambda path: write_card(path, self.settings, latest)
        if evaluations.scores:
            writes[run_files.EVALUATIONS] = lambda p: run_files.write_scores(p, evaluations.scores)
        for name, write in writes.items():
            try:
                write(folder / name)
            except PermissionError:  # Windows locks a file that a spreadsheet has open
                log.warning(
                    "%s is locked, so it is out of date. Once it is closed, the next save or the "
                    "same command will write it.",
                    folder / name,
                )

    def _restore(self) -> None:
        with self.clock.paused(), damage_named(self.store.path):
            tensors, facts = self.store.load(self.learner.replay)
            self.learner.restore(tensors)
            self.rng.bit_generator.state = facts["rng"]
            self.episodes = [
                Score(int(f), s, score) for f, s, score in tensors["episodes"].tolist()
            ]
            self.evaluations.restore(facts["evaluations"])
            self.in_progress = under("in_progress", tensors)
        self.clock.set(facts["seconds"])

    def _describe(self) -> str:
        return f"{self.folder} at {format_count(self.frames)} frames"
