import csv
import html
import re
from dataclasses import asdict

import pytest

import analysis
from repro.agents import run_files
from repro.agents.run_files import Score
from repro.config.presets import make_settings


@pytest.fixture
def make_run(tmp_path):
    def make(name, evaluations=(), episodes=(), **choices):
        """A folder under runs/. Scores are (frames, score), or (frames, seconds, score)."""
        folder = tmp_path / "runs" / name
        run_files.write_json(folder / "config.json", asdict(make_settings(choices)))
        for file, rows in (("episodes.csv", episodes), ("evaluations.csv", evaluations)):
            scores = [Score(r[0], r[1] if len(r) > 2 else r[0] / 1000, r[-1]) for r in rows]
            run_files.write_scores(folder / file, scores)
        return folder

    return make


@pytest.fixture
def make_seeds(make_run):
    def make(agent, scores, frames=1_000_000, game="seaquest", **choices):
        """A run for each score, which it got in its one evaluation."""
        name = "-".join(map(str, [game, agent, frames, *choices.values()]))
        for seed, score in enumerate(scores):
            own = {"agent": agent, "game": game, "seed": seed}
            make_run(f"{name}-{seed}", [(frames, score)], **own, **choices)

    return make


class Report:
    def __init__(self, page, figures):
        self.folder, self.figures, self.html = page.parent, figures, page.read_text("utf-8")

    def words(self, pattern):
        part = re.search(pattern, self.html, re.S)
        return " ".join(html.unescape(re.sub("<[^>]*>", "", part[0])).split()) if part else ""

    @property
    def text(self):
        return self.words("<body>.*")

    @property
    def finding(self):
        return self.words('<div class="verdict">.*?</div>')

    @property
    def left_out(self):
        return self.words("<h3>Left out.*?(?=<h[23]>)")

    def table(self, name, *columns):
        with (self.folder / f"{name}.csv").open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        return [tuple(row[column] for column in columns) for row in rows] if columns else rows

    def lines(self, plot):
        return {line.get_label(): line for line in self.figures[plot].axes[0].lines}


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """`analysis.compare`, but its figures are kept for inspection instead of being saved."""

    def run(*sources, **options):
        figures = {}

        def keep(figure, path, outlines):
            figures[path.stem] = figure
            return "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>"

        with monkeypatch.context() as patch:
            patch.setattr("analysis.comparison.report.embedded", keep)
            page = analysis.compare(sources or tmp_path / "runs", tmp_path / "out", **options)
        return Report(page, figures)

    return run
