import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from repro.replay import Replay
from repro.speed.frame_store import FrameStore, MirroredFrameStore, frame_store
from repro.training.resuming import ResumeStore

CPU, GAMMA = torch.device("cpu"), 0.5


def new_replay(capacity, envs, mirrored):
    replay = Replay(capacity, envs)
    if mirrored:
        replay.frames = MirroredFrameStore(capacity // envs, envs, CPU)
    return replay


class NaiveTwin:
    """Plays random games, feeds a replay, and keeps every whole stack that the agent saw."""

    def __init__(self, envs, rng):
        self.envs, self.rng, self.log = envs, rng, []
        self.stacks = np.zeros((envs, 4, 84, 84), np.uint8)

    def play(self, replay, rows):
        for _ in range(rows):
            self.stacks = np.roll(self.stacks, -1, axis=1)
            self.stacks[:, -1] = self.rng.integers(1, 256, (self.envs, 1, 84))
            event = self.rng.choice(
                ["", "life", "over", "limit"], self.envs, p=[0.7, 0.1, 0.1, 0.1]
            )
            actions, rewards = self.rng.integers(-1, 18, (2, self.envs))
            actions, last = abs(actions), np.isin(event, ["over", "limit"])
            replay.add(self.stacks, actions, rewards, np.isin(event, ["life", "over"]), last)
            self.log.append((self.stacks.copy(), actions, rewards, event.astype(object)))
            self.stacks[last] = 0

    def restart(self):
        event = self.log[-1][3]
        event[event == ""] = "limit"
        self.stacks[:] = 0

    def transition(self, row, env, n_step):
        """None where the state to bootstrap from was never seen."""
        total = 0.0
        for k in range(n_step):
            _, _, rewards, event = self.log[row + k]
            total += GAMMA**k * rewards[env]
            if event[env] == "limit":
                return None
            if event[env]:
                return total, 0.0, None
        return total, GAMMA**n_step, self.log[row + n_step][0][env]

    def check(self, replay, n_step):
        ids = np.array(replay.id_range(n_step), np.int64)
        batch, usable = replay.batch(ids, n_step, GAMMA), replay.usable(ids, n_step)
        for i, (row, env) in enumerate(zip(*np.divmod(ids, self.envs), strict=True)):
            expected = self.transition(row, env, n_step)
            assert usable[i] == (expected is not None)
            if expected is not None:
                total, discount, s_t = expected
                assert np.array_equal(batch.s_tm1[i], self.log[row][0][env])
                assert batch.a_tm1[i] == self.log[row][1][env]
                assert (batch.r_t[i], batch.discount_t[i]) == (total, discount)
                assert s_t is None or np.array_equal(batch.s_t[i], s_t)
        return len(ids)


@pytest.mark.parametrize("mirrored", [False, True])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.integers(1, 3), st.integers(1, 5), st.integers(1, 50))
def test_every_sample_equals_what_the_agent_saw(mirrored, seed, envs, n_step, rows):
    twin = NaiveTwin(envs, np.random.default_rng(seed))
    replay = new_replay(16 * envs, envs, mirrored)
    twin.play(replay, rows)
    whole_rows = rows if rows <= 16 else 16 - 3  # the oldest three lack their history
    assert twin.check(replay, n_step) == max(0, whole_rows - n_step) * envs


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("stretches", [(5, 4, 3), (10, 10, 10), (7, 40, 2)])
def test_saves_and_restarts_keep_every_sample(tmp_path, stretches, mirrored):
    twin, replay = NaiveTwin(2, np.random.default_rng(1)), new_replay(32, 2, mirrored)
    store = ResumeStore(tmp_path)
    for rows in stretches:
        twin.play(replay, rows)
        store.save({}, {}, replay)
        replay, store = new_replay(32, 2, mirrored), ResumeStore(tmp_path)
        store.load(replay)
        replay.abandon_episodes()
        twin.restart()
        assert twin.check(replay, 3)
    assert replay.rows_added == sum(stretches)
    assert len(list(tmp_path.iterdir())) <= 4  # segments that the ring has passed are gone


@pytest.mark.parametrize(("recency", "share"), [(0, 1 / 8), (2, 1 / 2)])
def test_the_newest_eighth_gets_its_share_of_draws(recency, share):
    replay, no = Replay(1000, 1), np.zeros(1, bool)
    for _ in range(801):
        replay.add(np.zeros((1, 4, 84, 84), np.uint8), no, no, no, no)
    ids = replay.draw(50_000, 1, np.random.default_rng(0), recency)
    assert (ids.min(), ids.max()) == (0, 799)
    assert np.mean(ids >= 700) == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize(
    ("free", "taken_meanwhile", "expected"),
    [(22e6, False, MirroredFrameStore), (21e6, False, FrameStore), (22e6, True, FrameStore)],
)
def test_frames_go_to_a_card_only_if_it_has_room(free, taken_meanwhile, expected, monkeypatch):
    def allocate(*_, **__):
        if taken_meanwhile:
            raise torch.OutOfMemoryError

    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 1e9))
    monkeypatch.setattr(torch, "zeros", allocate)
    assert type(frame_store(100, 10, torch.device("cuda"))) is expected


def test_only_usable_transitions_are_drawn():
    rng = np.random.default_rng(0)
    twin, replay = NaiveTwin(2, rng), Replay(64, 2)
    assert replay.draw(4, 3, rng) is None
    twin.play(replay, 50)
    held = replay.id_range(3)
    expected = {i for i in held if twin.transition(*divmod(i, 2), 3)}
    assert set(replay.draw(5000, 3, rng).tolist()) == expected != set(held)
