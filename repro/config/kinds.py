"""The kinds of agent: which network, target and learner each has, and the words for its outputs."""

from typing import Literal, NamedTuple

# The categorical heads give distributions over returns, and come only from other libraries.
Heads = Literal["dueling", "single", "actor-critic", "categorical", "categorical-dueling"]


class AgentKind(NamedTuple):
    heads: Heads
    target: Literal["regular", "double", "gae"]
    learner: Literal["q-learning", "actor-critic"]


AGENT_KINDS = {
    "dueling": AgentKind("dueling", "double", "q-learning"),
    "dqn": AgentKind("single", "regular", "q-learning"),
    "ddqn": AgentKind("single", "double", "q-learning"),
    "a2c": AgentKind("actor-critic", "gae", "actor-critic"),
    "ppo": AgentKind("actor-critic", "gae", "actor-critic"),
}


def agents_with(feature: str) -> tuple[str, ...]:
    """The agents that have this kind of heads, target or learner."""
    return tuple(name for name, kind in AGENT_KINDS.items() if feature in kind)


class Labels(NamedTuple):
    value: str
    advantage: str
    bars: str  # what the numbers of the second output are
    origin: str
    derived: bool = False
    has_q: bool = True


LABELS: dict[Heads, Labels] = {
    "dueling": Labels("VALUE", "ADVANTAGE", "A(s, a)", "two learned streams"),
    "single": Labels("VALUE", "ADVANTAGE", "A(s, a)", "V = mean Q and A = Q − mean Q", True),
    "actor-critic": Labels(
        "CRITIC", "POLICY", "logits", "a critic, and a policy's centred logits", has_q=False
    ),
    "categorical": Labels("VALUE", "ADVANTAGE", "A(s, a)", "V = mean Q and A = Q − mean Q", True),
    "categorical-dueling": Labels(
        "VALUE", "ADVANTAGE", "A(s, a)", "a learned V, and A = Q − mean Q"
    ),
}
