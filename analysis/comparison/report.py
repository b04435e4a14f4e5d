"""The comparison report: one page, with its plots and tables as files beside it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from analysis.comparison import curves, overall_plots, recipes, runs, verdict
from analysis.comparison.arms import Arm, make_arms
from analysis.comparison.exports import write_exports
from analysis.comparison.overall import across_games
from analysis.comparison.pairs import Pair, judge_pairs
from analysis.comparison.published import published_curves, published_scores
from analysis.comparison.reading.folders import REPORT, Finder
from analysis.comparison.rows import Row, make_rows
from analysis.reporting.pages import write_page
from analysis.reporting.plots import embedded
from analysis.reporting.words import counted, listed
from repro.atari.games import game_title, resolve_game
from repro.config.plugins import takes_plugin
from repro.system.counts import format_count, parse_count
from repro.system.errors import UserError, require_at_least
from repro.system.files import check_output
from repro.system.progress import Progress

if TYPE_CHECKING:
    from repro.agents.agent import Agent

_MOST_PAIRS_DRAWN = 6
_MOST_GAMES_OPEN = 4  # with more, each game's section is folded away
_MOST_GAMES_IN_FULL = 10  # with more, drawing is cut short: see `_game_section`


@takes_plugin
def compare(
    sources: "str | Path | Agent | Iterable[str | Path | Agent]",
    out: str | Path,
    *,
    best: bool = False,
    labels: Mapping[str, str] | None = None,
    frames: int | str | None = None,
    game: str | None = None,
    progress: bool = False,
) -> Path:
    """Compare run folders, folders of runs, other libraries' logs, checkpoints or agents.

    Returns the page. `labels` gives new names, by an agent's name in the report or by a path.
    `frames` ignores all that came later. `game` is that of logs which do not name theirs. With
    `best`, each run's best snapshot also plays 30 episodes that took no part in its choice.
    """
    out, limit = Path(out), None if frames is None else parse_count(str(frames))
    require_at_least(1, frames=1 if limit is None else limit)
    several = isinstance(sources, Iterable) and not isinstance(sources, str)
    finder = Finder(game and resolve_game(game), best, progress)
    places = finder.locate(sources if several else [sources])  # type: ignore[arg-type, list-item]
    check_output(out / REPORT, [".html"])
    found, left_out = finder.read(places), finder.left_out
    found = [run.until(limit) if limit else run for run in found]
    arms = make_arms(found, {str(old): new for old, new in (labels or {}).items()}, left_out)
    games = make_rows(arms, left_out)
    if limit and not games:
        raise UserError(f"No run has a score within {format_count(limit)} frames. Raise --frames.")
    arms = [arm for arm in arms if any(row.arm is arm for rows in games.values() for row in rows)]
    pairs = judge_pairs(arms, games, left_out)
    overall = across_games(arms, games, left_out)

    write_exports(out, arms, games, pairs, overall)
    sections = []
    with Progress("Drawing the report", progress) as bar:
        for rows in games.values():
            sections.append(_game_section(rows, out, brief=len(games) > _MOST_GAMES_IN_FULL))
            bar.update(len(sections) / len(games), f"{len(sections)} of {len(games)} games")
    drawn = [pair for pair in pairs if len(pair.gains) > 1]
    return write_page(
        out / REPORT,
        "report.html",
        title=verdict.where(games),
        findings=verdict.findings(pairs),
        cautions=verdict.cautions(arms, games, pairs),
        left_out=left_out,
        limit=limit,
        agents=[_describe(arm, games) for arm in arms],
        differences=list(_differences(arms)),
        glossary=verdict.glossary(arms),
        pairs=pairs,
        overall=overall,
        progress_plot=overall and _saved(overall_plots.progress_plot(overall), out, "overall"),
        profile_plot=overall and _saved(overall_plots.profile_plot(overall), out, "profile"),
        gains=[_gain_section(p, n, out) for n, p in enumerate(drawn[:_MOST_PAIRS_DRAWN], 1)],
        gains_not_drawn=len(drawn[_MOST_PAIRS_DRAWN:]),
        sections=sections,
        folded=len(games) > _MOST_GAMES_OPEN,
        best=best,
        runs=runs,
        where=verdict.where,
        score_pattern=verdict.score_pattern,
        counted=counted,
    )


def _saved(figure: Figure | None, out: Path, name: str, outlines: bool = False) -> str | None:
    return embedded(figure, out / f"{name}.png", outlines) if figure else None


def _describe(arm: Arm, games: Mapping[str, Sequence[Row]]) -> dict[str, Any]:
    rows = [row for game in games.values() for row in game if row.arm is arm]
    seeds = sorted({len(row.runs) for row in rows})
    weights = sorted(run.weights for run in arm.runs if run.weights)
    name, target = recipes.method(arm.recipe)
    return {
        "arm": arm,
        "name": name,
        "target": target,
        "architecture": "Unknown" if arm.library else recipes.architecture(arm.recipe),
        "weights": _span([format_count(float(f"{n:.2g}")) for n in weights]) or "Unknown",
        "runs": f"{_span(list(map(str, seeds)))} seed{'s' * (seeds[-1] > 1)} on "
        + verdict.where(row.game for row in rows),
    }


def _differences(arms: Sequence[Arm]) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Each setting that differs, its meaning, and who has each value unless the names say so.

    Libraries give one name to different things, so settings are compared within a library.
    """
    for library in dict.fromkeys(arm.library for arm in arms):
        peers = [arm for arm in arms if arm.library == library]
        for name in recipes.differences([arm.recipe for arm in peers]):
            holders: dict[str, list[str]] = {}
            for arm in (arm for arm in peers if name in arm.recipe):
                value = arm.recipe[name]
                shown = f"{value:,}" if type(value) is int else recipes.in_words(value)
                holders.setdefault(shown, []).append(arm.label)
            if name not in ("agent", "origin"):
                meaning = f"A setting of {library}." if library else recipes.meaning(name)
                named = all(f"{name} " in label for who in holders.values() for label in who)
                yield name, meaning, {v: "" if named else listed(w, 20) for v, w in holders.items()}


def _span(ordered: Sequence[str]) -> str:
    return " to ".join(dict.fromkeys([*ordered[:1], *ordered[-1:]]))


def _game_section(rows: Sequence[Row], out: Path, brief: bool) -> dict[str, Any]:
    """A `brief` one has no plot against time, and its PDFs hold no font."""
    game = rows[0].game
    trained = max((row.training_curve.frames[-1] for row in rows if row.training_curve), default=0)
    return {
        "game": game,
        "title": game_title(game),
        "rows": rows,
        "pattern": verdict.score_pattern(row.score for row in rows),
        "evaluated_once": curves.evaluated_once(rows),
        "evaluation_plot": _saved(curves.evaluation_plot(rows), out, f"evaluation-{game}", brief),
        "training_plot": _saved(curves.training_plot(rows), out, f"curves-{game}", brief),
        "minutes_plot": not brief and _saved(curves.minutes_plot(rows), out, f"minutes-{game}"),
        "dopamine": any(curve.in_training for curve in published_curves(game, trained)),
        "published": published_scores(game, max(row.meeting.frames for row in rows)),
    }


def _gain_section(pair: Pair, number: int, out: Path) -> dict[str, Any]:
    actions, gains = np.array(overall_plots.gains_by_actions(pair)).T
    varied = len(set(actions)) > 1
    ranked = varied and len(set(gains)) > 1 and len(gains) >= 10  # fewer games make p unreliable
    suffix = f"-{number}" * (number > 1)
    return {
        "pair": pair,
        "bars": _saved(overall_plots.gain_bars(pair), out, f"improvement{suffix}"),
        "by_actions": varied and _saved(overall_plots.actions_plot(pair), out, f"actions{suffix}"),
        "groups": [
            (name, len(group), np.median(group), int((group > 0).sum()))
            for name, group in (("all 18", gains[actions == 18]), ("fewer", gains[actions < 18]))
            if len(group)
        ],
        "correlation": stats.spearmanr(actions, gains) if ranked else None,
    }
