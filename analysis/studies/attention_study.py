"""The paper's claim, measured: does the advantage stream attend only when the action matters?"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analysis.maps.attribution import saliency
from analysis.maps.methods import find_method
from analysis.recording import enduro
from analysis.recording.player import AgentSource, Moment, Player, Reservoir, episodes_together
from analysis.recording.playing import load_agents
from analysis.recording.spool import CHUNK
from analysis.recording.stakes import stakes
from analysis.reporting.intervals import mean_interval
from analysis.reporting.pages import write_table
from analysis.reporting.plots import save_figure
from analysis.studies import attention_plots
from analysis.studies.enduro_attention import CarTrials, Measures, by_nearest_car, mean_or_nan
from repro.agents.agent import Agent
from repro.atari.emulator import Position
from repro.config.plugins import takes_plugin
from repro.system.errors import UserError, require_at_least
from repro.system.files import check_output
from repro.system.notebook import ShownPath
from repro.system.progress import Progress

LOW_QUANTILE, HIGH_QUANTILE = 0.3, 0.9
MOST_STATES = 500

_TOGETHER = 10  # episodes that are played in step


class _Episode(NamedTuple):
    stakes: np.ndarray  # of the sampled states
    strengths: dict[str, np.ndarray]  # by stream: their maps' totals, over the episode's mean
    measures: Measures


@takes_plugin
def attention(
    agents: AgentSource | Sequence[AgentSource],
    out: str | Path,
    *,
    episodes: int = 10,
    states: int = 60,
    method: str = "jacobian",
    every: int = 4,
    seed: int = 0,
    games: int | None = None,
    progress: bool = False,
) -> Path:
    """Each agent plays whole episodes, with a map at one step in `every`.

    The stakes are measured at `states` random steps of each. Writes attention.png, which it
    returns, and attention.csv, with 95% intervals across episodes. `games` is another name for
    `episodes`.
    """
    plot, episodes = Path(out) / "attention.png", episodes if games is None else games
    require_at_least(2, episodes=episodes)
    require_at_least(1, every=every, states=states)
    require_at_least(0, seed=seed)
    if states > MOST_STATES:
        raise UserError(f"states must be at most {MOST_STATES}, not {states}.")
    caption, loaded = find_method(method).caption, load_agents(agents)
    check_output(plot, [".png"])
    results = []
    with Progress("Playing", progress, steady=False) as bar:
        for index, agent in enumerate(loaded):
            played: list[_Episode] = []

            def report(done: int, status: str, before: int = index * episodes) -> None:
                bar.update((before + done) / (episodes * len(loaded)), status)

            for first in range(0, episodes, _TOGETHER):
                seeds = range(seed + first, seed + min(first + _TOGETHER, episodes))
                _watch(
                    [_Watcher(agent, one, method, every, states) for one in seeds], played, report
                )
            results.append(_estimates(played))
    names = [agent.name for agent in loaded]
    rows = [
        [name, stream, measure, *numbers]
        for name, estimates in zip(names, results, strict=True)
        for (stream, measure), numbers in estimates.items()
    ]
    header = ["agent", "stream", "measure", "mean", "low", "high", "episodes"]
    write_table(plot.with_suffix(".csv"), header, rows)
    basis = f"{caption} maps, with 95% intervals across {episodes} episodes"
    save_figure(attention_plots.draw(names, results, basis), plot)
    return ShownPath(plot)


class _Watcher:
    """Follows one episode, and keeps only sums of its maps."""

    def __init__(self, agent: Agent, seed: int, method: str, every: int, states: int) -> None:
        self.player, self.steps = Player(agent, np.random.default_rng(seed)), 0
        self._method, self._seed, self._every = method, seed, every
        rng = np.random.default_rng([seed, 1])
        self._sampled = Reservoir[Position](states, rng)
        self._cars = CarTrials(self.player, rng) if agent.game.name == "enduro" else None
        self._waiting: list[np.ndarray] = []
        self._ram: list[np.ndarray] = []
        self._sums: dict[str, list[np.ndarray]] = {}

    def see(self, moment: Moment) -> None:
        self._sampled.offer(moment.position)
        if self.steps % self._every == 0:
            if len(self._waiting) == CHUNK:
                self._sum_waiting()
            self._waiting.append(moment.position.observation)
            self._ram.append(moment.ram)
        if self._cars:
            self._cars.see(self.steps)
        self.steps += 1

    def finish(self) -> _Episode:
        self._sum_waiting()
        sums = {stream: np.concatenate(parts) for stream, parts in self._sums.items()}
        means = {stream: parts[:, 0].mean() or np.nan for stream, parts in sums.items()}

        def strengths(observations: list[np.ndarray]) -> dict[str, np.ndarray]:
            maps = self._maps(observations)
            return {stream: maps[stream].sum(axis=(1, 2)) / means[stream] for stream in maps}

        positions, measures = self._sampled.items, Measures()
        if self._cars:
            measures = self._cars.measures(strengths)
            slots = enduro.nearest_car(np.array(self._ram))
            for stream, parts in sums.items():
                measures |= by_nearest_car(stream, slots, parts[:, 0], parts[:, 1:])
        found = strengths([position.observation for position in positions])
        return _Episode(stakes(self.player, positions), found, measures)

    def _sum_waiting(self) -> None:
        """Each map's total, and then its sum over each of Enduro's regions."""
        for stream, maps in self._maps(self._waiting).items():
            regions = np.einsum("ryx,tyx->rt", enduro.region_masks(), maps) if self._cars else []
            sums = np.column_stack([maps.sum(axis=(1, 2)), *regions])
            self._sums.setdefault(stream, []).append(sums)
        self._waiting = []

    def _maps(self, observations: list[np.ndarray]) -> dict[str, np.ndarray]:
        maps = saliency(self.player.agent, np.array(observations), self._method, seed=self._seed)
        return {stream: getattr(maps, stream) for stream in find_method(self._method).streams}


def _watch(
    watchers: list[_Watcher], played: list[_Episode], report: Callable[[int, str], None]
) -> None:
    """Add each one's episode to `played` when it ends."""
    for index, moment in episodes_together([watcher.player for watcher in watchers]):
        watcher = watchers[index]
        watcher.see(moment)
        if watcher.steps % CHUNK == 0:
            report(len(played), f"{watcher.player.agent.name}, step {watcher.steps:,}")
        if moment.outcome.ended:
            played.append(watcher.finish())


def by_stakes(levels: np.ndarray, strengths: np.ndarray, pooled: np.ndarray) -> dict[str, float]:
    """One episode's mean strengths, in classes that all episodes' `pooled` stakes define.

    Stakes are often tied, mostly at 0. A tie goes to the low class, which may so be the larger.
    """
    low_limit, high_limit = np.quantile(pooled, [LOW_QUANTILE, HIGH_QUANTILE])
    low = levels <= low_limit
    high = (levels >= high_limit) & ~low
    classes = {"low": low, "middle": ~low & ~high, "high": high}
    found = {f"strength, {name} stakes": mean_or_nan(strengths[c]) for name, c in classes.items()}
    ratio = found["strength, high stakes"] / (found["strength, low stakes"] or np.nan)
    return found | {"high over low stakes": ratio}


def _estimates(played: list[_Episode]) -> attention_plots.Estimates:
    """By stream and measure: the mean, its interval, and the episodes in which it was defined."""
    pooled, rows = np.concatenate([episode.stakes for episode in played]), []
    for levels, strengths, others in played:
        measures = Measures()
        for stream, found in strengths.items():
            measures |= {(stream, n): x for n, x in by_stakes(levels, found, pooled).items()}
        if len(strengths) == 2:
            value, advantage = (measures[stream, "high over low stakes"] for stream in strengths)
            measures["both", "advantage's rise less value's"] = advantage - value
        rows.append(
            measures | {("both", "share of states with no stakes"): np.mean(levels == 0)} | others
        )
    table = np.array([[row[key] for key in rows[0]] for row in rows])
    columns = zip(*mean_interval(table), np.isfinite(table).sum(axis=0), strict=True)
    return dict(zip(rows[0], columns, strict=True))
