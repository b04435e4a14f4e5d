"""The panels of the corridor's page."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from analysis.reporting.plots import COLOURS, GREY, legend_below, line_style, panel
from analysis.studies import lesson_figures
from analysis.studies.corridor_claim import ACTION_COUNTS, Claim, Trial
from analysis.studies.lesson_figures import FORMULAS, NETWORKS
from repro.corridors import GOALS, STATES, Corridor
from repro.policy_evaluation import History

_ERROR_OF_Q = "Squared error of Q, summed"
_CLEARING = {"color": "white", "pad": 0}  # behind text that lies over a line


def draw_corridor(corridor: Corridor) -> Figure:
    figure, axes = panel("The corridor, coloured by true value", height=2.0)
    values = np.full((10, 52), np.nan)
    values[tuple(np.transpose(STATES)[::-1])] = corridor.values
    edges = (np.arange(count + 1) - 0.5 for count in values.shape[::-1])
    cells = axes.pcolormesh(*edges, values, cmap="viridis", vmin=0, vmax=1, ec="white", lw=0.3)
    key = axes.inset_axes((0.3, 0.3, 0.4, 0.05))
    figure.colorbar(cells, key, orientation="horizontal", ticks=[0, 0.5, 1], label="Value")
    for (x, y), reward in zip(GOALS, corridor.rules.goal_rewards, strict=True):
        axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, color=COLOURS[1]))
        inwards = -1.2 if x else 1.2
        axes.text(x + inwards, y, f"Reward {reward:g}", ha="right" if x else "left", va="center")
    axes.text(1.2, 0, "Start", va="center")
    axes.set(xlim=(-0.5, 51.5), ylim=(-0.5, 9.5))
    axes.set_axis_off()
    return figure


def draw_leads(claims: list[Claim], optimizer: str) -> Figure:
    """One row for each of an optimiser's set-ups, with a mark for each number of actions."""
    own = [claim for claim in claims if claim.optimizer == optimizer]
    figure, axes = panel(f"Dueling's lead with {optimizer}", height=1.0 + 0.55 * len(own))
    rows = np.arange(len(own))
    for index, count in enumerate(ACTION_COUNTS):
        lead, low, high = np.transpose([claim.leads[index] for claim in own])
        style: dict[str, Any] = line_style(index) | {"linestyle": "none", "linewidth": 1.2}
        reach = [lead - low, high - lead]
        axes.errorbar(lead, rows + 0.18 * index, xerr=reach, label=f"{count} actions", **style)
    beside = axes.get_yaxis_transform()
    for row, claim in enumerate(own):
        name = claim.description + " (diverged)" * bool(claim.diverged)
        axes.text(0.02, row - 0.2, name, size=9, transform=beside, bbox=_CLEARING)
    ends = [end for claim in claims if not claim.diverged for lead in claim.leads for end in lead]
    axes.axvline(1, color=GREY, zorder=1)
    axes.set(xlim=(min([*ends, 0.5]) / 1.1, max([*ends, 2]) * 1.1))
    axes.set(ylim=(len(own) - 0.4, -0.55), yticks=[])
    axes.set_xlabel("Regular error ÷ dueling error, with 95% intervals", size=9)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    return legend_below(figure)


def draw_curves(claim: Claim, histories: Mapping[Trial, History]) -> Figure:
    figure, axes = panel(claim.name)
    for index, count in enumerate(ACTION_COUNTS):
        for kind, name, dashes in (("single", "Regular", ":"), ("mean", "Dueling", "-")):
            history = histories[Trial(claim.choice, claim.optimizer, kind, count)]
            style = line_style(index) | {"linestyle": dashes, "linewidth": 1.3}
            style["markerfacecolor"] = "white" if kind == "single" else style["color"]
            label = f"{name}, {count} actions"
            _median(axes, history.iterations, history.squared_errors, label, style)
    axes.set(xscale="log", ylabel=_ERROR_OF_Q)
    return legend_below(figure)


def draw_aggregators(histories: Mapping[str, History]) -> tuple[Figure, Figure]:
    """The error of the V stream, and that of Q."""
    value, value_axes = panel("How far the V stream is from the true value")
    q, q_axes = panel("How far Q is from the true Q")
    for index, (kind, history) in enumerate(histories.items()):
        _median(value_axes, history.iterations, history.value_errors, kind, line_style(index))
        _median(q_axes, history.iterations, history.squared_errors, kind, line_style(index))
    value_axes.set_ylabel("Error of V, root mean square")
    q_axes.set_ylabel(_ERROR_OF_Q)
    return legend_below(value), legend_below(q)


def draw_shift(kind: str, history: History) -> Figure:
    figure, axes = panel(f"{kind}: {FORMULAS[kind]}", height=2.6)
    lesson_figures.draw_value_stream(axes, history)
    return legend_below(figure)


def draw_update(kind: str, moves: dict[str, np.ndarray]) -> Figure:
    figure, axes = panel(NETWORKS[kind])
    lesson_figures.draw_moves(axes, moves)
    return legend_below(figure)


def _median(
    axes: Axes, iterations: np.ndarray, by_seed: np.ndarray, label: str, style: dict[str, Any]
) -> None:
    middle = np.median(np.where(np.isnan(by_seed), np.inf, by_seed), axis=1)
    axes.plot(iterations, middle, label=label, markevery=0.2, **style)
    axes.set(xlabel="Updates", yscale="log")
