"""The attention study's measures for Enduro, where the cars can be read and removed in RAM."""

from collections.abc import Callable
from itertools import repeat
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from analysis.maps.attribution import saliency
from analysis.recording import enduro
from analysis.recording.edits import edited, ram_by_frame
from analysis.recording.player import Player

Measures = dict[tuple[str, str], float]  # of one episode, by stream and name

DISTANCES = ["beside", *map(str, range(1, enduro.SLOTS)), "no car"]
SITUATIONS = ["cars far off", "harmless traffic", "collision course"]
EDITS = ["far car removed", "harmless car removed", "threatening car removed", "score changed"]
TRIAL_EVERY = 50  # steps

_STREAMS = ("value", "advantage")


class _Trial(NamedTuple):
    edit: str | None  # None for a car of none of the three kinds
    effects: np.ndarray  # |change| of V, and the root mean square change of the advantages
    painted: np.ndarray | None  # the same as the objects method paints it, for a visible car


def mean_or_nan(numbers: npt.ArrayLike) -> float:
    return float(np.mean(numbers)) if np.size(numbers) else np.nan  # type: ignore[arg-type]


def by_nearest_car(
    stream: str, slots: np.ndarray, totals: np.ndarray, in_regions: np.ndarray
) -> Measures:
    """From each step's nearest slot [T], map total [T] and sum over each region [T, regions]."""
    strengths = totals / (totals.mean() or np.nan)
    found = {
        f"strength, nearest car: {distance}": mean_or_nan(strengths[slots == slot])
        for slot, distance in enumerate(DISTANCES)
    }
    shares = in_regions.sum(axis=0) / (totals.sum() or np.nan)
    found |= {f"share on {name}": x for name, x in zip(enduro.REGIONS, shares, strict=True)}
    near, far = strengths[slots <= enduro.JUST_AHEAD], strengths[slots >= enduro.FAR_OFF]
    found["near over far"] = mean_or_nan(near) / (mean_or_nan(far) or np.nan)
    return {(stream, name): number for name, number in found.items()}


class CarTrials:
    """At intervals in an episode, removes each car in turn and changes the score panel."""

    def __init__(self, player: Player, rng: np.random.Generator) -> None:
        self._player, self._rng = player, rng
        self._observations: list[np.ndarray] = []
        self._situations: list[str | None] = []
        self._panels: list[dict[int, int]] = []
        self._trials: list[_Trial] = []

    def see(self, step: int) -> None:
        """To be called after each step of the player."""
        emulator, recent = self._player.emulator, self._player.recent
        if step % TRIAL_EVERY:
            return
        position, ram = recent[-1].position, recent[-1].ram
        threat, slots = enduro.threatening_car(emulator, position), enduro.cars(ram)
        situation = None
        if threat is not None:
            situation = "collision course"
        elif slots and enduro.harmless(emulator, position):
            situation = "cars far off" if slots[0] >= enduro.FAR_OFF else "harmless traffic"
        self._observations.append(position.observation)
        self._situations.append(situation)
        frames = ram_by_frame(emulator, recent)
        changes: list = [enduro.without_cars(frames, [slot]) for slot in slots]
        edits = [_kind_of_car(slot, threat, situation) for slot in slots]
        if self._panels:  # the panel of a random earlier moment of this episode
            changes.append(repeat(self._panels[self._rng.integers(len(self._panels))]))
            edits.append("score changed")
        self._panels.append(enduro.panel_of(ram))
        self._try(position.observation, edits, [edited(emulator, recent, c)[0] for c in changes])

    def _try(
        self, observation: np.ndarray, edits: list[str | None], altered: list[np.ndarray]
    ) -> None:
        agent = self._player.agent
        value, advantage = (
            x.cpu().numpy() for x in agent.streams(np.array([observation, *altered]))[:2]
        )
        effects = np.column_stack(
            [abs(value - value[0]), np.sqrt(np.mean((advantage - advantage[0]) ** 2, axis=1))]
        )
        maps = np.array(saliency(agent, observation[None], "objects")).reshape(2, -1)
        for edit, after, effect in zip(edits, altered, effects[1:], strict=True):
            difference = abs(after[-1].astype(int) - observation[-1])
            seen = difference.any() and edit != "score changed"
            self._trials.append(
                _Trial(edit, effect, maps[:, difference.argmax()] if seen else None)
            )

    def measures(self, strengths: Callable[[list[np.ndarray]], dict[str, np.ndarray]]) -> Measures:
        found, situations = Measures(), np.array(self._situations)
        for stream, levels in strengths(self._observations).items():
            means = {name: mean_or_nan(levels[situations == name]) for name in SITUATIONS}
            found |= {(stream, f"strength, {name}"): mean for name, mean in means.items()}
            ratio = means["collision course"] / (means["harmless traffic"] or np.nan)
            found[stream, "collision course over harmless traffic"] = ratio
        pairs = [(t.effects, t.painted) for t in self._trials if t.painted is not None]
        in_ram, painted = np.reshape(pairs, (-1, 2, 2)).transpose(1, 2, 0)
        for index, stream in enumerate(_STREAMS):
            for edit in EDITS:
                effects = [trial.effects[index] for trial in self._trials if trial.edit == edit]
                found[stream, f"change, {edit}"] = mean_or_nan(effects)
            varies = len(pairs) > 2 and np.ptp(in_ram[index]) and np.ptp(painted[index])
            likeness = np.corrcoef(in_ram[index], painted[index])[0, 1] if varies else np.nan
            found[stream, "objects against removal in RAM, correlation"] = likeness
        found["both", "share of visible cars that objects finds"] = mean_or_nan(painted.any(axis=0))
        return found


def _kind_of_car(slot: int, threat: int | None, situation: str | None) -> str | None:
    if slot == threat:
        return "threatening car removed"
    if slot >= enduro.FAR_OFF:
        return "far car removed"
    return "harmless car removed" if situation == "harmless traffic" else None
