"""Gathering runs for a comparison: their scores, and which of them are seeds of one recipe."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from operator import attrgetter
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

import repro
from repro.agents import run_files
from repro.agents.run_files import Score
from repro.agents.sources import locate
from repro.config.presets import in_effect, make_settings
from repro.system.errors import UserError
from repro.system.files import PARTIAL_PREFIX
from repro.training.ownership import read_config

if TYPE_CHECKING:
    from analysis.recording.playing import AgentSource

WINDOW_GAMES, WINDOW_SHARE = 10, 0.05
_ORDER = {"dueling": 0, "ddqn": 1, "dqn": 2}
_IN_THE_NAME = ("game", "agent", "seed")


@dataclass(frozen=True)
class Result:
    """One run, or one checkpoint without a curve."""

    name: str
    recipe: dict[str, Any]
    episodes: list[Score]
    evaluation: list[float]  # the games of its last evaluation, if any
    evaluated_frames: int
    card: dict[str, Any]  # all that the evaluation measured, where that was kept
    best_score: float | None = None

    def recent_score(self, axis: str, at: float) -> float:
        """The mean training score up to `at` frames or seconds.

        It covers the last 5% of that span, or the last 10 games if those are more.
        """
        edges = (at * (1 - WINDOW_SHARE), at)
        first, end = (bisect_right(self.episodes, edge, key=attrgetter(axis)) for edge in edges)
        games = self.episodes[max(0, min(first, end - WINDOW_GAMES)) : end]
        return fmean([game.score for game in games]) if games else np.nan


@dataclass(frozen=True)
class Group:
    """Runs that differ only in their seed."""

    game: str
    label: str
    results: list[Result]

    @property
    def curves(self) -> list[Result]:
        return [result for result in self.results if result.episodes]

    def reach(self, axis: str) -> float:
        """The frames or seconds that all its curves cover."""
        return min((getattr(result.episodes[-1], axis) for result in self.curves), default=0)


def gather(sources: Iterable["AgentSource"], best: bool, progress: bool) -> list[Group]:
    places = list(dict.fromkeys(place for source in sources for place in _places(source)))
    if not places:
        raise UserError("Name at least one run folder or shipped agent.")
    results = [
        _read_run(place, best, progress)
        if isinstance(place, Path) and place.is_dir()
        else _play(place, progress)
        for place in places
    ]
    # The paper's order, so that the dueling agent is held against its baselines.
    results.sort(key=lambda result: _ORDER.get(result.recipe["agent"], len(_ORDER)))
    by_game: dict[str, list[list[Result]]] = {}
    for result in results:
        families = by_game.setdefault(result.recipe["game"], [])
        family = next((family for family in families if _belongs(result, family)), None)
        if family is None:
            families.append([result])
        else:
            family.append(result)
    return [
        Group(game, label, family)
        for game, families in by_game.items()
        for label, family in zip(_labels(families), families, strict=True)
    ]


def differences(recipes: Sequence[dict[str, Any]]) -> list[str]:
    """The settings, other than game, agent and seed, that differ where recipes have them."""
    names = dict.fromkeys(name for recipe in recipes for name in recipe if name not in _IN_THE_NAME)
    return [name for name in names if len({r[name] for r in recipes if name in r}) > 1]


def _belongs(result: Result, family: list[Result]) -> bool:
    """The same seed twice is one run seen twice, not two samples."""
    seeds = [member.recipe["seed"] for member in family]
    same_recipe = result.recipe | {"seed": seeds[0]} == family[0].recipe
    return same_recipe and result.recipe["seed"] not in seeds


def _labels(families: list[list[Result]]) -> list[str]:
    """The agent, and as little more as tells two groups apart."""
    labels = []
    for first, *_ in families:
        recipe = first.recipe
        rivals = [f[0].recipe for f in families if f[0].recipe["agent"] == recipe["agent"]]
        names = differences(rivals)
        if "preset" in names:
            alike = [rival for rival in rivals if rival.get("preset") == recipe.get("preset")]
            names = ["preset", *differences(alike)]
        told = [f"{name} {recipe[name]}" for name in names if name in recipe]
        labels.append(", ".join([recipe["agent"], *told]))
    return [
        f"{label} ({family[0].name})" if labels.count(label) > 1 else label
        for label, family in zip(labels, families, strict=True)
    ]


def _places(source: "AgentSource") -> Iterator["AgentSource"]:
    if not isinstance(source, str | Path):
        yield source
        return
    place = locate(source).resolve()
    if place.is_file():
        yield place
        return
    found = [log.parent for log in sorted(place.rglob(run_files.EPISODES))]
    found = [f for f in found if (f / run_files.CONFIG).is_file() and PARTIAL_PREFIX not in str(f)]
    if not found:
        raise UserError(
            f"{place} holds no run: one has a {run_files.CONFIG} and an {run_files.EPISODES}."
        )
    yield from found


def _read_run(folder: Path, best: bool, progress: bool) -> Result:
    card = run_files.read_card(folder) if (folder / run_files.CARD).is_file() else {}
    scores, frames = card.get("scores", []), card.get("frames_trained", 0)
    if (folder / run_files.EVALUATIONS).is_file():
        games = run_files.read_scores(folder / run_files.EVALUATIONS)
        frames = games[-1].frames if games else 0
        scores = [game.score for game in games if game.frames == frames]
    recipe = make_settings(read_config(folder)).recipe()
    episodes = run_files.read_scores(folder / run_files.EPISODES)
    card = card if card.get("frames_trained") == frames else {}
    played = best and (folder / run_files.BEST).is_file()
    best_score = repro.evaluate(folder / run_files.BEST, progress=progress).mean if played else None
    return Result(folder.name, recipe, episodes, scores, frames, card, best_score)


def _play(source: "AgentSource", progress: bool) -> Result:
    agent = repro.load_agent(source)
    rules = asdict(agent.game)
    recipe = {"game": rules.pop("name"), "agent": agent.origin or agent.kind, "seed": 0, **rules}
    if agent.settings:
        recipe = make_settings(in_effect(agent.settings)).recipe()
    played = repro.evaluate(agent, progress=progress)
    return Result(agent.name, recipe, [], played.scores, agent.frames, played.as_dict())
