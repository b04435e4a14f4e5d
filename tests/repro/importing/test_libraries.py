"""Other libraries' files, against those libraries' own outputs."""

import os
import pickle
import zipfile

import libraries
import numpy as np
import pytest
import torch
from libraries import WRITERS, Spaces, cleanrl_network, sb3_policy
from stable_baselines3.common.torch_layers import NatureCNN
from stable_baselines3.dqn import CnnPolicy
from torch import nn
from toys import HomeMade

import analysis
import dueling
import repro
from repro import UserError


@pytest.fixture
def file(tmp_path):
    return tmp_path / "theirs.file"


def imported(path, **options):
    out = path.with_name("a.safetensors")
    repro.save_agent(repro.import_agent(path, "pong", **options), out)
    return repro.load_agent(out, "cpu")


def assert_equal(ours, theirs):
    assert theirs.std(dim=0).max() > 1e-3  # the frames matter far more than the tolerance
    np.testing.assert_allclose(ours, theirs.detach(), atol=1e-4, rtol=0)


def assert_same_q(agent, q, observations):
    assert_equal(agent.streams(observations).q, q(torch.from_numpy(observations)))


@pytest.mark.parametrize("write", WRITERS)
def test_q_and_its_gradient_equal_the_librarys(write, file, observations):
    q = write(file)
    agent = imported(file)
    assert_same_q(agent, q, observations)
    assert (agent.origin, agent.game.preprocessing) == WRITERS[write]
    frames = torch.from_numpy(observations).float().requires_grad_()
    (gradient,) = torch.autograd.grad(q(frames).diff()[:, 0].sum(), frames)
    ours, theirs = (
        analysis.saliency(agent, observations, action=1, versus=0)[1],
        gradient.abs().sum(1),
    )
    assert np.linalg.norm(ours - theirs.numpy()) < 0.01 * theirs.norm()


@pytest.mark.parametrize("write", [libraries.cleanrl_c51, libraries.kaixhin_release_1_3])
def test_each_new_kind_of_network_runs_through_video_figure_and_audit(write, file, tmp_path):
    write(file)
    agent = imported(file, max_episode_frames=400)
    made = [
        analysis.saliency_video(agent, tmp_path / "a.mp4", steps=3),
        analysis.figure(agent, tmp_path / "a.png", steps=20),
        analysis.audit(agent, tmp_path / "audit", methods="jacobian", states=2, steps=30).page,
    ]
    assert all(path.stat().st_size > 1000 for path in made)


def test_a_rainbows_value_is_its_value_streams_own(file, observations):
    q = libraries.kaixhin_rainbow(file)
    theirs, ours = q(torch.from_numpy(observations)), imported(file).streams(observations)
    assert_equal(ours.value, q.value)
    assert_equal(ours.advantage, theirs - theirs.mean(1, keepdim=True))
    assert not torch.allclose(ours.value, theirs.mean(1), atol=0.002)


def test_what_a_file_does_not_record_can_be_given(file, observations):
    q = libraries.pfrl_rainbow(file, -1, 30)
    agent = imported(file, support=(-1, 30), seed=np.int64(4), discount=np.float32(0.5))
    assert_same_q(agent, q, observations)
    assert (agent.seed, agent.discount) == (4, 0.5)
    q = libraries.cleanrl_dqn(file)
    assert_same_q(imported(file, input_scale=2 / 255), lambda x: q(2.0 * x), observations)
    with pytest.raises(UserError, match="Only a Rainbow"):
        imported(file, support=(-1, 1))


@pytest.mark.parametrize("name", ["A2C", "PPO"])
def test_stable_baselines_actor_critics(file, observations, name):
    policy = sb3_policy(file, name, gamma=np.float32(0.97), seed=3)
    agent, frames = imported(file), torch.from_numpy(observations)
    value, logits, _ = agent.streams(observations)
    assert_equal(value, policy.predict_values(frames)[:, 0])
    assert_equal(logits.log_softmax(1), policy.get_distribution(frames).distribution.logits)
    assert (agent.kind, agent.discount, agent.seed, agent.frames) == (name.lower(), 0.97, 3, 4000)


def test_a_bare_policy_is_not_given_an_algorithm_that_it_does_not_name(file, tmp_path, caplog):
    sb3_policy(file, "PPO")
    with zipfile.ZipFile(file) as archive:
        archive.extract("policy.pth", tmp_path / "bare")
        archive.extractall(tmp_path / "whole")
    assert repro.import_agent(tmp_path / "whole", "pong").kind == "ppo"
    assert not caplog.text
    assert repro.import_agent(tmp_path / "bare/policy.pth", "pong").kind == "actor-critic"
    assert "default policy is assumed" in caplog.text


def test_stable_baselines_without_normalised_images(file, observations):
    options = {"policy_kwargs": {"normalize_images": False}, "gain": 1 / 255}
    policy = sb3_policy(file, "DQN", **options)
    assert_same_q(imported(file), policy.q_net, observations)
    policy = sb3_policy(file, "DQN", Spaces((4, 84, 84), np.float32), **options)
    with pytest.raises(UserError, match="--input-scale"):
        imported(file)
    assert_same_q(imported(file, input_scale=0.5), lambda x: policy.q_net(x / 2), observations)


def test_c51_records_its_training(file):
    libraries.cleanrl_c51(file)
    agent = imported(file)
    assert (agent.kind, agent.seed, agent.discount, agent.frames) == ("c51", 2, 0.95, 2000)


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.", "_orig_mod.module."])
def test_compiled_and_parallel_networks(file, observations, prefix):
    q = libraries.cleanrl_dqn(file)
    weights = {prefix + name: weight for name, weight in torch.load(file).items()}
    torch.save({"model": weights, "step": 7}, file)
    assert_same_q(imported(file), q, observations)


def test_the_command(file, tmp_path, observations, capsys):
    q, out = libraries.cleanrl_dqn(file), tmp_path / "a.safetensors"
    flags = ["--game", "Pong", "--no-fire-at-start", "--max-episode-frames", "400", "--out"]
    dueling.main(["import", str(file), *flags, str(out)])
    agent = repro.load_agent(out, "cpu")
    assert_same_q(agent, q, observations)
    assert (agent.game.fire_at_start, agent.game.repeat_first_frame) == (False, True)
    assert f"Score in one episode: {repro.evaluate(agent, 1).mean:.0f}" in capsys.readouterr().out
    dueling.main(["compare", str(out), "--out", str(tmp_path / "report")])
    assert "CleanRL DQN" in (tmp_path / "report/summary.csv").read_text()


def test_only_an_earlier_import_is_replaced(file, tmp_path, agent):
    libraries.cleanrl_dqn(file)
    out = tmp_path / "a.safetensors"
    command = [
        "import",
        str(file),
        "--game",
        "pong",
        "--max-episode-frames",
        "8",
        "--out",
        str(out),
    ]
    repro.save_agent(agent, out)
    with pytest.raises(SystemExit):
        dueling.main(command)
    assert not repro.load_agent(out).origin
    imported(file)
    dueling.main(command)
    assert repro.load_agent(out).game.max_episode_frames == 8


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


class TanhExtractor(NatureCNN):
    def __init__(self, space):
        super().__init__(space)
        self.linear[1] = nn.Tanh()


class OwnPolicy(CnnPolicy):
    pass


def altered(path, changes):
    torch.save(cleanrl_network().state_dict() | changes, path)


def like_torchscript(path):
    """Today's torch cannot write one."""
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("data.pkl", "constants.pkl"):
            archive.writestr(f"model/{name}", b"")


def with_options(name, **options):
    return lambda path: sb3_policy(path, name, policy_kwargs=options)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda p: torch.save(cleanrl_network(4).state_dict(), p), "4 outputs, but Pong has 6"),
        (lambda p: torch.save(cleanrl_network(18).state_dict(), p), "--full-action-space"),
        (lambda p: altered(p, {"network.8.weight": torch.ones(512)}), "holds network.8.weight"),
        (lambda p: altered(p, {"network.0.weight": torch.ones(32, 1, 8, 8)}), "32, 1, 8, 8"),
        (lambda p: altered(p, {"network.9.bias": torch.ones(6) / 0}), "not finite"),
        (lambda p: libraries.cleanrl_c51(p, "QbertNoFrameskip-v4"), "trained on Qbert"),
        (lambda p: libraries.cleanrl_c51(p, "ALE/Pong-v5"), "skips frames"),
        (lambda p: torch.save(HomeMade().state_dict(), p), "state dict of first.weight"),
        (like_torchscript, "TorchScript"),
        (lambda p: torch.save([1, 2], p), "is a list"),
        (lambda p: p.write_bytes(b"\x81\xa6params\x85"), "JAX"),
        (lambda p: p.write_bytes(b"PK\x03\x04 and no more"), "cut short"),
        (lambda p: p.write_text(""), "no torch file"),
        (with_options("DQN", net_arch=[8]), "net_arch"),
        (with_options("A2C", share_features_extractor=False), "two encoders"),
        (with_options("DQN", features_extractor_class=TanhExtractor, net_arch=[]), "TanhExtractor"),
        (lambda p: sb3_policy(p, "DQN", policy=OwnPolicy), "a class of its own"),
        (lambda p: sb3_policy(p, "A2C", Spaces((86, 86, 4))), r"shape \[4, 86, 86\]"),
    ],
)
def test_what_cannot_be_reproduced_is_named_for_what_it_is(file, write, cause):
    write(file)
    with pytest.raises(UserError, match=cause):
        repro.import_agent(file, "pong")
