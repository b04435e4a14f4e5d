import numpy as np
import pytest
import torch
from toys import random_agent

import repro
from repro import evaluation
from repro.agents import run_files
from repro.atari.vector import Step
from repro.config.presets import make_settings
from repro.scores import human_normalized
from repro.training.model_cards import training_command
from repro.training.ownership import read_config


def always(action, game, **rules):
    agent = random_agent(game, "dqn", **rules)
    with torch.no_grad():
        agent.network.q.output.weight.zero_()
        agent.network.q.output.bias.zero_()[action] = 1
    return agent


def test_a_policy_that_never_fires_stops_at_the_cap():
    result = repro.evaluate(always(0, "breakout", max_episode_frames=400), 3, epsilon=0)
    assert (result.scores, result.steps_played, result.cut_off) == ([0, 0, 0], 3 * 100, 3)


def test_a_score_is_raw_and_covers_every_life():
    # Each alien is worth 5 to 30 points. Standing still and firing, the three lives earn this.
    result = repro.evaluate(always(1, "space_invaders", max_noops=0), 1, epsilon=0)
    assert (result.scores, result.cut_off) == ([285], 0)


def test_short_games_are_not_favoured(agent, monkeypatch):
    lengths = iter([1, 9] * 8)

    class Timed:
        """Each emulator's games all last as many steps as they score."""

        observations = np.zeros((1, 4, 84, 84), np.uint8)

        def __init__(self, *_):
            self.length, self.steps = next(lengths), 0

        def send(self, _):
            self.steps += 1

        def receive(self):
            return Step(
                *np.zeros((4, 1), bool), np.array([self.length] * (self.steps % self.length == 0))
            )

    monkeypatch.setattr(evaluation, "VectorEmulator", Timed)
    assert sorted(repro.evaluate(agent, 32, threads=1).scores) == [1] * 16 + [9] * 16


def test_the_predicted_value_and_the_return_by_hand(monkeypatch):
    """Two episodes with γ = 1/2, in which the network's largest Q is 3, or 8 on a white screen.

    The first pays 5, 0, 1 and 1, and loses a life on its second step. Clipped, its returns are
    1, 0, 1.5 and 1. The second pays 0 and -1 and is cut off at a white screen: 1.5 and 3.
    """
    black, white = (np.full((1, 4, 84, 84), shade, np.uint8) for shade in (0, 255))
    script = [(5, ""), (0, "life"), (1, ""), (1, "over"), (0, ""), (-1, "cap")]

    class Scripted:
        observations = black

        def __init__(self, *_):
            self.steps = iter(script)

        def send(self, _):
            pass

        def receive(self):
            reward, event = next(self.steps)
            flags = (np.array([event == name]) for name in ("life", "over", "cap"))
            scores = np.array({"over": [7], "cap": [-1]}.get(event, []))
            return Step(np.array([reward]), *flags, scores, white if event == "cap" else None)

    class Brightness(torch.nn.Module):
        def forward(self, frames):
            return 5 * frames.mean(dim=(1, 2, 3))[:, None] + torch.tensor([0, 3, 1, 0, 0, -9])

    monkeypatch.setattr(evaluation, "VectorEmulator", Scripted)
    monkeypatch.setattr(evaluation, "_LANES", 1)
    result = repro.evaluate(repro.agent_from_module(Brightness(), "pong", discount=0.5), 2)
    assert (result.scores, result.cut_off, result.action_gap) == ([7, -1], 1, 2)
    assert result.predicted_value == 3
    assert result.obtained_return == pytest.approx((1 + 0 + 1.5 + 1 + 1.5 + 3) / 6)


def test_an_agent_that_never_serves_is_said_to_be_cut_off():
    result = repro.evaluate(always(0, "tennis"), np.int64(1), epsilon=0, max_episode_frames=800)
    assert (result.scores, result.steps_played, result.as_dict()["cut_off"]) == ([0], 200, 1)
    assert "1 of 1 episodes cut off" in result.summary()


def test_the_protocol_can_be_changed():
    def value(**protocol):
        agent = random_agent(kind="a2c", max_noops=0, max_episode_frames=400)
        return repro.evaluate(agent, 1, epsilon=0, **protocol).predicted_value

    greedy = value(greedy=True)
    assert greedy == value(greedy=True, seed=1) != value()
    for rule in ({"sticky_actions": 0.5}, {"difficulty": 3}, {"mode": 1}):
        assert value(greedy=True, **rule) != greedy
    with pytest.raises(repro.UserError, match="Pong has no mode 99"):
        value(mode=99)
    with pytest.raises(repro.UserError, match="precision must be"):
        value(precision="float16")


def test_the_seed_fixes_the_games():
    agent = random_agent("ms_pacman", max_episode_frames=800)
    first, again, other = (repro.evaluate(agent, 3, seed=s, epsilon=1).scores for s in (0, 0, 1))
    assert first == again != other


def test_human_normalised_scores():
    assert human_normalized("pong", -20.7) == 0
    assert human_normalized("enduro", 2258.2) == pytest.approx(2258.2 / 860.5)
    assert human_normalized("tetris", 5) is None


@pytest.mark.parametrize("name", repro.shipped_agents())
def test_shipped_agents_match_their_cards(name):
    agent = repro.load_agent(name)
    card = run_files.read_json(repro.shipped_agents()[name] / run_files.CARD)
    assert name == f"{agent.game.name}-{agent.kind}"
    assert card["evaluation"]["frames_trained"] == agent.frames
    assert len(card["evaluation"]["scores"]) == 30
    settings = make_settings({}, read_config(repro.shipped_agents()[name]))
    assert card["command"] == training_command(settings, agent.frames)


def test_pong_dueling_wins():
    assert repro.evaluate("pong-dueling", 4).mean >= 15
