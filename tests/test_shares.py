from dataclasses import asdict

from benchmarks import shares
from repro.agents import run_files
from repro.config.presets import make_settings


def write_run(folder, seed, training, evaluation):
    settings = make_settings({"game": "space_invaders", "seed": seed})
    run_files.write_json(folder / f"{seed}/config.json", asdict(settings))
    for name, rows in (("episodes.csv", training), ("evaluations.csv", evaluation)):
        scores = [run_files.Score(frames, 1.0, score) for frames, score in rows]
        run_files.write_scores(folder / str(seed) / name, scores)


def test_a_share_is_the_gain_over_random_play_at_two_million_frames(tmp_path, capsys):
    # Random play scores 148, and Dopamine's best agent 612 at 4M frames.
    outside = (1_000_000, 9000), (2_500_000, 9000)
    training = [outside[0], (1_100_000, 300), (2_000_000, 500), outside[1]]
    write_run(tmp_path, 0, training, [(2_000_000, 800), (3_000_000, 9000)])
    write_run(tmp_path, 1, [(1_500_000, 360)], [(2_000_000, 888)])
    write_run(tmp_path, 2, [(1_100_000, 9000)], [(1_200_000, 9000)])  # unfinished
    shares.main(tmp_path)
    *_, row, median = (line.split() for line in capsys.readouterr().out.splitlines())
    assert row[:2] + row[3:] == ["space_invaders", "2", "844.0", "(1.50)", "380.0", "(0.50)"]
    assert median == ["median", "1.50", "0.50"]
