import pytest
import torch
from toys import HomeMade

import analysis
import repro
from repro import UserError


def test_a_module_keeps_its_outputs_and_is_left_alone(observations):
    module = HomeMade()
    agent = repro.agent_from_module(module, "ALE/Pong-v5")
    assert module.training
    expected = module.eval()(torch.from_numpy(observations) / 255)
    torch.testing.assert_close(agent.streams(observations).q, expected)


def test_every_analysis_takes_it(tmp_path):
    agent = repro.agent_from_module(HomeMade(), "pong", max_episode_frames=400)
    assert len(repro.evaluate(agent, 2).scores) == 2
    made = [
        analysis.saliency_video([agent, agent], tmp_path / "a.mp4", steps=3),
        analysis.figure(agent, tmp_path / "a.png", steps=20),
        analysis.advantage(agent, tmp_path / "b", states=2, rollouts=2, horizon=3),
        analysis.audit(agent, tmp_path / "c", methods="gradcam", states=2, steps=30).page,
        analysis.compare([agent], tmp_path / "d"),
    ]
    assert all(path.stat().st_size > 1000 for path in made)
    with pytest.raises(UserError, match="cannot hold"):
        repro.save_agent(agent, tmp_path / "a.safetensors")


@pytest.mark.parametrize(
    ("module", "cause"),
    [(HomeMade(4), r"not \[2, 4\]"), (torch.nn.Linear(5, 6), "must take"), (len, "nn.Module")],
)
def test_a_module_that_does_not_fit_is_refused(module, cause):
    with pytest.raises(UserError, match=cause):
        repro.agent_from_module(module, "pong")
