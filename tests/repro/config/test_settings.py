import pytest

from repro import UserError, schedules
from repro.atari.games import resolve_game
from repro.config.presets import make_settings
from repro.system.counts import format_count, parse_count


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("Enduro", "enduro"),
        ("space_invaders", "space_invaders"),
        ("SpaceInvaders", "space_invaders"),
        ("Ms. Pac-Man", "ms_pacman"),
        ("ALE/Enduro-v5", "enduro"),
        ("EnduroNoFrameskip-v4", "enduro"),
    ],
)
def test_spellings(spelling, name, caplog):
    assert resolve_game(spelling) == name
    assert ("picks only the game" in caplog.text) == ("-v" in spelling)


def test_counts():
    texts = ["2M", "500k", "1e6", "1.1M", "1_000"]
    assert list(map(parse_count, texts)) == [2_000_000, 500_000, 10**6, 1_100_000, 1000]
    assert list(map(format_count, [950, 999_999, 1_250_000])) == ["950", "1M", "1.25M"]


@pytest.mark.parametrize("text", ["", "M", "1.5", "nan", "inf", "1e999999999", "1,5M"])
def test_bad_counts(text):
    with pytest.raises(UserError, match="whole number"):
        parse_count(text)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"game": "endur"}, "Did you mean enduro"),
        ({"game": "combat"}, "two players"),
        ({"frames": 0}, "frames must be at least 1"),
        ({"max_episode_frames": 0}, "max_episode_frames"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"agent": "rainbow"}, "one of dueling"),
        ({"batchsize": 3}, "Did you mean batch_size"),
        ({"clip_rewards": "no"}, "type bool"),
        ({"replay_capacity": 10}, "replay_capacity"),
        ({"agent": "dqn", "aggregator": "max"}, "no effect on dqn"),
    ],
)
def test_bad_settings_are_named(choices, cause):
    with pytest.raises(UserError, match=cause):
        make_settings(choices)


def test_the_paper_preset_in_the_papers_units():
    paper = make_settings({"preset": "paper", "agent": "ddqn"})
    assert (paper.optimizer, paper.optimizer_epsilon, paper.loss) == ("rmsprop", 0.01, "huber")
    assert (paper.batch_size, paper.max_gradient_norm, paper.discount) == (32, 10, 0.99)
    assert (paper.target_period_frames / 4, paper.frames) == (30_000, 200_000_000)
    assert (paper.recency, paper.weight_decay, paper.average_frames) == (0, 0, 0)
    steps = [0, 50_000, 550_000, 1_050_000, 10**8]
    epsilons = [schedules.epsilon(paper, 4 * step) for step in steps]
    assert epsilons == pytest.approx([1, 1, 0.505, 0.01, 0.01])
    assert schedules.updates_due(paper, 4 * 50_400) == 100
    assert {schedules.learning_rate(paper, 4 * step) for step in steps} == {2.5e-4}
    assert {schedules.n_step(paper, 4 * step) for step in steps} == {1}


@pytest.mark.parametrize("frames", ["1M", "50M"])
def test_schedules_are_in_absolute_frames(frames):
    window = {"anneal_start_frames": 1000, "anneal_end_frames": 3000, "frames": frames}
    chosen = make_settings({"n_step": 16, "final_n_step": 4, **window})
    assert [schedules.n_step(chosen, f) for f in (0, 1000, 2000, 3000, 9000)] == [16, 16, 8, 4, 4]
    assert schedules.epsilon(chosen, 100_000) == schedules.epsilon(make_settings({}), 100_000)


def test_minutes_alone_lift_the_frame_limit():
    assert make_settings({}).frames == 10_000_000
    assert make_settings({"minutes": 5}).frames is None
    assert make_settings({"minutes": 5, "frames": 1e6}).frames == 1_000_000
