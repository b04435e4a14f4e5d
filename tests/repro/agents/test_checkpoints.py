import json

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from toys import random_agent, same_weights

import repro
from repro import UserError, load_agent, save_agent
from repro.agents.checkpoints import read_tensors, write_tensors


@given(
    kind=st.sampled_from(["dueling", "dqn", "a2c"]),
    aggregator=st.sampled_from(["mean", "max", "naive"]),
    seed=st.integers(0, 10**6),
    sticky=st.sampled_from([0.0, 0.25]),
    all_actions=st.booleans(),
    facts=st.tuples(st.integers(0, 10**12), st.floats(0, 1), st.text()),
)
def test_a_checkpoint_alone_gives_the_agent_back(
    tmp_path_factory, observations, kind, aggregator, seed, sticky, all_actions, facts
):
    rules = {"sticky_actions": sticky, "full_action_space": all_actions}
    agent = random_agent("enduro", kind, seed, aggregator, **rules)
    agent.frames, agent.discount, agent.origin = facts
    path = tmp_path_factory.mktemp("agent") / "мой агент.safetensors"
    save_agent(agent, path)
    loaded = load_agent(path, "cpu")
    assert same_weights(loaded.network, agent.network)
    assert (loaded.game, loaded.kind, loaded.name) == (agent.game, kind, "мой агент")
    assert (loaded.frames, loaded.discount, loaded.origin) == facts
    torch.testing.assert_close(loaded.streams(observations), agent.streams(observations))


def test_float16_halves_the_weights_and_keeps_q(tmp_path, agent, observations):
    save_agent(agent, tmp_path / "half.safetensors", half=True)
    assert read_tensors(tmp_path / "half.safetensors")[0]["value.hidden.weight"].dtype == torch.half
    q = load_agent(tmp_path / "half.safetensors", "cpu").streams(observations).q
    torch.testing.assert_close(q, agent.streams(observations).q, atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("kind", "stream"), [("dueling", "value"), ("dqn", "q"), ("a2c", "policy")]
)
def test_int8_keeps_each_hidden_unit_to_half_a_step_of_its_own_scale(tmp_path, kind, stream):
    agent, name = random_agent("pong", kind), f"{stream}.hidden.weight"
    weight = agent.network.state_dict()[name]
    weight[0], weight[1] = 0, weight[1] * 1000
    save_agent(agent, tmp_path / "small.safetensors", int8=True)
    assert read_tensors(tmp_path / "small.safetensors")[0][name].dtype == torch.int8
    loaded = load_agent(tmp_path / "small.safetensors", "cpu").network.state_dict()[name]
    assert ((loaded - weight).abs() <= weight.abs().amax(dim=1, keepdim=True) / 253).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 99}, "Upgrade dueling"),
        ({"network": {"action_count": 6, "stream_width": 10**12}}, "No such network"),
        ({"network": {"action_count": 6, "stream_width": 64}}, "size mismatch"),
        ({"game": {"name": "breakout"}}, "6 actions, but Breakout has 4"),
        ({"game": {"name": "../pong"}}, "Unknown game"),
    ],
)
def test_wrong_metadata_is_named(tmp_path, agent, change, cause):
    path = tmp_path / "a.safetensors"
    save_agent(agent, path)
    tensors, metadata = read_tensors(path)
    safetensors.torch.save_file(tensors, path, {"dueling": json.dumps(metadata | change)})
    with pytest.raises(UserError, match=cause):
        load_agent(path)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_other_files_are_refused_and_no_pickle_runs(tmp_path, agent):
    path = tmp_path / "a.safetensors"
    save_agent(agent, path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match="cut short"):
        load_agent(path)
    safetensors.torch.save_file({"weight": torch.zeros(1)}, path)
    with pytest.raises(UserError, match="did not write it"):
        load_agent(path)
    torch.save(Trap(tmp_path / "sprung"), path)
    with pytest.raises(UserError, match=r"not a \.safetensors file"):
        load_agent(path)
    assert not (tmp_path / "sprung").exists()


def test_absent_things_are_named(tmp_path):
    with pytest.raises(UserError, match="Did you mean pong-dueling"):
        load_agent("pong-duelling")
    with pytest.raises(UserError, match="holds no latest"):
        load_agent(tmp_path)
    with pytest.raises(UserError, match="not available"):
        load_agent("pong-dueling", "cuda:99")


@pytest.mark.parametrize(
    "wrong",
    [
        {"game": {"name": "pong", "max_noops": 1.5}},
        {"game": {"name": "pong", "full_action_space": "no"}},
        {"network": {"action_count": 6, "stream_width": 32, "aggregator": ["mean"]}},
        {"frames": float("inf")},
        {"settings": 3},
        {"discount": None},
    ],
    ids=str,
)
def test_wrongly_typed_metadata_gets_a_message(agent, tmp_path, wrong):
    path = tmp_path / "a.safetensors"
    repro.save_agent(agent, path)
    tensors, metadata = read_tensors(path)
    write_tensors(path, tensors, metadata | wrong)
    with pytest.raises(UserError, match="cannot be loaded as an agent"):
        repro.load_agent(path)
