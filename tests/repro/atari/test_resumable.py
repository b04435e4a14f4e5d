import numpy as np
import pytest

from repro.atari import resumable
from repro.atari.games import Game
from repro.atari.resumable import ResumableEmulator
from repro.atari.score_counters import without_rollover
from repro.atari.vector import VectorEmulator


def envs(game, seed=0, stagger_steps=0):
    return ResumableEmulator(game, 4, np.random.default_rng(seed), 1, stagger_steps)


def test_staggering_spreads_the_episodes_ends_and_scores_only_whole_ones():
    played, ends, cuts = envs(Game("pong", max_episode_frames=160), stagger_steps=40), [], []
    for t in range(1, 81):
        step = played.step(np.zeros(4, np.int64))
        ends += [t] * len(step.scores)
        if step.timed_out.any():
            cuts += [t] * (step.timed_out.sum() - len(step.scores))
            assert step.last_observations[:, 0].any()
            assert not played.observations[step.timed_out, 0].any()
    assert (cuts, ends) == ([10, 20, 30], [40, 50, 60, 70, 80])


@pytest.mark.parametrize("name", ["pong", "space_invaders"])
def test_a_replay_stands_where_the_original_did_and_goes_on_alike(name, monkeypatch):
    monkeypatch.setattr(resumable, "RESEED_STEPS", 70)
    game = Game(name, sticky_actions=0.25, max_episode_frames=200)
    original, actions = (
        envs(game, stagger_steps=40),
        np.random.default_rng(0).integers(6, size=(330, 4)),
    )
    for row in actions[:250]:
        original.step(row)
    state, again = original.state(), envs(game, seed=1)
    assert len(state["actions"]) < 70 + 50
    assert not again.stands_at(state)
    list(again.replay(state))
    assert again.stands_at(state)
    for row in actions[250:]:
        assert original.step(row).scores.tolist() == again.step(row).scores.tolist()
        assert np.array_equal(original.observations, again.observations)


def test_a_score_counters_rollover_is_no_penalty():
    raw = np.array([-999_950, -99_990, -9_999_000, -10_000, -1, 50])
    assert without_rollover(raw).tolist() == [50, 10, 1000, -10_000, -1, 50]


def test_asterix_earns_50_as_its_score_rolls_over():
    played = VectorEmulator(Game("asterix", difficulty=0), 1, np.random.default_rng(0))
    played._env._emulators[0].set_ram({94: 0x99, 95: 0x99, 96: 0x50})
    actions = np.random.default_rng(0).integers(9, size=(400, 1))
    rewards = [played.step(action).rewards[0] for action in actions]
    assert [reward for reward in rewards if reward][:2] == [999_950, 50]
