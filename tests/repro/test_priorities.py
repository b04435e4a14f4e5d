import numpy as np
import pytest
from toys import TINY

from repro.config.presets import make_settings
from repro.priorities import Priorities
from repro.replay import Replay


def filled(rows, capacity=100):
    settings = make_settings(TINY | {"preset": "paper", "prioritized": True})
    replay = Replay(capacity, 1)
    add(replay, rows)
    return replay, Priorities(replay, settings)


def add(replay, rows, last=False):
    for _ in range(rows):
        replay.add(np.zeros((1, 4, 84, 84), np.uint8), [0], [0], [False], [last])


def test_draws_follow_the_rank_and_weights_undo_it():
    (_, priorities), rng = filled(6), np.random.default_rng(0)
    priorities.draw(1, 0.5, rng)
    priorities.update(np.arange(5), np.array([0.2, 1000, 0, 0.3, 0.1], np.float32))
    ranks = np.array([3, 1, 5, 2, 4])
    chance = ranks**-0.7 / (ranks**-0.7).sum()
    ids, weights = priorities.draw(10_000, 0.5, rng)
    np.testing.assert_allclose(np.bincount(ids) / 10_000, chance, atol=2e-4)
    np.testing.assert_allclose(weights, (chance[ids] / chance.min()) ** -0.5, rtol=1e-6)


def test_a_new_transition_comes_first_and_an_overwritten_one_is_gone():
    (replay, priorities), rng = filled(20, capacity=20), np.random.default_rng(0)
    priorities.draw(1, 1, rng)
    priorities.update(np.arange(19), np.arange(19, 0, -1, dtype=np.float32))
    add(replay, 1)
    ids, _ = priorities.draw(1000, 1, rng)
    assert np.bincount(ids).argmax() == 19
    assert set(ids) == set(replay.id_range(1)) == set(range(4, 20))
    priorities.update(np.array([0]), np.array([9e9], np.float32))
    assert 0 not in priorities.draw(1000, 1, rng)[0]


def test_a_transition_cut_by_a_time_limit_is_never_drawn():
    (replay, priorities), rng = filled(50), np.random.default_rng(0)
    add(replay, 1, last=True), add(replay, 1)
    assert not any(50 in priorities.draw(8, 1, rng)[0] for _ in range(50))


def test_restored_priorities_draw_the_same():
    replay, priorities = filled(30)
    priorities.draw(1, 1, np.random.default_rng(0))
    priorities.update(np.arange(20), np.random.default_rng(1).random(20, np.float32))
    again = Priorities(replay, make_settings({"preset": "paper"}))
    again.restore(priorities.state())
    first, second = (p.draw(64, 1, np.random.default_rng(2))[0] for p in (priorities, again))
    assert first.tolist() == second.tolist()


def test_the_papers_prioritised_agents_have_their_own_rate():
    settings = make_settings({"preset": "paper", "prioritized": True})
    assert settings.learning_rate == pytest.approx(2.5e-4 / 4)
