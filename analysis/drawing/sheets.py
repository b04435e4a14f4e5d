"""Still pictures of states under their maps, and the sheets on which figures lay them out."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.drawing.overlays import Palette, Scale, overlay
from analysis.maps.attribution import Action, ask, saliency
from analysis.maps.methods import find_method
from analysis.recording.edits import Sight
from analysis.reporting.plots import GREY, literal, save_figure
from repro.agents.agent import Agent
from repro.config.kinds import LABELS
from repro.system.notebook import ShownPath

SUFFIXES = [".png", ".pdf"]
PANEL_INCHES = 2.7

_ZOOM = 4
_HEADER_INCHES = 0.3


class Panel(NamedTuple):
    picture: np.ndarray
    title: str
    note: str


@dataclass(frozen=True)
class Painter:
    """Everything about a figure's maps but the agent and the states."""

    layers: dict[str, str | None]  # each method, with the layer that it reads
    palette: Palette
    action: Action
    versus: Action
    seed: int

    def panels(
        self, agent: Agent, method: str, sights: Sequence[Sight], reference: np.ndarray
    ) -> list[list[Panel]]:
        """Each state's streams, on scales that are fitted to them and to `reference`."""
        observations = np.array([sight.observation for sight in sights])
        maps = saliency(
            agent,
            np.concatenate([observations, reference]),
            method,
            action=self.action,
            versus=self.versus,
            seed=self.seed,
            layer=self.layers[method],
        )
        values, advantages, _ = agent.streams(observations)
        notes = {
            "value": [f"V = {value:.2f}" for value in values],
            "advantage": [f"best: {agent.action_names[row.argmax()]}" for row in advantages],
        }
        panels: list[list[Panel]] = [[] for _ in sights]
        for stream in find_method(method).streams:
            stream_maps = getattr(maps, stream)
            scale = Scale.fit([stream_maps], method)
            for row, sight, one, note in zip(
                panels, sights, stream_maps, notes[stream], strict=False
            ):
                picture = overlay(sight.screen, scale.strength(one), self.palette, _ZOOM)
                row.append(Panel(picture, getattr(LABELS[agent.heads], stream), note))
        return panels

    def legend(self, agent: Agent, scale: str) -> str:
        """What the colour means. `scale` names the states that each stream's scale comes from."""
        labels, question = LABELS[agent.heads], ask(agent, self.action, self.versus)
        names = dict(enumerate(agent.action_names))
        asked = names.get(question.action, "the best action")  # type: ignore[arg-type]
        if question.versus is not None:
            asked += f" rather than {names[question.versus]}"
        usual = question.action is None and question.versus is None
        meanings = [
            f"{method.caption}, {'all actions' if method.all_actions and usual else asked}"
            for method in map(find_method, self.layers)
        ]
        derived = f" {labels.origin} are derived." if labels.derived else ""
        return (
            f"{self.palette.colour_name} marks what each stream depends on "
            f"({'; '.join(meanings)}). Each map has one scale for {scale}.{derived} A fast "
            "object shows twice, because the agent sees two screens at once."
        )


def sheet(
    blocks: Sequence[Sequence[Sequence[Panel]]],
    row_titles: Sequence[str],
    block_titles: Sequence[str],
    inches: float = PANEL_INCHES,
) -> Figure:
    """Blocks side by side, each with the same rows of panels. Empty titles take no room."""
    widths = [max(map(len, block)) for block in blocks]
    height, width = blocks[0][0][0].picture.shape[:2]
    header = _HEADER_INCHES if any(block_titles) else 1e-3
    heights = [header, *[inches * height / width] * len(row_titles)]
    columns = [size for count in widths for size in [*[inches] * count, 0.1]][:-1]
    size = (max(4.5, 1.04 * sum(columns) + 0.5), sum(heights) + 0.35 * len(heights))
    drawn = Figure(figsize=size, layout="constrained")
    grid = drawn.add_gridspec(
        len(heights), len(columns), width_ratios=columns, height_ratios=heights
    )
    left = 0
    for block, title, count in zip(blocks, block_titles, widths, strict=True):
        above = drawn.add_subplot(grid[0, left : left + count])
        above.set_axis_off()
        text = literal(textwrap.shorten(title, 19 * count, placeholder="…"))
        above.text(0.5, 0.4, text, size=15, weight="bold", ha="center", va="center")
        first = max(block, key=len)[0]
        absent = Panel(np.full_like(first.picture, 255), first.title, "no map by this method")
        for row, panels in enumerate(block):
            for column, panel in enumerate([*[absent] * (count - len(panels)), *panels]):
                axes = drawn.add_subplot(grid[row + 1, left + column])
                show(axes, panel, titled=row == 0)
                if left + column == 0 and row_titles[row]:
                    name_row(axes, row_titles[row])
        left += count + 1
    return drawn


def show(axes: Axes, panel: Panel, titled: bool) -> None:
    axes.imshow(panel.picture, interpolation="none")
    axes.set(xticks=[], yticks=[])
    axes.set_xlabel(panel.note, size=10, color=GREY)
    if titled:
        axes.set_title(panel.title, size=13, weight="bold")


def name_row(axes: Axes, title: str) -> None:
    axes.set_ylabel(literal(textwrap.fill(title, 26, max_lines=3)), size=13, weight="bold")


def save_sheet(drawn: Figure, caption: str, out: Path) -> Path:
    lines = textwrap.wrap(caption, int(15.5 * drawn.get_figwidth()))
    drawn.set_figheight(drawn.get_figheight() + 0.14 * len(lines))
    drawn.supxlabel(literal("\n".join(lines)), x=0.01, ha="left", size=8, color=GREY)
    save_figure(drawn, out, dpi=200)
    return ShownPath(out)
