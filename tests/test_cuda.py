"""A GPU must give what the CPU gives, and its shortcuts what its plain path gives."""

import numpy as np
import pytest
import torch
from toys import TINY, TINY_POLICY, random_agent, same_weights

import dueling
import repro
from analysis import METHODS, saliency

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def trained(out, frames=1200, **choices):
    tiny = TINY_POLICY if choices.get("agent") in ("a2c", "ppo") else TINY
    repro.train("pong", out, frames=frames, **{**tiny, "device": "cuda", **choices})
    return repro.load_agent(out, "cpu")


@pytest.mark.parametrize(
    "choices",
    [
        {"anneal_start_frames": 0, "anneal_end_frames": 1200, "n_step": 5, "final_n_step": 1},
        {"agent": "dqn", "preset": "paper"},
        {"preset": "paper", "prioritized": True},
        {"agent": "ddqn", "precision": "bfloat16", "n_step": 5},
    ],
    ids=str,
)
def test_graphs_and_mirrored_frames_change_no_weight(tmp_path, monkeypatch, choices):
    fast = trained(tmp_path / "fast", compile=True, **choices)
    monkeypatch.setattr("repro.speed.frame_store._GPU_SHARE", 0)
    assert same_weights(fast.network, trained(tmp_path / "plain", **choices).network)
    assert not same_weights(fast.network, trained(tmp_path / "short", 800, **choices).network)


@pytest.mark.parametrize("agent", ["dueling", "a2c", "ppo"])
def test_a_run_moves_between_gpu_and_cpu_and_repeats(tmp_path, agent):
    def moved(out):
        for frames, device in [(400, "cuda"), (800, "cpu"), (1200, "cuda")]:
            last = trained(out, frames, agent=agent, device=device, compile=True, eval_episodes=1)
        return last

    first = moved(tmp_path / "first")
    assert first.frames == 1200
    assert same_weights(first.network, moved(tmp_path / "second").network)


@pytest.mark.parametrize("kind", ["shipped", "a2c", "module"])
@pytest.mark.parametrize("method", METHODS)
def test_maps_are_those_of_the_cpu(method, kind, observations):
    agent = (
        repro.load_agent("pong-dueling", "cpu") if kind == "shipped" else random_agent(kind=kind)
    )
    expected = saliency(agent, observations, method)
    agent.network.cuda()
    for found, wanted in zip(saliency(agent, observations, method), expected, strict=True):
        if wanted is not None:
            assert np.linalg.norm(found - wanted) < 0.01 * np.linalg.norm(wanted)


def test_a_shipped_agent_plays_as_well():
    assert repro.evaluate(repro.load_agent("pong-dueling", "cuda"), 2).mean > 15


@pytest.mark.parametrize(
    "command",
    [
        "saliency pong-dueling pong-a2c --steps 5 --out made.html",
        "saliency pong-dueling pong-dqn --steps 30 --out made.mp4",
        "saliency pong-dueling --steps 30 --method objects --out made.gif",
        "figure pong-dueling --steps 60 --out made.png",
        "what-if pong-dueling --at 30 --erase 140,34,4,160 --out made.png",
        "attention pong-dueling --episodes 2 --states 4 --every 50 --out made",
        "audit pong-dueling --states 4 --methods jacobian --out made",
        "advantage pong-dueling --states 2 --rollouts 2 --horizon 5 --out made",
    ],
)
def test_the_analyses_run(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dueling.main([*command.split(), "--device", "cuda"])
    assert any(path.stat().st_size > 10_000 for path in tmp_path.rglob("*"))
