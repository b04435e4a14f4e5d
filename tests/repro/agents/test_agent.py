import numpy as np
import pytest
from toys import random_agent

from repro import UserError


def test_a_q_agent_takes_its_best_action(agent, observations):
    actions = [agent.act(observation) for observation in observations]
    assert actions == agent.streams(observations).q.argmax(1).tolist()
    assert type(actions[0]) is int
    rng = np.random.default_rng(0)
    assert len({agent.act(observations[0], epsilon=1, rng=rng) for _ in range(40)}) == 6


def test_an_actor_critic_draws_from_its_policy(observations):
    agent, rng = random_agent(kind="a2c"), np.random.default_rng(0)
    output = agent.network.policy.output.requires_grad_(False)
    output.weight.zero_()
    output.bias.zero_()[4] = np.log(5)
    actions = [agent.act(observations[0], rng=rng) for _ in range(200)]
    assert actions.count(4) / 200 == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda agent, seen: agent.policy(seen[0]), "call agent.act"),
        (lambda agent, seen: agent.act(seen), "one observation"),
        (lambda agent, seen: agent.act(seen[0] / 255), "uint8"),
        (lambda agent, seen: agent.act(seen[0], epsilon=2), "epsilon"),
    ],
)
def test_the_wrong_input_is_refused(agent, observations, call, cause):
    with pytest.raises(UserError, match=cause):
        call(agent, observations)


def test_a_notebook_shows_its_name_as_text(agent):
    agent.name = "<b>"
    assert "Agent &lt;b&gt;" in agent._repr_html_()
