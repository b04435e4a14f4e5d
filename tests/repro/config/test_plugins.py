from pathlib import Path

import numpy as np
import pytest
import torch
from toys import TINY, CueGames, flags, same_weights, tiny_run

import dueling
import repro
from repro import UserError
from repro.config import plugins
from repro.config.presets import make_settings
from repro.learners import new_network
from repro.speed.tuned_layers import tuned
from repro.training.pipeline import PipelinedQLearner
from repro.training.rounds import rounds

EXAMPLES = Path(dueling.__file__).parent / "examples"
CHOICES = {
    "impala.py": {"encoder": "impala"},
    "softmax_aggregator.py": {"aggregator": "softmax"},
    "l2_streams.py": {"loss": "l2-streams", "aggregator": "naive"},
}
ALL = [EXAMPLES / name for name in CHOICES]
TOGETHER = {"encoder": "impala", "aggregator": "softmax", "loss": "l2-streams"}


@pytest.fixture(autouse=True)
def forget(monkeypatch):
    def as_in_a_new_process():
        for name in ("_registered", "_files", "_loaded"):
            monkeypatch.setattr(plugins, name, {})

    as_in_a_new_process()
    return as_in_a_new_process


@pytest.mark.parametrize("example", CHOICES)
def test_each_example_learns_the_toy_task(example):
    repro.load_plugins(EXAMPLES / example)
    task = {"discount": 0.7, "n_step": 1, "final_epsilon": 0.9, "envs": 8, "stream_width": 64}
    pace = {"batch_size": 8, "update_period_frames": 32, "target_period_frames": 320}
    settings = make_settings(TINY | task | pace | CHOICES[example])
    learner = PipelinedQLearner(settings, 3, np.random.default_rng(0))
    with rounds(learner, CueGames(8, learner.rng)) as play_round:
        while learner.frames < 4000:
            play_round()
    q = learner.network(torch.from_numpy(CueGames.cues([0, 1]))).q
    assert q.argmax(dim=1).tolist() == [1, 2]
    assert (q.topk(2).values.diff() < -0.2).all()


def test_an_aggregator_that_reorders_the_actions_decides_the_greedy_one(observations):
    repro.register_aggregator("reversed")(lambda value, advantage: value - advantage)
    settings = make_settings(TINY | {"aggregator": "reversed"})
    learner = PipelinedQLearner(settings, 3, np.random.default_rng(0))
    frames = torch.from_numpy(observations)
    assert learner.greedy(frames).tolist() == learner.actor(frames).advantage.argmin(1).tolist()


def test_the_examples_by_hand():
    repro.load_plugins(ALL)
    value, advantage = torch.tensor([[1.0]]), torch.tensor([[1.0, 3.0]]).log()
    q = plugins.find_plugin("aggregator", "softmax")(value, advantage)
    assert q[0].tolist() == pytest.approx([1 - 0.75 * np.log(3), 1 + 0.25 * np.log(3)])
    streams = repro.Streams(torch.tensor([2.0]), None, torch.tensor([[5.0, 6.0]]))
    loss = plugins.find_plugin("loss", "l2-streams")(streams.q[:, 0], torch.tensor([4.0]), streams)
    assert loss.item() == pytest.approx((1 + 1e-3 * (4 + 9 + 16)) / 2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_speed_tricks_leave_a_plug_ins_layers_alone(dtype, observations):
    @repro.register_encoder("padded")
    def padded():
        convolution = torch.nn.Conv2d(4, 4, 4, stride=4, padding=2)
        return torch.nn.Sequential(convolution, plugins.find_plugin("encoder", "impala")())

    repro.load_plugins(ALL)
    settings = make_settings({"encoder": "padded", "stream_width": 16})
    network, frames = new_network(settings, 6, np.random.default_rng(0)), torch.tensor(observations)
    torch.testing.assert_close(tuned(network, dtype)(frames), network(frames))


def test_a_plug_in_trains_and_resumes_and_is_never_loaded_unasked(tmp_path, monkeypatch, forget):
    monkeypatch.chdir(tmp_path)
    files = [word for path in ALL for word in ("--plugin", str(path))]
    dueling.main(["train", "pong", "--frames", "200", *files, *flags(TINY | TOGETHER)])
    (run,) = Path("runs").iterdir()
    assert run.name == "pong-dueling-impala-softmax-l2-streams-fast-seed0"
    assert not any(b"examples" in path.read_bytes() for path in run.rglob("*.*"))
    forget()
    for use in (repro.load_agent, lambda run: repro.train(out=run, frames=240)):
        with pytest.raises(UserError, match=r"encoder 'impala' is not one of nature.*--plugin"):
            use(run)
    resumed = repro.load_agent(repro.train(out=run, frames=240, plugin=ALL)).network
    unbroken = repro.load_agent(tiny_run(tmp_path / "unbroken", 240, **TOGETHER)).network
    assert same_weights(resumed, unbroken)


@pytest.mark.parametrize(
    ("source", "choice", "cause"),
    [
        ("x = 1", {}, "registers no encoder"),
        ("\n1 / 0", {}, "line 3, failed: ZeroDivisionError"),
        ("repro.register_aggregator('mean')", {}, "built-in aggregator"),
        ("repro.register_loss('../up')", {}, "up to 40 letters"),
        (
            "repro.register_aggregator('a')(lambda v, a: v + a - a.mean())",
            {"aggregator": "a"},
            "alone and in a batch",
        ),
        (
            "repro.register_encoder('e')(lambda: torch.nn.BatchNorm2d(4))",
            {"encoder": "e"},
            "alone and in a batch",
        ),
        (
            "repro.register_encoder('e')(lambda: torch.nn.Conv2d(3, 1, 1))",
            {"encoder": "e"},
            r"failed on inputs of shape \[B, 4, 84, 84\]",
        ),
        (
            "repro.register_loss('l')(lambda q, y, s: (q - y).square().mean())",
            {"loss": "l"},
            "one number for each transition",
        ),
    ],
)
def test_a_mistake_in_a_plug_in_is_named_before_anything_is_written(
    tmp_path, source, choice, cause
):
    (tmp_path / "mine.py").write_text(f"import repro, torch\n{source}")
    with pytest.raises(UserError, match=cause):
        tiny_run(tmp_path / "run", 80, plugin=tmp_path / "mine.py", **choice)
    assert not (tmp_path / "run").exists()
