"""One moment of play as it was and as edited, with the agent's streams and maps for both."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.drawing.overlays import enlarged, find_palette
from analysis.drawing.sheets import PANEL_INCHES, SUFFIXES, Painter, name_row, save_sheet, show
from analysis.maps.attribution import Action, ask
from analysis.maps.methods import find_method, layer_for
from analysis.recording import enduro
from analysis.recording.edits import Sight, edited, erasing, pasting, ram_by_frame
from analysis.recording.moments import SEARCH_STEPS
from analysis.recording.player import AgentSource, Moment, Player
from analysis.recording.playing import revisit
from analysis.reporting.plots import COLOURS, GREY, tidy
from repro.agents.agent import Agent
from repro.agents.checkpoints import load_agent
from repro.atari.emulator import Emulator, picture
from repro.config.kinds import LABELS
from repro.config.plugins import takes_plugin
from repro.system.errors import UserError, require_at_least
from repro.system.files import check_output
from repro.system.notebook import ShownPath


class WhatIf(NamedTuple):
    """In each array, row 0 is the original and row 1 the edited moment."""

    path: Path
    observations: np.ndarray  # uint8 [2, 4, 84, 84]
    screens: np.ndarray  # uint8 [2, height, 160, 3]
    value: np.ndarray  # [2]
    advantage: np.ndarray  # [2, actions]
    summary: str

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return ShownPath(self.path)._repr_mimebundle_()


@takes_plugin
def what_if(
    agent: AgentSource,
    out: str | Path,
    *,
    at: int,
    ram: Mapping[int, int] | None = None,
    erase: Sequence[Sequence[int]] = (),
    paste: Sequence[Sequence[int]] = (),
    remove_car: int | Sequence[int] = (),
    remove_all_cars: bool = False,
    score: int | None = None,
    odometer: int | None = None,
    method: str = "jacobian",
    seed: int = 0,
    action: Action = None,
    versus: Action = None,
    layer: str | None = None,
    palette: str = "red",
    strength: float = 1.0,
    device: str = "auto",
    progress: bool = False,
) -> WhatIf:
    """Go back to step `at`, edit it, and draw it below the original as .png or .pdf.

    `ram` maps bytes to values. Each `paste` is (x, y, width, height, to_x, to_y) and each `erase`
    (x, y, width, height), in that order and in the screen's pixels. The other edits are Enduro's:
    `remove_car` takes slots, and `score` is the count of cars left to pass. Every edit holds in
    all four frames of the observation.
    """
    out, colours = Path(out), find_palette(palette, strength)
    find_method(method)
    painter = Painter(layer_for([method], layer), colours, action, versus, seed)
    check_output(out, SUFFIXES)
    require_at_least(0, at=at)
    loaded, slots = load_agent(agent, device), np.ravel(remove_car).tolist()
    ask(loaded, action, versus, seed)
    written = enduro.showing(score, odometer) | (enduro.empty_road() if remove_all_cars else {})
    if (slots or written) and loaded.game.name != "enduro":
        raise UserError(
            f"Cars, the score and the odometer can be edited only in Enduro. In "
            f"{loaded.game.title}, use --ram, --erase or --paste."
        )
    written |= ram or {}
    player = Player(loaded, np.random.default_rng(seed))
    emulator = player.emulator
    emulator.set_ram(written)  # to refuse bad bytes before the long play, which restores the RAM
    shape = emulator.screen.shape
    paints = [*(pasting(one, shape) for one in paste), *(erasing(one, shape) for one in erase)]
    length = max(SEARCH_STEPS, at + 1)
    (recent,), reference = revisit(player, [at], length, progress)
    if (slots or written) and len(recent) == 1:
        raise UserError(
            f"Step {at:,} starts an episode, so no frame follows an edit of its RAM. Choose a "
            "later step."
        )
    removals = _removals(emulator, recent, slots, at) if slots else repeat({})
    position = recent[-1].position
    sights = [
        Sight(position.observation, picture(emulator.game, position.screens)),
        edited(emulator, recent, (removal | written for removal in removals), paints),
    ]
    observations, screens = map(np.array, zip(*sights, strict=True))
    value, advantage = (part.cpu().numpy() for part in loaded.streams(observations)[:2])
    edits = [
        *(f"byte {index} set to {level}" for index, level in (ram or {}).items()),
        *(f"pasted {','.join(map(str, one))}" for one in paste),
        *(f"erased {','.join(map(str, one))}" for one in erase),
        *(f"removed the car in slot {slot}" for slot in slots),
        *(["removed all cars"] if remove_all_cars else []),
        *([] if score is None else [f"score set to {score}"]),
        *([] if odometer is None else [f"odometer set to {odometer}"]),
    ]
    summary = _summary(loaded, observations, value, advantage)
    if loaded.game.name == "enduro":
        summary += f" {_slots_taken(recent[-1], at)}"
    caption = (
        f"{loaded.name}, seed {seed}, step {at:,}. Edits: {'; '.join(edits) or 'none'}. {summary} "
        + painter.legend(loaded, f"{length:,} steps of play")
    )
    drawn = _draw(loaded, painter, method, sights, reference, advantage)
    return WhatIf(save_sheet(drawn, caption, out), observations, screens, value, advantage, summary)


def _removals(
    emulator: Emulator, recent: Sequence[Moment], slots: list[int], at: int
) -> list[dict[int, int]]:
    for slot in slots:
        if slot not in enduro.cars(recent[-1].ram):
            raise UserError(f"There is no car in slot {slot}. {_slots_taken(recent[-1], at)}")
    return enduro.without_cars(ram_by_frame(emulator, recent), slots)


def _slots_taken(moment: Moment, at: int) -> str:
    taken = ", ".join(map(str, enduro.cars(moment.ram))) or "none"
    return f"Slots with a car at step {at:,}: {taken} (0 is beside the player, 6 at the horizon)."


def _summary(
    agent: Agent, observations: np.ndarray, value: np.ndarray, advantage: np.ndarray
) -> str:
    if np.array_equal(*observations):
        return "The agent sees exactly what it saw before."
    before, after = (agent.action_names[best] for best in advantage.argmax(axis=1))
    choice = f"stays {before}" if before == after else f"changes from {before} to {after}"
    moved = np.sqrt(np.mean(np.diff(advantage, axis=0) ** 2))
    numbers = "advantages" if LABELS[agent.heads].has_q else "logits"
    return (
        f"V goes from {value[0]:.2f} to {value[1]:.2f}, the {numbers} move by {moved:.2f} (root "
        f"mean square), and the best action {choice}."
    )


def _draw(
    agent: Agent,
    painter: Painter,
    method: str,
    sights: list[Sight],
    reference: np.ndarray,
    advantage: np.ndarray,
) -> Figure:
    rows = painter.panels(agent, method, sights, reference)
    height, width = sights[0].screen.shape[:2]
    columns = len(rows[0]) + 2
    size = (PANEL_INCHES * columns + 2.2, 2 * PANEL_INCHES * height / width + 1.1)
    drawn = Figure(figsize=size, layout="constrained")
    grid = drawn.subplots(2, columns)
    for index, (game, *maps, bars) in enumerate(grid):
        # The ticks count the screen's pixels, so that a rectangle can be read off them.
        game.imshow(enlarged(sights[index].screen, 4), extent=(0, width, height, 0))
        game.tick_params(labelsize=8, colors=GREY)
        name_row(game, ("Original", "Edited")[index])
        for axes, panel in zip(maps, rows[index], strict=True):
            show(axes, panel, titled=index == 0)
        _bars(bars, agent.action_names, advantage[index], abs(advantage).max() or 1.0)
    grid[0, 0].set_title("GAME", size=13, weight="bold")
    grid[0, -1].set_title(LABELS[agent.heads].bars, size=13, weight="bold")
    return drawn


def _bars(axes: Axes, names: Sequence[str], advantages: np.ndarray, longest: float) -> None:
    colours = ["#aab2c0"] * len(names)
    colours[advantages.argmax()] = COLOURS[1]
    axes.bar_label(axes.barh(names, advantages, color=colours), fmt="%.2f", size=8, padding=2)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set(xlim=(-1.5 * longest, 1.5 * longest), ylim=(len(names) - 0.5, -0.5))
    axes.tick_params(labelsize=8)
    tidy(axes)
