import numpy as np
import pytest
import torch
from foreign import Residual, Small, seeded
from torch import nn
from torch.distributions import Categorical
from toys import HomeMade

import analysis
import repro
from repro import Streams, UserError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

Z = torch.linspace(-2, 6, 5)


def centred(a):
    return a - a.mean(1, keepdim=True)


def adopted(module, **options):
    return repro.agent_from_module(module, "pong", **options)


def test_a_module_keeps_its_outputs_and_is_left_alone(observations):
    module = HomeMade()
    random_state = torch.get_rng_state()
    with torch.inference_mode():
        agent = repro.agent_from_module(module, "ALE/Pong-v5")
    assert module.training and torch.equal(torch.get_rng_state(), random_state)
    expected = module.eval()(torch.from_numpy(observations) / 255)
    torch.testing.assert_close(agent.streams(observations).q, expected)
    assert analysis.saliency(agent, observations).value.any()


def dueling(v, a):
    return v[:, 0], centred(a), v + centred(a)


def actor_critic(v, a):
    return v[:, 0], centred(a), None


def by_action(a):
    return a.view(-1, 6, 5)


def c51(v, a):
    return Streams.from_q(by_action(a).softmax(2) @ Z)


def rainbow(v, a):
    q = (v[:, None] + centred(by_action(a))).softmax(2) @ Z
    return v.softmax(1) @ Z, centred(q), q


def by_max(v, a):
    return v[:, 0], centred(a), v + a - a.amax(1, keepdim=True)


def floored(a):
    return (30 * by_action(a)).softmax(2).clamp(min=0.02)


@pytest.mark.parametrize(
    ("finish", "options", "expected", "heads"),
    [
        (lambda v, a: (a, None), {}, lambda v, a: Streams.from_q(a), "single"),
        (lambda v, a: (v, a), {}, dueling, "dueling"),
        (lambda v, a: [a, v.squeeze()], {"outputs": "dueling"}, dueling, "dueling"),
        (lambda v, a: (v, a), {"aggregator": "max"}, by_max, "dueling"),
        (lambda v, a: Streams(v, a, by_max(v, a)[2]), {}, by_max, "dueling"),
        (lambda v, a: Streams(v, a, None), {}, actor_critic, "actor-critic"),
        (lambda v, a: (a, v), {"outputs": "actor-critic"}, actor_critic, "actor-critic"),
        (lambda v, a: (Categorical(logits=a), v), {}, actor_critic, "actor-critic"),
        (lambda v, a: (v, a.softmax(1)), {}, actor_critic, "actor-critic"),
        (lambda v, a: by_action(a), {"support": Z.numpy()}, c51, "categorical"),
        (lambda v, a: (by_action(a).softmax(2), Z), {}, c51, "categorical"),
        (lambda v, a: by_action(a).log_softmax(2).mT, {"support": Z}, c51, "categorical"),
        (
            lambda v, a: floored(a),
            {"support": Z},
            lambda v, a: Streams.from_q(floored(a) @ Z),
            "categorical",
        ),
        (lambda v, a: (v, by_action(a)), {"support": Z}, rainbow, "categorical-dueling"),
        (
            lambda v, a: by_action(a),
            {"outputs": "quantiles"},
            lambda v, a: Streams.from_q(by_action(a).mean(2)),
            "single",
        ),
    ],
)
def test_each_kind_of_output_is_read_with_its_own_value(
    finish, options, expected, heads, observations
):
    many = heads.startswith("categorical") or options.get("outputs") == "quantiles"
    module = seeded(Small, finish, atoms=5 if many else 1)
    agent = adopted(module, **options)
    theirs = expected(*module.heads(torch.from_numpy(observations) / 255))
    torch.testing.assert_close(tuple(agent.streams(observations)), tuple(theirs))
    assert (agent.heads, agent.network.one_at_a_time) == (heads, False)


def weight_normed(apply):
    module = seeded(Small, lambda v, a: v + centred(a))
    apply(module.conv)
    return module


def exported(module):
    any_batch = [{0: torch.export.Dim.DYNAMIC}]
    return torch.export.export(
        module.eval(), (torch.zeros(2, 4, 84, 84),), dynamic_shapes=any_batch
    ).module()


def plain(**options):
    return seeded(Small, lambda v, a: v + centred(a), **options)


@pytest.mark.parametrize(
    "build",
    [
        lambda: seeded(Small, lambda v, a: v + a - a.mean()),
        lambda: seeded(Small, lambda v, a: (v + centred(a)).squeeze()),
        lambda: seeded(Small, lambda v, a: (v + centred(a)).view(1, 6)),
        lambda: plain(prepare=lambda x: x / 255),
        lambda: plain(prepare=lambda x: x.div_(255)),
        lambda: exported(plain(prepare=lambda x: x / 255)),
        lambda: plain().double(),
        lambda: weight_normed(nn.utils.weight_norm),
        lambda: weight_normed(nn.utils.parametrizations.weight_norm),
    ],
    ids=[
        "batch mean",
        "squeeze",
        "one row",
        "scales",
        "in place",
        "exported",
        "double",
        "old",
        "new",
    ],
)
def test_another_way_to_write_a_network_gives_the_same_maps(build, observations):
    agent, twin = adopted(build()), adopted(plain())
    torch.testing.assert_close(agent.streams(observations).q, twin.streams(observations).q)
    methods = ["jacobian", "guided-backprop", "occlusion"]
    methods += [] if isinstance(agent.network.module, torch.fx.GraphModule) else ["gradcam"]
    for method in [*methods, "jacobian"]:
        ours, expected = (analysis.saliency(a, observations[:2], method) for a in (agent, twin))
        np.testing.assert_allclose(ours, expected, atol=2e-3 * np.max(expected))


def test_the_input_scale_where_no_division_shows_it(agent, observations):
    assert torch.allclose(
        adopted(agent.network).streams(observations).q, agent.streams(observations).q, atol=1e-4
    )
    assert adopted(plain(), preprocessing="tianshou").network.input_scale == 1
    assert adopted(plain(prepare=lambda x: x / 255), input_scale=0.5).network.input_scale == 0.5


def test_random_quantiles_are_the_same_in_every_call_and_row(observations, caplog):
    module = seeded(Small, lambda v, a: a[:, None] * torch.rand(len(a), 8, 1))
    agent, random_state = adopted(module, outputs="quantiles"), torch.get_rng_state()
    assert "draws random numbers" in caplog.text
    first, second = (analysis.saliency(agent, observations[[0, 0]]).advantage for _ in range(2))
    assert first.any() and np.array_equal(first, second) and np.array_equal(first[0], first[1])
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Small(lambda v, a: (v, a)),
        lambda: exported(Residual()),
        lambda: weight_normed(nn.utils.weight_norm),
    ],
)
def test_it_can_be_audited_with_every_layer_scrambled(build, tmp_path):
    agent = adopted(build())
    found = analysis.audit(agent, tmp_path, methods="jacobian", states=2, steps=30).findings
    layers = [m for m in agent.network.modules() if list(m.parameters(recurse=False))]
    assert len(found[0].likeness) == len(layers)


def test_every_analysis_takes_it(tmp_path):
    agent = adopted(Small(lambda v, a: (v, a)), max_episode_frames=100, preprocessing="cleanrl")
    assert agent.game.fire_at_start and agent.game.repeat_first_frame
    assert len(repro.evaluate(agent, 2).scores) == 2
    made = [
        analysis.saliency_video([agent, agent], tmp_path / "a.mp4", steps=3),
        analysis.figure(agent, tmp_path / "a.png", steps=20),
        analysis.advantage(agent, tmp_path / "b", states=2, rollouts=2, horizon=3),
        analysis.compare([agent], tmp_path / "d"),
    ]
    assert all(path.stat().st_size > 1000 for path in made)
    with pytest.raises(UserError, match="cannot hold"):
        repro.save_agent(agent, tmp_path / "a.safetensors")


class Remembers(Small):
    last = 0

    def forward(self, x):
        q = super().forward(x) + self.last
        self.last = q.detach().mean()
        return q


@pytest.mark.filterwarnings("ignore:To copy construct")
@pytest.mark.parametrize(
    ("module", "options", "cause"),
    [
        (len, {}, "nn.Module"),
        (nn.Linear(5, 6), {}, "must take"),
        (HomeMade(4), {}, r"gives \[1, 4\]. Is it for another game"),
        (HomeMade(18), {}, "full_action_space"),
        (Small(lambda v, a: {"q": a}), {}, "returns a dict"),
        (Small(lambda v, a: (a, v)), {}, "Say which"),
        (Small(lambda v, a: a.softmax(1)), {}, "a policy alone"),
        (Small(lambda v, a: by_action(a), atoms=5), {}, "support="),
        (Small(lambda v, a: by_action(a), atoms=5), {"support": Z[:4]}, "has 4 returns"),
        (Small(lambda v, a: a, atoms=5), {"support": Z}, r"must give \[1, 6, N\]"),
        (Small(), {"aggregator": "max"}, "does not return"),
        (Small(), {"outputs": "v"}, "must be one of"),
        (Small(), {"input_scale": 0}, "positive"),
        (Small(lambda v, a: a / 0), {}, "not finite"),
        (Small(prepare=torch.tensor), {}, r"torch.tensor\(x\)"),
        (Small(lambda v, a: (v.detach(), a)), {}, "module's value back"),
        (Remembers(), {}, "keeps a state"),
    ],
)
def test_what_cannot_be_analysed_is_refused_at_once(module, options, cause):
    with pytest.raises(UserError, match=cause):
        adopted(module, **options)
