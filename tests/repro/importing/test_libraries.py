"""Files written by Stable-Baselines3 and PFRL themselves, against those libraries' own outputs."""

import os
import pickle
import zipfile

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack
from torch import nn
from toys import HomeMade

import dueling
import repro
from repro import UserError


def saved_by_sb3(path, name, **options):
    env = VecFrameStack(make_atari_env("PongNoFrameskip-v4"), 4)
    options |= {"buffer_size": 10} if name == "DQN" else {}
    model = getattr(sb3, name)("CnnPolicy", env, gamma=0.97, seed=0, device="cpu", **options)
    with torch.no_grad():
        for weight in model.policy.parameters():
            weight.add_(0.02 * torch.randn_like(weight))
    model.save(path)
    return model.policy


def cleanrl_network(actions=6):
    layers = [nn.Conv2d(4, 32, 8, 4), nn.ReLU(), nn.Conv2d(32, 64, 4, 2), nn.ReLU()]
    layers += [nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Flatten(), nn.Linear(3136, 512), nn.ReLU()]
    return nn.ModuleDict({"network": nn.Sequential(*layers, nn.Linear(512, actions))})


def imported(path, **options):
    repro.save_agent(repro.import_agent(path, "pong", **options), path.with_name("a.safetensors"))
    return repro.load_agent(path.with_name("a.safetensors"), "cpu")


def assert_equal(ours, theirs):
    np.testing.assert_allclose(ours, theirs.detach(), atol=1e-4)


@pytest.mark.parametrize("name", ["DQN", "A2C", "PPO"])
def test_stable_baselines(tmp_path, observations, name):
    policy = saved_by_sb3(tmp_path / "model.zip", name)
    agent, frames = imported(tmp_path / "model.zip"), torch.from_numpy(observations)
    value, logits, q = agent.streams(observations)
    if name == "DQN":
        assert_equal(q, policy.q_net(frames))
    else:
        assert_equal(value, policy.predict_values(frames)[:, 0])
        assert_equal(logits.log_softmax(1), policy.get_distribution(frames).distribution.logits)
    assert (agent.kind, agent.discount) == (name.lower(), 0.97)
    assert (agent.game.fire_at_start, agent.game.repeat_first_frame) == (True, False)


def test_pfrl(tmp_path, observations):
    import pfrl

    network = pfrl.q_functions.DuelingDQN(6)
    optimizer, replay = torch.optim.Adam(network.parameters()), pfrl.replay_buffers.ReplayBuffer()
    pfrl.agents.DoubleDQN(network, optimizer, replay, 0.99, None).save(str(tmp_path))
    agent, frames = imported(tmp_path / "model.pt"), torch.from_numpy(observations) / 255
    assert_equal(agent.streams(observations).q, network(frames).q_values)
    assert (agent.heads, agent.game.fire_at_start) == ("dueling", False)


def test_cleanrl_through_the_command(tmp_path, observations, capsys):
    network, out = cleanrl_network(), tmp_path / "a.safetensors"
    torch.save(network.state_dict(), tmp_path / "dqn.cleanrl_model")
    flags = ["--game", "Pong", "--no-fire-at-start", "--max-episode-frames", "400", "--out"]
    dueling.main(["import", str(tmp_path / "dqn.cleanrl_model"), *flags, str(out)])
    agent = repro.load_agent(out, "cpu")
    expected = network["network"](torch.from_numpy(observations) / 255)
    assert_equal(agent.streams(observations).q, expected)
    assert (agent.game.fire_at_start, agent.game.repeat_first_frame) == (False, True)
    assert f"Score in one game: {repro.evaluate(agent, 1).mean:.0f}" in capsys.readouterr().out
    dueling.main(["compare", str(out), "--out", str(tmp_path / "report")])
    assert "CleanRL DQN" in (tmp_path / "report/summary.csv").read_text()


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_no_pickled_code_runs(tmp_path):
    trap = MakesAFolder(tmp_path / "ran")
    torch.save({"network.0.weight": trap}, tmp_path / "a.pt")
    (tmp_path / "b.pkl").write_bytes(pickle.dumps(trap))
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:
        archive.write(tmp_path / "a.pt", "policy.pth")
    for name in ("a.pt", "b.pkl", "c.zip"):
        with pytest.raises(UserError, match="never run"):
            repro.import_agent(tmp_path / name, "pong")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda p: torch.save(cleanrl_network(4).state_dict(), p), "4 outputs, but Pong has 6"),
        (lambda p: torch.save(cleanrl_network(18).state_dict(), p), "--full-action-space"),
        (lambda p: torch.save({"model_weights": {}, "args": {}}, p), "C51"),
        (lambda p: torch.save(HomeMade().state_dict(), p), "state dict of first.weight"),
        (lambda p: torch.save([1, 2], p), "is a list"),
        (lambda p: p.write_bytes(b"\x81\xa6params\x85"), "JAX"),
        (lambda p: p.write_bytes(b"PK\x03\x04 and no more"), "cut short"),
        (lambda p: p.write_text(""), "no torch file"),
        (lambda p: saved_by_sb3(p, "DQN", policy_kwargs={"net_arch": [8]}), "net_arch"),
        (
            lambda p: saved_by_sb3(p, "A2C", policy_kwargs={"share_features_extractor": False}),
            "two encoders",
        ),
    ],
)
def test_another_file_is_named_for_what_it_is(tmp_path, write, cause):
    write(tmp_path / "file.zip")
    with pytest.raises(UserError, match=cause):
        repro.import_agent(tmp_path / "file.zip", "pong")
