"""The comparison report: one page, its plots as files, and summary.csv."""

import base64
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import jinja2
import numpy as np

from analysis.curves import learning_curves
from analysis.plots import save_figure
from analysis.results import WINDOW_GAMES, WINDOW_SHARE, Group, differences, gather
from repro.counts import format_count
from repro.files import check_output, write_csv, write_text
from repro.games import game_title
from repro.scores import PAPER_AGENTS, human_normalized, paper_scores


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


def compare(
    sources: str | Path | Iterable[str | Path], out: str | Path, *, progress: bool = False
) -> Path:
    """Compare run folders, folders of runs, shipped agents or checkpoints. Returns the page."""
    out = Path(out)
    page = out / "report.html"
    check_output(page, [".html"])
    groups = gather([sources] if isinstance(sources, str | Path) else sources, progress)
    games = dict.fromkeys(group.game for group in groups)
    sections = [_section([g for g in groups if g.game == game], out) for game in games]
    rows = [row for section in sections for row in section["rows"]]
    rounded = ([round(x, 4) if isinstance(x, float) else x for x in row] for row in rows)
    write_csv(out / "summary.csv", Row._fields, rounded)
    pages = jinja2.Environment(loader=jinja2.PackageLoader("analysis", "pages"), autoescape=True)
    pages.filters["count"] = format_count
    window = {"window_games": WINDOW_GAMES, "window_share": WINDOW_SHARE}
    write_text(page, pages.get_template("report.html").render(sections=sections, **window))
    return page


def _section(groups: list[Group], out: Path) -> dict[str, Any]:
    game = groups[0].game
    common = min((group.reach("frames") for group in groups if group.curves), default=0)
    plot = None
    if common:
        path = out / f"curves-{game}.png"
        save_figure(learning_curves(groups), path)
        plot = base64.b64encode(path.read_bytes()).decode()
    recipes = [group.results[0].recipe for group in groups]
    paper = paper_scores().get(game, {})
    labels = {"random": "Random", "human": "Human", **PAPER_AGENTS}
    return {
        "title": game_title(game),
        "plot": plot,
        "rows": [_row(group, int(common)) for group in groups],
        "groups": groups,
        "differences": {
            name: [recipe[name] for recipe in recipes] for name in differences(recipes)
        },
        "paper": {label: paper[name] for name, label in labels.items() if paper},
    }


def _row(group: Group, common: int) -> Row:
    recent = [result.recent_score("frames", common) for result in group.curves]
    training = fmean(recent) if recent and np.isfinite(recent).all() else None
    # Only seeds that were evaluated at the same point are averaged: the furthest one.
    frames = max((r.evaluated_frames for r in group.results if r.evaluation), default=None)
    games = [r.evaluation for r in group.results if r.evaluation and r.evaluated_frames == frames]
    score = fmean(map(fmean, games)) if games else None
    return Row(
        group.game,
        group.label,
        len(group.results),
        None if training is None else common,
        training,
        frames,
        sum(map(len, games)),
        score,
        None if score is None else human_normalized(group.game, score),
    )
