"""What the page says, and the plots and files that go with it."""

import json
import re
from pathlib import Path

import pytest
from browsers import A4, PHONE, in_a_browser, launched, opened, out_of_sight

import analysis
import dueling
from analysis.comparison.published import published_curves
from repro.scores import paper_scores

ROOT = Path(dueling.__file__).parent
DEMO = ("enduro-dueling", "enduro-ddqn", "enduro-dqn", "pong-dueling", "pong-dqn")


@pytest.mark.parametrize(
    ("ours", "theirs", "finding"),
    [
        ([900, 950, 1000, 970], [300, 350, 400, 310], "dueling beats dqn."),
        ([300, 350, 400, 310], [900, 950, 1000, 970], "dqn beats dueling."),
        (
            [300, 900, 500, 600],
            [400, 350, 800, 700],
            "no clear difference between dueling and dqn.",
        ),
        ([900, 950, 1000], [300, 350, 400], "dueling beats dqn."),
        ([410, 500, 1900], [300, 350, 400], "4 seeds of each would allow a verdict."),
        ([20, 20], [0, 0], "above every seed of dqn, but the seeds are too few for a verdict"),
        ([9000], [300, 350, 400], "No verdict on Seaquest after 1M frames"),
    ],
)
def test_the_finding(make_seeds, compare, ours, theirs, finding):
    make_seeds("dueling", ours)
    make_seeds("dqn", theirs)
    assert finding in compare().finding


def test_an_ablation_is_summed_up_in_the_order_of_its_values(make_seeds, compare):
    for width, score in ((1024, 500), (128, 100), (256, 200), (64, 0), (512, 900)):
        make_seeds("dqn", range(score, score + 4), stream_width=width)
    report = compare()
    assert "dqn (stream_width 512) beats" in report.finding
    assert "10 of the 10 pairs clearly differ" in report.finding
    assert report.table("settings", "stream_width") == [(f"{2**n}",) for n in range(6, 11)]


def test_the_seaquest_results_follow_from_the_stored_curves(compare):
    report = compare(ROOT / "results/seaquest")
    found = report.table("summary", "agent", "evaluation_score")
    results = (ROOT / "docs/results.md").read_text("utf-8")
    stated = re.findall(r"^\| `(dueling|ddqn|dqn)` \| ([\d,]+) ", results, re.M)
    assert dict(stated) == {agent: f"{float(score):,.0f}" for agent, score in found}
    assert "no clear difference between dueling, ddqn and dqn" in report.finding
    assert "2,156 ± 209" in report.text and "1,769; 2,210; 2,488" in report.text
    assert "3.3M" in report.text and "1.7M" in report.text


def test_the_demos_tables_and_plots_agree(compare):
    report = compare(*DEMO)
    styles = set()
    for game, agent, score in report.table("summary", "game", "agent", "training_score"):
        line = report.lines(f"curves-{game}")[agent]
        assert line.get_ydata()[-1] == pytest.approx(float(score), rel=1e-5)
        styles.add((agent.split()[0], line.get_color(), line.get_marker()))
    assert len(styles) == len({colour for _, colour, _ in styles}) == 3
    assert "Probability of improvement" not in report.text
    assert "Paper's regular DQN after 200M: 729" in report.lines("evaluation-enduro")
    assert "Dopamine Rainbow" in report.text


def test_the_papers_tables_give_the_papers_figures(make_run, compare, monkeypatch):
    monkeypatch.setattr("analysis.comparison.curves.evaluation_plot", lambda rows: None)
    for game, paper in paper_scores().items():
        for agent, column in (("dueling", "duel"), ("ddqn", "ddqn")):
            whole, tenths = divmod(round(10 * paper[column]), 10)
            episodes = [(10**6, whole + (episode < tenths)) for episode in range(10)]
            make_run(f"{game}-{agent}", episodes, game=game, agent=agent)
    report = compare()
    assert report.table("pairs", "games_ahead") == [("46",)]
    assert "Across 57 games after 1M frames, dueling beats ddqn." in report.finding
    medians = [float(median) for (median,) in report.table("overall", "median")]
    assert medians == pytest.approx([1.514, 1.178], abs=1e-3)
    gains = {game: float(gain) for game, gain in report.table("gains", "game", "gain")}
    assert (gains["enduro"], gains["breakout"]) == pytest.approx((0.864, -0.176), abs=5e-4)
    assert "ahead on 26 of 30 games" in report.text


def test_the_interquartile_mean_against_frames_and_the_profile(make_run, compare):
    for game in ("enduro", "venture"):  # random play scores 0 on both
        for seed, share in enumerate([2, 4]):
            scores = [(f, share * f / 2000 * paper_scores()[game]["human"]) for f in (1000, 2000)]
            make_run(f"{game}{seed}", scores, game=game, seed=seed)
    report = compare()
    assert report.lines("overall")["dueling"].get_ydata() == pytest.approx([1.5, 3], rel=1e-3)
    for threshold, share in report.lines("profile")["dueling"].get_xydata():
        assert share == (1 if threshold < 2 else 0.5 if threshold < 4 else 0)


def test_seeds_whose_times_do_not_overlap_are_drawn(make_run, compare):
    for seed, start in enumerate([60, 6000]):
        make_run(f"{seed}", (), [(100 * i, start + i, i) for i in range(1, 61)], seed=seed, envs=2)
    assert compare().lines("minutes-pong")["dueling"].get_xydata()[-1] == pytest.approx(
        [51.5, 55.5]
    )


def test_episodes_that_were_cut_off_are_named(make_run, compare):
    card = {"format": 1, "evaluation": {"scores": [0], "frames_trained": 9, "cut_off": 1}}
    (make_run("a", [(9, 0)], game="tennis") / "card.json").write_text(json.dumps(card))
    assert "On Tennis, 1 of 1 episode of dueling was cut off" in compare().text


def test_the_command_writes_every_file_and_keeps_a_label_as_text(make_seeds, tmp_path):
    make_seeds("dueling", [1000, 3000])
    name, out = r"=<b>$x^$ 5% _\input", tmp_path / "out"
    dueling.main(
        ["compare", str(tmp_path / "runs"), "--label", f"dueling={name}", "--out", str(out)]
    )
    assert (out / "evaluation-seaquest.png").read_bytes().startswith(b"\x89PNG")
    pdf = (out / "evaluation-seaquest.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
    assert "=&lt;b&gt;$x^$" in (out / "report.html").read_text("utf-8")
    assert f",'{name}," in (out / "runs.csv").read_text("utf-8")
    latex = (out / "table.tex").read_text("utf-8")
    assert (
        r"=\textless{}b\textgreater{}\$x\textasciicircum{}\$ 5\% \_\textbackslash{}input" in latex
    )
    assert r"Seaquest & $2{,}000 \pm 1{,}000$ \\" in latex


def test_a_run_with_no_score_yet_is_named(make_run, compare):
    make_run("a", episodes=[(100, -21)])
    report = compare()
    assert "No verdict" in report.finding and "runs/a: It has no evaluation" in report.left_out


def test_a_report_may_lie_among_its_runs(make_seeds, tmp_path, monkeypatch):
    monkeypatch.setattr("analysis.comparison.report.embedded", lambda *_: "")
    make_seeds("dqn", [1])
    pages = [analysis.compare(tmp_path / "runs", tmp_path / "runs/out").read_bytes() for _ in "12"]
    assert pages[0] == pages[1]


def test_published_curves_end_at_the_budget():
    curves = {curve.name: curve for curve in published_curves("enduro", 5_000_064)}
    assert curves["Dopamine Rainbow"].scores[-1] == 590.02
    assert sum(curve.in_training for curve in published_curves("alien", 10**6)) == 5


@in_a_browser
def test_no_column_is_out_of_sight_on_a_phone_or_on_a4(compare):
    report = compare(ROOT / "results/seaquest", *DEMO, best=True)
    with launched() as browser, opened(browser, report.folder / "report.html") as page:
        for media, size in (("screen", PHONE), ("print", A4)):
            page.emulate_media(media=media)
            page.set_viewport_size(size)
            assert not out_of_sight(page), media
