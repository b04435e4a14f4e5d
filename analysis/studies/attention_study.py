"""The paper's Enduro claim, measured: does the advantage stream attend only when a car is close?"""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from analysis.maps.attribution import saliency
from analysis.maps.methods import find_method
from analysis.recording import enduro
from analysis.recording.player import AgentSource, Player, episodes_together
from analysis.recording.playing import load_agents
from analysis.recording.spool import CHUNK
from analysis.reporting.intervals import mean_interval
from analysis.reporting.plots import COLOURS, GREY, literal, save_figure, tidy
from repro.agents.agent import Agent
from repro.system.errors import UserError, require_at_least
from repro.system.files import check_output, write_csv
from repro.system.progress import Progress

_DISTANCES = ["beside", *map(str, range(1, enduro.SLOTS)), "no car"]
_NEAR, _FAR = slice(0, enduro.JUST_AHEAD + 1), slice(enduro.FAR_OFF, None)


class Looks(NamedTuple):
    """One stream over one game."""

    strength: np.ndarray  # by the nearest car's slot: the mean map total, over the game's mean
    shares: np.ndarray  # by region: its part of all the game's saliency
    near_over_far: float  # the mean total with a car near, over that with none near


def attention(
    agents: AgentSource | Sequence[AgentSource],
    out: str | Path,
    *,
    games: int = 5,
    method: str = "jacobian",
    every: int = 4,
    seed: int = 0,
    progress: bool = False,
) -> Path:
    """Each agent plays whole games of Enduro, with a map at one step in `every`.

    Writes attention.png, which it returns, and attention.csv. Intervals are 95% across games.
    """
    plot = Path(out) / "attention.png"
    require_at_least(2, games=games)
    require_at_least(1, every=every)
    require_at_least(0, seed=seed)
    find_method(method)
    loaded = load_agents(agents)
    if loaded[0].game.name != "enduro":
        raise UserError(f"This study reads Enduro's cars, and {loaded[0].name} plays another game.")
    check_output(plot, [".png"])
    results: list[dict[str, list[Looks]]] = [{} for _ in loaded]
    with Progress("Playing", progress) as bar:
        for index, (agent, streams) in enumerate(zip(loaded, results, strict=True)):
            for game in range(games):
                bar.update((index * games + game) / (games * len(loaded)), agent.name)
                for stream, looks in _watch(agent, seed + game, method, every).items():
                    streams.setdefault(stream, []).append(looks)
    names = [agent.name for agent in loaded]
    header = ["agent", "stream", "measure", "mean", "low", "high"]
    write_csv(plot.with_suffix(".csv"), header, _rows(names, results))
    save_figure(_draw(names, results, f"{find_method(method).caption} maps, {games} games"), plot)
    return plot


def _watch(agent: Agent, seed: int, method: str, every: int) -> dict[str, Looks]:
    masks, slots = enduro.region_masks(), []
    sums: dict[str, list[np.ndarray]] = {}
    moments = islice(
        episodes_together([Player(agent, np.random.default_rng(seed))]), 0, None, every
    )
    while chunk := list(islice(moments, CHUNK)):
        slots.append(enduro.nearest_car(np.array([moment.ram for _, moment in chunk])))
        observations = np.array([moment.position.observation for _, moment in chunk])
        for stream, maps in saliency(agent, observations, method, seed=seed)._asdict().items():
            if maps is not None:
                parts = [maps.sum(axis=(1, 2)), *np.einsum("ryx,tyx->rt", masks, maps)]
                sums.setdefault(stream, []).append(np.array(parts))
    return {
        stream: summarise(np.concatenate(slots), *np.split(np.hstack(parts), [1]))
        for stream, parts in sums.items()
    }


def summarise(slots: np.ndarray, totals: np.ndarray, in_regions: np.ndarray) -> Looks:
    """From each step's slot [T], map total [1, T] and sum over each region [regions, T]."""
    steps = np.bincount(slots, minlength=len(_DISTANCES))
    summed = np.bincount(slots, totals[0], minlength=len(_DISTANCES))
    with np.errstate(invalid="ignore", divide="ignore"):  # a distance that never occurs is NaN
        near, far = (summed[part].sum() / steps[part].sum() for part in (_NEAR, _FAR))
        shares = in_regions.sum(axis=1) / totals.sum()
        return Looks(summed / steps / totals.mean(), shares, near / far)


def _rows(names: list[str], results: list[dict[str, list[Looks]]]) -> list[list[object]]:
    measures = [
        *(f"strength, nearest car: {distance}" for distance in _DISTANCES),
        *(f"share on {region}" for region in enduro.REGIONS),
        "near over far",
    ]
    return [
        [name, stream, measure, *np.round(numbers, 4)]
        for name, streams in zip(names, results, strict=True)
        for stream, games in streams.items()
        for measure, *numbers in zip(
            measures, *mean_interval([np.hstack(looks) for looks in games]), strict=True
        )
    ]


def _draw(names: list[str], results: list[dict[str, list[Looks]]], basis: str) -> Figure:
    drawn = Figure(figsize=(10, 0.6 + 3.2 * len(names)), layout="constrained")
    grid = drawn.subplots(len(names), 2, squeeze=False, sharey="col", width_ratios=[3, 2])
    areas, places = enduro.region_masks().mean(axis=(1, 2)), np.arange(len(enduro.REGIONS))
    for (by_distance, by_region), name, streams in zip(grid, names, results, strict=True):
        by_region.bar(places - 0.27, areas, 0.25, color="#c9ced6", label="area of the region")
        for index, (stream, games) in enumerate(streams.items()):
            colour = COLOURS[stream == "advantage"]
            mean, low, high = mean_interval([looks.strength for looks in games])
            by_distance.plot(_DISTANCES, mean, "o-", color=colour)
            by_distance.fill_between(_DISTANCES, low, high, color=colour, alpha=0.2, linewidth=0)
            mean, low, high = mean_interval([looks.shares for looks in games])
            spread = [mean - low, high - mean]
            by_region.bar(
                places + 0.27 * index, mean, 0.25, yerr=spread, color=colour, label=stream
            )
        by_distance.axhline(1, color=GREY, linestyle=":", linewidth=1)
        by_distance.set_title(literal(name), loc="left", weight="bold")
        by_distance.set(xlabel="Nearest car (6 is at the horizon)", ylabel="Map total / game mean")
        by_region.set_xticks(places, enduro.REGIONS)
        by_region.set(ylabel="Share of the map")
        tidy(by_distance)
        tidy(by_region)
    grid[0, 0].set_ylim(bottom=0)
    handles, labels = grid[0, 1].get_legend_handles_labels()
    title = f"{basis}, 95% intervals across games"
    drawn.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False, title=title)
    return drawn
