import csv
from dataclasses import asdict

import analysis
from repro.agents import run_files
from repro.agents.run_files import Score
from repro.config.presets import make_settings


def make_run(folder, games, offset=0, evaluation=(), **choices):
    """Game i ends at 100 i frames and scores i + offset."""
    run_files.write_json(folder / "config.json", asdict(make_settings(choices)))
    scores = [Score(100 * i, i, i + offset) for i in range(1, games + 1)]
    run_files.write_scores(folder / "episodes.csv", scores)
    run_files.write_scores(folder / "evaluations.csv", [Score(f, 0, s) for f, s in evaluation])
    return folder


def summary(sources, out):
    analysis.compare(sources, out)
    with (out / "summary.csv").open(encoding="utf-8") as file:
        return {row["agent"]: row for row in csv.DictReader(file)}


def test_seeds_are_averaged_and_runs_meet_at_their_common_budget(tmp_path):
    make_run(tmp_path / "runs/a", 40, evaluation=[(2000, -21), (4000, 10), (4000, 12)])
    make_run(tmp_path / "runs/b", 40, offset=2, evaluation=[(4000, 18)], seed=1)
    make_run(tmp_path / "runs/c", 20, agent="dqn")
    rows = summary(tmp_path / "runs", tmp_path / "out")
    duel, dqn = rows["dueling"], rows["dqn"]
    # Games 11 to 20 average 15.5, and the second seed scores 2 more.
    assert (duel["seeds"], duel["common_frames"], duel["training_score"]) == ("2", "2000", "16.5")
    assert (duel["evaluation_score"], duel["human_normalized"]) == ("14.5", "0.997167")
    assert (dqn["training_score"], dqn["evaluation_score"]) == ("15.5", "")
    assert (tmp_path / "out/curves-pong.png").read_bytes().startswith(b"\x89PNG")


def test_other_recipes_and_repeated_seeds_are_not_pooled(tmp_path):
    sources = [
        make_run(tmp_path / "<b>$x^$", 5),
        make_run(tmp_path / "again", 5),
        make_run(tmp_path / "sticky", 5, sticky_actions=0.25, seed=1),
    ]
    assert list(summary(sources, tmp_path / "out")) == [
        "dueling, sticky_actions 0.0 (<b>$x^$)",
        "dueling, sticky_actions 0.0 (again)",
        "dueling, sticky_actions 0.25",
    ]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page and "<b>" not in page


def test_a_run_with_no_finished_game_still_gets_its_row(tmp_path):
    rows = summary([make_run(tmp_path / "a", 0, evaluation=[(9, -21)])], tmp_path / "out")
    assert (rows["dueling"]["training_score"], rows["dueling"]["evaluation_score"]) == ("", "-21.0")
