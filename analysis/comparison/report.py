"""The comparison report: one page, its plots as files, and summary.csv."""

from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from analysis.comparison.curves import improvement_bars, learning_curves
from analysis.comparison.published import published_curves
from analysis.comparison.reading import WINDOW_GAMES, WINDOW_SHARE, Group, differences, gather
from analysis.comparison.statistics import standings
from analysis.reporting.pages import write_page, write_table
from analysis.reporting.plots import embedded
from repro.atari.games import game_title
from repro.scores import PAPER_AGENTS, human_normalized, paper_scores
from repro.system.counts import format_count
from repro.system.files import check_output

if TYPE_CHECKING:
    from analysis.recording.playing import AgentSource

SAME_BUDGET = 0.01  # runs end on a whole round, so equal budgets differ a little
_PROTOCOL = ("sticky_actions", "max_noops", "max_episode_frames", "full_action_space")


class Row(NamedTuple):
    game: str
    agent: str
    seeds: int
    common_frames: int | None
    training_score: float | None  # at the common frames
    evaluated_frames: int | None
    evaluation_games: int
    evaluation_score: float | None
    human_normalized: float | None  # of the evaluation score
    predicted_value: float | None
    obtained_return: float | None
    action_gap: float | None
    best_snapshot_score: float | None


def compare(
    sources: "AgentSource | Iterable[AgentSource]",
    out: str | Path,
    *,
    best: bool = False,
    progress: bool = False,
) -> Path:
    """Compare run folders, folders of runs, checkpoints or agents. Returns the page.

    With `best`, each run's best snapshot also plays 30 games that did not take part in its choice.
    """
    out = Path(out)
    check_output(out / "report.html", [".html"])
    several = isinstance(sources, Iterable) and not isinstance(sources, str)
    groups = gather(sources if several else [sources], best, progress)  # type: ignore[arg-type, list-item]
    games = dict.fromkeys(group.game for group in groups)
    sections = [_section([g for g in groups if g.game == game], out) for game in games]
    write_table(out / "summary.csv", Row._fields, (r for s in sections for r in s["rows"]))
    scores: dict[str, dict[str, list[float]]] = {}
    for game, section in zip(games, sections, strict=True):
        for label, seeds in section["scores"].items():
            scores.setdefault(label, {})[game] = seeds
    ranked = standings(scores)
    bars = [pair for pair in ranked.pairs if pair.improvements]
    return write_page(
        out / "report.html",
        "report.html",
        sections=sections,
        standings=ranked,
        improvement_plot=bars and embedded(improvement_bars(bars), out / "improvement.png"),
        warnings=[
            f"The protocols on {section['title']} differ in {', '.join(names)}, so its scores are "
            "not alike in kind."
            for section in sections
            if (names := [name for name in _PROTOCOL if name in section["differences"]])
        ],
        best=best,
        window_games=WINDOW_GAMES,
        window_share=WINDOW_SHARE,
    )


def _section(groups: list[Group], out: Path) -> dict[str, Any]:
    game = groups[0].game
    common = int(min((group.reach("frames") for group in groups if group.curves), default=0))
    recipes = [group.results[0].recipe for group in groups]
    paper = paper_scores().get(game, {})
    labels = {"random": "Random", "human": "Human", **PAPER_AGENTS}
    scores, basis = _at_common_budget(groups, common)
    return {
        "title": game_title(game),
        "plot": common and embedded(learning_curves(groups), out / f"curves-{game}.png"),
        "rows": [_row(group, common) for group in groups],
        "groups": groups,
        "scores": scores,
        "basis": basis,
        "differences": {
            name: [recipe.get(name, "–") for recipe in recipes] for name in differences(recipes)
        },
        "paper": {label: paper[name] for name, label in labels.items() if paper},
        "published": published_curves(game) if common else [],
    }


def _at_common_budget(groups: list[Group], common: int) -> tuple[dict[str, list[float]], str]:
    """One score for each run, all after the same frames, and a sentence that says which."""
    results = [result for group in groups for result in group.results]
    frames = [result.evaluated_frames for result in results]
    if all(r.evaluation for r in results) and max(frames) <= (1 + SAME_BUDGET) * min(frames):
        scores = {group.label: [fmean(r.evaluation) for r in group.results] for group in groups}
        return scores, "The statistics use each run's evaluation score."
    scores = {
        group.label: known
        for group in groups
        if (
            known := [s for r in group.curves if np.isfinite(s := r.recent_score("frames", common))]
        )
    }
    if not scores:
        return {}, "These agents have no scores at a common budget, so the statistics omit them."
    return scores, (
        "The runs were not all evaluated after the same frames, so the statistics use the training "
        f"score at the common budget of {format_count(common)} frames, of each run that has one."
    )


def _row(group: Group, common: int) -> Row:
    recent = [result.recent_score("frames", common) for result in group.curves]
    training = fmean(recent) if recent and np.isfinite(recent).all() else None
    # Only seeds that were evaluated at the same point are averaged: the furthest one.
    frames = max((r.evaluated_frames for r in group.results if r.evaluation), default=None)
    furthest = [r for r in group.results if r.evaluation and r.evaluated_frames == frames]
    score = _mean(fmean(result.evaluation) for result in furthest)
    return Row(
        group.game,
        group.label,
        len(group.results),
        None if training is None else common,
        training,
        frames,
        sum(len(result.evaluation) for result in furthest),
        score,
        None if score is None else human_normalized(group.game, score),
        _mean(result.card.get("predicted_value") for result in furthest),
        _mean(result.card.get("obtained_return") for result in furthest),
        _mean(result.card.get("action_gap") for result in furthest),
        _mean(result.best_score for result in group.results),
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
