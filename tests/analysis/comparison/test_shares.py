from benchmarks import shares


def test_a_share_is_the_gain_over_random_play_at_two_million_frames(make_run, capsys):
    # Random play scores 148, and Dopamine's best agent 612 at 4M frames.
    game = "space_invaders"
    training = [(1_000_000, 9000), (1_100_000, 300), (2_000_000, 500), (2_500_000, 9000)]
    first = make_run("0", [(2_000_000, 800), (3_000_000, 9000)], training, game=game, seed=0)
    make_run("1", [(2_000_000, 888)], [(1_500_000, 360)], game=game, seed=1)
    make_run("unfinished", [(1_200_000, 9000)], [(1_100_000, 9000)], game=game, seed=2)
    shares.main(first.parent)
    *_, row, median = (line.split() for line in capsys.readouterr().out.splitlines())
    assert row[:2] + row[3:] == ["space_invaders", "2", "844.0", "(1.50)", "380.0", "(0.50)"]
    assert median == ["median", "1.50", "0.50"]
