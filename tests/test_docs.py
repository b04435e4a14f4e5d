import pkgutil
import re
import shlex
from pathlib import Path

import pytest
from toys import TINY, flags

import dueling
import repro
from repro.config.presets import make_settings

ROOT = Path(dueling.__file__).parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    smaller = {
        "train": ["--frames", "400", "--first-snapshot-frames", "200", *flags(TINY)],
        "saliency": ["--steps", "3"],
        "figure": ["--steps", "20"],
    }
    for line in re.findall(r"^dueling (.*)", text("tutorial.md"), re.M):
        extra = smaller.get(line.split()[0], [])
        for flag in extra[::2]:
            line = re.sub(rf" {flag} \S+", "", line)
        dueling.main(shlex.split(line) + extra)
    made = {path.name for path in tmp_path.iterdir()}
    assert made == {"runs", "pong.mp4", "figure.png", "learning.png", "pong.html", "comparison"}
    assert "No verdict" in (tmp_path / "comparison/report.html").read_text(encoding="utf-8")


def test_each_row_of_table_1_is_its_agent(monkeypatch):
    def settings(game, out, config, explicit, progress, **choices):
        s = make_settings({"game": game, **choices})
        found.append((s.agent, s.stream_width, s.max_gradient_norm, s.learning_rate, s.prioritized))

    found = []
    monkeypatch.setattr(repro, "train", settings)
    rows = dict(re.findall(r"^\| (.*) \| `dueling (train .*)` \|", text("paper.md"), re.M))
    for command in rows.values():
        dueling.main(command.split())
    assert dict(zip(rows, found, strict=True)) == {
        "Nature DQN": ("dqn", 512, 0, 2.5e-4, False),
        "Single": ("ddqn", 512, 0, 2.5e-4, False),
        "Single Clip": ("ddqn", 1024, 10, 2.5e-4, False),
        "Duel Clip": ("dueling", 512, 10, 2e-4, False),
        "Prior. Single": ("ddqn", 512, 0, 6.25e-5, True),
        "Prior. Duel Clip": ("dueling", 512, 10, 6.25e-5, True),
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_names_and_links_lead_somewhere(page):
    content = page.read_text(encoding="utf-8")
    for name in re.findall(r"`((?:repro|analysis)(?:\.\w+)+)", content):
        assert pkgutil.resolve_name(name)
    for path in re.findall(r"`((?:repro|analysis|tests|benchmarks)/[\w/.]*)`", content):
        assert (ROOT / path).exists()
    for link in re.findall(r"\]\((?!https:)([^)#]+)", content):
        assert (page.parent / link).exists(), link
