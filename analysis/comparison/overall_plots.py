"""The plots across games."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from analysis.comparison.arms import Arm
from analysis.comparison.curves import draw_arm, frames_axis
from analysis.comparison.overall import Band, Overall
from analysis.comparison.pairs import Pair
from analysis.reporting.plots import GREY, legend_below, line_style, panel
from repro.atari.games import game_title
from repro.scores import action_count

_WIDEST_GAIN = 2.0  # beyond this, an axis of gains is logarithmic


def progress_plot(overall: Overall) -> Figure | None:
    basis, bands = overall.progress
    if not bands:
        return None
    figure, axes = panel(f"Interquartile mean in {basis}, {len(overall.meetings)} games")
    _draw_bands(axes, bands)
    frames_axis(axes)
    axes.set_ylabel("Human-normalised score")
    return legend_below(figure)


def profile_plot(overall: Overall) -> Figure:
    figure, axes = panel(f"Performance profile over {len(overall.meetings)} games")
    _draw_bands(axes, overall.profiles)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="Human-normalised score", ylabel="Runs above that score", ylim=(-0.03, 1.03))
    return legend_below(figure)


def _draw_bands(axes: Axes, bands: Mapping[Arm, Band]) -> None:
    for arm, band in bands.items():
        draw_arm(axes, arm, *band)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def gain_bars(pair: Pair) -> Figure:
    """The paper's figure of eq. 10. A bar has the colour of the arm that is ahead."""
    gains, games = zip(*sorted((gain, game) for game, gain in pair.gains.items()), strict=True)
    figure, axes = panel(_title(pair), height=1.2 + 0.14 * max(len(games), 5))
    colours = [line_style((pair.baseline if g < 0 else pair.agent).style)["color"] for g in gains]
    bars = axes.barh(list(map(game_title, games)), gains, color=colours)
    labels = [f"{gain:+.1%}".replace("-", "−") for gain in gains]
    axes.bar_label(bars, labels, padding=2, fontsize=8)
    axes.tick_params(axis="y", labelsize=8.5, length=0)
    axes.grid(axis="y", visible=False)
    axes.axvline(0, color=GREY, linewidth=1)
    low, high = min(0, *gains), max(0, *gains)
    room = 0.35 * (high - low) or 0.01
    axes.set(xlim=(low - room * (low < 0), high + room), ylim=(-0.6, len(games) - 0.4))
    axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("Gain (the paper's eq. 10)")
    return figure


def gains_by_actions(pair: Pair) -> list[tuple[int, float]]:
    """Each game's number of actions, as the agent played it, with its gain."""
    full = pair.agent.recipe.get("full_action_space") is True
    return [(action_count(game, full), gain) for game, gain in pair.gains.items()]


def actions_plot(pair: Pair) -> Figure:
    """The paper claims that the dueling network gains more where there are more actions."""
    figure, axes = panel(_title(pair))
    actions, gains = zip(*gains_by_actions(pair), strict=True)
    style = line_style(pair.agent.style)
    axes.plot(actions, gains, style["marker"], color=style["color"], fillstyle="none")
    axes.axhline(0, color=GREY, linewidth=1)
    if max(map(abs, gains)) > _WIDEST_GAIN:
        axes.set_yscale("symlog", linthresh=1, linscale=2)
        axes.set_yticks([-10, -3, -1, -0.5, 0, 0.5, 1, 3, 10, 30, 100])
        axes.set_ylim(min(-0.1, 1.3 * min(gains)), max(0.1, 1.3 * max(gains)))
        axes.minorticks_off()
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(
        xlabel="Actions in the game",
        ylabel="Gain (the paper's eq. 10)",
        xlim=(2, 19),
        xticks=range(3, 19, 3),
    )
    return figure


def _title(pair: Pair) -> str:
    return f"Gain of {pair.agent.label} over {pair.baseline.label}"
