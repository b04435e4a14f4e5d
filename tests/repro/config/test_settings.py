import numpy as np
import pytest

from repro import UserError, schedules
from repro.atari.games import resolve_game
from repro.config.presets import make_settings
from repro.config.settings import Q_AGENTS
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
        ({"agent": "dqn", "rescale_gradient": True}, "no effect on dqn"),
        ({"agent": "dqn", "early_argmax": False}, "no effect on dqn"),
        ({"priority_exponent": 0.7}, "no effect without --prioritized"),
        ({"prioritized": True, "recency": 1}, "no effect with --prioritized"),
        ({"preset": "paper", "anneal_end_frames": "1M"}, "no effect while neither"),
        ({"precision": "float16"}, "one of auto"),
        ({"max_episode_frames": 40}, "holds no return of 12 steps"),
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


@pytest.mark.parametrize("base", [None, make_settings({}).in_effect()], ids=["preset", "config"])
def test_a_low_first_value_is_not_annealed_upwards(base):
    chosen = make_settings({"n_step": 1, "learning_rate": 1e-5}, base)
    for frames in (0, 10**6, 10**8):
        assert schedules.n_step(chosen, frames) == 1
        assert schedules.learning_rate(chosen, frames) == 1e-5
    assert schedules.n_step(make_settings({"n_step": 5}, base), 10**8) == 3
    assert schedules.n_step(make_settings({"n_step": 1, "final_n_step": 4}, base), 10**8) == 4


def test_numpy_numbers_are_taken():
    chosen = {"seed": np.int64(1), "learning_rate": np.float64(1e-4), "clip_rewards": np.False_}
    assert make_settings(chosen) == make_settings({n: v.item() for n, v in chosen.items()})


@pytest.mark.parametrize("agent", Q_AGENTS)
def test_the_paper_preset_has_no_addition(agent):
    """A new setting fails this test until its default is known to be the paper's behaviour."""
    own = {
        "dueling": {"aggregator": "mean", "rescale_gradient": True, "learning_rate": 2e-4},
        "ddqn": {"shared_bias": True},
    }
    additions_off = {
        **dict.fromkeys(["centre_inputs", "zero_sum_filters", "prioritized"], False),
        **dict.fromkeys(["final_n_step", "final_learning_rate", "start_from"], None),
        **dict.fromkeys(["mode", "difficulty"], None),
        **dict.fromkeys(["weight_decay", "average_frames", "recency", "sticky_actions"], 0),
        **dict.fromkeys(["n_step", "advantage_gain", "longest_random_steps"], 1),
        **({} if agent == "dqn" else {"early_argmax": False}),
    }
    papers = {
        "max_noops": 30,
        "max_episode_frames": 108_000,
        "full_action_space": False,
        "clip_rewards": True,
        "life_loss_terminal": True,
        "encoder": "nature",
        "stream_width": 512,
        "shared_bias": False,
        "discount": 0.99,
        "learning_rate": 2.5e-4,
        "loss": "huber",
        "optimizer": "rmsprop",
        "optimizer_epsilon": 0.01,
        "max_gradient_norm": 10,
        "batch_size": 32,
        "update_period_frames": 16,
        "target_period_frames": 120_000,
        "replay_capacity": 1_000_000,
        "learning_starts_frames": 200_000,
        "final_epsilon": 0.01,
        "epsilon_decay_frames": 4_000_000,
    }
    where_it_is_silent = {"initialisation": "he-full", "envs": 16, "stagger_frames": 13_312}
    chosen = {"game": "pong", "agent": agent, "preset": "paper", "seed": 0}
    expected = chosen | additions_off | papers | where_it_is_silent | own.get(agent, {})
    assert make_settings(chosen).recipe() == expected


@pytest.mark.parametrize("preset", ["fast", "paper"])
@pytest.mark.parametrize("agent", ["dqn", "ddqn"])
def test_a_single_stream_gets_no_advantage_gain_unless_it_is_asked_for(agent, preset):
    assert make_settings({"agent": agent, "preset": preset}).advantage_gain == 1
    assert (
        make_settings({"agent": agent, "preset": preset, "advantage_gain": 3}).advantage_gain == 3
    )
