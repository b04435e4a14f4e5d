import copy
import csv

import numpy as np
import pytest
import torch
from browsers import in_a_browser, read_study
from toys import random_agent, same_weights

import analysis
import repro
from analysis.maps.methods import METHODS, Method
from analysis.reporting.intervals import Estimate
from analysis.studies.map_audit.fidelity import insertion_curves, likeness, scrambled, stages
from analysis.studies.map_audit.findings import Audit, Findings


def test_insertion_restores_the_most_salient_pixels_first(agent, observations):
    ramp = np.arange(84 * 84).reshape(84, 84)  # the bottom row first
    fill = np.full_like(observations[0], 200)
    curves = insertion_curves(agent, observations[0], ramp, fill, np.random.default_rng(0))
    partly = fill.copy()
    partly[:, -10:] = observations[0][:, -10:]
    value, advantage, _ = agent.streams(np.stack([fill, partly, observations[0]]))
    np.testing.assert_allclose(curves["value"][[0, 10, 84]], value, atol=1e-4)
    greedy = advantage[:, advantage[-1].argmax()]
    np.testing.assert_allclose(curves["advantage"][[0, 10, 84]], greedy, atol=1e-4)


def test_layers_are_scrambled_from_the_output_down_in_a_copy(agent):
    order = stages(agent)
    assert list(order) == ["output", "hidden", "conv3", "conv2", "conv1"]
    assert list(stages(random_agent(kind="a2c"))) == list(order)
    before = copy.deepcopy(agent.network)
    changed = scrambled(agent, order["hidden"], 0).network
    assert same_weights(agent.network, before) and same_weights(changed.encoder, before.encoder)
    assert not same_weights(changed.value.hidden, before.value.hidden)


def test_likeness():
    maps = np.random.default_rng(0).random((1, 84, 84))
    others = np.concatenate([3 * maps + 1, -maps, 0 * maps])
    assert likeness(maps.repeat(3, 0), others) == pytest.approx([1, -1, 0])


def edges(network, question):
    """A fraud: it shows the picture, whatever the agent is."""
    return lambda frames: 2 * ((frames - frames.roll(1, -1)).abs().sum(1),)


@in_a_browser
def test_a_map_that_ignores_the_agent_fails(agent, tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "edges", Method(f"{__name__}:edges", "Edges", 0))
    result = analysis.audit(agent, tmp_path, methods="jacobian,edges", states=8, steps=40)
    for found in result.findings:
        fraud = found.method == "edges"
        assert ("cross-stream" in found.failures) == fraud
        assert found.likeness_left == pytest.approx(1) if fraud else found.likeness_left < 0.95
        assert "randomisation" in found.failures or not fraud
    finding, _ = read_study(result.page)
    assert "edges fail" in result.conclusion and result.conclusion in finding
    assert "scrambled maps by edges" in result.page.read_text("utf-8")
    with (tmp_path / "audit.csv").open() as file:
        assert [row["stream"] for row in csv.DictReader(file)] == 2 * ["value"] + 2 * ["advantage"]


@pytest.mark.parametrize(
    ("states", "gain", "outcome", "conclusion"),
    [
        (8, (0.3, 0.1, 0.5), "passes", "blur passes every test."),
        (8, (-0.3, -0.5, -0.1), "fails", "no method passes every test; blur fails."),
        (8, (-0.3, -0.7, 0.1), "not enough evidence", "there is not enough evidence on blur."),
        (7, (0.3, 0.1, 0.5), "not enough evidence", "there is not enough evidence on blur."),
    ],
)
def test_too_little_evidence_is_no_failure(tmp_path, states, gain, outcome, conclusion):
    found = Findings("blur", "value", np.zeros((states, 84, 84)), 1.0)
    found.gains, found.likeness = {"black": Estimate(*gain)}, {"output": 0.1, "first": 0.9}
    assert found.outcome == outcome
    assert Audit(tmp_path, [found], 0, {}).conclusion.endswith(conclusion)


def test_a_method_that_does_not_apply_is_named_and_few_states_give_no_number(tmp_path):
    layers = torch.nn.Flatten(), torch.nn.Tanh(), torch.nn.Linear(4 * 84 * 84, 6)
    agent = repro.agent_from_module(torch.nn.Sequential(*layers), "pong")
    result = analysis.audit(agent, tmp_path, methods="guided-backprop,sarfa", states=2, steps=9)
    assert [(found.method, found.stream) for found in result.findings] == [("sarfa", "advantage")]
    assert "Guided backprop does not apply to this network" in result.conclusion
    assert result.page.read_text("utf-8").count("<i>not enough evidence</i>") == 4
